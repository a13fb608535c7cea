//! One file of `config/toolchains/`, as types. `docs/toolchains.md` is the manual of these keys.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// The newest version of the format.
pub const VERSION: u32 = 1;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Toolchain {
    pub version: u32,
    pub manifests: Vec<Manifest>,
    pub commands: Commands,
    /// Variables for every check, such as one that stops a tool from replaying an earlier result.
    pub check_env: BTreeMap<String, String>,
    /// Globs that match at any depth, or from the repository's root if they start with `/`.
    pub files: BTreeMap<FileKind, Vec<String>>,
    pub integrity: Integrity,
    /// It shapes the sandbox, so it is always this program's own: it is not frozen, and no project can set it.
    #[serde(skip_serializing)]
    pub home: Home,
    /// No run needs it, so it is not frozen.
    #[serde(skip_serializing)]
    pub init: Init,
}

/// A file that describes a package.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Manifest {
    /// A file name, in which `*` is any text.
    pub name: String,
    pub format: Format,
    pub lockfiles: Vec<String>,
    /// The keys that steer tests: dotted paths, or in an INI file the starts of section names.
    pub test_keys: Vec<String>,
    /// The keys that steer linters, written as `test_keys` are.
    pub lint_keys: Vec<String>,
    /// The key under which it names the commands that a script runner runs.
    pub scripts: String,
    /// The key under which it lists the packages that only tests need.
    pub test_dependencies: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    /// Its contents are not read.
    #[default]
    Other,
    Json,
    Toml,
    Ini,
    GoMod,
    Requirements,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FileKind {
    /// Code, whether of the product or of its tests.
    Sources,
    /// Code that its name alone shows to be a test or a test helper.
    Tests,
    /// Code that is named like a test, as product code can be too.
    LikelyTests,
    /// Input for tests, which may hold on purpose what would be a fault in source.
    TestData,
    /// What tests compare their results with.
    ExpectedOutput,
    RunnerConfig,
    /// Code that a runner loads without being told to.
    Hooks,
    LintConfig,
    /// Lint config that also says how to build the product.
    BuildConfig,
    /// Files and folders that say what CI runs.
    Ci,
    /// Files beside manifests and lockfiles that say what to install.
    InstallConfig,
    /// Folders that hold installed dependencies.
    Packages,
    /// Files and folders that tools make, and that are never part of the work.
    Caches,
    /// A folder that holds one of these is a cache or an environment, whatever it is called.
    CacheMarkers,
    /// What running the tests writes among the installed dependencies.
    Scratch,
    /// What a build makes from the source.
    BuildOutput,
    /// What a program wrote, and a reviewer need not read.
    Generated,
}

/// Except in `programs` and `recipes`, each entry is a command pattern such as `cargo test`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Commands {
    /// Programs that a machine or set-up provides, and that a task is never expected to write.
    pub programs: Vec<String>,
    /// Commands that run the script that they are given.
    pub interpreters: Vec<String>,
    /// Commands that run the command that follows them.
    pub wrappers: Vec<String>,
    /// Commands that run the `scripts` of a manifest by name.
    pub script_runners: Vec<String>,
    /// Programs that run recipes, each with the files that it looks for, in order.
    pub recipes: BTreeMap<String, Vec<String>>,
    pub tests: Vec<String>,
    pub lints: Vec<String>,
    pub builds: Vec<String>,
}

/// What the checks of test integrity know about a toolchain's runners.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Integrity {
    /// Regular expressions for errors which say that a module, a name or a signature is not what a test expects.
    pub interface_errors: Vec<String>,
    /// Regular expressions for errors that look like those, but are about a wrong value.
    pub value_errors: Vec<String>,
    /// Regular expressions for config that makes a runner load files. The first group lists the files.
    pub loaded_files: Vec<String>,
    /// Options of a runner that name a file for it to load.
    pub load_options: Vec<String>,
    /// Environment variables that steer a runner.
    pub runner_variables: Vec<String>,
    /// Programs that only read or print files, and so cannot run a test.
    pub readers: Vec<String>,
    /// For settings files that mostly serve the product, by the start of their name: a regular expression for
    /// their test settings.
    pub test_settings: BTreeMap<String, String>,
    /// For build files, by a name in which `*` is any text: regular expressions for the starts of the statements
    /// or elements that set up tests.
    pub test_statements: BTreeMap<String, Vec<String>>,
}

/// What the tools keep in a home folder. Paths are from that folder.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Home {
    /// Folders of links to the user's entries, to which more can be added.
    pub extended: Vec<String>,
    /// Extended folders that also go on PATH.
    pub programs: Vec<String>,
    /// Folders that start empty in each site.
    pub own: Vec<String>,
    /// Links to the user's, within a folder that is not linked.
    pub linked: Vec<String>,
    /// Folders that sites of one role and repository share from run to run.
    pub caches: Vec<String>,
    pub cache_files: Vec<String>,
    /// Folders of downloaded programs, which are extended if the user has some, and are caches otherwise.
    pub downloads: Vec<String>,
    pub credentials: Vec<String>,
    /// What a tool prints when it lacks a login, and where it looks for one.
    pub logins: BTreeMap<String, String>,
    /// Variables by which users move a folder out of its usual place.
    pub moved_by: BTreeMap<String, String>,
    /// Variables that are always set, since a tool's config file may name the user's own cache.
    pub cache_variables: BTreeMap<String, String>,
    /// Variables that name a temporary folder.
    pub temp_variables: Vec<String>,
    /// Variables that list the folders which a tool trusts. The worktree is added.
    pub trust_variables: Vec<String>,
    /// Variables that list the folders whose config a tool ignores. An evaluator's worktree is added.
    pub ignore_variables: Vec<String>,
    /// Variables in which a tool keeps the state of the user's shell, secrets included. They are not inherited.
    pub session_variables: Vec<String>,
    /// Files that choose a tool's version, and that it also looks for above a project.
    pub version_files: Vec<String>,
    /// Tools that are functions of the user's shell, each with the command that defines it.
    pub shell_functions: BTreeMap<String, String>,
}

/// What `vouchsafe init` proposes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Init {
    /// Lower numbers are proposed first. Toolchains with no number follow, by name.
    pub order: Option<u32>,
    pub reader: Option<Reader>,
    /// The first that fits a folder is taken. The next ones are tried if its tests cannot start.
    pub rules: Vec<Rule>,
    /// Patterns of commands that install the project's dependencies.
    pub installs: Vec<String>,
    /// For a pattern among `installs`, the command that has to come before it.
    pub before: BTreeMap<String, String>,
    /// Its test commands build what they need, so a build is a check of its own.
    pub tests_build: bool,
    /// Patterns of commands that are never proposed, by the reason, which follows "it".
    pub never: BTreeMap<String, Vec<String>>,
    /// Options with which such a command only reports what it would do.
    pub dry_runs: Vec<String>,
}

/// Code that completes a proposal from what a project declares.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Reader {
    PackageScripts,
    PythonProject,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Rule {
    /// The folder must have all of these. Each may be a glob.
    pub files: Vec<String>,
    /// A regular expression that the first of `files` must match.
    pub matches: Option<String>,
    /// What the reader's commands start with, such as `uv run`.
    pub run: String,
    pub setup: Vec<String>,
    pub build: Vec<String>,
    pub lint: Vec<String>,
    pub test: Vec<String>,
}
