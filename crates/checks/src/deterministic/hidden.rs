//! One failure can hide another. Under `no_new_failures`, this says how to see past it, and when the base did not.

use std::{collections::HashMap, path::Path};

use vouchsafe_core::{
    command::{CommandRun, Exit},
    inventory::{Inventory, TestResult},
    shell::{self, Call},
    toolchain::Toolchains,
};
use vouchsafe_host::{error::Result, git::Repo};

use super::reconcile::Before;
use crate::runners;

/// The command, changed to go on after failing tests, if anything follows them.
pub(super) fn going_on(toolchains: &Toolchains, command: &str) -> Option<String> {
    shell::tolerating(command, |call: &Call| {
        let starts_scripts = |it| toolchains.is_script_runner(it) || toolchains.recipe_files(it).is_some();
        toolchains.runs_tests(&call.words)
            || call.program().is_some_and(starts_scripts) && call.words.iter().any(|it| it.contains("test"))
    })
}

/// A command's run on the base, where it failed.
pub(super) struct RedBase<'a> {
    pub repo: &'a Repo,
    pub toolchains: &'a Toolchains,
    pub run: &'a CommandRun,
    pub inventory: Option<&'a Inventory>,
}

impl RedBase<'_> {
    /// Whether a run's failure may have been there before. `failing` are its tests that did not fail on the base.
    pub fn may_share(&self, exit: &Exit, now: Option<&Inventory>, failing: &[&TestResult]) -> Result<bool> {
        let Some(now) = now else { return Ok(self.inventory.is_none()) };
        let none = Inventory::default();
        let base = self.inventory.unwrap_or(&none);
        if failing.is_empty() {
            // Every test passed, so a later step failed, such as a linter or a threshold of coverage.
            let is_later_step =
                matches!(exit, Exit::Code(_)) && now.is_complete() && now.failures().count() == 0;
            let has_seen_it_pass = base.is_complete()
                && base.failures().count() > 0
                && going_on(self.toolchains, &self.run.command).is_some();
            return Ok(is_later_step && !has_seen_it_pass);
        }
        let (before, results) = (Before::new(base, now), now.by_id());
        let is_mended =
            |old: &TestResult| results.get(old.id.as_str()).is_none_or(|it| !it.outcome.is_failure());
        if base.is_complete() && base.failures().count() > 0 && !base.failures().any(is_mended) {
            return Ok(false);
        }
        for test in failing {
            if before.of(test).is_some() || has_reached(base, &results, test) || !self.holds(test)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    fn holds(&self, test: &TestResult) -> Result<bool> {
        let (name, file) = (runners::declared_name(test), test.file.as_deref().map(Path::new));
        Ok(!name.is_empty() && self.repo.contains_text_under(&self.run.target, file.as_slice(), name)?)
    }
}

/// Whether the base ran another case of this test, or a test within it if it stands for a whole file.
fn has_reached(base: &Inventory, now: &HashMap<&str, &TestResult>, test: &TestResult) -> bool {
    let name = runners::declared_name(test);
    let is_sibling = |old: &TestResult| {
        old.file == test.file && runners::declared_name(old) == name && now.contains_key(old.id.as_str())
    };
    base.tests.iter().any(|old| old.id.starts_with(&test.id) || is_sibling(old))
}
