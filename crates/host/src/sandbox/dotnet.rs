//! Keeps the .NET tools out of `/tmp`, which they use for locks and sockets whatever TMPDIR says.

use std::path::Path;

use super::seeding::uses;
use crate::{error::Result, files, outline::Outline, process::Env};

/// Without this file, every command takes a lock to move the folders of an older NuGet.
pub(super) fn prepare(home: &Path) -> Result<()> {
    files::write(&files::real_folder(home, Path::new(".local/share/NuGet/Migrations"))?.join("1"), "")
}

/// MSBuild starts a worker for each processor but the first, and waits for ever for one that has no socket.
pub(crate) fn adjust(outline: &Outline, root: &Path, env: &mut Env) {
    if uses(outline, root, "dotnet") {
        env.insert("DOTNET_PROCESSOR_COUNT".into(), "1".into());
    }
}
