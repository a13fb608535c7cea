//! Proposes commands for a Python project, from what it declares and what its tests import.

use vouchsafe_core::{
    text::file_name,
    toolchain::{Rule, Toolchain},
};

use super::project::Folder;

/// The names of the extras, groups and requirements files that hold what checks need.
const DEVELOPMENT: &[&str] = &["dev", "test", "tests", "testing", "lint", "typing"];

/// `rule` is that of the tool which manages the project, if one does.
pub(super) fn propose(folder: Folder, toolchain: &Toolchain, rule: Option<&Rule>) -> Option<Rule> {
    let is_requirements = |path: &&str| {
        let name = path.strip_suffix(".txt").unwrap_or("").replace("requirements", "");
        let name = name.trim_matches(['-', '_', '/']);
        path.contains("requirements")
            && path.ends_with(".txt")
            && (name.is_empty() || DEVELOPMENT.contains(&name))
    };
    let requirements: Vec<&str> = folder.files().filter(is_requirements).collect();
    let manifests =
        toolchain.manifests.iter().map(|manifest| manifest.name.as_str()).filter(|path| folder.has(path));
    let declared: Vec<String> =
        manifests.chain(requirements.iter().copied()).map(|path| folder.text(path)).collect();
    let has_pytest_config = folder.path.is_empty() && (folder.has("pytest.ini") || folder.has("conftest.py"));
    if declared.is_empty() && !has_pytest_config && (!folder.path.is_empty() || !needs_pytest(folder)) {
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
    let django = django(folder).filter(|_| !installs("pytest"));
    let uses_pytest =
        django.is_none() && (installs("pytest") || needs_pytest(folder) || unittest(folder).is_none());

    let (setup, run) = if let Some(rule) = rule {
        let (mut setup, mut run) = (rule.setup.clone(), format!("{} ", rule.run));
        // uv installs extras and other groups only when it is asked to.
        if let Some(sync) = setup.iter_mut().find(|command| command.starts_with("uv sync")) {
            sync.extend(extras.iter().map(|name| format!(" --extra {name}")));
            sync.extend(groups.iter().filter(|name| **name != "dev").map(|name| format!(" --group {name}")));
            if uses_pytest && !installs("pytest") {
                run += "--with pytest ";
            }
        }
        (setup, run)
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
        (setup, if folder.path.is_empty() { "" } else { ".venv/bin/" }.to_owned())
    };
    let test = django.or(unittest(folder).filter(|_| !uses_pytest)).unwrap_or_else(|| "-m pytest".into());
    let mypy = pyproject.get("tool").and_then(|tool| tool.get("mypy"));
    // Paths on the command line would override those that the project names.
    let names_paths = ["files", "packages", "modules"].iter().any(|key| {
        mypy.is_some_and(|mypy| mypy.get(key).is_some())
            || folder.text("mypy.ini").lines().any(|line| line.starts_with(key))
    });
    let lint = [
        when(installs("ruff"), format!("{run}ruff check .")),
        when(
            installs("mypy") && (mypy.is_some() || folder.has("mypy.ini")),
            format!("{run}mypy{}", if names_paths { "" } else { " ." }),
        ),
    ];
    Some(Rule { setup, lint: lint.concat(), test: vec![format!("{run}python {test}")], ..Rule::default() })
}

/// The command, if the condition holds.
fn when(condition: bool, command: impl Into<String>) -> Vec<String> {
    if condition { vec![command.into()] } else { Vec::new() }
}

/// Python's arguments for the tests of a Django site, or of a library that has settings for them.
fn django(folder: Folder) -> Option<String> {
    if folder.has("manage.py") {
        return Some("manage.py test".into());
    }
    let settings = folder.find("{test,tests}/{,test_}settings.py")?;
    let module = settings.trim_end_matches(".py").replace('/', ".");
    folder.text(settings).contains("INSTALLED_APPS").then(|| format!("-m django test --settings={module}"))
}

fn needs_pytest(folder: Folder) -> bool {
    let mut sources = test_files(folder).take(20).map(|path| folder.text(path));
    sources.any(|source| {
        source.contains("import pytest") || source.lines().any(|line| line.starts_with("def test"))
    })
}

/// Python's arguments for tests that need only the standard library.
pub(super) fn unittest(folder: Folder) -> Option<String> {
    let first = test_files(folder).next()?;
    Some(match first.rsplit_once('/') {
        Some((tests, _)) if !folder.has(&format!("{tests}/__init__.py")) => {
            format!("-m unittest discover -s {}", shlex::try_quote(tests).ok()?)
        }
        _ => "-m unittest".to_owned(),
    })
}

/// The files that pytest or unittest would find.
fn test_files(folder: Folder<'_>) -> impl Iterator<Item = &str> {
    folder.files().filter(|path| {
        let name = file_name(path);
        name.ends_with("_test.py") || (name.starts_with("test") && name.ends_with(".py"))
    })
}
