//! The names of the packages that a manifest depends on.

use std::collections::BTreeSet;

use serde_json::Value;
use vouchsafe_core::toolchain::Format;

/// A manifest that cannot be parsed has no dependencies.
pub fn declared_in(format: Format, text: &str) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    match format {
        Format::Json => collect(&serde_json::from_str(text).unwrap_or_default(), &mut names),
        Format::Toml => collect(&toml::from_str(text).unwrap_or_default(), &mut names),
        Format::GoMod => names.extend(text.lines().filter_map(go_module)),
        Format::Requirements => names.extend(text.lines().filter_map(requirement)),
        Format::Ini | Format::Other => {}
    }
    names
}

fn collect(table: &Value, names: &mut BTreeSet<String>) {
    for (key, value) in table.as_object().into_iter().flatten() {
        let key = key.to_lowercase();
        let is_group_of_lists = matches!(key.as_str(), "optional-dependencies" | "dependency-groups");
        let is_list = key.ends_with("dependencies")
            || matches!(key.as_str(), "require" | "require-dev" | "dev-packages");
        let requirements = |list: &Value| -> Vec<_> {
            list.as_array().into_iter().flatten().filter_map(|item| requirement(item.as_str()?)).collect()
        };
        match value {
            Value::Object(groups) if is_group_of_lists => {
                names.extend(groups.values().flat_map(requirements))
            }
            Value::Object(packages) if is_list => names.extend(packages.keys().cloned()),
            Value::Array(_) if is_list => names.extend(requirements(value)),
            _ => collect(value, names),
        }
    }
}

fn requirement(line: &str) -> Option<String> {
    let name: String =
        line.trim().chars().take_while(|c| c.is_alphanumeric() || "-_.".contains(*c)).collect();
    name.starts_with(char::is_alphanumeric).then(|| name.to_lowercase())
}

fn go_module(line: &str) -> Option<String> {
    let mut words = line.split_whitespace().skip_while(|word| *word == "require");
    let (module, version) = (words.next()?, words.next()?);
    (module.contains('.') && version.starts_with('v')).then(|| module.to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn declared_in(file: &str, text: &str) -> Option<BTreeSet<String>> {
        Some(super::declared_in(crate::toolchains::bundled().manifest(file)?.format, text))
    }

    #[test]
    fn reads_each_ecosystem() {
        for (file, text) in [
            (
                "package.json",
                r#"{"dependencies": {"a.b": "1"}, "devDependencies": {"c": "2"}, "scripts": {"x": "y"}}"#,
            ),
            ("Cargo.toml", "[dependencies]\n'a.b' = '1'\n[target.'cfg(unix)'.dev-dependencies]\nc = '2'"),
            ("pyproject.toml", "[project]\ndependencies = ['A.b>=1']\n[dependency-groups]\ndev = ['c[x]']"),
            ("requirements-dev.txt", "# pinned\na.b==1\r\n-e .\nc"),
        ] {
            assert_eq!(declared_in(file, text).unwrap(), ["a.b".to_owned(), "c".to_owned()].into(), "{file}");
        }
        assert_eq!(
            declared_in("go.mod", "module x.y/z\ngo 1.22\nrequire (\n\ta.b/c v1.0.0\n)").unwrap(),
            ["a.b/c".to_owned()].into()
        );
        assert_eq!(declared_in("main.rs", ""), None);
    }
}
