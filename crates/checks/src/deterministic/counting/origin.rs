//! Notices tests that ran against another copy of the project.

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    inventory::Inventory,
    toolchain::{FileKind, Toolchains},
};

use crate::runners;

/// The places in `other_trees` where runners worked, found test files, or would resolve a package.
///
/// A relayed runner leaves its working folder among its report's foreign imports, for this to judge.
pub fn foreign_places(
    reports: &mut [Inventory],
    toolchains: &Toolchains,
    root: &Path,
    other_trees: &[PathBuf],
) -> Vec<String> {
    let is_foreign = |path: &Path| {
        let mut within = other_trees.iter().filter_map(|tree| path.strip_prefix(tree).ok());
        !path.starts_with(root)
            && within.any(|within| !toolchains.is_within(FileKind::Packages, &within.to_string_lossy()))
    };
    let mut places: Vec<PathBuf> = Vec::new();
    for report in reports.iter_mut() {
        places.extend(report.foreign_imports.drain(..).map(PathBuf::from));
        let mut files = report.tests.iter().filter_map(|test| test.file.as_deref());
        places.extend(files.find(|file| is_foreign(Path::new(file))).map(PathBuf::from));
    }
    for runner in runners::ALL {
        if reports.iter().any(|report| report.runners.contains(&runner.id())) {
            places.extend(runner.linked_packages(root));
        }
    }
    places.retain(|place| is_foreign(place));
    places.iter().map(|place| place.to_string_lossy().into_owned()).collect()
}
