//! `may_change_tests`: the expectations that the user allows a task to change.

use vouchsafe_core::{inventory::TestPattern, scope::PathGlobs};

pub struct Waiver {
    paths: Vec<PathGlobs>,
    tests: Vec<TestPattern>,
}

impl Waiver {
    pub fn new(globs: &[String]) -> Self {
        Self {
            paths: globs.iter().filter_map(|glob| PathGlobs::new(&[glob]).ok()).collect(),
            tests: globs.iter().map(|glob| TestPattern::new(glob)).collect(),
        }
    }

    pub fn covers_path(&self, path: &str) -> bool {
        self.paths.iter().any(|glob| glob.covers(path)) || self.covers_test(path)
    }

    pub fn covers_test(&self, id: &str) -> bool {
        self.tests.iter().any(|pattern| pattern.matches_text(id))
    }
}
