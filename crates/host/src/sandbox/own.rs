//! The paths for an agent's own sandbox, which stands in where ours is missing or off.

use std::{
    fs,
    path::{Path, PathBuf},
};

use vouchsafe_core::settings;

use super::{
    home::UserHome,
    places::{Place, places},
};

/// Most tools make their caches in these, so they must exist before the home folder becomes read-only.
const CACHE_PARENTS: &[&str] = &[".cache", ".npm"];
/// Where tools keep their caches on macOS.
const MORE_CACHES: &[&str] = &["Library/Caches", "Library/pnpm/store"];

#[derive(Clone, Debug)]
pub struct OwnSandbox {
    /// False when the user turned ours off. An agent then does as it would without us.
    pub is_wanted: bool,
    /// Beside the worktree.
    pub writable: Vec<PathBuf>,
    pub hidden: Vec<PathBuf>,
    /// Exceptions to `hidden`.
    pub readable: Vec<PathBuf>,
}

impl OwnSandbox {
    /// `private` is hidden, as the user's credentials are.
    pub(crate) fn new(settings: &settings::Sandbox, temp: &Path, private: Vec<PathBuf>) -> Self {
        let user = UserHome::from_environment();
        let paths = |list: &[String]| -> Vec<PathBuf> { list.iter().map(|path| user.expand(path)).collect() };
        for folder in CACHE_PARENTS.iter().map(|usual| user.locate(usual)) {
            // A home folder that cannot be written has no caches to open.
            let _ = fs::create_dir(folder);
        }
        let listed = places().filter(|(place, _)| matches!(place, Place::Cache | Place::CacheFile));
        let listed = listed.map(|(_, usual)| usual).filter(|usual| !usual.starts_with(".cache/"));
        let caches =
            CACHE_PARENTS.iter().chain(MORE_CACHES).copied().chain(listed).map(|usual| user.locate(usual));
        let mut writable: Vec<_> =
            caches.chain(paths(&settings.write)).filter(|path| path.exists()).collect();
        writable.push(temp.to_owned());
        writable.sort();
        writable.dedup();

        let readable = [paths(&settings.read), paths(&settings.write)].concat();
        let mut hidden = [user.credentials(), paths(&settings.hide), private].concat();
        // With no private home folder to hold a copy of `.npmrc` without its tokens, npm would lose its registry.
        hidden.retain(|path| path.exists() && !readable.contains(path) && *path != user.locate(".npmrc"));
        Self { is_wanted: settings.mode != settings::SandboxMode::Off, writable, hidden, readable }
    }
}
