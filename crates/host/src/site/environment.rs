//! The variables of a site's processes: the user's, without anything that leads back to their checkout.

use std::{
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use super::{cargo, handle::Site};
use crate::{
    git::LOCATING_VARIABLES,
    process::{Env, orphans},
    secrets::holds_secret,
};

/// Each of these can make tests pass on code other than the checked commit, or let a worktree change the user's setup.
const NOT_INHERITED: &[&str] = &[
    "VIRTUAL_ENV",
    "VIRTUAL_ENV_PROMPT",
    "POETRY_ACTIVE",
    "PIPENV_ACTIVE",
    "PIPENV_PIPFILE",
    "UV_PROJECT",
    "UV_PROJECT_ENVIRONMENT",
    "PYTHONPYCACHEPREFIX",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "CARGO_BUILD_BUILD_DIR",
    "CARGO_MANIFEST_DIR",
    "GOWORK",
    "TURBO_CACHE_DIR",
    "BUNDLE_GEMFILE",
    "INIT_CWD",
    "npm_config_local_prefix",
    "npm_package_json",
    "OLDPWD",
];
const SEARCH_PATHS: &[&str] =
    &["PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "CLASSPATH", "RUBYLIB", "PERL5LIB"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Audience {
    Agent,
    Command,
}

pub(super) fn of(site: &Site, audience: Audience) -> Env {
    let shared = &site.shared;
    let mut env: Env = env::vars_os().collect();
    env.retain(|name, value| is_inherited(site, audience, &name.to_string_lossy(), &value.to_string_lossy()));
    let users_venv = env::var_os("VIRTUAL_ENV").filter(|venv| !venv.is_empty()).map(PathBuf::from);
    // A home folder that is itself a repository still holds the user's tools.
    let checkout =
        Some(shared.repo.root()).filter(|root| env::home_dir().is_none_or(|home| !home.starts_with(root)));
    let leads_back = |entry: &Path| {
        let real = entry.canonicalize().unwrap_or_else(|_| entry.to_owned());
        entry.is_absolute()
            && checkout
                .into_iter()
                .chain(users_venv.as_deref())
                .any(|off| entry.starts_with(off) || real.starts_with(off))
    };
    for name in SEARCH_PATHS {
        let Some(value) = env.remove(OsStr::new(name)) else { continue };
        let kept = env::split_paths(&value)
            .filter(|entry| !leads_back(entry) && (*name != "PATH" || entry.is_absolute()));
        if let Some(joined) = env::join_paths(kept).ok().filter(|joined| !joined.is_empty()) {
            env.insert(name.into(), joined);
        }
    }

    let mut set = |name: &str, value: &OsStr| env.insert(name.into(), value.to_owned());
    set("PWD", site.root().as_ref());
    set("TMPDIR", site.temp.as_ref());
    set("VOUCHSAFE_RUN", shared.run.as_str().as_ref());
    set(orphans::MARK, orphans::mark_of(&shared.store, &shared.run).as_ref());
    set("VOUCHSAFE_SLOT", site.slot.to_string().as_ref());
    set("VOUCHSAFE_PORT", site.port.to_string().as_ref());
    for (name, value) in site.ports.variables(shared) {
        set(&name, value.as_ref());
    }
    if audience == Audience::Command {
        set("CI", "1".as_ref());
    }
    if cargo::config_shares_builds() {
        set("CARGO_TARGET_DIR", site.root().join("target").as_ref());
        set("CARGO_BUILD_BUILD_DIR", site.root().join("target").as_ref());
    }
    activate_own_venv(site, &mut env);
    super::confinement::adjust(site, &mut env);

    let lookup = |name: &str| env.get(OsStr::new(name)).cloned().or_else(|| env::var_os(name));
    let declared: Vec<_> =
        shared.project.env.iter().map(|(name, value)| (name.into(), expand(value, lookup))).collect();
    env.extend(declared);
    env
}

fn is_inherited(site: &Site, audience: Audience, name: &str, value: &str) -> bool {
    if NOT_INHERITED.contains(&name) || LOCATING_VARIABLES.contains(&name) {
        return false;
    }
    let is_in = |names: &[String]| names.iter().any(|listed| listed == name);
    let is_secret = holds_secret(name, value) || is_in(&site.shared.key_names);
    audience == Audience::Agent || !is_secret || is_in(&site.shared.sandbox.pass_env)
}

/// It must be one that set-up made, so that a commit cannot bring its own interpreter.
fn activate_own_venv(site: &Site, env: &mut Env) {
    let at_root = site.made().into_iter().filter(|path| path.components().count() == 1);
    let Some(venv) =
        at_root.map(|path| site.root().join(path)).find(|path| path.join("pyvenv.cfg").is_file())
    else {
        return;
    };
    let inherited = env.get(OsStr::new("PATH")).into_iter().flat_map(env::split_paths);
    if let Ok(path) = env::join_paths([venv.join("bin")].into_iter().chain(inherited)) {
        env.extend([("PATH".into(), path), ("VIRTUAL_ENV".into(), venv.into())]);
    }
}

/// Replaces each `${NAME}`. A variable that is not set is empty, as in a shell.
pub fn expand(template: &str, lookup: impl Fn(&str) -> Option<OsString>) -> OsString {
    let (mut expanded, mut rest) = (OsString::new(), template);
    while let Some((before, (name, after))) =
        rest.split_once("${").and_then(|(before, tail)| Some((before, tail.split_once('}')?)))
    {
        expanded.push(before);
        expanded.push(lookup(name).unwrap_or_default());
        rest = after;
    }
    expanded.push(rest);
    expanded
}
