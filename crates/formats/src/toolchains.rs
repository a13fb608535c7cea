//! Reads the bundled toolchains, and a project's changes to them.

use std::{collections::BTreeMap, path::Path};

use toml::{Table, Value};
use vouchsafe_core::toolchain::{Integrity, Toolchain, Toolchains, VERSION, file_glob};

use crate::{config::ConfigError, error::ReadError, suggest, text};

/// Where the files are, among the bundled assets and under `.vouchsafe/`.
pub const FOLDER: &str = "config/toolchains";

/// Each file is its path and its text. A project's file changes the bundled one of its name, or adds a toolchain.
/// As in the config, tables merge by key and a list replaces the one below it.
pub fn read(bundled: &[(String, String)], project: &[(String, String)]) -> Result<Toolchains, ConfigError> {
    let mut tables = BTreeMap::<String, Table>::new();
    let mut toolchains = BTreeMap::<String, Toolchain>::new();
    let files = bundled.iter().map(|file| (file, false)).chain(project.iter().map(|file| (file, true)));
    for ((path, text), is_projects) in files {
        let name = Path::new(path).file_stem().unwrap_or_default().to_string_lossy().to_lowercase();
        let in_file = |error| ConfigError { path: path.into(), error };
        let text = text::as_meant(text);
        let merged = tables.entry(name.clone()).or_default();
        overlay(merged, parse(&text).map_err(in_file)?);
        let toolchain: Toolchain =
            merged.clone().try_into().map_err(|error| in_file(suggest::from_serde(error.message())))?;
        if is_projects {
            check(&toolchain, toolchains.get(&name), &text).map_err(in_file)?;
        }
        toolchains.insert(name, Toolchain { version: VERSION, ..toolchain });
    }
    Ok(toolchains.into())
}

fn parse(text: &str) -> Result<Table, ReadError> {
    let placed = |error: toml::de::Error| ReadError {
        line: error.span().map(|span| text::line_of(text, span.start)),
        ..crate::config::explain(error.message())
    };
    let table: Table = toml::from_str(text).map_err(placed)?;
    if let Some(version) = table.get("version").and_then(Value::as_integer)
        && version > VERSION.into()
    {
        let message = format!("`version` is {version}, and this vouchsafe reads toolchains up to {VERSION}");
        return Err(near(text, "version", message).with_hint("upgrade vouchsafe"));
    }
    // Only a reading of the text itself can tell the line of a mistake.
    toml::from_str::<Toolchain>(text).map_err(placed)?;
    Ok(table)
}

fn overlay(below: &mut Table, above: Table) {
    for (key, value) in above {
        match (below.get_mut(&key), value) {
            (Some(Value::Table(below)), Value::Table(above)) => overlay(below, above),
            (_, value) => _ = below.insert(key, value),
        }
    }
}

fn check(toolchain: &Toolchain, bundled: Option<&Toolchain>, text: &str) -> Result<(), ReadError> {
    if toolchain.home != bundled.map(|bundled| bundled.home.clone()).unwrap_or_default() {
        return Err(near(text, "[home", "a project cannot change `[home]`, which shapes the sandbox".into())
            .with_hint("remove it, and name the paths under [sandbox] in your own config"));
    }
    let rule_files = toolchain.init.rules.iter().flat_map(|rule| &rule.files);
    for pattern in toolchain.files.values().flatten().chain(rule_files) {
        if let Err(error) = file_glob(pattern) {
            return Err(near(text, pattern, format!("`{pattern}` is not a usable glob: {}", error.kind()))
                .with_hint("write it like \"*_spec.rb\" or \"spec/**\""));
        }
        if pattern.ends_with('/') || pattern.starts_with("./") {
            return Err(near(text, pattern, format!("`{pattern}` would match no path")).with_hint(
                "write \"name\" for a folder, \"name/**\" for its files, and \"/name\" for the root's",
            ));
        }
    }
    if toolchain.manifests.iter().any(|manifest| manifest.name.is_empty() || manifest.name.contains('/')) {
        return Err(near(text, "manifests", "a manifest needs a `name`, with no folder".into())
            .with_hint("write it like: name = \"Gemfile\""));
    }
    let Integrity { interface_errors, value_errors, loaded_files, test_settings, .. } = &toolchain.integrity;
    let expressions =
        interface_errors.iter().chain(value_errors).chain(loaded_files).chain(test_settings.values());
    let expressions = expressions.chain(toolchain.integrity.test_statements.values().flatten());
    for pattern in expressions.chain(toolchain.init.rules.iter().flat_map(|rule| &rule.matches)) {
        if regex::Regex::new(pattern).is_err() {
            return Err(near(text, pattern, format!("`{pattern}` is not a regular expression"))
                .with_hint("put a backslash before each of ( ) [ ] that stands for itself"));
        }
    }
    for rule in &toolchain.init.rules {
        if rule.files.is_empty() {
            return Err(near(text, "rules", "a rule of `init` names no `files`".into())
                .with_hint("name a file that such a project has, like: files = [\"build.zig\"]"));
        }
    }
    Ok(())
}

/// An error on the first line that holds `words`.
fn near(text: &str, words: &str, message: String) -> ReadError {
    ReadError { line: text.find(words).map(|at| text::line_of(text, at)), ..ReadError::new(message) }
}

#[cfg(test)]
pub(crate) fn bundled() -> &'static Toolchains {
    Toolchains::set_bundled(|| read(&vouchsafe_testkit::toolchain_files(), &[]).unwrap());
    Toolchains::bundled()
}

#[cfg(test)]
mod tests {
    use vouchsafe_core::{shell, toolchain::FileKind::*};

    use super::*;

    fn with(name: &str, text: &str) -> Result<Toolchains, ConfigError> {
        read(&vouchsafe_testkit::toolchain_files(), &[(name.into(), text.into())])
    }

    #[test]
    fn each_bundled_file_passes_the_checks_of_a_projects_copy() {
        let files = vouchsafe_testkit::toolchain_files();
        assert_eq!(&read(&files, &files).unwrap(), bundled());
    }

    #[test]
    fn a_run_that_froze_no_toolchains_has_the_bundled_ones() {
        bundled();
        let frozen: vouchsafe_core::frozen::FrozenInputs =
            serde_json::from_str(r#"{"held_out": []}"#).unwrap();
        assert!(frozen.toolchains().runs_tests(&["pytest"]));
        assert!(!serde_json::to_string(&frozen).unwrap().contains("toolchains"));
    }

    #[test]
    fn files_are_known_by_name_and_place() {
        for (kind, path, expected) in [
            (LikelyTests, "a/test_b.py", true),
            (LikelyTests, "src/BillTest.java", true),
            (LikelyTests, "src/latest.py", false),
            (Tests, "a/b.spec.tsx", true),
            (Tests, "testutils.py", true),
            (RunnerConfig, "web/jest.e2e.config.js", true),
            (RunnerConfig, ".pytest.ini", true),
            (RunnerConfig, "a/.cargo/config.toml", true),
            (Hooks, "pytest.py", true),
            (Hooks, "_pytest/a/b.py", true),
            (Hooks, "src/pytest.py", false),
            (Hooks, "a/node_modules/jest-cli/b.js", true),
            (ExpectedOutput, "fixtures/a/b.txt", true),
            (ExpectedOutput, "src/fixtures/b.txt", false),
            (ExpectedOutput, "a/cases.json", true),
            (InstallConfig, "requirements/dev.txt", true),
            (Caches, "a/b.egg-info", true),
        ] {
            assert_eq!(bundled().is(kind, path), expected, "{kind:?} {path}");
        }
        assert_eq!(bundled().manifest_of_lockfile("web/yarn.lock"), Some(("web/", "package.json")));
    }

    #[test]
    fn test_commands_are_known_through_wrappers() {
        for (line, expected) in [
            ("cargo +nightly -q test --lib", true),
            ("cargo run -- test", false),
            ("timeout 60s env A=1 .venv/bin/python3.12 -B -m pytest", true),
            ("uv run --extra test coverage run --source a -m unittest", true),
            ("npx --yes jest@29", true),
            ("node --import tsx --test", true),
            ("./gradlew clean :app:test", true),
            ("bundle exec rake test", true),
            ("env echo pytest", false),
            ("python -m app pytest", false),
        ] {
            assert_eq!(bundled().runs_tests(&shell::calls(line)[0].words), expected, "{line}");
        }
    }

    #[test]
    fn a_project_adds_a_toolchain_or_replaces_single_keys() {
        let added = with("zig.toml", "\u{feff}[commands]\r\ntests = ['zig build test']\r\n").unwrap();
        assert!(added.runs_tests(&["zig", "build", "test"]) && added.runs_tests(&["pytest"]));
        let changed = with("Python.toml", "files.hooks = ['boot.py']").unwrap();
        assert!(changed.is(Hooks, "boot.py") && !changed.is(Hooks, "conftest.py"));
        assert!(changed.is(RunnerConfig, "tox.ini"));
        let frozen: Toolchains = serde_json::from_str(&serde_json::to_string(&changed).unwrap()).unwrap();
        assert!(frozen.is(Hooks, "boot.py"));
    }

    #[test]
    fn mistakes_name_the_file_the_line_and_the_way_out() {
        for (text, expected) in [
            ("[files]\nhook = []", "line 2: unknown value `hook` | did you mean `hooks`?"),
            (
                "[commands]\ntests = 'x'",
                "line 2: invalid type: string \"x\", expected a sequence | write a list",
            ),
            ("[files]\ntests = ['a{']", "line 2: `a{` is not a usable glob"),
            ("[files]\ntests = ['spec/']", "line 2: `spec/` would match no path"),
            ("\n[home]\ncredentials = []", "line 2: a project cannot change `[home]`"),
            ("new = 1\nversion = 2", "line 2: `version` is 2"),
            ("[[init.rules]]\nfiles = ['a']\nmatches = '('", "line 3: `(` is not a regular expression"),
        ] {
            let error = with("rust.toml", text).unwrap_err();
            let said = format!("{error} | {}", error.error.hint.clone().unwrap_or_default());
            assert!(said.starts_with(&format!("rust.toml: {expected}")), "{said}");
        }
    }
}
