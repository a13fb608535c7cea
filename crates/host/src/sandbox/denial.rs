//! Explains a denial. The kernel tells only the process, so all we have is what that printed.

use std::{
    fs::File,
    io::{Read, Seek, SeekFrom},
    path::{Path, PathBuf},
};

use rustix::fs::{Access, access};
use vouchsafe_core::text::one_line;

use super::{Confinement, Policy, resolved};

/// Opens the explanation in a log.
pub const NOTE: &str = "[vouchsafe] ";
const MAX_COMPLAINTS: usize = 8;
const SIGNS: &[&str] = &["ermission denied", "EACCES", "PermissionDenied", "AccessDenied"];
const MAX_LINE_BYTES: usize = 4096;

impl Confinement {
    /// When `output` complains of a path that the sandbox bars: which path, and the setting that lifts it.
    pub fn explain(&self, output: &str) -> Option<String> {
        let complains = |text: &str| SIGNS.iter().any(|sign| text.contains(sign));
        let policy = self.policy().filter(|_| complains(output))?;
        let lines: Vec<_> =
            output.lines().filter(|line| line.len() < MAX_LINE_BYTES && !line.trim().is_empty()).collect();
        // Cargo names the path two lines above the cause.
        let complaints = (0..lines.len()).rev().filter(|index| complains(lines[*index])).take(MAX_COMPLAINTS);
        complaints
            .filter_map(|index| lines[..=index].iter().rev().take(3).find(|line| line.contains('/')))
            .find_map(|line| policy.explain(line))
    }
}

/// The explanation at the end of a failed command's log.
pub fn denial_in(log: &Path) -> Option<String> {
    let mut file = File::open(log).ok()?;
    let _ = file.seek(SeekFrom::End(-(MAX_LINE_BYTES as i64)));
    let mut tail = Vec::new();
    file.read_to_end(&mut tail).ok()?;
    Some(String::from_utf8_lossy(&tail).lines().last()?.strip_prefix(NOTE)?.to_owned())
}

impl Policy {
    fn explain(&self, line: &str) -> Option<String> {
        let is_in =
            |path: &Path, list: &[PathBuf]| list.iter().any(|entry| path.starts_with(resolved(entry)));
        let words = line.split(|c: char| c.is_whitespace() || "'\"`‘’:,()[]".contains(c));
        // The last path is the object; one before it is mostly the program that complains.
        let path = resolved(Path::new(words.rev().find(|word| word.starts_with('/'))?.trim_end_matches('.')));
        let known = path.ancestors().find(|known| known.exists())?;
        let (verb, key, granted) = if is_in(&path, &self.writable) {
            return None;
        } else if is_in(&path, &self.hidden) && !is_in(&path, &self.readable) && known == path {
            ("read", "read", known)
        } else if access(known, Access::WRITE_OK).is_ok() && !is_program_that_complains(line, known) {
            ("write", "write", known)
        } else {
            return None;
        };
        let shown = |path: &Path| one_line(&path.to_string_lossy(), 300);
        Some(format!(
            "the sandbox does not let it {verb} {}. To allow that, add {key} = [{:?}] under [sandbox] in your own config file",
            shown(&path),
            shown(granted),
        ))
    }
}

/// As in `/bin/sh: ./script: Permission denied`.
fn is_program_that_complains(line: &str, path: &Path) -> bool {
    path.is_file() && line.split_once(':').is_some_and(|(first, _)| resolved(Path::new(first)) == path)
}
