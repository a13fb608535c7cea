//! The variables of a site's processes: the user's, without anything that leads back to their checkout.

use std::{
    collections::BTreeMap,
    env,
    ffi::{OsStr, OsString},
    path::{Path, PathBuf},
};

use vouchsafe_core::{encoding, shell};

use super::{cargo, handle::Site, shared::SiteRole, version_managers};
use crate::{
    git::LOCATING_VARIABLES,
    process::{Env, orphans},
    project_secrets::is_dotenv,
    secrets::{assignments, holds_secret},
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
    // The work that an evaluator judges must have no say in how the evaluator's own program starts.
    let trusts_worktree = audience == Audience::Command || site.site_role != SiteRole::Reader;
    for name in SEARCH_PATHS {
        let Some(value) = env.remove(OsStr::new(name)) else { continue };
        let (mut kept, mut last) = (Vec::new(), Vec::new());
        for entry in env::split_paths(&value).filter(|entry| *name != "PATH" || entry.is_absolute()) {
            match within(checkout, &entry) {
                _ if within(users_venv.as_deref(), &entry).is_some() => {}
                // The reaper starts with these variables, outside the sandbox, and would load the commit's libraries.
                Some(_) if !trusts_worktree || *name == "LD_LIBRARY_PATH" => {}
                // No program that a commit adds may take the place of one that the user has.
                Some(inner) if *name == "PATH" => last.push(site.root().join(inner)),
                Some(inner) => kept.push(site.root().join(inner)),
                None => kept.push(entry),
            }
        }
        if let Some(joined) = env::join_paths([kept, last].concat()).ok().filter(|joined| !joined.is_empty())
        {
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
    if audience == Audience::Command && env::var_os("CI").is_none() {
        set("CI", "1".as_ref());
    }
    if cargo::config_shares_builds() {
        set("CARGO_TARGET_DIR", site.root().join("target").as_ref());
        set("CARGO_BUILD_BUILD_DIR", site.root().join("target").as_ref());
    }
    activate_own_venv(site, &mut env);
    version_managers::adjust(site, trusts_worktree, &mut env);
    super::confinement::adjust(site, &mut env);

    let lookup = |name: &str| env.get(OsStr::new(name)).cloned().or_else(|| env::var_os(name));
    let declared: Vec<_> =
        shared.project.env.iter().map(|(name, value)| (name.into(), expand(value, lookup))).collect();
    env.extend(declared);
    env
}

/// The rest of an absolute path that leads into `folder`, directly or through a link.
fn within(folder: Option<&Path>, path: &Path) -> Option<PathBuf> {
    let folder = folder.filter(|_| path.is_absolute())?;
    let mut spellings = [path.to_owned()].into_iter().chain(path.canonicalize());
    spellings.find_map(|path| Some(path.strip_prefix(folder).ok()?.to_owned()))
}

impl Site {
    /// The names of the variables that the user has and commands lack. Those of an ignored `.env` file come with
    /// its path.
    pub fn withheld(&self) -> BTreeMap<String, Option<String>> {
        let mut withheld = BTreeMap::new();
        for file in self.shared.private_paths.iter().filter(|path| is_dotenv(path)) {
            let (Ok(bytes), Ok(path)) = (std::fs::read(file), file.strip_prefix(self.shared.repo.root()))
            else {
                continue;
            };
            for (name, _) in assignments::read(&encoding::decode(&bytes).text) {
                withheld.entry(name).or_insert_with(|| Some(path.to_string_lossy().into_owned()));
            }
        }
        for (name, value) in env::vars_os() {
            let name = name.to_string_lossy();
            if is_secret(self, &name, &value.to_string_lossy()) {
                withheld.insert(name.into_owned(), None);
            }
        }
        if withheld.is_empty() {
            return withheld;
        }
        let given = of(self, Audience::Command);
        withheld.retain(|name, _| {
            let is_plain = !name.contains('=') && shell::is_assignment(&format!("{name}="));
            is_plain && !given.contains_key(OsStr::new(name))
        });
        withheld
    }
}

fn is_secret(site: &Site, name: &str, value: &str) -> bool {
    holds_secret(name, value) || site.shared.key_names.iter().any(|listed| listed == name)
}

fn is_inherited(site: &Site, audience: Audience, name: &str, value: &str) -> bool {
    if NOT_INHERITED.contains(&name) || LOCATING_VARIABLES.contains(&name) {
        return false;
    }
    let is_granted = site.shared.sandbox.pass_env.iter().any(|listed| listed == name);
    audience == Audience::Agent || is_granted || !is_secret(site, name, value)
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
