//! Lists what git ignores in a checkout.

use std::path::PathBuf;

use super::{Repo, fields, path};
use crate::error::Result;

impl Repo {
    /// The ignored paths, from the root. A folder in which everything is ignored is listed in place of its files.
    pub(crate) fn ignored(&self) -> Result<Vec<PathBuf>> {
        let args = ["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"];
        Ok(fields(&self.git.run(&args)?).map(path).collect())
    }
}
