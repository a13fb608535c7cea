//! Cargo's build folders, which a site keeps from one checkout to the next.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use crate::{error::Result, files};

/// In a profile's folder, such as `target/debug`, cargo checks all that is in these against its fingerprints.
const CACHES: &[&str] = &[".fingerprint", "build", "deps", "incremental"];
/// A profile's folder is at most this deep, as in `target/llvm-cov-target/x86_64-unknown-linux-gnu/debug`.
const MAX_PROFILE_DEPTH: usize = 3;

pub(super) fn is_target(path: &Path) -> bool {
    let tag = path.join("CACHEDIR.TAG");
    tag.is_file() && fs::read_to_string(tag).is_ok_and(|tag| tag.contains("cargo"))
}

/// Whether this is one of the folders whose contents cargo validates.
pub(super) fn is_cache(folder: &Path) -> bool {
    CACHES.iter().any(|name| folder.ends_with(name)) && folder.with_file_name(".fingerprint").is_dir()
}

/// Removes a path, except for what cargo validates. So the programs that it linked go: it would restore those that
/// a commit still builds, and leave the others where a check finds them.
pub(super) fn remove_all_but_cache(path: &Path) -> Result<()> {
    if !is_folder(path) {
        return files::remove(path);
    }
    let Some(depth) = path.ancestors().take(MAX_PROFILE_DEPTH + 1).position(is_target) else {
        return files::remove(path);
    };
    files::unlock_folder(path);
    let is_profile = path.join(".fingerprint").is_dir();
    for entry in files::entries(path) {
        let is_marker =
            depth == 0 && (entry.ends_with("CACHEDIR.TAG") || entry.ends_with(".rustc_info.json"));
        if is_marker || (is_folder(&entry) && is_cache(&entry)) {
            continue;
        }
        if is_profile && entry.ends_with("examples") && is_folder(&entry) {
            files::entries(&entry)
                .iter()
                .filter(|file| !has_hash(file))
                .try_for_each(|file| files::remove(file))?;
        } else {
            remove_all_but_cache(&entry)?;
        }
    }
    // This succeeds only if no cache was inside.
    let _ = fs::remove_dir(path);
    Ok(())
}

/// Whether the name is like `demo-0123456789abcdef.d`, which only cargo itself looks for.
fn has_hash(path: &Path) -> bool {
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    stem.rsplit_once('-').is_some_and(|(_, hash)| hash.len() == 16)
}

fn is_folder(path: &Path) -> bool {
    path.symlink_metadata().is_ok_and(|meta| meta.is_dir())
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
