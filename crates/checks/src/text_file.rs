//! Reads a user's rubric, guide or registry.

use std::{fs::File, io::Read, path::Path};

use vouchsafe_formats::{error::ReadError, text};

pub(crate) fn read_text(path: &Path) -> Result<String, ReadError> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(text::MAX_BYTES as u64 + 1).read_to_end(&mut bytes))
        .map_err(|cause| ReadError::new(format!("cannot read it: {cause}")))?;
    text::decode(&bytes)
}
