//! Applies one commit's change to another commit, without touching any checkout.

use std::path::Path;

use vouchsafe_core::id::{CommitId, TreeId};

use super::{Blob, Entry, Mode, Repo, fields, text, version};
use crate::error::{HostError, IoContext, Result};

/// The first git with `merge-tree --write-tree`.
const MERGES_IN_MEMORY: (u32, u32) = (2, 38);
/// The name of a conflict that git ties to no file.
const UNNAMED_CONFLICT: &str = "a renamed folder";
const MAX_FILE_BYTES: u64 = 64 << 20;

pub struct Combined {
    /// With conflict markers, where there are conflicts.
    pub tree: TreeId,
    pub conflicts: Vec<String>,
}

impl Combined {
    fn new(tree: TreeId, is_clean: bool, mut conflicts: Vec<String>) -> Self {
        if !is_clean && conflicts.is_empty() {
            conflicts.push(UNNAMED_CONFLICT.into());
        }
        Self { tree, conflicts }
    }
}

impl Repo {
    /// The change from `base` to `work`, applied to `tip`.
    pub fn combine(&self, base: &CommitId, work: &CommitId, tip: &CommitId) -> Result<Combined> {
        // Both sides get `base` as their parent, since `--merge-base` needs a newer git than Debian 12 has.
        let [ours, theirs] = [tip, work].map(|side| self.commit_tree(&self.tree_of(side)?, base, "side\n"));
        if version::is_at_least(MERGES_IN_MEMORY)? {
            self.merge_in_memory(&ours?, &theirs?)
        } else {
            self.merge_in_scratch_folder(base, &ours?, &theirs?)
        }
    }

    /// `tree` with one side of each conflict in these files, in place of the markers.
    pub fn with_side(&self, tree: &TreeId, conflicts: &[String], side: ConflictSide) -> Result<TreeId> {
        if conflicts.is_empty() {
            return Ok(tree.clone());
        }
        let (mut blobs, mut resolved) = (self.blobs()?, Vec::new());
        for path in conflicts {
            for entry in self.files(tree, &[Path::new(path)])? {
                if entry.mode != Mode::Submodule
                    && let Blob::Bytes(marked) = blobs.read(&entry.oid, MAX_FILE_BYTES)?
                {
                    resolved.push(Entry { oid: self.write_blob(&side.of(&marked))?, ..entry });
                }
            }
        }
        self.edit_tree(tree, &[], &resolved)
    }

    fn merge_in_memory(&self, ours: &CommitId, theirs: &CommitId) -> Result<Combined> {
        let command = ["merge-tree", "--write-tree", "--name-only", "--no-messages", "-z"];
        let merged = self.git.attempt(&[&command[..], &[ours.as_str(), theirs.as_str()]].concat(), b"")?;
        let mut names = fields(&merged.stdout).map(text);
        match (merged.code, names.next()) {
            (0 | 1, Some(tree)) => Ok(Combined::new(TreeId::new(tree), merged.code == 0, names.collect())),
            _ => Err(HostError::git("merge-tree", merged.stderr)),
        }
    }

    /// Merges in an index of its own and an empty folder, into which git writes only the files that it merges.
    fn merge_in_scratch_folder(
        &self,
        base: &CommitId,
        ours: &CommitId,
        theirs: &CommitId,
    ) -> Result<Combined> {
        let scratch = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        let folder = scratch.path().join("files");
        crate::files::create_private(&folder)?;
        let mut git = self
            .git
            .clone()
            .with("GIT_DIR", self.common_dir())
            .with("GIT_WORK_TREE", &folder)
            .with("GIT_INDEX_FILE", scratch.path().join("index"));
        git.0.folder = folder;
        let whole = ["-c", "core.sparseCheckout=false", "-c", "index.sparse=false"];
        git.run(&[&whole[..], &["read-tree", ours.as_str()]].concat())?;
        let merge = ["merge-recursive", base.as_str(), "--", ours.as_str(), theirs.as_str()];
        let merged = git.attempt(&[&whole[..], &merge].concat(), b"")?;
        if !matches!(merged.code, 0 | 1) {
            return Err(HostError::git("merge-recursive", merged.stderr));
        }

        // Each entry is like "100644 <oid> 2\t<path>", and a path has one for each side.
        let unmerged = git.run(&["ls-files", "--unmerged", "-z"])?;
        let mut paths: Vec<_> =
            fields(&unmerged).filter_map(|entry| entry.splitn(2, |byte| *byte == b'\t').nth(1)).collect();
        paths.dedup();
        if !paths.is_empty() {
            let update = ["update-index", "--add", "--remove", "--replace", "-z", "--stdin"];
            git.feed(&[&whole[..], &update].concat(), &[paths.join(&0), vec![0]].concat())?;
        }
        let tree = git.oid(&[&whole[..], &["write-tree"]].concat())?;
        Ok(Combined::new(tree, merged.code == 0, paths.into_iter().map(text).collect()))
    }
}

/// The first side of a conflict is the tip's.
#[derive(Clone, Copy, PartialEq)]
pub enum ConflictSide {
    First,
    Second,
}

impl ConflictSide {
    /// A conflict is "<<<<<<< first", perhaps "||||||| base", "=======" and ">>>>>>> second", with lines between.
    fn of(self, marked: &[u8]) -> Vec<u8> {
        let (mut kept, mut is_inside, mut is_kept) = (Vec::new(), false, true);
        for line in marked.split_inclusive(|byte| *byte == b'\n') {
            match line.trim_ascii_end().split(|byte| *byte == b' ').next().unwrap_or_default() {
                b"<<<<<<<" => (is_inside, is_kept) = (true, self == Self::First),
                b"|||||||" if is_inside => is_kept = false,
                b"=======" if is_inside => is_kept = self == Self::Second,
                b">>>>>>>" if is_inside => (is_inside, is_kept) = (false, true),
                _ if is_kept => kept.extend_from_slice(line),
                _ => {}
            }
        }
        kept
    }
}
