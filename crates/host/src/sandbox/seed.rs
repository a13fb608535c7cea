//! Starts a role's caches with the packages that the user has, so that a project builds with no network.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use vouchsafe_core::toolchain::{FileKind, Toolchains};

use super::{UserHome, java};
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
    let holds = |start: &str| !manifests(project, &|name| name.starts_with(start)).is_empty();
    if holds("Cargo.toml") {
        seed_crates(&user.locate(CRATES), &draft.path().join(CRATES))?;
    }
    if holds("go.sum") {
        link_files(&user.locate(GO_MODULES), &draft.path().join(GO_MODULES), &|ending| {
            ["zip", "ziphash", "mod", "info"].contains(&ending)
        })?;
    }
    if holds("build.gradle") || holds("settings.gradle") {
        java::seed_gradle(user, draft.path())?;
    }
    // Another run may have been quicker.
    fs::rename(draft.path(), caches)
        .or_else(|error| if caches.exists() { Ok(()) } else { Err(error) })
        .doing("create", caches)
}

/// Whether a project has a manifest of this toolchain near its top.
pub(super) fn uses(project: &Path, toolchain: &str) -> bool {
    let Some(toolchain) = Toolchains::bundled().get(toolchain) else { return false };
    !manifests(project, &|name| toolchain.manifests.iter().any(|it| it.is_named(name))).is_empty()
}

/// The files near the top of a project whose names are wanted.
pub(super) fn manifests(project: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Vec<PathBuf> {
    let (mut found, mut folders) = (Vec::new(), vec![(project.to_owned(), 0)]);
    while let Some((folder, depth)) = folders.pop() {
        for entry in entries(&folder) {
            let name = entry.file_name().to_string_lossy().into_owned();
            if !is_folder(&entry) {
                found.extend(Some(entry.path()).filter(|_| is_wanted(&name)));
            } else if depth < MANIFEST_DEPTH
                && !name.starts_with('.')
                && !Toolchains::bundled().is(FileKind::Packages, &name)
            {
                folders.push((entry.path(), depth + 1));
            }
        }
    }
    found
}

fn seed_crates(from: &Path, to: &Path) -> Result<()> {
    for registry in entries(&from.join("cache")) {
        let index = Path::new("index").join(registry.file_name());
        // An index that is a git clone takes hundreds of megabytes.
        if !from.join(&index).join(".git").exists()
            && files::copy(&from.join(&index), &to.join(&index)).is_ok()
        {
            link_files(&registry.path(), &to.join("cache").join(registry.file_name()), &|ending| {
                ending == "crate"
            })?;
        }
    }
    Ok(())
}

/// Mirrors a folder with links to those of its files that never change.
pub(super) fn link_files(from: &Path, to: &Path, has_ending: &dyn Fn(&str) -> bool) -> Result<()> {
    fs::create_dir_all(to).doing("create", to)?;
    for entry in entries(from) {
        let (real, own) = (entry.path(), to.join(entry.file_name()));
        if is_folder(&entry) {
            link_files(&real, &own, has_ending)?;
        } else if has_ending(&real.extension().unwrap_or_default().to_string_lossy()) {
            symlink(real, &own).doing("create", &own)?;
        }
    }
    Ok(())
}

pub(super) fn link(real: &Path, own: &Path) -> Result<()> {
    files::create_parent(own)?;
    symlink(real, own).doing("create", own)
}

fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_folder(entry: &fs::DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}
