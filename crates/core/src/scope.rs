//! Which paths a change may touch.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

pub use crate::text::file_name;
use crate::{
    contract::Contract,
    toolchain::{FileKind, Toolchains},
};

/// A longer glob takes very long to compile.
const MAX_PATTERN_BYTES: usize = 1024;

#[derive(Debug, thiserror::Error)]
#[error("`{pattern}` is not a usable path pattern: {reason}")]
pub struct GlobError {
    pub pattern: String,
    pub reason: String,
}

/// Globs anchored at the repository root, where a folder covers what is in it.
#[derive(Clone, Debug)]
pub struct PathGlobs(GlobSet);

impl PathGlobs {
    pub fn new<T: AsRef<str>>(patterns: &[T]) -> Result<Self, GlobError> {
        let mut set = GlobSetBuilder::new();
        for pattern in patterns.iter().map(AsRef::as_ref) {
            let refuse = |reason: String| GlobError { pattern: pattern.to_owned(), reason };
            if pattern.len() > MAX_PATTERN_BYTES {
                let reason = format!("it is longer than {MAX_PATTERN_BYTES} bytes");
                return Err(GlobError { pattern: crate::text::clip(pattern, 60), reason });
            }
            let glob = match pattern.trim().trim_start_matches("./").trim_matches('/') {
                "" | "." => "**",
                glob => glob,
            };
            if glob.split('/').any(|part| part == "..") {
                return Err(refuse("paths start at the repository root and cannot hold `..`".into()));
            }
            // Brackets are taken literally too, for folders such as `app/[id]`.
            let literal_brackets: String = glob
                .chars()
                .map(|c| if matches!(c, '[' | ']') { format!("\\{c}") } else { c.into() })
                .collect();
            for form in [glob, &literal_brackets] {
                for text in [form.to_owned(), format!("{form}/**")] {
                    let built =
                        GlobBuilder::new(&text).literal_separator(true).backslash_escape(true).build();
                    set.add(built.map_err(|error| refuse(error.kind().to_string()))?);
                }
            }
        }
        set.build().map(Self).map_err(|error| GlobError { pattern: "…".into(), reason: error.to_string() })
    }

    pub fn covers(&self, path: &str) -> bool {
        self.0.is_match(path)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Authorized,
    Unauthorized,
    Forbidden,
}

#[derive(Clone, Debug)]
pub struct Scope {
    authorized: Option<PathGlobs>,
    forbidden: PathGlobs,
    /// If this is set, CI's other files are forbidden.
    allowed_of_ci: Option<PathGlobs>,
    contract_path: Option<String>,
}

impl Scope {
    /// `contract_path` is the contract's own file, when it lies in the repository.
    pub fn new(contract: &Contract, contract_path: Option<&str>) -> Result<Self, GlobError> {
        let authorized: Vec<_> = contract.authorized.iter().chain(&contract.deliverable).collect();
        Ok(Self {
            authorized: (!contract.authorized.is_empty()).then(|| PathGlobs::new(&authorized)).transpose()?,
            forbidden: PathGlobs::new(&contract.forbidden)?,
            allowed_of_ci: contract.origin.as_ref().map(|origin| named(&origin.allow)).transpose()?,
            contract_path: contract_path.map(str::to_owned),
        })
    }

    pub fn forbids(&self, path: &str) -> bool {
        let is_ours = path.split('/').next().is_some_and(|top| top.eq_ignore_ascii_case(".vouchsafe"));
        is_ours || self.contract_path.as_deref() == Some(path) || self.forbidden.covers(path)
    }

    /// `changed` lists the change's paths: a workspace member's manifest authorizes a lockfile above it.
    pub fn access(&self, path: &str, changed: &[String], toolchains: &Toolchains) -> Access {
        let is_kept_from_ci = self.allowed_of_ci.as_ref().is_some_and(|allowed| !allowed.covers(path));
        if self.forbids(path) || (is_kept_from_ci && toolchains.is_within(FileKind::Ci, path)) {
            return Access::Forbidden;
        }
        let Some(authorized) = &self.authorized else { return Access::Authorized };
        let follows_manifest = || {
            let Some((folder, manifest)) = toolchains.manifest_of_lockfile(path) else { return false };
            let members =
                changed.iter().filter(|path| path.starts_with(folder) && file_name(path) == manifest);
            members
                .chain([&format!("{folder}{manifest}")])
                .any(|path| authorized.covers(path) && !self.forbidden.covers(path))
        };
        if authorized.covers(path) || follows_manifest() { Access::Authorized } else { Access::Unauthorized }
    }
}

/// Leaves out globs such as `**` and `*.yml`, which cover a file without naming it or its folder.
fn named(globs: &[String]) -> Result<PathGlobs, GlobError> {
    let names_its_top = |glob: &&String| {
        let top =
            glob.trim().trim_start_matches("./").trim_matches('/').split('/').next().unwrap_or_default();
        !matches!(top, "" | ".") && !top.contains(['*', '?'])
    };
    PathGlobs::new(&globs.iter().filter(names_its_top).collect::<Vec<_>>())
}

#[cfg(test)]
mod tests {
    use super::{Access::*, *};

    fn toolchains() -> Toolchains {
        let manifests = serde_json::json!([
            {"name": "Cargo.toml", "lockfiles": ["Cargo.lock"]},
            {"name": "package.json", "lockfiles": ["pnpm-lock.yaml"]},
        ]);
        serde_json::from_value(
            serde_json::json!({"any": {"manifests": manifests, "files": {"ci": ["/.ci"]}}}),
        )
        .unwrap()
    }

    fn scope(authorized: &[&str], forbidden: &[&str]) -> Scope {
        let owned = |globs: &[&str]| globs.iter().map(|glob| glob.to_string()).collect();
        let contract =
            Contract { authorized: owned(authorized), forbidden: owned(forbidden), ..Contract::default() };
        Scope::new(&contract, Some("tasks/a.md")).unwrap()
    }

    #[test]
    fn globs_are_anchored_folders_cover_and_forbidden_wins() {
        let scope =
            scope(&["billing", "./tests/**", "*.md", "app/[id]/", "tasks/"], &["billing/migrations/"]);
        for (path, access) in [
            ("billing/a/b.py", Authorized),
            ("billing2/b.py", Unauthorized),
            ("x/billing/b.py", Unauthorized),
            ("tests/t.py", Authorized),
            ("README.md", Authorized),
            ("docs/a.md", Unauthorized),
            ("app/[id]/page.tsx", Authorized),
            ("billing/migrations/1.py", Forbidden),
            ("tasks/a.md", Forbidden),
            (".vouchsafe/config.toml", Forbidden),
        ] {
            assert_eq!(scope.access(path, &[], &toolchains()), access, "{path}");
        }
    }

    #[test]
    fn a_task_from_the_forge_changes_only_those_ci_files_that_the_user_named() {
        let allow = ["**", "*/*.sh", ".ci/lint.sh"].map(str::to_owned).into();
        let origin = Some(crate::forge::Origin { source: crate::forge::Source::Repair, allow });
        let guarded = Scope::new(&Contract { origin, ..Contract::default() }, None).unwrap();
        for (path, access) in [(".ci/test.sh", Forbidden), (".ci/lint.sh", Authorized), ("a.sh", Authorized)]
        {
            assert_eq!(guarded.access(path, &[], &toolchains()), access, "{path}");
        }
        assert_eq!(scope(&[], &[]).access(".ci/test.sh", &[], &toolchains()), Authorized);
    }

    #[test]
    fn a_manifest_authorizes_its_lockfile() {
        assert_eq!(
            scope(&["web/package.json"], &[]).access("web/pnpm-lock.yaml", &[], &toolchains()),
            Authorized
        );
        let member = scope(&["crates/a/"], &[]);
        assert_eq!(member.access("Cargo.lock", &["crates/a/Cargo.toml".into()], &toolchains()), Authorized);
        assert_eq!(member.access("Cargo.lock", &["crates/a/src/lib.rs".into()], &toolchains()), Unauthorized);
        assert_eq!(
            scope(&["Cargo.toml"], &["Cargo.lock"]).access("Cargo.lock", &[], &toolchains()),
            Forbidden
        );
    }
}
