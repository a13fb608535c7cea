//! The files of a project. A folder is a path from the root with no closing slash, and the root is empty.

use vouchsafe_core::toolchain::{Rule, Toolchains, file_glob};

pub(super) struct Project<'a> {
    pub toolchains: &'a Toolchains,
    pub files: &'a [String],
    pub read: &'a dyn Fn(&str) -> Option<String>,
}

/// One folder of the project. Paths are relative to it.
#[derive(Clone, Copy)]
pub(super) struct Folder<'a> {
    pub project: &'a Project<'a>,
    pub path: &'a str,
}

impl Project<'_> {
    pub fn folder<'a>(&'a self, path: &'a str) -> Folder<'a> {
        Folder { project: self, path }
    }
}

impl<'a> Folder<'a> {
    pub fn files(self) -> impl Iterator<Item = &'a str> {
        self.project.files.iter().filter_map(move |file| match self.path {
            "" => Some(file.as_str()),
            path => file.strip_prefix(path)?.strip_prefix('/'),
        })
    }

    pub fn has(self, path: &str) -> bool {
        self.files().any(|file| file == path)
    }

    /// It is empty if there is no such file.
    pub fn text(self, path: &str) -> String {
        let path = join(self.path, path).filter(|path| self.project.files.contains(path));
        path.and_then(|path| (self.project.read)(&path)).unwrap_or_default()
    }

    /// The first file that matches a glob.
    pub fn find(self, glob: &str) -> Option<&'a str> {
        if !glob.contains(['*', '{', '?', '[']) {
            return self.files().find(|file| *file == glob);
        }
        let glob = file_glob(&format!("/{glob}")).ok()?.compile_matcher();
        self.files().find(|file| glob.is_match(file))
    }

    pub fn fits(self, rule: &Rule) -> bool {
        let matches = |(pattern, glob): (&String, &String)| {
            let text = self.text(self.find(glob).unwrap_or_default());
            regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&text))
        };
        rule.files.iter().all(|glob| self.find(glob).is_some())
            && rule.matches.iter().zip(&rule.files).all(matches)
    }
}

/// The path that `relative` names from `folder`, unless it leaves the project.
pub(super) fn join(folder: &str, relative: &str) -> Option<String> {
    if relative.starts_with(['/', '~', '-']) || relative.contains(['$', '`', '\n']) {
        return None;
    }
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop()?,
            _ => parts.push(part),
        }
    }
    Some(parts.join("/"))
}

pub(super) fn quoted(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// The command as it is run from the root.
pub(super) fn placed(folder: &str, command: &str) -> String {
    if folder.is_empty() { command.to_owned() } else { format!("cd {} && {command}", quoted(folder)) }
}
