//! Cargo's build folders, which a site keeps from one checkout to the next.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::files;

pub(super) fn is_target(path: &Path) -> bool {
    fs::read_to_string(path.join("CACHEDIR.TAG")).is_ok_and(|tag| tag.contains("cargo"))
}

/// The programs and libraries that cargo links to from `deps`. It restores those that a commit still builds, and
/// would leave the others where a check finds them.
pub(super) fn products(folder: &Path, depth: u32) -> Vec<PathBuf> {
    let (folders, mut found): (Vec<_>, Vec<_>) =
        files::entries(folder).into_iter().filter(|path| !path.is_symlink()).partition(|path| path.is_dir());
    if !folder.join(".fingerprint").exists() {
        return folders.iter().filter(|_| depth > 0).flat_map(|inner| products(inner, depth - 1)).collect();
    }
    found.extend(folders.iter().filter(|it| it.ends_with("examples")).flat_map(|it| files::entries(it)));
    found.retain(|path| {
        let stem = path.file_stem().unwrap_or_default().to_string_lossy();
        !stem.starts_with('.') && stem.rsplit_once('-').is_none_or(|(_, hash)| hash.len() != 16)
    });
    found
}

/// Whether the user's config sends the builds of every project to one folder.
pub(super) fn config_shares_builds() -> bool {
    let homes = env::var_os("CARGO_HOME")
        .map(PathBuf::from)
        .into_iter()
        .chain(env::home_dir().map(|home| home.join(".cargo")));
    let mut configs = homes
        .flat_map(|home| ["config.toml", "config"].map(|name| fs::read_to_string(home.join(name))))
        .flatten();
    configs.any(|text| {
        text.lines().any(|line| {
            !line.trim_start().starts_with('#') && (line.contains("target-dir") || line.contains("build-dir"))
        })
    })
}
