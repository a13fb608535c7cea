//! Keeps what a generator plants among agents' instructions, skills, hooks and servers from being loaded.
//!
//! For the length of a turn each such file has another name, and the base's version stands in its place. The names
//! are all the state there is, so a turn that died is cleaned up by the next one.

use std::{
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use ignore::WalkBuilder;
use vouchsafe_core::toolchain::{FileKind, Toolchains};

pub(crate) const SUFFIX: &str = ".set-aside";

/// The files and folders that agents load, at any depth. The names are in lower case.
const LOADED: &[&str] = &[
    ".agents",
    ".claude",
    ".codex",
    ".gemini",
    ".mcp.json",
    ".opencode",
    "agents.md",
    "agents.override.md",
    "claude.local.md",
    "claude.md",
    "gemini.md",
    "opencode.json",
    "opencode.jsonc",
];

pub(crate) struct AgentFiles<'a> {
    pub root: &'a Path,
    /// Where the base's versions are kept. `None` when nothing is to be loaded.
    pub trusted: Option<PathBuf>,
}

impl AgentFiles<'_> {
    /// The first call takes the files as they are for the base's.
    pub fn remember(&self) -> io::Result<()> {
        let Some(trusted) = self.trusted.as_ref().filter(|folder| !folder.exists()) else { return Ok(()) };
        let draft = trusted.with_extension("draft");
        let _ = fs::remove_dir_all(&draft);
        fs::create_dir_all(&draft)?;
        self.find().iter().try_for_each(|path| copy(&self.root.join(path), &draft.join(path)))?;
        fs::rename(draft, trusted)
    }

    /// Returns the paths that were set aside.
    pub fn set_aside(&self) -> io::Result<Vec<PathBuf>> {
        self.put_back()?;
        let mut changed = self.find();
        changed.retain(|path| !self.is_as_trusted(path));
        for path in &changed {
            tracing::debug!(?path, "setting aside a file that the agent would load");
            let file = self.root.join(path);
            let mut aside = file.clone().into_os_string();
            aside.push(SUFFIX);
            fs::rename(&file, aside)?;
            if let Some(original) = self.original(path).filter(|original| contents(original).is_some()) {
                copy(&original, &file)?;
            }
        }
        Ok(changed)
    }

    /// A file that the agent wrote anew under its real name is its latest version, and stays.
    pub fn put_back(&self) -> io::Result<()> {
        for aside in self.find() {
            let Some(path) = aside.to_str().and_then(|aside| aside.strip_suffix(SUFFIX)) else { continue };
            let file = self.root.join(path);
            if file.symlink_metadata().is_err() || self.is_as_trusted(Path::new(path)) {
                fs::rename(self.root.join(&aside), file)?;
            } else {
                fs::remove_file(self.root.join(&aside))?;
            }
        }
        Ok(())
    }

    fn original(&self, path: &Path) -> Option<PathBuf> {
        Some(self.trusted.as_ref()?.join(path))
    }

    fn is_as_trusted(&self, path: &Path) -> bool {
        let original = self.original(path).and_then(|original| contents(&original));
        original.is_some() && original == contents(&self.root.join(path))
    }

    /// Lists the files and links from the root. Ignored ones count, and no link is followed.
    fn find(&self) -> Vec<PathBuf> {
        let mut walk = WalkBuilder::new(self.root);
        walk.standard_filters(false).filter_entry(|entry| {
            let name = entry.file_name().to_string_lossy();
            name != ".git" && !Toolchains::bundled().is(FileKind::Packages, &name)
        });
        let is_loaded = |path: &Path| {
            path.iter()
                .any(|name| LOADED.contains(&name.to_string_lossy().to_lowercase().trim_end_matches(SUFFIX)))
        };
        let files = walk
            .build()
            .flatten()
            .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_file() || kind.is_symlink()));
        files
            .filter_map(|entry| Some(entry.path().strip_prefix(self.root).ok()?.to_owned()))
            .filter(|path| is_loaded(path))
            .collect()
    }
}

#[derive(PartialEq)]
enum Contents {
    Link(PathBuf),
    File(Vec<u8>),
}

fn contents(path: &Path) -> Option<Contents> {
    match fs::read_link(path) {
        Ok(target) => Some(Contents::Link(target)),
        Err(_) => path.is_file().then(|| fs::read(path).ok())?.map(Contents::File),
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    to.parent().map_or(Ok(()), fs::create_dir_all)?;
    match fs::read_link(from) {
        Ok(target) => symlink(target, to),
        Err(_) => fs::copy(from, to).map(drop),
    }
}

#[cfg(test)]
mod tests {
    use vouchsafe_host::files::write;

    use super::*;

    #[test]
    fn a_turn_sees_the_base_and_no_work_is_lost() {
        let folder = tempfile::tempdir().unwrap();
        let root = folder.path().join("tree");
        let files = AgentFiles { root: &root, trusted: Some(folder.path().join("trusted")) };
        let text = |path: &str| fs::read_to_string(root.join(path)).ok();
        let (changed, planted, rewritten) =
            (".claude/settings.json", "sub/.opencode/plugin/p.js", "AGENTS.md");
        [changed, rewritten, "CLAUDE.md"].iter().for_each(|path| write(&root.join(path), "base").unwrap());
        files.remember().unwrap();
        [changed, planted, rewritten].iter().for_each(|path| write(&root.join(path), "first").unwrap());
        files.remember().unwrap();

        // Twice, as after a turn that died.
        assert_eq!((files.set_aside().unwrap().len(), files.set_aside().unwrap().len()), (3, 3));
        assert_eq!((text(changed).as_deref(), text(planted)), (Some("base"), None));
        write(&root.join(rewritten), "second").unwrap();
        files.put_back().unwrap();

        assert_eq!(
            [changed, planted, rewritten].map(|path| text(path).unwrap()),
            ["first", "first", "second"]
        );
        assert_eq!(files.find().len(), 4);
    }
}
