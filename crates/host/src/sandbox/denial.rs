//! Explains a denial. The kernel tells only the process, so all we have is what that printed.

use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use vouchsafe_core::text::one_line;

use super::{Confinement, Home, Policy, places, resolved};

/// Opens the explanation in a log.
pub const NOTE: &str = "[vouchsafe] ";
const MAX_COMPLAINTS: usize = 8;
const SIGNS: &[&str] = &["ermission denied", "EACCES", "PermissionDenied", "AccessDenied"];
/// What Codex, bubblewrap and sudo print within Landlock.
const SIGNS_OF_NESTING: &[&str] = &[
    "error building bubblewrap command",
    "bwrap: Failed to make /",
    "bwrap: setting up uid map",
    "\"no new privileges\" flag",
];
const MAX_LINE_BYTES: usize = 4096;
const QUOTES: [char; 5] = ['\'', '"', '`', '‘', '’'];

impl Confinement {
    /// What the sandbox refused, if `output` complains of such a thing.
    pub fn denial(&self, output: &str) -> Option<Denial> {
        let Self::Landlock(policy, home) = self else { return None };
        if SIGNS_OF_NESTING.iter().any(|sign| output.contains(sign)) {
            return Some(Denial::Nesting);
        }
        policy.missing_login(home, output).or_else(|| policy.refused_path(home, output))
    }

    /// The same, as a sentence that names the setting which allows it.
    pub fn explain(&self, output: &str) -> Option<String> {
        let denial = self.denial(output)?;
        let what = match &denial {
            Denial::Nesting => "mount file systems or gain privileges".to_owned(),
            Denial::Path { verb, path, .. } => format!("{verb} {}", shown(path)),
        };
        Some(format!("the sandbox does not let it {what}. To allow that, {}", denial.remedy()))
    }
}

pub enum Denial {
    /// A sandbox of its own, or `sudo`.
    Nesting,
    /// `verb` is also the key of the setting.
    Path { verb: &'static str, path: PathBuf, allowed_by: PathBuf },
}

impl Denial {
    /// What the user can do to allow it.
    pub fn remedy(&self) -> String {
        let setting = match self {
            Self::Nesting => "set `wrapper`, or mode = \"off\",".to_owned(),
            Self::Path { verb, allowed_by, .. } => {
                let first = if allowed_by.exists() { "" } else { "create that folder and " };
                format!("{first}add {verb} = [{:?}]", shown(allowed_by))
            }
        };
        format!("{setting} under [sandbox] in your own config file")
    }
}

/// Whether a text says that permission was denied, by the sandbox or otherwise.
pub fn complains(text: &str) -> bool {
    SIGNS.iter().any(|sign| text.contains(sign))
}

fn shown(path: &Path) -> String {
    one_line(&path.to_string_lossy(), 300)
}

impl Policy {
    /// A site's home folder lacks the user's credentials, so tools complain of a login or of a missing file.
    fn missing_login(&self, home: &Home, output: &str) -> Option<Denial> {
        let of_tools = places::logins()
            .into_iter()
            .filter(|(sign, _)| output.contains(sign))
            .map(|(_, usual)| Path::new(usual).to_owned());
        let absent = output.contains("No such file").then(|| lines(output)).into_iter().flatten();
        let named = absent
            .filter(|line| line.contains("No such file"))
            .filter_map(|line| Some(path_in(line)?.strip_prefix(&home.root).ok()?.to_owned()));
        let mut paths =
            of_tools.chain(named.take(MAX_COMPLAINTS)).map(|usual| resolved(&home.user.locate(usual)));
        let path = paths.find(|path| self.hides(path))?;
        Some(Denial::Path { verb: "read", allowed_by: path.clone(), path })
    }

    fn refused_path(&self, home: &Home, output: &str) -> Option<Denial> {
        let lines: Vec<_> = complains(output).then(|| lines(output))?.collect();
        // Cargo names the path two lines above the cause.
        let complaints = (0..lines.len()).rev().filter(|index| complains(lines[*index])).take(MAX_COMPLAINTS);
        complaints
            .filter_map(|index| lines[..=index].iter().rev().take(3).find(|line| line.contains('/')))
            .find_map(|line| self.refusal_in(line, home))
    }

    fn refusal_in(&self, line: &str, home: &Home) -> Option<Denial> {
        let path = resolved(path_in(line)?);
        if self.hides(&path) {
            return Some(Denial::Path { verb: "read", allowed_by: path.clone(), path });
        }
        let known = path.ancestors().find(|known| known.exists())?;
        if is_in(&path, &self.writable)
            || access(known, Access::WRITE_OK).is_err()
            || is_program_that_complains(line, known)
        {
            return None;
        }
        // Nobody should be told to open the whole disk or their whole home folder.
        let is_too_wide = resolved(&home.user.locate("")).starts_with(known);
        let next = path.ancestors().find(|next| is_too_wide && next.parent() == Some(known));
        Some(Denial::Path { verb: "write", allowed_by: next.unwrap_or(known).to_owned(), path })
    }

    fn hides(&self, path: &Path) -> bool {
        path.exists()
            && is_in(path, &self.hidden)
            && !is_in(path, &self.readable)
            && !is_in(path, &self.writable)
    }
}

fn is_in(path: &Path, list: &[PathBuf]) -> bool {
    list.iter().any(|entry| path.starts_with(resolved(entry)))
}

fn lines(output: &str) -> impl Iterator<Item = &str> {
    output.lines().filter(|line| line.len() < MAX_LINE_BYTES && !line.trim().is_empty())
}

/// The last path is the object; one before it is mostly the program that complains.
fn path_in(line: &str) -> Option<&Path> {
    let quoted = line.split(QUOTES).skip(1).filter(|part| part.starts_with('/')).last();
    let mut words = line.rsplit(|c: char| c.is_whitespace() || QUOTES.contains(&c) || ":,()[]".contains(c));
    quoted.or_else(|| Some(words.find(|word| word.starts_with('/'))?.trim_end_matches('.'))).map(Path::new)
}

/// As in `/bin/sh: ./script: Permission denied`.
fn is_program_that_complains(line: &str, path: &Path) -> bool {
    path.is_file() && line.split_once(':').is_some_and(|(first, _)| resolved(Path::new(first)) == path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_path_is_found_in_what_tools_print() {
        for (line, expected) in [
            ("touch: cannot touch '/a/my files/b': Permission denied", Some("/a/my files/b")),
            ("/bin/sh: 1: cannot create /a/b: Permission denied", Some("/a/b")),
            ("PermissionError: [Errno 13] Permission denied: '/a/b'", Some("/a/b")),
            ("go: can't write: open /a/b: permission denied", Some("/a/b")),
            ("error: failed to create directory `/a/b`", Some("/a/b")),
            ("AssertionError: expected 'Permission denied' for and/or", None),
        ] {
            assert_eq!(path_in(line), expected.map(Path::new), "{line}");
        }
    }
}
