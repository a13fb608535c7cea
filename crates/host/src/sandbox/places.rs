//! What programs keep in a home folder. Paths are from that folder.
//!
//! The lists here are for what belongs to no language. The rest is in the bundled toolchains, and never a project's.

use std::collections::BTreeMap;

use vouchsafe_core::toolchain::{Home, Toolchains};

/// How a site's home folder treats a path. Whatever is not listed is a link to the user's, which can only be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// A link to the user's, within a folder that is not linked.
    Linked,
    /// A folder of links to the user's entries, to which more can be added.
    Extended,
    /// It starts empty, and lasts as long as the site.
    Own,
    /// A folder that sites of one role and repository share from run to run.
    Cache,
    /// A file that is shared like a cache.
    CacheFile,
    /// A folder of downloaded programs, which is `Extended` if the user has some, and a `Cache` otherwise.
    Downloads,
}

const EXTENDED: &[&str] = &[".config", ".local/lib", ".local/state"];

/// An agent gets its own state when its turn starts.
const OWN: &[&str] = &[
    ".cache",
    ".pki",
    ".local/share/pki",
    ".claude",
    ".claude.json",
    ".codex",
    ".gemini",
    ".config/opencode",
    ".local/share/opencode",
    ".local/state/opencode",
];

/// Below the top, these are a tool's working files, and a link to the user's would only be refused.
pub(super) const WORKING_FILES: &[&str] =
    &["tmp", ".temp", ".lock", ".locks", ".links", "downloads", "update-hashes"];

const CREDENTIALS: &[&str] = &[
    ".aws",
    ".azure",
    ".cache/huggingface/stored_tokens",
    ".cache/huggingface/token",
    ".claude.json",
    ".claude/.credentials.json",
    ".codex/auth.json",
    ".config/BraveSoftware",
    ".config/anthropic/credentials",
    ".config/chromium",
    ".config/gcloud",
    ".config/gh",
    ".config/git/credentials",
    ".config/github-copilot",
    ".config/glab-cli",
    ".config/google-chrome",
    ".config/op",
    ".config/temporalio",
    ".config/vouchsafe/config.toml",
    ".docker/config.json",
    ".gemini/.env",
    ".gemini/gemini-credentials.json",
    ".gemini/oauth_creds.json",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".local/share/keyrings",
    ".local/share/opencode/auth.json",
    ".mozilla",
    ".netrc",
    ".password-store",
    ".pgpass",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
];

/// What a tool prints when it lacks a login, and where it looks for one.
const LOGINS: &[(&str, &str)] = &[
    ("could not read Username for", ".git-credentials"),
    ("could not read Username for", ".netrc"),
    ("could not read Username for", ".config/gh"),
    ("Permission denied (publickey", ".ssh"),
    ("Host key verification failed", ".ssh"),
];

/// Variables by which users move a folder out of its usual place. In a site, each names the usual place again.
const MOVED_BY: &[(&str, &str)] = &[
    ("ANTHROPIC_CONFIG_DIR", ".config/anthropic"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
    ("GNUPGHOME", ".gnupg"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
];

const TEMP_VARIABLES: &[&str] = &["TEMP", "TMP", "XDG_RUNTIME_DIR"];

/// In the order in which a home folder is filled, so that a folder comes before what is put in it.
pub(super) fn places() -> impl Iterator<Item = (Place, &'static str)> {
    let of = |place, paths: Vec<&'static str>| paths.into_iter().map(move |path| (place, path));
    [
        of(Place::Extended, paths(EXTENDED, |home| &home.extended)),
        of(Place::Extended, program_folders()),
        of(Place::Own, paths(OWN, |home| &home.own)),
        of(Place::Linked, paths(&[], |home| &home.linked)),
        of(Place::CacheFile, paths(&[], |home| &home.cache_files)),
        of(Place::Cache, paths(&[], |home| &home.caches)),
        of(Place::Downloads, paths(&[], |home| &home.downloads)),
    ]
    .into_iter()
    .flatten()
}

/// Where package managers put the programs that they install.
pub(super) fn program_folders() -> Vec<&'static str> {
    paths(&[".local/bin"], |home| &home.programs)
}

pub(super) fn credentials() -> Vec<&'static str> {
    paths(CREDENTIALS, |home| &home.credentials)
}

/// Those that are set name the site's temporary folder.
pub(super) fn temp_variables() -> Vec<&'static str> {
    paths(TEMP_VARIABLES, |home| &home.temp_variables)
}

pub(super) fn logins() -> Vec<Pair> {
    pairs(LOGINS, |home| &home.logins)
}

pub(super) fn moved_by() -> Vec<Pair> {
    pairs(MOVED_BY, |home| &home.moved_by)
}

/// These are always set, since a tool's config file may name the user's own cache.
pub(super) fn cache_variables() -> Vec<Pair> {
    pairs(&[], |home| &home.cache_variables)
}

type Pair = (&'static str, &'static str);

fn paths(general: &[&'static str], of: fn(&Home) -> &Vec<String>) -> Vec<&'static str> {
    let own = Toolchains::bundled().iter().flat_map(|toolchain| of(&toolchain.home));
    general.iter().copied().chain(own.map(String::as_str)).collect()
}

fn pairs(general: &[Pair], of: fn(&Home) -> &BTreeMap<String, String>) -> Vec<Pair> {
    let own = Toolchains::bundled().iter().flat_map(|toolchain| of(&toolchain.home));
    own.map(|(key, path)| (key.as_str(), path.as_str())).chain(general.iter().copied()).collect()
}
