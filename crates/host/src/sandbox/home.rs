//! A home folder for each site: the user's settings, caches of the site's role, and no credentials.
//!
//! Any tool that writes under `$HOME` then works, and what one role writes there reaches no other.

use std::{
    collections::BTreeSet,
    env,
    ffi::OsStr,
    fs,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use super::{
    dotnet, java,
    places::{self, Place, WORKING_FILES},
    python,
};
use crate::{
    error::{IoContext, Result},
    files,
    process::Env,
};

/// The user's own home folder.
#[derive(Clone, Debug)]
pub struct UserHome {
    root: PathBuf,
    /// Folders that a variable has moved: the usual place, and the real one.
    moved: Vec<(&'static Path, PathBuf)>,
}

impl UserHome {
    pub fn from_environment() -> Self {
        let moved = places::moved_by().into_iter().filter_map(|(variable, usual)| {
            Some((
                Path::new(usual),
                env::split_paths(&env::var_os(variable)?).find(|path| path.is_absolute())?,
            ))
        });
        Self { root: env::home_dir().unwrap_or_else(|| "/nonexistent".into()), moved: moved.collect() }
    }

    /// Notes that a variable other than those of our own environment has moved a folder.
    pub fn move_folder(&mut self, usual: &'static str, real: &Path) {
        self.moved.retain(|(from, _)| *from != Path::new(usual));
        self.moved.push((Path::new(usual), real.to_owned()));
    }

    /// Where the user really has what is usually at this path from the home folder.
    pub fn locate(&self, usual: impl AsRef<Path>) -> PathBuf {
        let usual = usual.as_ref();
        let moved =
            self.moved.iter().filter(|(from, _)| usual.starts_with(from)).max_by_key(|(from, _)| *from);
        match moved {
            Some((from, to)) => to.iter().chain(usual.iter().skip(from.iter().count())).collect(),
            None => self.root.join(usual),
        }
    }

    /// A path from the config, which may start with `~`.
    pub fn expand(&self, path: &str) -> PathBuf {
        Path::new(path).strip_prefix("~").map_or_else(|_| path.into(), |rest| self.root.join(rest))
    }

    /// The inverse of [`Self::locate`].
    pub fn usual_place(&self, real: &Path) -> Option<PathBuf> {
        let moved = self.moved.iter().find_map(|(from, to)| Some(from.join(real.strip_prefix(to).ok()?)));
        moved
            .or_else(|| Some(real.strip_prefix(&self.root).ok()?.to_owned()))
            .map(|path| path.components().collect())
    }

    pub(crate) fn credentials(&self) -> Vec<PathBuf> {
        let npmrc = self.npmrc_without_tokens().map(|_| ".npmrc");
        places::credentials().into_iter().chain(npmrc).map(|usual| self.locate(usual)).collect()
    }

    /// `None` when it holds none.
    fn npmrc_without_tokens(&self) -> Option<String> {
        let text = fs::read_to_string(self.locate(".npmrc")).ok()?;
        let is_token = |line: &&str| line.contains("_auth") || line.contains("_password");
        let kept = text.lines().filter(|line| !is_token(line)).map(|line| format!("{line}\n"));
        text.lines().any(|line| is_token(&line)).then(|| kept.collect())
    }
}

#[derive(Clone, Debug)]
pub struct Home {
    pub root: PathBuf,
    pub user: UserHome,
    /// The caches of the site's role.
    caches: PathBuf,
    /// Real paths that the user lets the site use as they are.
    shared: Vec<PathBuf>,
    /// The user's checkout.
    project: PathBuf,
}

impl Home {
    /// A folder for an agent's own state, into which nothing is linked yet.
    pub fn bare(root: PathBuf, user: UserHome) -> Self {
        Self { root, user, caches: PathBuf::new(), shared: Vec::new(), project: PathBuf::new() }
    }

    /// Fills `root` unless that was done before.
    pub(crate) fn open(
        root: PathBuf,
        user: UserHome,
        caches: &Path,
        shared: &[PathBuf],
        project: &Path,
    ) -> Result<Self> {
        let home = Self {
            root,
            user,
            caches: caches.to_owned(),
            shared: shared.to_vec(),
            project: project.to_owned(),
        };
        if home.root.exists() { home.link_shared() } else { home.reset() }?;
        Ok(home)
    }

    /// Makes the folder anew, without anything that the site's processes put there.
    pub(crate) fn reset(&self) -> Result<()> {
        let draft = Self { root: self.root.with_extension("draft"), ..self.clone() };
        files::remove(&draft.root)?;
        draft.fill(&self.caches)?;
        files::remove(&self.root)?;
        fs::rename(&draft.root, &self.root).doing("create", &self.root)?;
        self.link_shared()
    }

    pub(crate) fn link_shared(&self) -> Result<()> {
        self.shared
            .iter()
            .filter_map(|real| self.user.usual_place(real))
            .try_for_each(|usual| self.link(&usual))
    }

    fn fill(&self, caches: &Path) -> Result<()> {
        let places = || places::places().map(|(place, path)| (place, Path::new(path)));
        let mut listed: Vec<_> = places().map(|(_, path)| path).collect();
        listed.extend(places::credentials().into_iter().chain([".npmrc", ".gitconfig"]).map(Path::new));
        self.extend(Path::new(""), &listed)?;
        for (place, usual) in places() {
            match place {
                Place::Own => {}
                Place::Linked if self.is_found_from_below(usual) => {}
                Place::Linked => self.link(usual)?,
                Place::Extended => self.extend(usual, &listed)?,
                Place::Downloads if self.user.locate(usual).is_dir() => self.extend(usual, &listed)?,
                Place::Cache | Place::CacheFile | Place::Downloads => {
                    let cache = caches.join(usual);
                    let folder =
                        if place == Place::CacheFile { cache.parent().unwrap_or(caches) } else { &cache };
                    fs::create_dir_all(folder).doing("create", folder)?;
                    self.link_to(usual, &cache)?;
                }
            }
        }
        python::prepare(&self.root, |usual| self.user.locate(usual))?;
        dotnet::prepare(&self.root)?;
        java::seed_maven(&self.user.locate(java::MAVEN), &self.root.join(java::MAVEN), &self.project)?;
        match self.user.npmrc_without_tokens() {
            Some(text) => files::write(&self.root.join(".npmrc"), text)?,
            None => self.copy(Path::new(".npmrc"))?,
        }
        // A copy lets `git config --global` work. There is no key to sign with.
        let mut git = fs::read(self.user.locate(".gitconfig")).unwrap_or_default();
        git.extend(b"\n[commit]\ngpgsign = false\n[tag]\ngpgsign = false\n");
        files::write(&self.root.join(".gitconfig"), git)
    }

    /// Cargo also reads `.cargo` in every folder above the worktree, and would apply the same lists twice.
    fn is_found_from_below(&self, usual: &Path) -> bool {
        usual.starts_with(".cargo")
            && self.root.starts_with(&self.user.root)
            && self.user.locate(usual) == self.user.root.join(usual)
    }

    /// Makes a folder of links to the user's entries, but for those that are listed or hold one that is.
    fn extend(&self, folder: &Path, listed: &[&Path]) -> Result<()> {
        let own = self.root.join(folder);
        fs::create_dir_all(&own).doing("create", &own)?;
        let is_top = folder.as_os_str().is_empty();
        let entries = fs::read_dir(self.user.locate(folder))
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.file_name());
        let moved = self
            .user
            .moved
            .iter()
            .filter_map(|(usual, _)| Some(usual.strip_prefix(folder).ok()?.iter().next()?.to_owned()));
        for name in entries.chain(moved).collect::<BTreeSet<_>>() {
            let usual = folder.join(&name);
            if listed.contains(&usual.as_path())
                || (!is_top && WORKING_FILES.iter().any(|working| name == *working))
            {
                continue;
            }
            if listed.iter().any(|path| path.starts_with(&usual)) {
                self.extend(&usual, listed)?;
            } else {
                self.link(&usual)?;
            }
        }
        Ok(())
    }

    /// Makes a path a link to the user's, if they have one.
    pub fn link(&self, usual: &Path) -> Result<()> {
        let real = self.user.locate(usual);
        let own = self.root.join(usual);
        let is_there = own.canonicalize().is_ok_and(|own| real.canonicalize().is_ok_and(|real| real == own));
        if !real.exists() || is_there || usual.as_os_str().is_empty() {
            Ok(())
        } else {
            self.link_to(usual, &real)
        }
    }

    /// Makes a path a copy of the user's, if they have one.
    pub fn copy(&self, usual: &Path) -> Result<()> {
        let (real, own) = (self.user.locate(usual), self.clear(usual)?);
        if real.exists() { files::copy(&real, &own) } else { Ok(()) }
    }

    fn link_to(&self, usual: &Path, target: &Path) -> Result<()> {
        let own = self.clear(usual)?;
        symlink(target, &own).doing("create", &own)
    }

    /// Removes what is at a path, and returns it in full.
    pub fn clear(&self, usual: &Path) -> Result<PathBuf> {
        self.folder(usual.parent().unwrap_or(Path::new("")))?;
        let own = self.root.join(usual);
        files::remove(&own).map(|()| own)
    }

    /// Makes sure of a real folder, whatever a site's process has put in its place: a link could lead us anywhere.
    pub fn folder(&self, usual: &Path) -> Result<PathBuf> {
        files::real_folder(&self.root, usual)
    }

    pub(crate) fn move_into(&self, env: &mut Env) {
        env.insert("HOME".into(), self.root.clone().into());
        let moved = places::moved_by().into_iter().filter(|(variable, _)| env::var_os(variable).is_some());
        env.extend(
            moved
                .chain(places::cache_variables())
                .map(|(variable, usual)| (variable.into(), self.root.join(usual).into())),
        );
        if let Some(temp) = env.get(OsStr::new("TMPDIR")).cloned() {
            let names = places::temp_variables();
            let set = env.iter_mut().filter(|(name, _)| names.iter().any(|known| name == known));
            set.for_each(|(_, value)| value.clone_from(&temp));
        }
        // Last, so that nothing installed here takes the place of a program that the user has.
        if let Some(path) = env.get_mut(OsStr::new("PATH")) {
            let own = places::program_folders().into_iter().map(|usual| self.root.join(usual));
            if let Ok(longer) = env::join_paths(env::split_paths(path).chain(own)) {
                *path = longer;
            }
        }
        python::adjust(&self.root, env);
    }
}
