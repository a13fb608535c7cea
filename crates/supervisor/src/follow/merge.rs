//! Prepares the merge of a pull request's base, so that the run's change is the resolution of the conflicts alone.

use std::path::Path;

use vouchsafe_core::id::{CommitId, TreeId};
use vouchsafe_host::{
    error::{HostError, Result},
    git::{Blob, Entry, Mode, Repo},
};

const MAX_FILE_BYTES: u64 = 64 << 20;

pub(super) struct Merge {
    /// It has all of the base that merges cleanly, and the head's side of each conflict. So it has all of the
    /// head's tests, and what the base has changed is not held against the generator.
    pub start: CommitId,
    /// This tree has the conflict markers.
    pub seed: TreeId,
    pub conflicts: Vec<String>,
}

impl Merge {
    pub fn prepare(repo: &Repo, head: &CommitId, base: &CommitId) -> Result<Self> {
        let fork = repo.merge_base(head, base)?.ok_or_else(|| {
            HostError::refused(
                "the pull request shares no history with its base here",
                "run `git fetch --unshallow`",
            )
        })?;
        let combined = repo.combine(&fork, base, head)?;
        let (mut blobs, mut heads_side) = (repo.blobs()?, Vec::new());
        for path in &combined.conflicts {
            for entry in repo.files(&combined.tree, &[Path::new(path)])? {
                if entry.mode != Mode::Submodule
                    && let Blob::Bytes(marked) = blobs.read(&entry.oid, MAX_FILE_BYTES)?
                {
                    heads_side.push(Entry { oid: repo.write_blob(&first_side(&marked))?, ..entry });
                }
            }
        }
        let tree = repo.edit_tree(&combined.tree, &[], &heads_side)?;
        let start = repo.commit_tree(&tree, head, "Merge the base, with this side of each conflict\n")?;
        Ok(Self { start, seed: combined.tree, conflicts: combined.conflicts })
    }
}

/// A conflict is "<<<<<<< ours", perhaps "||||||| base", "=======" and ">>>>>>> theirs", with lines after each.
fn first_side(marked: &[u8]) -> Vec<u8> {
    let (mut kept, mut is_inside, mut is_other_side) = (Vec::new(), false, false);
    for line in marked.split_inclusive(|byte| *byte == b'\n') {
        match line.trim_ascii_end().split(|byte| *byte == b' ').next().unwrap_or_default() {
            b"<<<<<<<" => is_inside = true,
            b"|||||||" | b"=======" if is_inside => is_other_side = true,
            b">>>>>>>" if is_inside => (is_inside, is_other_side) = (false, false),
            _ if is_other_side => {}
            _ => kept.extend_from_slice(line),
        }
    }
    kept
}
