//! Lists what git ignores in a checkout.

use std::path::{Path, PathBuf};

use super::{Repo, fields, path};
use crate::error::Result;

impl Repo {
    /// Whether a path from the root is untracked and ignored.
    pub fn ignores(&self, path: &Path) -> Result<bool> {
        // This command refuses literal paths; the dot keeps a leading colon from being read as magic.
        let git = self.git.clone().with("GIT_LITERAL_PATHSPECS", "0");
        Ok(git.ask(&[Path::new("check-ignore"), &Path::new(".").join(path)])?.is_some())
    }

    /// The ignored paths, from the root. A folder in which everything is ignored is listed in place of its files.
    pub(crate) fn ignored(&self) -> Result<Vec<PathBuf>> {
        let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        Ok(fields(&self.git.run(&args)?).map(path).collect())
    }
}
