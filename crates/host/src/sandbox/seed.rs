//! Starts a role's caches with the packages that the user has, so that a project builds with no network.

use std::{fs, path::Path};

use super::{
    UserHome, java,
    seeding::{entries, link_files, manifests},
};
use crate::{
    error::{IoContext, Result},
    files,
    outline::Outline,
};

const CRATES: &str = ".cargo/registry";
const GO_MODULES: &str = "go/pkg/mod/cache/download";

/// Does nothing when `caches` exists.
pub(crate) fn seed_caches(user: &UserHome, project: &Path, caches: &Path) -> Result<()> {
    if caches.exists() {
        return Ok(());
    }
    let parent = caches.parent().unwrap_or(caches);
    files::create_private(parent)?;
    let draft = tempfile::tempdir_in(parent).doing("create", caches)?;
    let outline = Outline::default();
    let holds = |start: &str| !manifests(&outline, project, &|name| name.starts_with(start)).is_empty();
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
