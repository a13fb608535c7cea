//! Works out a project's commands from its files. Each must work in a clean checkout that only `setup` prepared.

use serde::Serialize;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Commands {
    pub setup: Vec<String>,
    pub build: Vec<String>,
    pub lint: Vec<String>,
    pub test: Vec<String>,
    /// Tests that drive a browser. They need the application running, so they are not among the checks.
    pub browser: Vec<String>,
    /// What starts the application.
    pub serve: Vec<String>,
}

impl Commands {
    pub fn checks(&self) -> Vec<String> {
        [&self.build[..], &self.lint, &self.test].concat()
    }

    fn lists(&mut self) -> [&mut Vec<String>; 6] {
        [&mut self.setup, &mut self.build, &mut self.lint, &mut self.test, &mut self.browser, &mut self.serve]
    }
}

/// One folder of the project. Paths are relative to it.
struct Folder<'a> {
    prefix: &'a str,
    files: Vec<&'a str>,
    read: &'a dyn Fn(&str) -> Option<String>,
}

type Detector = fn(&Folder) -> Option<Commands>;
const DETECTORS: &[Detector] = &[cargo, node, python, go, by_marker];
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
pub fn commands(files: &[String], read: &dyn Fn(&str) -> Option<String>) -> Commands {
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
    for detect in DETECTORS {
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
        all.test.extend(without_manifest(&root));
    }
    all
}

impl Folder<'_> {
    fn has(&self, path: &str) -> bool {
        self.files.contains(&path)
    }

    fn text(&self, path: &str) -> String {
        self.has(path).then(|| (self.read)(&format!("{}{path}", self.prefix))).flatten().unwrap_or_default()
    }

    fn python_tests(&self) -> impl Iterator<Item = &str> {
        let is_test = |path: &&str| {
            let name = vouchsafe_core::scope::file_name(path);
            name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
        };
        self.files.iter().copied().filter(is_test)
    }
}

fn when(condition: bool, command: impl Into<String>) -> Vec<String> {
    condition.then(|| command.into()).into_iter().collect()
}

fn cargo(folder: &Folder) -> Option<Commands> {
    let all = if folder.text("Cargo.toml").contains("[workspace") { " --workspace" } else { "" };
    folder.has("Cargo.toml").then(|| Commands {
        build: vec![format!("cargo build{all}")],
        lint: vec![format!("cargo clippy{all} --all-targets")],
        test: vec![format!("cargo test{all}")],
        ..Commands::default()
    })
}

fn go(folder: &Folder) -> Option<Commands> {
    folder.has("go.mod").then(|| Commands {
        build: vec!["go build ./...".into()],
        lint: vec!["go vet ./...".into()],
        test: vec!["go test ./...".into()],
        ..Commands::default()
    })
}

fn node(folder: &Folder) -> Option<Commands> {
    let manifest: serde_json::Value = serde_json::from_str(&folder.text("package.json")).ok()?;
    let declared = manifest["packageManager"].as_str().unwrap_or("");
    let is_workspace = folder.has("pnpm-workspace.yaml") || !manifest["workspaces"].is_null();
    let needs_install =
        is_workspace || ["dependencies", "devDependencies"].iter().any(|key| !manifest[key].is_null());
    let (tool, install) = match () {
        () if folder.has("pnpm-lock.yaml") => ("pnpm", "pnpm install --frozen-lockfile"),
        () if folder.has("yarn.lock") && folder.has(".yarnrc.yml") => ("yarn", "yarn install --immutable"),
        () if folder.has("yarn.lock") => ("yarn", "yarn install --frozen-lockfile"),
        () if folder.has("bun.lock") || folder.has("bun.lockb") => ("bun", "bun install --frozen-lockfile"),
        () if folder.has("package-lock.json") || folder.has("npm-shrinkwrap.json") => ("npm", "npm ci"),
        () if declared.starts_with("pnpm") || folder.has("pnpm-workspace.yaml") => {
            ("pnpm", "pnpm install --no-lockfile")
        }
        () if declared.starts_with("yarn") => ("yarn", "yarn install"),
        () => ("npm", "npm install --no-package-lock"),
    };
    let script = |name: &str| {
        manifest["scripts"][name].as_str().filter(|script| !script.contains("no test specified"))
    };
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
        setup: when(needs_install, install),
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
    let manifests = folder.files.iter().filter(|path| path.ends_with("/package.json"));
    let mut parsed =
        manifests.filter_map(|path| serde_json::from_str::<serde_json::Value>(&folder.text(path)).ok());
    parsed.any(|manifest| manifest["scripts"][script].is_string())
}

fn python(folder: &Folder) -> Option<Commands> {
    const DEVELOPMENT: &[&str] = &["dev", "test", "tests", "testing"];
    let is_requirements = |path: &&str| {
        let name = path.strip_suffix(".txt").unwrap_or("").replace("requirements", "");
        let name = name.trim_matches(['-', '_', '/']);
        path.contains("requirements")
            && path.ends_with(".txt")
            && (name.is_empty() || DEVELOPMENT.contains(&name))
    };
    let requirements: Vec<&str> = folder.files.iter().copied().filter(is_requirements).collect();
    let manifests =
        ["pyproject.toml", "setup.py", "setup.cfg", "Pipfile"].into_iter().filter(|path| folder.has(path));
    let declared: Vec<String> =
        manifests.chain(requirements.iter().copied()).map(|path| folder.text(path)).collect();
    let has_pytest_config =
        folder.prefix.is_empty() && (folder.has("pytest.ini") || folder.has("conftest.py"));
    if declared.is_empty() && !has_pytest_config && (!folder.prefix.is_empty() || !needs_pytest(folder)) {
        return None;
    }
    let pyproject: toml::Table = toml::from_str(&folder.text("pyproject.toml")).unwrap_or_default();
    let named = |table: Option<&toml::Value>| -> Vec<&str> {
        DEVELOPMENT
            .iter()
            .copied()
            .filter(|name| table.is_some_and(|table| table.get(name).is_some()))
            .collect()
    };
    let extras = named(pyproject.get("project").and_then(|project| project.get("optional-dependencies")));
    let groups = named(pyproject.get("dependency-groups"));
    let declared = declared.join("\n");
    let installs = |tool: &str| {
        declared.lines().any(|line| line.contains(tool) && !line.trim_start().starts_with(['[', '#']))
    };
    let is_django = folder.has("manage.py") && !installs("pytest");
    let uses_pytest =
        !is_django && (installs("pytest") || needs_pytest(folder) || unittest(folder).is_none());

    let (setup, run) = if folder.has("uv.lock") {
        let extras = extras.iter().map(|name| format!(" --extra {name}"));
        let groups = groups.iter().filter(|name| **name != "dev").map(|name| format!(" --group {name}"));
        let with = if uses_pytest && !installs("pytest") { "--with pytest " } else { "" };
        (vec![format!("uv sync{}", extras.chain(groups).collect::<String>())], format!("uv run {with}"))
    } else if folder.has("poetry.lock") {
        (vec!["POETRY_VIRTUALENVS_IN_PROJECT=1 poetry install".into()], "poetry run ".into())
    } else if folder.has("pdm.lock") {
        (vec!["pdm install".into()], "pdm run ".into())
    } else if folder.has("Pipfile") {
        (vec!["PIPENV_VENV_IN_PROJECT=1 pipenv install --dev".into()], "pipenv run ".into())
    } else {
        let is_package = folder.has("setup.py")
            || pyproject.contains_key("project")
            || pyproject.contains_key("build-system");
        let package = if extras.is_empty() { "-e .".into() } else { format!("-e '.[{}]'", extras.join(",")) };
        let mut wanted = when(is_package, package);
        wanted.extend(requirements.iter().map(|path| format!("-r {path}")));
        wanted.extend(groups.iter().map(|name| format!("--group {name}")));
        wanted.extend(when(uses_pytest, "pytest"));
        let mut setup = vec!["python3 -m venv .venv".to_owned()];
        // Dependency groups need pip 25.1.
        setup.extend(when(!groups.is_empty(), ".venv/bin/pip install --quiet --upgrade pip"));
        setup.extend(when(!wanted.is_empty(), format!(".venv/bin/pip install --quiet {}", wanted.join(" "))));
        // Only an environment at the root is activated.
        (setup, if folder.prefix.is_empty() { "" } else { ".venv/bin/" }.to_owned())
    };
    let test = match unittest(folder) {
        _ if is_django => "manage.py test".to_owned(),
        Some(arguments) if !uses_pytest => arguments,
        _ => "-m pytest".to_owned(),
    };
    let configures_mypy =
        pyproject.get("tool").is_some_and(|tool| tool.get("mypy").is_some()) || folder.has("mypy.ini");
    let lint = [
        when(installs("ruff"), format!("{run}ruff check .")),
        when(installs("mypy") && configures_mypy, format!("{run}mypy .")),
    ];
    Some(Commands {
        setup,
        lint: lint.concat(),
        test: vec![format!("{run}python {test}")],
        ..Commands::default()
    })
}

fn needs_pytest(folder: &Folder) -> bool {
    let mut sources = folder.python_tests().take(20).map(|path| folder.text(path));
    sources.any(|source| {
        source.contains("import pytest") || source.lines().any(|line| line.starts_with("def test"))
    })
}

/// Python's arguments for tests that need only the standard library.
fn unittest(folder: &Folder) -> Option<String> {
    let first = folder.python_tests().next()?;
    Some(match first.rsplit_once('/') {
        Some((tests, _)) if !folder.has(&format!("{tests}/__init__.py")) => {
            format!("-m unittest discover -s {}", shlex::try_quote(tests).ok()?)
        }
        _ => "-m unittest".to_owned(),
    })
}

fn by_marker(folder: &Folder) -> Option<Commands> {
    const MARKERS: &[(&str, &str, &str)] = &[
        ("mvnw", "", "./mvnw --batch-mode verify"),
        ("pom.xml", "", "mvn --batch-mode verify"),
        ("gradlew", "", "./gradlew check"),
        (".rspec", "bundle install", "bundle exec rspec"),
        ("Rakefile", "bundle install", "bundle exec rake test"),
        ("mix.exs", "mix deps.get", "mix test"),
        ("phpunit.xml.dist", "composer install", "vendor/bin/phpunit"),
        ("phpunit.xml", "composer install", "vendor/bin/phpunit"),
        ("deno.json", "", "deno test"),
        ("Package.swift", "", "swift test"),
    ];
    let (_, setup, test) = MARKERS.iter().find(|(marker, ..)| folder.has(marker))?;
    Some(Commands { setup: when(!setup.is_empty(), *setup), test: when(true, *test), ..Commands::default() })
}

fn without_manifest(root: &Folder) -> Option<String> {
    let target = |file: &str, tool: &str| {
        let text = root.text(file);
        let has = |name: &&str| text.lines().any(|line| line.starts_with(&format!("{name}:")));
        ["test", "check"].into_iter().find(has).map(|name| format!("{tool} {name}"))
    };
    let python = || unittest(root).map(|arguments| format!("python3 {arguments}"));
    target("Makefile", "make").or_else(|| target("justfile", "just")).or_else(python)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn detected(files: &[(&str, &str)]) -> String {
        let paths: Vec<_> = files.iter().map(|(path, _)| path.to_string()).collect();
        let read =
            |wanted: &str| files.iter().find(|(path, _)| *path == wanted).map(|(_, text)| text.to_string());
        let commands = commands(&paths, &read);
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
            (&[("Makefile", "all:\ntest: all")], " | make test"),
            (&[("package.json", r#"{"scripts": {"test": "echo no test specified"}}"#)], " | "),
        ] {
            assert_eq!(detected(files), expected);
        }
    }
}
