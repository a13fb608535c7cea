//! What Maven and Gradle have in common: a file of JUnit XML for each class, under the folder of its module.

use std::path::Path;

use vouchsafe_core::{
    inventory::{Inventory, Runner, TestResult},
    pattern,
};
use vouchsafe_formats::test_report::{decoded, junit};

use super::reports::{files_in, open};

const LANGUAGES: [(&str, &str); 5] =
    [("java", "java"), ("kotlin", "kt"), ("java", "kt"), ("groovy", "groovy"), ("scala", "scala")];

/// Whether a module's folder, with its closing slash, is the project's own, and not a sample that a test builds.
pub fn is_own_module(folder: &str) -> bool {
    !pattern!(r"(^|/)(target|build|src/(it|test)|resources|fixtures|testdata)/").is_match(folder)
}

/// `module` is from `root`, with its closing slash.
pub fn read(report: &Path, runner: Runner, root: &str, module: &str) -> Option<Inventory> {
    let source_sets = files_in(&Path::new(root).join(module).join("src"));
    let source_of = |class: &str| {
        let path = class.split('$').next()?.replace('.', "/");
        let places = LANGUAGES.map(|(folder, ending)| format!("{folder}/{path}.{ending}"));
        let mut files = source_sets.iter().flat_map(|set| places.iter().map(|place| set.join(place)));
        Some(files.find(|file| file.is_file())?.strip_prefix(root).ok()?.to_str()?.to_owned())
    };
    Some(junit::read_named(decoded(open(report)?), runner, root, |place| {
        let file = source_of(place.class);
        let container = match &file {
            Some(file) => format!("{file}::{}", place.class.rsplit('.').next().unwrap_or_default()),
            None => format!("{module}{}", place.class),
        };
        let container = container.replace('$', "::");
        // An entry for a class that is skipped, or that could not be set up, has no name of its own.
        if place.name.is_empty() || place.name == place.class {
            return (file, container);
        }
        // JUnit 5 adds the types of the parameters, as in `adds()` and `adds(int)[1]`.
        let name = pattern!(r"^(.*?)(?:\(\)$|(?:\([\w, \[\]]*\)|\{[^}]*\})(\[))").replace(place.name, "$1$2");
        (file, format!("{container}::{name}"))
    }))
}

/// The method of a test. It is empty for a test that is shown by a title.
pub fn method(test: &TestResult) -> &str {
    pattern!(r"^(\w+)($|\[)")
        .captures(test.name())
        .and_then(|found| found.get(1))
        .map_or("", |name| name.as_str())
}
