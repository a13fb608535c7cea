//! What a worktree's file system can hold. The user's repository may lie on another kind, as under `/mnt/c` in WSL.

use std::{
    collections::{HashMap, HashSet},
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use super::command::{Git, nul_terminated};
use crate::error::Result;

/// The settings that `git init` would find out, for a git directory that has its `HEAD`.
pub(super) fn config(git_dir: &Path) -> String {
    let probe = git_dir.join("probe");
    let has_links = symlink("HEAD", &probe).is_ok();
    let _ = fs::remove_file(probe);
    let head = git_dir.join("HEAD");
    let has_modes = [0o744, 0o644].into_iter().all(|mode| {
        let _ = fs::set_permissions(&head, fs::Permissions::from_mode(mode));
        head.metadata().is_ok_and(|meta| meta.permissions().mode() & 0o100 == mode & 0o100)
    });
    format!(
        "[core]\nfilemode = {has_modes}\nsymlinks = {has_links}\nignorecase = {}\n",
        ignores_case(git_dir)
    )
}

fn ignores_case(git_dir: &Path) -> bool {
    git_dir.join("head").exists()
}

/// Where the file system ignores case, git overlooks that `Util.js` is now `util.js`, and the commit would break on
/// Linux. This takes the old spellings out of the index, so that staging finds the new ones.
pub(super) fn drop_old_spellings(git: &Git, git_dir: &Path) -> Result<()> {
    if !ignores_case(git_dir) {
        return Ok(());
    }
    let exact = ["-c", "core.ignorecase=false", "ls-files", "-z", "--others", "--exclude-standard"];
    let on_disk = git.paths(&exact)?;
    if on_disk.is_empty() {
        return Ok(());
    }
    let old = old_spellings(&git.paths(&["ls-files", "-z"])?, &on_disk);
    if !old.is_empty() {
        tracing::debug!(?old, "files were renamed to another letter case");
        git.feed(&["update-index", "--force-remove", "-z", "--stdin"], &nul_terminated(&old))?;
    }
    Ok(())
}

/// The tracked paths that the disk spells in a new way. A repository with both `Docs/a` and `docs/b` gets one folder
/// for the two, which is no rename.
fn old_spellings(tracked: &[PathBuf], on_disk: &[PathBuf]) -> Vec<PathBuf> {
    let folded = |path: &Path| path.to_string_lossy().to_lowercase();
    let by_folded: HashMap<_, _> = tracked.iter().map(|path| (folded(path), path)).collect();
    let known: HashSet<_> = tracked.iter().flat_map(|path| path.ancestors()).collect();
    let renamed = on_disk.iter().filter_map(|new| {
        let old = *by_folded.get(&folded(new))?;
        let same = old.iter().zip(new).take_while(|(old, new)| old == new).count();
        let first_change: PathBuf = new.iter().take(same + 1).collect();
        (!known.contains(first_change.as_path())).then(|| old.clone())
    });
    renamed.collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rename_is_told_from_two_spellings_that_share_a_folder() {
        let paths = |list: &[&str]| -> Vec<PathBuf> { list.iter().map(PathBuf::from).collect() };
        let tracked = paths(&["Docs/a", "docs/b", "Lib/one", "src/Util.js"]);
        let on_disk = paths(&["Docs/b", "lib/one", "src/new.js", "src/util.js"]);
        assert_eq!(old_spellings(&tracked, &on_disk), paths(&["Lib/one", "src/Util.js"]));
    }
}
