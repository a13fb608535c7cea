//! The git notes that hold receipts.

use vouchsafe_core::id::CommitId;

use super::Repo;
use crate::error::Result;

/// Git keeps notes only under `refs/notes/`.
pub const NOTES_REF: &str = "refs/notes/vouchsafe";

impl Repo {
    /// Replaces our note on `commit`. Writers must take turns: of two at once, git keeps one.
    pub fn write_note(&self, commit: &CommitId, note: &[u8]) -> Result<()> {
        let users = self.users();
        let blob = users.write_blob(note)?;
        let identity = ["-c", "user.name=vouchsafe", "-c", "user.email=vouchsafe@localhost"];
        let add = ["notes", "--ref", NOTES_REF, "add", "--force", "-C", blob.as_str(), commit.as_str()];
        users.git.run(&[&identity[..], &add].concat()).map(drop)
    }

    pub fn read_note(&self, commit: &CommitId) -> Result<Option<String>> {
        self.git.ask(&["notes", "--ref", NOTES_REF, "show", commit.as_str()])
    }
}
