//! What tools keep in a home folder. Paths are from the home folder.

/// How a site's home folder treats a path. Whatever is not listed is a link to the user's, which can only be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Place {
    /// A link to the user's, within a folder that is not linked.
    Linked,
    /// A folder of links to the user's entries, to which more can be added.
    Extended,
    /// Starts empty, and lasts as long as the site.
    Own,
    /// A folder that sites of one role and repository share from run to run.
    Cache,
    /// Likewise, a file.
    CacheFile,
    /// Installed programs: `Extended` if the user has some, else `Cache`.
    Downloads,
}

pub(super) const PLACES: &[(Place, &[&str])] = &[
    (Place::Extended, &[".config", ".conda", ".gem", ".local/lib", ".local/state", ".rustup/toolchains"]),
    (Place::Extended, PROGRAM_FOLDERS),
    (
        Place::Own,
        &[
            ".cache",
            ".cargo",
            ".gradle",
            ".pki",
            ".config/configstore",
            ".config/go/telemetry",
            ".local/share/hatch",
            ".local/share/pki",
            ".local/share/virtualenvs",
            ".local/state/pnpm",
            ".node-gyp",
        ],
    ),
    // An agent is lent its own when its turn starts.
    (
        Place::Own,
        &[
            ".claude",
            ".claude.json",
            ".codex",
            ".gemini",
            ".config/opencode",
            ".local/share/opencode",
            ".local/state/opencode",
        ],
    ),
    (
        Place::Linked,
        &[
            ".cargo/config",
            ".cargo/config.toml",
            ".gradle/gradle.properties",
            ".gradle/init.d",
            ".gradle/init.gradle",
        ],
    ),
    (Place::CacheFile, &[".cargo/.package-cache", ".cargo/.package-cache-mutate"]),
    (
        Place::Cache,
        &[
            ".bun/install/cache",
            ".bundle/cache",
            ".ccache",
            ".cache/composer",
            ".cache/deno",
            ".cache/go-build",
            ".cache/pip",
            ".cache/pnpm",
            ".cache/uv",
            ".cache/yarn",
            ".cargo/git",
            ".cargo/registry",
            ".gradle/caches",
            ".gradle/wrapper",
            ".ivy2/cache",
            ".local/share/pnpm/.tools",
            ".local/share/pnpm/store",
            ".m2/repository",
            ".npm",
            ".nuget/packages",
            ".yarn/berry",
            "go/pkg",
        ],
    ),
    (
        Place::Downloads,
        &[
            ".cache/Cypress",
            ".cache/huggingface/hub",
            ".cache/ms-playwright",
            ".cache/node/corepack/v1",
            ".cache/puppeteer",
            ".cache/selenium",
            ".local/share/uv/python",
        ],
    ),
];

/// Where package managers put the programs that they install.
pub(super) const PROGRAM_FOLDERS: &[&str] = &[".local/bin", ".cargo/bin", "go/bin"];

/// Below the top, these are a tool's working files, and a link to the user's would only be refused.
pub(super) const WORKING_FILES: &[&str] =
    &["tmp", ".temp", ".lock", ".locks", ".links", "downloads", "update-hashes"];

pub(super) const CREDENTIALS: &[&str] = &[
    ".aws",
    ".azure",
    ".cache/huggingface/stored_tokens",
    ".cache/huggingface/token",
    ".cargo/credentials",
    ".cargo/credentials.toml",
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
    ".gem/credentials",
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
    ".pypirc",
    ".ssh",
    ".terraform.d/credentials.tfrc.json",
    ".vault-token",
];

/// What a tool prints when it lacks a login, and where it looks for one.
pub(super) const LOGINS: &[(&str, &str)] = &[
    ("code E401", ".npmrc"),
    ("ERR_PNPM_FETCH_401", ".npmrc"),
    ("no token found for", ".cargo/credentials.toml"),
    ("could not read Username for", ".git-credentials"),
    ("could not read Username for", ".netrc"),
    ("could not read Username for", ".config/gh"),
    ("Permission denied (publickey", ".ssh"),
    ("Host key verification failed", ".ssh"),
];

/// Variables by which users move a folder out of its usual place. In a site, each names the usual place again.
pub(super) const MOVED_BY: &[(&str, &str)] = &[
    ("ANTHROPIC_CONFIG_DIR", ".config/anthropic"),
    ("CARGO_HOME", ".cargo"),
    ("CCACHE_DIR", ".ccache"),
    ("CLAUDE_CONFIG_DIR", ".claude"),
    ("CODEX_HOME", ".codex"),
    ("COREPACK_HOME", ".cache/node/corepack"),
    ("GNUPGHOME", ".gnupg"),
    ("GOBIN", "go/bin"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOPATH", "go"),
    ("GRADLE_USER_HOME", ".gradle"),
    ("NPM_CONFIG_USERCONFIG", ".npmrc"),
    ("PNPM_HOME", ".local/share/pnpm"),
    ("POETRY_CACHE_DIR", ".cache/pypoetry"),
    ("RUSTUP_HOME", ".rustup"),
    ("XDG_CACHE_HOME", ".cache"),
    ("XDG_CONFIG_HOME", ".config"),
    ("XDG_DATA_HOME", ".local/share"),
    ("XDG_STATE_HOME", ".local/state"),
    ("YARN_CACHE_FOLDER", ".cache/yarn"),
    ("npm_config_userconfig", ".npmrc"),
];

/// Always set, since a tool's config file may name the user's own cache.
pub(super) const CACHE_VARIABLES: &[(&str, &str)] = &[
    ("GOCACHE", ".cache/go-build"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("NPM_CONFIG_CACHE", ".npm"),
    ("PIP_CACHE_DIR", ".cache/pip"),
    ("UV_CACHE_DIR", ".cache/uv"),
    ("npm_config_cache", ".npm"),
];

/// Those that are set name the site's temporary folder.
pub(super) const TEMP_VARIABLES: &[&str] = &["GOTMPDIR", "TEMP", "TMP", "XDG_RUNTIME_DIR"];
