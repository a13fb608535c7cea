//! Which git this machine has.

use std::{path::Path, sync::OnceLock};

use super::command::{Git, OLDEST, how_to_install, text};
use crate::error::{HostError, Result};

/// Git's own version line. Fails if that git is too old.
pub fn version() -> Result<&'static str> {
    if is_at_least(OLDEST)? {
        return line();
    }
    Err(HostError::refused(format!("{} is too old", line()?), how_to_install()))
}

/// A git whose version cannot be read is taken to be a recent one.
pub(super) fn is_at_least(wanted: (u32, u32)) -> Result<bool> {
    Ok(number_in(line()?).is_none_or(|number| number >= wanted))
}

fn line() -> Result<&'static str> {
    static LINE: OnceLock<String> = OnceLock::new();
    if let Some(line) = LINE.get() {
        return Ok(line);
    }
    let line = text(&Git::at(Path::new("/")).run(&["--version"])?);
    Ok(LINE.get_or_init(|| line))
}

/// Reads a line such as "git version 2.39.5 (Apple Git-154)".
fn number_in(line: &str) -> Option<(u32, u32)> {
    let mut parts = line.strip_prefix("git version ")?.split('.').map(str::parse);
    Some((parts.next()?.ok()?, parts.next()?.ok()?))
}
