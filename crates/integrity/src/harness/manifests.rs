//! The keys of a manifest that steer tests and linters, apart from those that describe the product.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Map, Value as Json};
use toml::{Table, Value as Toml};
use vouchsafe_core::{
    pattern, shell,
    text::plain_json,
    toolchain::{Format, Manifest, Toolchains},
};

/// Which keys to take from the other version.
#[derive(Clone, Copy)]
pub struct Keys<'a> {
    pub toolchains: &'a Toolchains,
    pub manifest: &'a Manifest,
    /// The names of the scripts that lead to a check.
    pub scripts: &'a BTreeSet<String>,
    pub lint: bool,
}

impl Keys<'_> {
    fn all(&self) -> impl Iterator<Item = &str> {
        let lint_keys = if self.lint { &self.manifest.lint_keys[..] } else { &[] };
        self.manifest.test_keys.iter().chain(lint_keys).map(String::as_str)
    }
}

/// `ours` with the test keys of `theirs`. It is `ours` itself where they agree, or where either cannot be read.
pub fn with_test_keys_of(ours: &str, theirs: &str, keys: Keys) -> String {
    let mixed = match keys.manifest.format {
        Format::Json => mix_json(ours, theirs, keys),
        Format::Toml => mix_toml(ours, theirs, keys),
        Format::Ini => mix_ini(ours, theirs, keys),
        _ => None,
    };
    mixed.unwrap_or_else(|| ours.to_owned())
}

/// The commands that a manifest offers by name.
pub fn scripts(manifest: &Manifest, text: &str) -> BTreeMap<String, String> {
    let whole = as_json(manifest, text).unwrap_or_default();
    let scripts = whole.get(&manifest.scripts).and_then(Json::as_object).into_iter().flatten();
    scripts.filter_map(|(name, command)| Some((name.clone(), command_line(command)?))).collect()
}

/// Composer also takes a list of commands, and Deno an object.
fn command_line(script: &Json) -> Option<String> {
    match script {
        Json::Array(commands) => {
            Some(commands.iter().filter_map(Json::as_str).collect::<Vec<_>>().join("\n"))
        }
        _ => Some(script.get("command").unwrap_or(script).as_str()?.to_owned()),
    }
}

/// Whether two versions of a manifest ask for the same packages, so that one lockfile serves both.
pub fn same_packages(manifest: &Manifest, one: &str, other: &str) -> bool {
    let packages = |text: &str| {
        let mut keys = as_json(manifest, text)?;
        keys.retain(|key, _| key.to_lowercase().contains("dependencies") || key == "project");
        Some(keys)
    };
    packages(one) == packages(other)
}

fn as_json(manifest: &Manifest, text: &str) -> Option<Map<String, Json>> {
    match manifest.format {
        Format::Json if text.trim().is_empty() => Some(Map::new()),
        Format::Json => serde_json::from_str(&plain_json(text)).ok(),
        Format::Toml => toml::from_str(text).ok(),
        _ => None,
    }
}

fn mix_toml(ours: &str, theirs: &str, keys: Keys) -> Option<String> {
    let (original, theirs) = (ours.parse::<Table>().ok()?, theirs.parse::<Table>().ok()?);
    let mut ours = original.clone();
    for key in keys.all() {
        copy_key(&mut ours, Some(&theirs), &key.split('.').collect::<Vec<_>>());
    }
    // Tests need the libraries that they were written for.
    let key = &keys.manifest.test_dependencies;
    for (library, version) in theirs.get(key).and_then(Toml::as_table).into_iter().flatten() {
        let libraries = ours.entry(key).or_insert_with(|| Table::new().into()).as_table_mut()?;
        libraries.entry(library).or_insert_with(|| version.clone());
    }
    (ours != original).then(|| ours.to_string())
}

fn copy_key(ours: &mut Table, theirs: Option<&Table>, key: &[&str]) {
    let Some((&first, rest)) = key.split_first() else { return };
    let value = theirs.and_then(|table| table.get(first));
    if rest.is_empty() {
        ours.remove(first);
        ours.extend(value.map(|value| (first.to_owned(), value.clone())));
        return;
    }
    let was_there = ours.contains_key(first);
    if let Some(inner) = ours.entry(first).or_insert_with(|| Table::new().into()).as_table_mut() {
        copy_key(inner, value.and_then(Toml::as_table), rest);
        if inner.is_empty() && !was_there {
            ours.remove(first);
        }
    }
}

fn mix_ini(ours: &str, theirs: &str, keys: Keys) -> Option<String> {
    let split = |text: &str| {
        let (mut product, mut test, mut is_test) = (String::new(), String::new(), false);
        for line in text.lines() {
            if let Some(section) = line.strip_prefix('[') {
                is_test = keys.all().any(|start| section.starts_with(start));
            }
            *(if is_test { &mut test } else { &mut product }) += &format!("{line}\n");
        }
        (product, test)
    };
    let ((product, own_tests), (_, tests)) = (split(ours), split(theirs));
    (own_tests.trim() != tests.trim()).then(|| product + &tests)
}

/// The members keep their order, which matters in a package's `exports`.
fn mix_json(ours: &str, theirs: &str, keys: Keys) -> Option<String> {
    let manifest = keys.manifest;
    let (original, theirs) = (as_json(manifest, ours)?, as_json(manifest, theirs)?);
    let mut ours = original.clone();
    let copy = |to: &mut Map<String, Json>, from: &Map<String, Json>, key: &str| match from.get(key) {
        Some(value) => _ = to.insert(key.to_owned(), value.clone()),
        None => _ = to.shift_remove(key),
    };
    let inner = |outer: &Map<String, Json>, key: &str| {
        outer.get(key).and_then(Json::as_object).cloned().unwrap_or_default()
    };
    for key in keys.all() {
        copy(&mut ours, &theirs, key);
    }

    let (mut scripts, their_scripts) = (inner(&ours, &manifest.scripts), inner(&theirs, &manifest.scripts));
    // A new `pretest` could rewrite the tests before they run. One that only builds is the product's business.
    for name in keys.scripts.iter().flat_map(|name| ["", "pre", "post"].map(|when| format!("{when}{name}"))) {
        let builds =
            scripts.get(&name).and_then(Json::as_str).is_some_and(|script| only_builds(script, keys));
        if !builds || keys.scripts.contains(&name) {
            copy(&mut scripts, &their_scripts, &name);
        }
    }
    if !manifest.scripts.is_empty() && (ours.contains_key(&manifest.scripts) || !scripts.is_empty()) {
        ours.insert(manifest.scripts.clone(), scripts.into());
    }

    // The base's tests need their tools, and not a local stand-in for one.
    let own_tools = inner(&ours, &manifest.test_dependencies);
    let is_local =
        |version: &Json| pattern!(r"^(file:|link:|npm:|\.)").is_match(version.as_str().unwrap_or_default());
    let is_lost = |(name, version): (&String, &Json)| {
        own_tools.get(name).is_none_or(|own| own != version && is_local(own))
    };
    if inner(&theirs, &manifest.test_dependencies).iter().any(is_lost)
        && inner(&ours, "dependencies") == inner(&theirs, "dependencies")
    {
        copy(&mut ours, &theirs, &manifest.test_dependencies);
    }
    (ours != original).then(|| format!("{:#}\n", Json::from(ours)))
}

fn only_builds(script: &str, keys: Keys) -> bool {
    let [call] = &shell::calls(script)[..] else { return false };
    let is_named_build = call.words.iter().skip(1).take(2).any(|word| word.starts_with("build"));
    // A compiler that is also a type checker is listed as a linter.
    is_named_build || keys.toolchains.runs_build(&call.words) || keys.toolchains.runs_linter(&call.words)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn restored(name: &str, candidate: &str, base: &str) -> String {
        let toolchains =
            &vouchsafe_formats::toolchains::read(&vouchsafe_testkit::toolchain_files(), &[]).unwrap();
        let (manifest, scripts) = (toolchains.manifest(name).unwrap(), &BTreeSet::from(["test".to_owned()]));
        with_test_keys_of(candidate, base, Keys { toolchains, manifest, scripts, lint: false })
    }

    #[test]
    fn a_change_of_product_keys_leaves_the_file_alone() {
        let base = "[project]\ndependencies = []\n[tool.pytest.ini_options]\naddopts = '-q'\n";
        let candidate = base.replace("[]", "['attrs'] # why") + "[tool.ruff]\nline-length = 99\n";
        assert_eq!(restored("pyproject.toml", &candidate, base), candidate);
        let base = r#"{"scripts": {"test": "jest", "start": "node a"}, "devDependencies": {"jest": "29"}}"#;
        let candidate = format!("{}\r\n", base.replace("node a", "node b").replace("29", "30"));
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
