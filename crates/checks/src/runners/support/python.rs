//! The script that every Python process of a check loads. It keeps imports in the checkout, and counts tests.

use std::{
    fs,
    io::BufRead,
    path::{Path, PathBuf},
};

use vouchsafe_core::{encoding, pattern, toolchain::Toolchains};
use vouchsafe_host::error::Result;

use super::{
    probes::{Probes, quoted},
    reports::{files_in, open},
};

const SCRIPTS: [(&str, &str); 3] = [
    ("python/sitecustomize.py", include_str!("../scripts/sitecustomize.py")),
    ("python/imports.py", include_str!("../scripts/imports.py")),
    ("python/runners.py", include_str!("../scripts/runners.py")),
];
const LAUNCHERS: [&str; 11] =
    ["python", "python3", "pytest", "coverage", "uv", "poetry", "pdm", "pipenv", "tox", "nox", "hatch"];
/// The report that pytest writes where the script is not loaded.
pub const PYTEST_FALLBACK: &str = "pytest.xml";

/// It is attached even where the contract names its own reports, since the imports still have to be right.
pub fn attach(
    probes: &mut Probes,
    toolchains: &Toolchains,
    root: &Path,
    other_trees: &[PathBuf],
) -> Result<()> {
    for (name, text) in SCRIPTS {
        probes.write(name, text)?;
    }
    let distribution = distribution(toolchains, root).unwrap_or_default();
    let trees = [root, Path::new(&distribution)].into_iter().chain(other_trees.iter().map(PathBuf::as_path));
    let trees: Vec<_> = trees.map(|tree| tree.as_os_str().as_encoded_bytes()).collect();
    probes.write("trees", trees.join(&0))?;
    probes.write("pytest-options", pytest_options(probes))?;
    probes.keep("PYTHONPATH", probes.folder().join("python").to_string_lossy().into_owned(), ":");
    LAUNCHERS.into_iter().for_each(|launcher| probes.shim(launcher));
    Ok(())
}

pub fn pytest_options(probes: &Probes) -> String {
    format!("--junitxml={} -o junit_family=xunit1", quoted(probes.reports().join(PYTEST_FALLBACK)))
}

/// Whether, without the script, Python would have imported another copy of the project.
pub fn redirected_imports(probes: &Probes) -> bool {
    probes.reports().join("redirected").exists()
}

/// The modules that the script could not take from the checkout.
pub fn foreign_imports(probes: &Probes) -> Vec<String> {
    let mut lists = files_in(&probes.reports());
    lists.retain(|path| path.extension().is_some_and(|ending| ending == "foreign"));
    lists
        .iter()
        .filter_map(|path| open(path))
        .flat_map(|list| list.lines().map_while(|line| line.ok()))
        .collect()
}

/// The name under which the project would be installed, as a `.dist-info` folder spells it.
fn distribution(toolchains: &Toolchains, root: &Path) -> Option<String> {
    // It matches `[project]` … `name = "my-app"`, and `setup(name='my-app')`.
    let name = pattern!(
        r#"(?s)(?:\[project\]|\[tool\.poetry\]|\[metadata\]|setup\().*?\bname\s*=\s*["']?([\w.-]+)"#
    );
    let paths = toolchains.get("python")?.manifests.iter().map(|manifest| root.join(&manifest.name));
    paths.filter(|path| path.is_file()).find_map(|path| {
        let bytes = fs::read(path).ok()?;
        Some(name.captures(&encoding::decode(&bytes).text)?[1].to_lowercase().replace(['-', '.'], "_"))
    })
}
