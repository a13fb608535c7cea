//! Works out a project's commands from its files. Each must work in a clean checkout that only `setup` prepared.

mod package_scripts;
mod proposal;
mod python_project;

use vouchsafe_core::toolchain::{Reader, Toolchain, Toolchains};

pub use self::proposal::Commands;
use self::proposal::Folder;

const NOT_THE_PRODUCT: &[&str] = &[
    "docs",
    "doc",
    "examples",
    "example",
    "vendor",
    "third_party",
    "tests",
    "test",
    "fuzz",
    "scripts",
    "benches",
];

/// `files` are all of the project's paths, from its root.
pub fn commands(
    toolchains: &Toolchains,
    files: &[String],
    read: &dyn Fn(&str) -> Option<String>,
) -> Commands {
    let folder = |prefix| Folder {
        prefix,
        files: files.iter().filter_map(|path| path.strip_prefix(prefix)).collect(),
        read,
    };
    let mut prefixes: Vec<&str> = files.iter().filter_map(|path| Some(&path[..=path.find('/')?])).collect();
    prefixes.sort_unstable();
    prefixes.dedup();
    prefixes.retain(|prefix| {
        !prefix.starts_with('.') && !NOT_THE_PRODUCT.contains(&prefix.trim_end_matches('/'))
    });
    let (root, below): (_, Vec<_>) = (folder(""), prefixes.into_iter().map(folder).collect());
    let mut all = Commands::default();
    let mut ordered: Vec<_> = toolchains.iter().collect();
    ordered.sort_by_key(|toolchain| toolchain.init.order.unwrap_or(u32::MAX));
    for toolchain in ordered.iter().filter(|toolchain| !toolchain.init.last_resort) {
        let detect = |folder| propose(folder, toolchain);
        let found: Vec<_> = match detect(&root) {
            Some(commands) => vec![("", commands)],
            None => below.iter().filter_map(|folder| Some((folder.prefix, detect(folder)?))).collect(),
        };
        for (prefix, mut commands) in found {
            let name = shlex::try_quote(prefix.trim_end_matches('/')).unwrap_or_default();
            let placed =
                |command| if prefix.is_empty() { command } else { format!("cd {name} && {command}") };
            for (all, own) in all.lists().into_iter().zip(commands.lists()) {
                all.extend(own.drain(..).map(placed));
            }
        }
    }
    if all.test.is_empty() {
        all.test = last_resort(&root, &ordered);
    }
    all
}

fn propose(folder: &Folder, toolchain: &Toolchain) -> Option<Commands> {
    let rule = toolchain.init.rules.iter().find(|rule| folder.fits(rule));
    match toolchain.init.reader {
        None => rule.map(Commands::from),
        Some(Reader::PackageScripts) => package_scripts::propose(folder, rule?),
        Some(Reader::PythonProject) => python_project::propose(folder, toolchain, rule),
    }
}

/// The test commands of a project for which no toolchain proposed any.
fn last_resort(root: &Folder, toolchains: &[&Toolchain]) -> Vec<String> {
    let mut resorts = toolchains.iter().filter(|toolchain| toolchain.init.last_resort);
    match resorts.find_map(|toolchain| propose(root, toolchain)) {
        Some(commands) => commands.test,
        None => {
            python_project::unittest(root).iter().map(|arguments| format!("python3 {arguments}")).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected(files: &[(&str, &str)]) -> String {
        let paths: Vec<_> = files.iter().map(|(path, _)| path.to_string()).collect();
        let read =
            |wanted: &str| files.iter().find(|(path, _)| *path == wanted).map(|(_, text)| text.to_string());
        let commands = commands(crate::toolchains::bundled(), &paths, &read);
        format!("{} | {}", commands.setup.join("; "), commands.checks().join("; "))
    }

    #[test]
    fn each_kind_of_project_gets_commands_for_a_clean_checkout() {
        let scripts =
            r#"{"scripts": {"build": "tsc", "test": "jest", "lint": "eslint"}, "devDependencies": {}}"#;
        let pyproject = "[project.optional-dependencies]\ntest = ['pytest']\n[tool.ruff]";
        for (files, expected) in [
            (
                &[("package.json", scripts), ("package-lock.json", "")][..],
                "npm ci | npm run build; npm run lint; npm test",
            ),
            (
                &[
                    ("package.json", "{}"),
                    ("pnpm-workspace.yaml", ""),
                    ("pnpm-lock.yaml", ""),
                    ("a/package.json", scripts),
                ],
                "pnpm install --frozen-lockfile; pnpm -r run build | pnpm -r run lint; pnpm -r run test",
            ),
            (
                &[("pyproject.toml", pyproject)],
                "python3 -m venv .venv; .venv/bin/pip install --quiet -e '.[test]' pytest | python -m pytest",
            ),
            (
                &[("pyproject.toml", pyproject), ("uv.lock", "")],
                "uv sync --extra test | uv run python -m pytest",
            ),
            (&[("tests/test_a.py", "import unittest")], " | python3 -m unittest discover -s tests"),
            (
                &[("my api/go.mod", ""), ("docs/Cargo.toml", "")],
                " | cd 'my api' && go build ./...; cd 'my api' && go vet ./...; cd 'my api' && go test ./...",
            ),
            (
                &[("package.json", r#"{"packageManager": "yarn@4", "scripts": {"//": [], "test": "ava"}}"#)],
                " | yarn test",
            ),
            (&[("pom.xml", ""), ("mvnw", "")], " | ./mvnw --batch-mode verify"),
            (
                &[("Cargo.toml", "[workspace]")],
                " | cargo build --workspace; cargo clippy --workspace --all-targets; cargo test --workspace",
            ),
            (&[("Makefile", "all:\ntest: all")], " | make test"),
            (&[("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#)], " | "),
        ] {
            assert_eq!(detected(files), expected);
        }
    }
}
