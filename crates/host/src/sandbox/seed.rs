//! Starts a role's caches with the packages that the user has, so that a project builds with no network.

use std::{fs, os::unix::fs::symlink, path::Path};

use vouchsafe_core::toolchain::{FileKind, Toolchains};

use super::UserHome;
use crate::{
    error::{IoContext, Result},
    files,
};

const CRATES: &str = ".cargo/registry";
const GO_MODULES: &str = "go/pkg/mod/cache/download";
/// How many folders down a manifest is looked for.
const MANIFEST_DEPTH: u32 = 2;

/// Does nothing when `caches` exists.
pub(crate) fn seed_caches(user: &UserHome, project: &Path, caches: &Path) -> Result<()> {
    if caches.exists() {
        return Ok(());
    }
    let parent = caches.parent().unwrap_or(caches);
    files::create_private(parent)?;
    let draft = tempfile::tempdir_in(parent).doing("create", caches)?;
    if holds(project, "Cargo.toml", MANIFEST_DEPTH) {
        seed_crates(&user.locate(CRATES), &draft.path().join(CRATES))?;
    }
    if holds(project, "go.sum", MANIFEST_DEPTH) {
        link_files(
            &user.locate(GO_MODULES),
            &draft.path().join(GO_MODULES),
            &["zip", "ziphash", "mod", "info"],
        )?;
    }
    // Another run may have been quicker.
    fs::rename(draft.path(), caches)
        .or_else(|error| if caches.exists() { Ok(()) } else { Err(error) })
        .doing("create", caches)
}

fn holds(folder: &Path, name: &str, depth: u32) -> bool {
    let is_source = |entry: &fs::DirEntry| {
        let name = entry.file_name();
        is_folder(entry)
            && !Toolchains::bundled().is(FileKind::Packages, &name.to_string_lossy())
            && !name.as_encoded_bytes().starts_with(b".")
    };
    folder.join(name).exists()
        || (depth > 0 && entries(folder).filter(is_source).any(|entry| holds(&entry.path(), name, depth - 1)))
}

fn seed_crates(from: &Path, to: &Path) -> Result<()> {
    for registry in entries(&from.join("cache")) {
        let index = Path::new("index").join(registry.file_name());
        // An index that is a git clone takes hundreds of megabytes.
        if !from.join(&index).join(".git").exists()
            && files::copy(&from.join(&index), &to.join(&index)).is_ok()
        {
            link_files(&registry.path(), &to.join("cache").join(registry.file_name()), &["crate"])?;
        }
    }
    Ok(())
}

/// Mirrors a folder with links to those of its files that never change.
fn link_files(from: &Path, to: &Path, extensions: &[&str]) -> Result<()> {
    fs::create_dir_all(to).doing("create", to)?;
    for entry in entries(from) {
        let (real, own) = (entry.path(), to.join(entry.file_name()));
        if is_folder(&entry) {
            link_files(&real, &own, extensions)?;
        } else if real.extension().is_some_and(|extension| extensions.iter().any(|known| extension == *known))
        {
            symlink(real, &own).doing("create", &own)?;
        }
    }
    Ok(())
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_folder(entry: &fs::DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}
