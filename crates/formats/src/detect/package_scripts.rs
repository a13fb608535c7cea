//! Proposes the scripts of a `package.json` or a `composer.json`, run by the package manager that the rule chose.

use serde_json::Value;
use vouchsafe_core::toolchain::Rule;

use super::project::Folder;

const LINTS: [&[&str]; 2] =
    [&["lint", "cs", "cs-check"], &["typecheck", "type-check", "check-types", "analyse", "phpstan"]];

pub(super) struct Package<'a> {
    folder: Folder<'a>,
    rule: &'a Rule,
    manifest: Value,
}

impl<'a> Package<'a> {
    /// The manifest is the first of the rule's files.
    pub fn read(folder: Folder<'a>, rule: &'a Rule) -> Option<Self> {
        Some(Self { folder, rule, manifest: serde_json::from_str(&folder.text(&rule.files[0])).ok()? })
    }

    /// The rule's own test command is for a manifest with no test script.
    pub fn propose(&self) -> Rule {
        let has = |key: &str| self.manifest.get(key).is_some();
        let needs_install = self.is_workspace()
            || ["dependencies", "devDependencies", "require", "require-dev"].into_iter().any(has);
        let mut rule = Rule {
            setup: if needs_install { self.rule.setup.clone() } else { Vec::new() },
            build: self.run("build").into_iter().collect(),
            lint: LINTS.iter().filter_map(|names| names.iter().find_map(|name| self.run(name))).collect(),
            test: self.run("test").map_or_else(|| self.rule.test.clone(), |test| vec![test]),
            ..self.rule.clone()
        };
        // Tests that import built output find none in a clean checkout unless set-up builds it.
        let tests_built_output = script(&self.manifest, "test")
            .is_some_and(|test| ["dist/", "build/", "out/"].iter().any(|it| test.contains(it)));
        if self.is_workspace() || tests_built_output {
            rule.setup.append(&mut rule.build);
        }
        rule
    }

    /// What starts the application.
    pub fn serve(&self) -> Option<String> {
        self.run(["start", "dev"].into_iter().find(|name| script(&self.manifest, name).is_some())?)
    }

    fn is_workspace(&self) -> bool {
        self.folder.has("pnpm-workspace.yaml") || self.manifest.get("workspaces").is_some()
    }

    fn run(&self, name: &str) -> Option<String> {
        let tool = self.rule.run.as_str();
        match (script(&self.manifest, name), tool) {
            // `bun test` is Bun's own runner, and not the script.
            (Some(_), _) if name == "test" && tool != "bun" => Some(format!("{tool} test")),
            (Some(_), _) => Some(format!("{tool} run {name}")),
            (None, "pnpm") if self.members_have(name) => Some(format!("pnpm -r run {name}")),
            (None, "npm") if self.members_have(name) => {
                Some(format!("npm run {name} --workspaces --if-present"))
            }
            (None, _) => None,
        }
    }

    fn members_have(&self, name: &str) -> bool {
        let manifests = self.folder.files().filter(|path| path.ends_with("/package.json"));
        let mut members = manifests.filter_map(|path| serde_json::from_str(&self.folder.text(path)).ok());
        self.is_workspace() && members.any(|member: Value| script(&member, name).is_some())
    }
}

/// The placeholder that `npm init` writes is no script.
fn script(manifest: &Value, name: &str) -> Option<String> {
    Some(manifest["scripts"].get(name)?.to_string()).filter(|script| !script.contains("no test specified"))
}
