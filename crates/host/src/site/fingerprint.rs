//! Says when a worktree that an earlier run set up will do for another.

use std::{env, os::unix::fs::MetadataExt, path::PathBuf};

use vouchsafe_core::{frozen::FrozenInputs, id::digest, shell};

use super::version_managers::users_version_files;
use crate::{files, git::Repo, process::find_program};

/// A digest of what set-up and the checks depend on, besides the commit: the settings, the copied and version files, and the
/// programs that set-up names.
pub fn fingerprint(repo: &Repo, frozen: &FrozenInputs) -> String {
    let (settings, path) = (&frozen.settings, env::var_os("PATH"));
    let calls = frozen.setup().iter().flat_map(|command| shell::calls(command));
    let programs = calls.filter_map(|call| {
        let name = call.program().filter(|name| !name.contains('/'))?;
        find_program(name, path.as_deref())?.canonicalize().ok()
    });
    let copied = settings.project.copy.iter().flat_map(|path| files::walk(&repo.root().join(path)));
    let stamp = |path: PathBuf| {
        let written = path.metadata().ok().map(|meta| (meta.len(), meta.ctime(), meta.ctime_nsec()));
        (path, written)
    };
    let stamps: Vec<_> =
        programs.chain(users_version_files(repo)).chain(copied.map(|(path, _)| path)).map(stamp).collect();
    let sandbox = (&settings.sandbox.pass_env, &frozen.contract.pass_env, &settings.sandbox.wrapper);
    digest(format!("{:?}", (env!("CARGO_PKG_VERSION"), frozen.setup(), &settings.project, sandbox, stamps)))
}
