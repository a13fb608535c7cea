//! Files that were committed with CRLF before `.gitattributes` called them text.
//!
//! Git takes such a file for changed whenever it has to look at it, and it always has to in a new worktree.

use std::{
    collections::HashSet,
    ffi::OsString,
    fs,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
};

use vouchsafe_core::id::TreeId;

use super::command::{Git, fields, path, text};
use crate::{error::Result, files};

/// A larger file is not searched for a carriage return here, but left to git.
const MAX_SEARCHED_BYTES: u64 = 1 << 20;

/// A copy of the index from before the files were staged.
pub(super) struct Before(PathBuf);

impl Before {
    pub fn keep(git: &Git) -> Result<Self> {
        let in_git_dir = || Path::new(git.0.var("GIT_DIR").unwrap_or_default()).join("index");
        let index = git.0.var("GIT_INDEX_FILE").map_or_else(in_git_dir, PathBuf::from);
        let copy = index.with_extension("before");
        ["before", "before.lock"]
            .iter()
            .try_for_each(|ending| files::remove(&index.with_extension(ending)))?;
        if index.exists() {
            files::copy(&index, &copy)?;
        }
        Ok(Self(copy))
    }

    /// Undoes the staging of files that are still as a checkout writes them. Most often none has a carriage return.
    pub fn unstage_untouched(&self, git: &Git, staged: &[PathBuf]) -> Result<()> {
        let has_no_return = |file: &PathBuf| {
            let file = git.0.folder.join(file);
            file.symlink_metadata().is_ok_and(|meta| meta.is_file() && meta.len() <= MAX_SEARCHED_BYTES)
                && fs::read(file).is_ok_and(|bytes| !bytes.contains(&b'\r'))
        };
        if staged.iter().all(has_no_return) {
            return Ok(());
        }
        // An index with conflicts has no tree.
        let tree = git.clone().with("GIT_INDEX_FILE", &self.0).ask(&["write-tree", "--missing-ok"])?;
        tree.map_or(Ok(()), |tree| unstage_untouched(git, &TreeId::new(tree)))
    }
}

fn unstage_untouched(git: &Git, before: &TreeId) -> Result<()> {
    let compare = |options: &[&str]| {
        let start = ["diff-index", "--cached", "-z", "--no-renames", "--diff-filter=M"];
        git.run(&[&start, options, &[before.as_str()]].concat())
    };
    let modified = compare(&["--raw"])?;
    if modified.is_empty() {
        return Ok(());
    }
    // Each entry is "added\tremoved\tpath".
    let counts = compare(&["--numstat", "--ignore-cr-at-eol"])?;
    let edited = fields(&counts).filter(|entry| !entry.starts_with(b"0\t0\t"));
    let edited: HashSet<_> =
        edited.filter_map(|entry| entry.splitn(3, |byte| *byte == b'\t').nth(2)).collect();
    let (mut entries, mut restored) = (fields(&modified), Vec::new());
    while let Some((header, name)) = entries.next().map(text).zip(entries.next()) {
        // The header is ":100644 100644 <old> <new> M".
        let [_, mode, old, new, _] = header.split(' ').collect::<Vec<_>>()[..] else { continue };
        if old != new
            && mode.starts_with("100")
            && !edited.contains(name)
            && is_as_written(git, old, &path(name))?
        {
            restored.extend([format!("{mode} {old}\t").as_bytes(), name, b"\0"].concat());
        }
    }
    if !restored.is_empty() {
        git.feed(&["update-index", "-z", "--index-info"], &restored)?;
    }
    Ok(())
}

fn is_as_written(git: &Git, blob: &str, file: &Path) -> Result<bool> {
    let mut option = OsString::from("--path=");
    option.push(file);
    let written = git.attempt(&["cat-file".into(), "--filters".into(), option, OsString::from(blob)], b"")?;
    Ok(written.code == 0 && fs::read(git.0.folder.join(file)).is_ok_and(|now| now == written.stdout))
}

/// Makes the `.git` that commands see call such files unchanged, so that `git diff --exit-code` passes. Call it
/// just after a checkout.
pub(super) fn keep_clean(git: &Git, visible: &Path) -> Result<()> {
    if !git.0.folder.join(".gitattributes").exists() {
        return Ok(());
    }
    let stale: Vec<PathBuf> = git.paths(&["ls-files", "-z", "--modified"])?;
    if stale.is_empty() {
        return Ok(());
    }
    let file = visible.join("info/attributes");
    let mut attributes = files::read_if_present(&file)?.unwrap_or_default();
    for path in stale {
        // A pattern cannot hold a space, so `?` stands in for each byte that is not plain.
        let plain =
            |byte: &u8| if byte.is_ascii_graphic() && !b"*[\\\"".contains(byte) { *byte } else { b'?' };
        attributes.extend(b"\n/".iter().copied().chain(path.as_os_str().as_bytes().iter().map(plain)));
        attributes.extend(b" -text\n");
    }
    files::write(&file, attributes)
}
