//! Proposes the scripts of a `package.json`, run by the package manager that the rule chose.

use indexmap::IndexMap;
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;
use vouchsafe_core::toolchain::Rule;

use super::proposal::{Commands, Folder, when};

const MANIFEST: &str = "package.json";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Package {
    /// Some projects keep comments among them, as lists.
    scripts: Option<IndexMap<String, Value>>,
    workspaces: Option<IgnoredAny>,
    dependencies: Option<IgnoredAny>,
    dev_dependencies: Option<IgnoredAny>,
}

impl Package {
    fn read(folder: &Folder, path: &str) -> Option<Self> {
        serde_json::from_str(&folder.text(path)).ok()
    }

    /// The placeholder that `npm init` writes is no script.
    fn script(&self, name: &str) -> Option<&str> {
        self.scripts.as_ref()?.get(name)?.as_str().filter(|script| !script.contains("no test specified"))
    }
}

pub(super) fn propose(folder: &Folder, rule: &Rule) -> Option<Commands> {
    let (package, tool) = (Package::read(folder, MANIFEST)?, rule.run.as_str());
    let is_workspace = folder.has("pnpm-workspace.yaml") || package.workspaces.is_some();
    let needs_install = is_workspace || package.dependencies.is_some() || package.dev_dependencies.is_some();
    let script = |name: &str| package.script(name);
    let run = |name: &str| match (script(name), tool) {
        (Some(_), "npm" | "pnpm" | "yarn") if name == "test" => Some(format!("{tool} test")),
        (Some(_), _) => Some(format!("{tool} run {name}")),
        (None, "pnpm") if is_workspace && members_have(folder, name) => Some(format!("pnpm -r run {name}")),
        (None, "npm") if is_workspace && members_have(folder, name) => {
            Some(format!("npm run {name} --workspaces --if-present"))
        }
        (None, _) => None,
    };
    let first_of = |names: &[&str]| names.iter().find_map(|name| run(name));
    let uses_playwright = folder.files.iter().any(|path| path.starts_with("playwright.config."));
    let mut commands = Commands {
        setup: if needs_install { rule.setup.clone() } else { Vec::new() },
        build: run("build").into_iter().collect(),
        lint: run("lint").into_iter().chain(first_of(&["typecheck", "type-check", "check-types"])).collect(),
        test: run("test").into_iter().collect(),
        browser: when(uses_playwright, "npx playwright test"),
        serve: ["start", "dev"]
            .into_iter()
            .find(|name| script(name).is_some())
            .and_then(run)
            .into_iter()
            .collect(),
    };
    // Tests that import built output find none in a clean checkout unless set-up builds it.
    let tests_built_output =
        script("test").is_some_and(|test| ["dist/", "build/", "out/"].iter().any(|it| test.contains(it)));
    if is_workspace || tests_built_output {
        commands.setup.append(&mut commands.build);
    }
    Some(commands)
}

fn members_have(folder: &Folder, script: &str) -> bool {
    let manifests = folder.files.iter().filter(|path| path.ends_with(&format!("/{MANIFEST}")));
    manifests.filter_map(|path| Package::read(folder, path)).any(|member| member.script(script).is_some())
}
