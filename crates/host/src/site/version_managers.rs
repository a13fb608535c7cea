//! Lets version managers and direnv treat a worktree as they treat the user's checkout.
//!
//! They trust a project by its path, and look for version files in the folders above it.

use std::{
    env,
    ffi::OsStr,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use vouchsafe_core::toolchain::{Home, Toolchains};

use super::{
    handle::Site,
    shared::{PRIVATE, Shared},
};
use crate::{
    error::{IoContext, Result},
    files,
    git::Repo,
    process::{Env, find_program},
    sandbox::UserHome,
};

const DIRENV_SETTINGS: &str = "direnv.toml";

fn listed(key: fn(&Home) -> &Vec<String>) -> impl Iterator<Item = &'static String> {
    Toolchains::bundled().iter().flat_map(move |toolchain| key(&toolchain.home))
}

/// Writes what the tools of the site `name` need, and returns the paths that its sandbox has to let them read.
pub(super) fn prepare(shared: &Shared, name: &str, root: &Path) -> Result<Vec<PathBuf>> {
    let mut readable = Vec::new();
    for file in listed(|home| &home.version_files) {
        let above = shared.folder.join(file);
        match users_version_file(&shared.repo, file).and_then(|path| fs::read(path).ok()) {
            Some(contents) => {
                if files::read_if_present(&above)?.as_ref() != Some(&contents) {
                    files::replace(&above, contents)?;
                }
                readable.push(above);
            }
            None => files::remove(&above)?,
        }
    }
    if find_program("direnv", env::var_os("PATH").as_deref()).is_some() {
        let folder = direnv_folder(shared, name);
        write_direnv_config(&folder, root)?;
        readable.push(folder);
    }
    Ok(readable)
}

/// The version files that a worktree gets from the user, and not from its commit.
pub(super) fn users_version_files(repo: &Repo) -> impl Iterator<Item = PathBuf> {
    listed(|home| &home.version_files).filter_map(|name| users_version_file(repo, name))
}

/// The nearest file of this name that the checkout sees and a commit lacks: an ignored one, or one above it.
fn users_version_file(repo: &Repo, name: &str) -> Option<PathBuf> {
    let checkout = repo.root();
    if checkout.join(name).is_file() && repo.ignores(Path::new(name)).unwrap_or(false) {
        return Some(checkout.join(name));
    }
    checkout.ancestors().skip(1).map(|folder| folder.join(name)).find(|path| path.is_file())
}

fn direnv_folder(shared: &Shared, name: &str) -> PathBuf {
    shared.folder.join(PRIVATE).join(name).join("direnv")
}

/// The user's config of direnv, with the worktree on its whitelist.
fn write_direnv_config(folder: &Path, root: &Path) -> Result<()> {
    let users = env::var_os("DIRENV_CONFIG")
        .map_or_else(|| UserHome::from_environment().locate(".config/direnv"), PathBuf::from);
    files::remove(folder)?;
    files::create_private(folder)?;
    for name in ["direnvrc", "lib"].into_iter().filter(|name| users.join(name).exists()) {
        symlink(users.join(name), folder.join(name)).doing("create", folder)?;
    }
    let text = fs::read_to_string(users.join(DIRENV_SETTINGS)).unwrap_or_default();
    let mut settings: toml::Table = text.parse().unwrap_or_default();
    let prefix = toml::Value::from(vec![root.to_string_lossy().into_owned()]);
    settings.insert("whitelist".into(), toml::Table::from_iter([("prefix".to_owned(), prefix)]).into());
    files::write(&folder.join(DIRENV_SETTINGS), settings.to_string())
}

pub(super) fn adjust(site: &Site, trusts_worktree: bool, env: &mut Env) {
    for variable in listed(|home| &home.session_variables) {
        env.remove(OsStr::new(variable));
    }
    let lists =
        listed(if trusts_worktree { |home| &home.trust_variables } else { |home| &home.ignore_variables });
    for variable in lists {
        let folders = env.get(OsStr::new(variable)).into_iter().flat_map(env::split_paths);
        if let Ok(paths) = env::join_paths(folders.chain([site.root().to_owned()])) {
            env.insert(variable.into(), paths);
        }
    }
    let direnv = direnv_folder(&site.shared, &site.name);
    if direnv.is_dir() {
        env.insert("DIRENV_CONFIG".into(), direnv.into());
    }
}
