//! The file tools. They run in the supervisor, outside the sandbox, so they confine themselves.
//!
//! Nothing of the agent's runs while they do, so a path cannot change between its check and its use.

use std::{
    fmt::Write,
    fs,
    path::{Component, Path, PathBuf},
};

use ignore::WalkBuilder;
use regex::RegexBuilder;
use vouchsafe_core::{
    encoding::{decode, looks_binary},
    text::clip,
};

const MAX_FILE_BYTES: u64 = 10 << 20;
const LINE_CHARS: usize = 2000;

/// An error is a message for the model.
type Result<T> = std::result::Result<T, String>;

pub(super) struct FileTools {
    root: PathBuf,
    scratch: Option<PathBuf>,
}

impl FileTools {
    pub fn new(root: &Path, scratch: &Path) -> std::io::Result<Self> {
        Ok(Self {
            root: root.canonicalize()?,
            scratch: scratch.canonicalize().ok().filter(|_| !scratch.is_symlink()),
        })
    }

    /// The real path, which need not exist yet.
    fn resolve(&self, path: &str) -> Result<PathBuf> {
        let mut resolved = self.root.clone();
        for part in Path::new(path).components() {
            match part {
                Component::ParentDir => _ = resolved.pop(),
                part => resolved.push(part),
            }
            if resolved.is_symlink() {
                resolved =
                    resolved.canonicalize().map_err(|_| format!("{path} is a link that leads nowhere"))?;
            }
        }
        let is_inside =
            [&self.root].into_iter().chain(&self.scratch).any(|folder| resolved.starts_with(folder));
        if is_inside { Ok(resolved) } else { Err(format!("{path} is outside the project")) }
    }

    pub fn bytes(&self, path: &str) -> Result<Vec<u8>> {
        contents(&self.resolve(path)?).map_err(|why| format!("cannot read {path}: {why}"))
    }

    /// Numbered lines from `offset`, which counts from 1, or the entries of a folder.
    pub fn read(&self, path: &str, offset: usize, limit: usize, max_bytes: usize) -> Result<String> {
        let lines: Vec<_> = match fs::read_dir(self.resolve(path)?) {
            Ok(entries) => {
                let name = |entry: fs::DirEntry| {
                    let slash = if entry.path().is_dir() { "/" } else { "" };
                    format!("{}{slash}", entry.file_name().display())
                };
                let mut names: Vec<_> = entries.flatten().map(name).collect();
                names.sort();
                names
            }
            Err(_) => {
                let bytes = self.bytes(path)?;
                let text = decode(&bytes).text;
                if looks_binary(&text) {
                    return Err(format!("{path} is not text"));
                }
                text.lines()
                    .zip(1..)
                    .map(|(line, number)| format!("{number}\t{}", clip(line, LINE_CHARS)))
                    .collect()
            }
        };
        let mut shown = String::new();
        for (index, line) in lines.iter().enumerate().skip(offset.saturating_sub(1)) {
            if !shown.is_empty()
                && (shown.len() + line.len() > max_bytes || index + 1 - offset.max(1) >= limit)
            {
                let _ = write!(shown, "[{} lines in all. Go on with offset {}.]", lines.len(), index + 1);
                break;
            }
            let _ = writeln!(shown, "{line}");
        }
        Ok(if shown.is_empty() { format!("[{} lines in all.]", lines.len()) } else { shown })
    }

    pub fn search(&self, pattern: &str, path: &str, max_bytes: usize) -> Result<String> {
        let regex = RegexBuilder::new(pattern).build().map_err(|error| error.to_string())?;
        let mut walk = WalkBuilder::new(self.resolve(path)?);
        walk.hidden(false).parents(false).require_git(false).sort_by_file_name(Ord::cmp);
        let mut found = String::new();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git").build().flatten() {
            let Ok(bytes) = contents(entry.path()) else { continue };
            let text = decode(&bytes).text;
            if looks_binary(&text) {
                continue;
            }
            let name = entry.path().strip_prefix(&self.root).unwrap_or(entry.path()).display();
            for (line, number) in text.lines().zip(1..).filter(|(line, _)| regex.is_match(line)) {
                if found.len() > max_bytes {
                    return Ok(found + "[There are more. Narrow the pattern or the path.]");
                }
                let _ = writeln!(found, "{name}:{number}:{}", clip(line, 300));
            }
        }
        Ok(if found.is_empty() { "No matches.".to_owned() } else { found })
    }

    pub fn edit(&self, path: &str, old: &str, new: &str) -> Result<String> {
        let text = String::from_utf8(self.bytes(path)?)
            .map_err(|_| format!("{path} is not UTF-8; use the shell"))?;
        // `read` does not show line ends, so the model cannot know them.
        let as_in_file = |part: &str| part.replace("\r\n", "\n").replace('\n', "\r\n");
        let uses_crlf = text.contains("\r\n") && text.contains(&as_in_file(old));
        let (old, new) =
            if uses_crlf { (as_in_file(old), as_in_file(new)) } else { (old.to_owned(), new.to_owned()) };
        match text.matches(&old).count() {
            1 => self.write(path, &text.replacen(&old, &new, 1)),
            0 => Err(format!("`old` is not in {path}; read the file and copy the text exactly")),
            times => Err(format!("`old` is in {path} {times} times; give more of the text around it")),
        }
    }

    pub fn write(&self, path: &str, content: &str) -> Result<String> {
        let file = self.resolve(path)?;
        if file.exists() && !file.is_file() {
            return Err(format!("{path} is not a file"));
        }
        let written =
            file.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(&file, content));
        written.map(|()| format!("Wrote {path}.")).map_err(|error| format!("cannot write {path}: {error}"))
    }
}

/// Follows no link, and opens no pipe or device, which could block for ever.
fn contents(file: &Path) -> Result<Vec<u8>> {
    match file.symlink_metadata().map_err(|error| error.to_string())? {
        meta if !meta.is_file() => Err("it is not a file".to_owned()),
        meta if meta.len() > MAX_FILE_BYTES => Err("it is too large; use the shell".to_owned()),
        _ => fs::read(file).map_err(|error| error.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::symlink;

    use super::*;

    fn file_tools() -> (tempfile::TempDir, FileTools) {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("tree")).unwrap();
        let file_tools = FileTools::new(&folder.path().join("tree"), &folder.path().join("none")).unwrap();
        (folder, file_tools)
    }

    #[test]
    fn no_path_leads_out() {
        let (folder, file_tools) = file_tools();
        let outside = folder.path().join("outside");
        fs::write(&outside, "private").unwrap();
        symlink(&outside, file_tools.root.join("link")).unwrap();
        symlink(folder.path(), file_tools.root.join("up")).unwrap();
        symlink(folder.path().join("new"), file_tools.root.join("dangling")).unwrap();
        for path in [
            "../outside",
            "link",
            "up/outside",
            "up/new",
            "dangling",
            "a/../../outside",
            outside.to_str().unwrap(),
        ] {
            assert!(
                file_tools.read(path, 1, 10, 100).is_err() && file_tools.write(path, "x").is_err(),
                "{path}"
            );
        }
        assert_eq!(file_tools.search("private", ".", 100).unwrap(), "No matches.");
        assert_eq!(fs::read_to_string(outside).unwrap(), "private");
        assert!(!folder.path().join("new").exists());
    }

    #[test]
    fn an_edit_is_exact_and_keeps_line_ends() {
        let (_folder, file_tools) = file_tools();
        file_tools.write("src/a.txt", "one\r\ntwo\r\ntwo\r\n").unwrap();
        assert!(file_tools.edit("src/a.txt", "two", "2").unwrap_err().contains("2 times"));
        file_tools.edit("src/a.txt", "one\ntwo", "1\n2").unwrap();
        assert_eq!(file_tools.bytes("src/a.txt").unwrap(), b"1\r\n2\r\ntwo\r\n");
        assert_eq!(
            file_tools.read("src/a.txt", 2, 1, 100).unwrap(),
            "2\t2\n[3 lines in all. Go on with offset 3.]"
        );
        assert_eq!(file_tools.search("tw.", ".", 100).unwrap(), "src/a.txt:3:two\n");
    }
}
