//! The repository's own list of files to ignore, which is never committed.

use super::repo::Repo;
use crate::{error::Result, files};

const EXCLUDED: &str = "info/exclude";

impl Repo {
    /// Keeps a file of the user's own out of their commits, unless git tracks or ignores it already.
    pub fn exclude(&self, file: &str) -> Result<()> {
        if self.git.paths(&["ls-files", "-z", "--others", "--exclude-standard", "--", file])?.is_empty() {
            return Ok(());
        }
        let list = self.common_dir().join(EXCLUDED);
        let old = files::read_if_present(&list)?.unwrap_or_default();
        let separator = if old.is_empty() || old.ends_with(b"\n") { "" } else { "\n" };
        files::write(&list, [old, format!("{separator}/{file}\n").into_bytes()].concat())
    }

    pub fn has_linked_worktrees(&self) -> bool {
        !files::entries(&self.common_dir().join("worktrees")).is_empty()
    }

    /// Takes out the line that [`Self::exclude`] adds.
    pub fn stop_excluding(&self, file: &str) -> Result<()> {
        let (list, line) = (self.common_dir().join(EXCLUDED), format!("/{file}\n"));
        let Some(old) = files::read_if_present(&list)? else { return Ok(()) };
        let kept = old.split_inclusive(|byte| *byte == b'\n').filter(|it| *it != line.as_bytes());
        files::write(&list, kept.collect::<Vec<_>>().concat())
    }
}
