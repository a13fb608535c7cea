//! Reads many files' contents through one git process.

use std::{
    io::{self, BufRead, Read, Write},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use vouchsafe_core::{encoding::decode, id::Oid};

use super::Repo;
use crate::{
    error::{HostError, Result},
    process::Dialogue,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blob {
    Bytes(Vec<u8>),
    TooLarge(u64),
}

impl Blob {
    /// `None` only for a file that is too large, so that no byte in a file can hide it from a check.
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Bytes(bytes) => Some(decode(&bytes).text.into_owned()),
            Self::TooLarge(_) => None,
        }
    }
}

pub struct Blobs(Dialogue);

impl Repo {
    pub fn blobs(&self) -> Result<Blobs> {
        Dialogue::start(&self.git.spec(&["cat-file", "--batch-command"])).map(Blobs).map_err(failure)
    }

    /// One file of a commit or tree, if it is there and at most `max_bytes` long.
    pub fn read_file(&self, tree: &Oid, path: &Path, max_bytes: u64) -> Result<Option<Blob>> {
        // The batch protocol is one request a line, so a name with a line break is looked up by listing.
        if path.as_os_str().as_bytes().contains(&b'\n') {
            let entry = self.files(tree, &[path])?.into_iter().find(|entry| entry.path == path);
            return entry.map(|entry| self.blobs()?.read(&entry.oid, max_bytes)).transpose();
        }
        if path.components().any(|part| !matches!(part, std::path::Component::Normal(_))) {
            return Ok(None);
        }
        let name = [tree.as_str().as_bytes(), b":", path.as_os_str().as_bytes()].concat();
        self.blobs()?.request(&name, max_bytes).map_err(failure)
    }
}

impl Blobs {
    pub fn read(&mut self, oid: &Oid, max_bytes: u64) -> Result<Blob> {
        let blob = self.request(oid.as_str().as_bytes(), max_bytes).map_err(failure)?;
        blob.ok_or_else(|| failure(io::Error::other(format!("the repository has no blob {oid}"))))
    }

    fn request(&mut self, name: &[u8], max_bytes: u64) -> io::Result<Option<Blob>> {
        let Some(size) = self.header(b"info ", name)? else { return Ok(None) };
        if size > max_bytes {
            return Ok(Some(Blob::TooLarge(size)));
        }
        self.header(b"contents ", name)?;
        let mut bytes = vec![0; size as usize + 1];
        self.0.replies.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(Some(Blob::Bytes(bytes)))
    }

    /// The size, if `name` is a blob.
    fn header(&mut self, verb: &[u8], name: &[u8]) -> io::Result<Option<u64>> {
        self.0.requests.write_all(&[verb, name, b"\n"].concat())?;
        let mut line = Vec::new();
        if self.0.replies.read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        Ok(super::text(&line).split_once(" blob ").and_then(|(_, size)| size.parse().ok()))
    }
}

fn failure(error: io::Error) -> HostError {
    HostError::Git { command: "cat-file".into(), stderr: error.to_string() }
}
