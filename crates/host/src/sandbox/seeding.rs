//! Finds a project's manifests, and links to the user's packages, for whichever cache is being seeded.

use std::{
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use vouchsafe_core::toolchain::{FileKind, Toolchains};

use crate::{
    error::{IoContext, Result},
    files,
    outline::Outline,
};

/// How many folders down a manifest is looked for.
const MANIFEST_DEPTH: usize = 2;

/// Whether a project has a manifest of this toolchain near its top.
pub(super) fn uses(outline: &Outline, project: &Path, toolchain: &str) -> bool {
    let Some(toolchain) = Toolchains::bundled().get(toolchain) else { return false };
    let is_manifest = |name: &str| toolchain.manifests.iter().any(|it| it.is_named(name));
    !manifests(outline, project, &is_manifest).is_empty()
}

/// The files near the top of a project whose names are wanted.
pub(super) fn manifests(outline: &Outline, project: &Path, is_wanted: &dyn Fn(&str) -> bool) -> Vec<PathBuf> {
    let enters = |folder: &Path| {
        let name = folder.file_name().unwrap_or_default().to_string_lossy();
        let is_near = || folder.ancestors().take(MANIFEST_DEPTH + 1).any(|above| above == project);
        folder == project
            || is_near() && !name.starts_with('.') && !Toolchains::bundled().is(FileKind::Packages, &name)
    };
    let mut found = Vec::new();
    for folder in outline.walk(project, enters) {
        let wanted = folder.files().filter(|name| name.to_str().is_some_and(is_wanted));
        found.extend(wanted.map(|name| folder.path.join(name)));
    }
    found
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

pub(super) fn entries(folder: &Path) -> impl Iterator<Item = fs::DirEntry> {
    fs::read_dir(folder).into_iter().flatten().flatten()
}

fn is_folder(entry: &fs::DirEntry) -> bool {
    entry.file_type().is_ok_and(|kind| kind.is_dir())
}
