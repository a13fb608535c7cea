//! What is known about languages and their tools. It all comes from `config/toolchains/`.

mod data;
mod patterns;

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use globset::{Glob, GlobSet, GlobSetBuilder};
use serde::{Deserialize, Serialize, Serializer};

use self::patterns::fits;
pub use self::{
    data::{Commands, FileKind, Format, Home, Init, Integrity, Manifest, Reader, Rule, Toolchain, VERSION},
    patterns::{after, file_glob},
};
use crate::{shell, text::file_name};

static READ_BUNDLED: OnceLock<fn() -> Toolchains> = OnceLock::new();

/// Every toolchain by name. Each question is put to all of them. Clones are cheap.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(from = "BTreeMap<String, Toolchain>")]
pub struct Toolchains {
    by_name: Arc<BTreeMap<String, Toolchain>>,
    /// Each kind's globs are compiled when they are first needed.
    globs: Arc<BTreeMap<FileKind, OnceLock<GlobSet>>>,
    manifest_names: Arc<OnceLock<GlobSet>>,
}

impl From<BTreeMap<String, Toolchain>> for Toolchains {
    fn from(by_name: BTreeMap<String, Toolchain>) -> Self {
        let kinds = by_name.values().flat_map(|toolchain| toolchain.files.keys());
        Self {
            globs: Arc::new(kinds.map(|kind| (*kind, OnceLock::new())).collect()),
            by_name: by_name.into(),
            manifest_names: Arc::default(),
        }
    }
}

impl Serialize for Toolchains {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.by_name.as_ref().serialize(serializer)
    }
}

impl PartialEq for Toolchains {
    fn eq(&self, other: &Self) -> bool {
        self.by_name == other.by_name
    }
}

impl Toolchains {
    /// The toolchains that ship with this program. Code that serves a run asks its frozen inputs instead.
    pub fn bundled() -> &'static Self {
        static BUNDLED: OnceLock<Toolchains> = OnceLock::new();
        // Only a unit test can ask before `main` has handed them over.
        static NONE: OnceLock<Toolchains> = OnceLock::new();
        READ_BUNDLED.get().map_or_else(|| NONE.get_or_init(Self::default), |read| BUNDLED.get_or_init(read))
    }

    /// Only the root package can embed the files, so its `main` says how to read them. The first call counts.
    pub fn set_bundled(read: fn() -> Self) {
        READ_BUNDLED.get_or_init(|| read);
    }

    pub fn get(&self, name: &str) -> Option<&Toolchain> {
        self.by_name.get(name)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Toolchain> {
        self.by_name.values()
    }

    /// Whether a path from the repository's root is of this kind.
    pub fn is(&self, kind: FileKind, path: &str) -> bool {
        let compile = || {
            let mut set = GlobSetBuilder::new();
            // The reader has refused any pattern that does not compile.
            for glob in self.patterns(kind).filter_map(|pattern| file_glob(pattern).ok()) {
                set.add(glob);
            }
            set.build().unwrap_or_default()
        };
        self.globs.get(&kind).is_some_and(|globs| globs.get_or_init(compile).is_match(path))
    }

    /// Whether a path, or any folder above it, is of this kind.
    pub fn is_within(&self, kind: FileKind, path: &str) -> bool {
        path.match_indices('/').any(|(end, _)| self.is(kind, &path[..end])) || self.is(kind, path)
    }

    pub fn patterns(&self, kind: FileKind) -> impl Iterator<Item = &str> {
        self.iter().filter_map(move |toolchain| toolchain.files.get(&kind)).flatten().map(String::as_str)
    }

    pub fn manifests(&self) -> impl Iterator<Item = &Manifest> {
        self.iter().flat_map(|toolchain| &toolchain.manifests)
    }

    /// The manifest that a path is, if it is one.
    pub fn manifest(&self, path: &str) -> Option<&Manifest> {
        // This is asked of every file in the repository, and nearly always the set says no at once.
        let compile = || {
            let names = self.manifests().filter_map(|manifest| Glob::new(&manifest.name).ok());
            GlobSet::new(names).unwrap_or_default()
        };
        let name = file_name(path);
        if !self.manifest_names.get_or_init(compile).is_match(name) {
            return None;
        }
        self.manifests().find(|manifest| manifest.is_named(name))
    }

    /// For a lockfile: its folder, with the closing slash, and the name of its manifest.
    pub fn manifest_of_lockfile<'p>(&self, path: &'p str) -> Option<(&'p str, &str)> {
        let name = file_name(path);
        let manifest = self.manifests().find(|manifest| manifest.lockfiles.iter().any(|it| it == name))?;
        Some((&path[..path.len() - name.len()], &manifest.name))
    }

    /// Whether a change to this file can change what set-up installs.
    pub fn steers_install(&self, path: &str) -> bool {
        self.manifest(path).is_some()
            || self.manifest_of_lockfile(path).is_some()
            || self.is(FileKind::InstallConfig, path)
    }

    /// Whether this file can tell a test runner what to load.
    pub fn steers_runner(&self, path: &str) -> bool {
        self.is(FileKind::RunnerConfig, path)
            || self.is(FileKind::Hooks, path) && !self.is_within(FileKind::Packages, path)
            || self.manifest(path).is_some_and(|manifest| !manifest.test_keys.is_empty())
    }

    /// Whether a machine or set-up provides this program, so that no task is expected to write it.
    pub fn is_known_program(&self, name: &str) -> bool {
        self.iter().any(|toolchain| toolchain.commands.programs.iter().any(|known| known == name))
    }

    /// The files in which this program looks for recipes, if it is a program such as `make`.
    pub fn recipe_files(&self, program: &str) -> Option<&[String]> {
        self.iter()
            .find_map(|toolchain| toolchain.commands.recipes.get(file_name(program)))
            .map(Vec::as_slice)
    }

    /// The expressions that find the statements about tests in a build file.
    pub fn test_statements(&self, path: &str) -> impl Iterator<Item = &str> {
        let files = self.iter().flat_map(|toolchain| &toolchain.integrity.test_statements);
        files
            .filter(move |(name, _)| fits(name, file_name(path)))
            .flat_map(|(_, starts)| starts)
            .map(String::as_str)
    }

    /// The commands that these words may run, from the outermost wrapper inwards. The first is `words` itself.
    ///
    /// A word after an option may be its value or the program, so `uv run --extra test pytest` gives both
    /// `test pytest` and `pytest`.
    pub fn unwrapped<'w, S: AsRef<str>>(&self, words: &'w [S]) -> Vec<&'w [S]> {
        let mut commands = vec![words];
        let (mut rest, mut may_be_value) = (self.after(|it| &it.wrappers, words).unwrap_or_default(), false);
        while let Some((word, following)) = rest.split_first() {
            let word = word.as_ref();
            // The number is a limit or a priority, as in `timeout 60s`.
            if word.starts_with(|c: char| c == '-' || c.is_ascii_digit()) || shell::is_assignment(word) {
                (rest, may_be_value) =
                    (following, word.starts_with('-') && word != "--" && !word.contains('='));
                continue;
            }
            commands.push(rest);
            rest = match self.after(|it| &it.wrappers, rest) {
                Some(inner) => inner,
                None if may_be_value => following,
                None => break,
            };
            may_be_value = false;
        }
        commands
    }

    /// Whether the command starts a test runner, directly or through wrappers.
    pub fn runs_tests<S: AsRef<str>>(&self, words: &[S]) -> bool {
        self.runs(|it| &it.tests, words)
    }

    pub fn runs_linter<S: AsRef<str>>(&self, words: &[S]) -> bool {
        self.runs(|it| &it.lints, words)
    }

    pub fn runs_build<S: AsRef<str>>(&self, words: &[S]) -> bool {
        self.runs(|it| &it.builds, words)
    }

    pub fn is_interpreter(&self, program: &str) -> bool {
        self.after(|it| &it.interpreters, &[program]).is_some()
    }

    pub fn is_script_runner(&self, program: &str) -> bool {
        self.after(|it| &it.script_runners, &[program]).is_some()
    }

    fn runs<S: AsRef<str>>(&self, list: fn(&Commands) -> &Vec<String>, words: &[S]) -> bool {
        self.unwrapped(words).into_iter().any(|words| self.after(list, words).is_some())
    }

    fn after<'w, S: AsRef<str>>(
        &self,
        list: fn(&Commands) -> &Vec<String>,
        words: &'w [S],
    ) -> Option<&'w [S]> {
        self.iter().flat_map(|toolchain| list(&toolchain.commands)).find_map(|pattern| after(pattern, words))
    }
}

impl Manifest {
    pub fn is_named(&self, file_name: &str) -> bool {
        fits(&self.name, file_name)
    }
}
