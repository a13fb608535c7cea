//! Notices tests that ran against another copy of the project. Python's imports are mended by its probe.

use std::{
    fs,
    path::{Path, PathBuf},
};

use vouchsafe_core::inventory::{Inventory, Runner};

use super::collect::files_in;
use crate::syntax::pattern;

/// The name under which the project would be installed, as a `.dist-info` folder spells it.
pub fn python_distribution(root: &Path) -> Option<String> {
    let name = pattern!(
        r#"(?s)(?:\[project\]|\[tool\.poetry\]|\[metadata\]|setup\().*?\bname\s*=\s*["']?([\w.-]+)"#
    );
    let manifests = ["pyproject.toml", "setup.cfg", "setup.py"].map(|name| root.join(name));
    let mut texts =
        manifests.iter().filter(|path| path.is_file()).filter_map(|path| fs::read_to_string(path).ok());
    texts.find_map(|text| Some(name.captures(&text)?[1].to_lowercase().replace(['-', '.'], "_")))
}

/// The places in `other_trees` where runners worked, found test files, or would resolve a package.
///
/// A relayed runner leaves its working folder among its report's foreign imports, for this to judge.
pub fn strays(reports: &mut [Inventory], root: &Path, other_trees: &[PathBuf]) -> Vec<String> {
    const NODE_RUNNERS: [Runner; 4] = [Runner::Jest, Runner::Vitest, Runner::Node, Runner::Playwright];
    let is_stray = |path: &Path| {
        !path.starts_with(root)
            && other_trees
                .iter()
                .filter_map(|tree| path.strip_prefix(tree).ok())
                .any(|within| !within.iter().any(|part| part == "node_modules" || part == "site-packages"))
    };
    let mut places: Vec<PathBuf> = Vec::new();
    for report in reports.iter_mut() {
        places.extend(report.foreign_imports.drain(..).map(PathBuf::from));
        let mut files = report.tests.iter().filter_map(|test| test.file.as_deref());
        places.extend(files.find(|file| is_stray(Path::new(file))).map(PathBuf::from));
    }
    if reports.iter().flat_map(|report| &report.runners).any(|runner| NODE_RUNNERS.contains(runner)) {
        let scoped = |path: PathBuf| match path.file_name() {
            Some(name) if name.as_encoded_bytes().starts_with(b"@") => files_in(&path),
            _ => vec![path],
        };
        let packages = files_in(&root.join("node_modules")).into_iter().flat_map(scoped);
        places.extend(packages.filter(|path| path.is_symlink()).filter_map(|link| link.canonicalize().ok()));
    }
    places
        .into_iter()
        .filter(|place| is_stray(place))
        .map(|place| place.to_string_lossy().into_owned())
        .collect()
}
