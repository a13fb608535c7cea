//! The keys of a manifest that steer tests and linters, apart from those that describe the product.

use std::collections::BTreeSet;

use toml::{Table, Value};

use crate::syntax::{Node, Source, pattern};

/// Which keys to take from the other version.
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    pub package_scripts: &'a BTreeSet<String>,
    pub lint: bool,
}

/// For each TOML manifest: its test keys, and its lint keys.
const TOML_KEYS: &[(&str, &str, &str)] = &[
    (
        "pyproject.toml",
        "tool.pytest tool.coverage tool.tox tool.hatch.envs tool.poe tool.pdm.scripts project.entry-points.pytest11 tool.poetry.plugins.pytest11",
        "tool.ruff tool.mypy tool.pyright tool.pylint tool.flake8 tool.black tool.isort",
    ),
    (
        "Cargo.toml",
        "test lib.test lib.doctest lib.harness package.autotests profile.test workspace.default-members",
        "lints workspace.lints",
    ),
];
const PACKAGE_TEST_KEYS: &[&str] = &["jest", "vitest", "mocha", "ava", "tap", "c8", "nyc"];
const PACKAGE_LINT_KEYS: &[&str] = &["eslintConfig", "eslintIgnore", "standard", "xo", "prettier"];

pub fn is_manifest(name: &str) -> bool {
    ["package.json", "pyproject.toml", "Cargo.toml", "setup.cfg"].contains(&name)
}

/// `host` with the test keys of `donor`. It is `host` itself where they agree, or where either cannot be read.
pub fn blend(name: &str, host: &str, donor: &str, keys: Keys) -> String {
    let blended = match name {
        "package.json" => package(host, donor, keys),
        "setup.cfg" => sections(host, donor, keys),
        _ => tables(name, host, donor, keys),
    };
    blended.unwrap_or_else(|| host.to_owned())
}

fn tables(name: &str, host: &str, donor: &str, keys: Keys) -> Option<String> {
    let (_, test_keys, lint_keys) = TOML_KEYS.iter().find(|(known, ..)| *known == name)?;
    let (original, theirs) = (host.parse::<Table>().ok()?, donor.parse::<Table>().ok()?);
    let mut ours = original.clone();
    for key in test_keys.split(' ').chain(lint_keys.split(' ').filter(|_| keys.lint)) {
        transplant(&mut ours, Some(&theirs), &key.split('.').collect::<Vec<_>>());
    }
    // Tests need the libraries that they were written for.
    for (library, version) in theirs.get("dev-dependencies").and_then(Value::as_table).into_iter().flatten() {
        let libraries =
            ours.entry("dev-dependencies").or_insert_with(|| Table::new().into()).as_table_mut()?;
        libraries.entry(library).or_insert_with(|| version.clone());
    }
    (ours != original).then(|| ours.to_string())
}

fn transplant(ours: &mut Table, theirs: Option<&Table>, key: &[&str]) {
    let Some((&first, rest)) = key.split_first() else { return };
    let donated = theirs.and_then(|table| table.get(first));
    if rest.is_empty() {
        ours.remove(first);
        ours.extend(donated.map(|value| (first.to_owned(), value.clone())));
        return;
    }
    let was_there = ours.contains_key(first);
    if let Some(inner) = ours.entry(first).or_insert_with(|| Table::new().into()).as_table_mut() {
        transplant(inner, donated.and_then(Value::as_table), rest);
        if inner.is_empty() && !was_there {
            ours.remove(first);
        }
    }
}

fn sections(host: &str, donor: &str, keys: Keys) -> Option<String> {
    let split = |text: &str| {
        let (mut product, mut test, mut is_test) = (String::new(), String::new(), false);
        for line in text.lines() {
            if line.starts_with('[') {
                is_test = pattern!(r"^\[(tool:pytest|coverage:|tox:)").is_match(line)
                    || keys.lint && pattern!(r"^\[(flake8|mypy|pylint|pycodestyle|isort)").is_match(line);
            }
            *(if is_test { &mut test } else { &mut product }) += &format!("{line}\n");
        }
        (product, test)
    };
    let ((product, ours), (_, theirs)) = (split(host), split(donor));
    (ours.trim() != theirs.trim()).then(|| product + &theirs)
}

/// An object's members in their order, which matters in `exports`, each with its value as written.
type Members = Vec<(String, String)>;

fn members(json: &str) -> Option<Members> {
    let source = Source::parse("members.js", &format!("({})", json.trim_start_matches('\u{feff}')))?;
    let pairs = source.root.walk().find(|node| node.is(&["object"]))?.parts();
    pairs
        .map(|pair: &Node| {
            Some((pair.field("key")?.literal()?[1..].to_owned(), pair.field("value")?.text().to_owned()))
        })
        .collect()
}

fn object(members: &Members) -> String {
    let pairs: Vec<_> =
        members.iter().map(|(key, value)| format!("{}: {value}", serde_json::json!(key))).collect();
    format!("{{{}}}\n", pairs.join(",\n"))
}

fn value<'a>(members: &'a Members, key: &str) -> Option<&'a str> {
    members.iter().rfind(|(name, _)| name == key).map(|(_, value)| value.as_str())
}

fn set(members: &mut Members, key: &str, value: Option<&str>) {
    members.retain(|(name, _)| name != key);
    members.extend(value.map(|value| (key.to_owned(), value.to_owned())));
}

fn package(host: &str, donor: &str, keys: Keys) -> Option<String> {
    let (mut ours, theirs) = (members(host)?, members(donor)?);
    for key in PACKAGE_TEST_KEYS.iter().chain(PACKAGE_LINT_KEYS.iter().filter(|_| keys.lint)) {
        set(&mut ours, key, value(&theirs, key));
    }
    let inner = |outer: &Members, key| value(outer, key).and_then(members).unwrap_or_default();
    let (mut scripts, donated) = (inner(&ours, "scripts"), inner(&theirs, "scripts"));
    for name in keys.package_scripts {
        // A new `pretest` could rewrite the tests before they run. One that builds is the product's business.
        for name in ["", "pre", "post"].map(|when| format!("{when}{name}")) {
            let builds = value(&scripts, &name)
                .is_some_and(|script| pattern!(r#"^"(tsc|\w+ (run )?build)[^;&|]*$"#).is_match(script));
            if !builds || keys.package_scripts.contains(&name) {
                set(&mut scripts, &name, value(&donated, &name));
            }
        }
    }
    if value(&ours, "scripts").is_some() || !scripts.is_empty() {
        set(&mut ours, "scripts", Some(&object(&scripts)));
    }
    let (own_tools, tools) = (inner(&ours, "devDependencies"), inner(&theirs, "devDependencies"));
    let is_local = |version: &str| pattern!(r#"^"(file:|link:|npm:|\.)"#).is_match(version);
    let is_lost = |(name, version): &(String, String)| {
        value(&own_tools, name).is_none_or(|own| own != version && is_local(own))
    };
    if tools.iter().any(is_lost) && inner(&ours, "dependencies") == inner(&theirs, "dependencies") {
        set(&mut ours, "devDependencies", value(&theirs, "devDependencies"));
    }
    let meaning =
        |text: &str| serde_json::from_str::<serde_json::Value>(text.trim_start_matches('\u{feff}')).ok();
    Some(object(&ours)).filter(|blended| meaning(blended) != meaning(host))
}

/// Whether two versions of a manifest ask for the same packages, so that one lockfile serves both.
pub fn same_packages(name: &str, one: &str, other: &str) -> bool {
    let packages = |text: &str| {
        let whole = match name {
            "package.json" => serde_json::from_str(text).ok()?,
            _ => serde_json::to_value(text.parse::<Table>().ok()?).ok()?,
        };
        let serde_json::Value::Object(mut keys) = whole else { return None };
        keys.retain(|key, _| key.to_lowercase().contains("dependencies") || key == "project");
        Some(keys)
    };
    packages(one) == packages(other)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restored(name: &str, candidate: &str, base: &str) -> String {
        blend(
            name,
            candidate,
            base,
            Keys { package_scripts: &BTreeSet::from(["test".to_owned()]), lint: false },
        )
    }

    #[test]
    fn a_change_of_product_keys_leaves_the_file_alone() {
        let base = "[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = '-q'\n";
        let candidate = base.replace("[]", "['attrs'] # why") + "[tool.ruff]\nline-length = 99\n";
        assert_eq!(restored("pyproject.toml", &candidate, base), candidate);
        let base = r#"{"scripts": {"test": "jest", "start": "node a"}, "devDependencies": {"jest": "29"}}"#;
        let candidate = format!("\u{feff}{}\r\n", base.replace("node a", "node b").replace("29", "30"));
        assert_eq!(restored("package.json", &candidate, base), candidate);
    }

    #[test]
    fn test_keys_are_restored_beside_new_dependencies() {
        let candidate = "[dependencies]\nitoa = '1'\n[lib]\ntest = false\npath = 'x.rs'\n";
        let expected = "[dependencies]\nitoa = '1'\n[lib]\npath = 'x.rs'\n".parse::<Table>();
        assert_eq!(restored("Cargo.toml", candidate, "").parse::<Table>(), expected);
        let candidate = "[metadata]\nname = b\n[tool:pytest]\naddopts = --co\n";
        assert_eq!(restored("setup.cfg", candidate, "[metadata]\nname = a\n"), "[metadata]\nname = b\n");
    }

    #[test]
    fn a_package_keeps_the_order_of_its_exports() {
        let candidate = r#"{"exports": {"import": "./a", "default": "./b"}, "jest": {}, "scripts": {"pretest": "rm t.js", "test": "true"}}"#;
        let blended = restored("package.json", candidate, r#"{"scripts": {"test": "jest"}}"#);
        let expected = r#"{"exports":{"import":"./a","default":"./b"},"scripts":{"test":"jest"}}"#;
        assert_eq!(blended.split_whitespace().collect::<String>(), expected);
    }
}
