//! A build or set-up step can edit a test just before it runs, and leave the commit's own copy alone.

use std::{collections::BTreeMap, rc::Rc};

use vouchsafe_core::{
    finding::{Effect, Finding},
    text::code_span,
};

use super::{Inquiry, MAX_OF_A_KIND, finding, succession::Succession};
use crate::syntax::{MAX_SOURCE_BYTES, Source, suite::Suite, units::units};

/// Looks at the tests that failed on the base, as the last command left them in the checking worktree.
pub fn find(inquiry: &Inquiry) -> Vec<Finding> {
    let Inquiry { side, succession, trials, waiver, .. } = inquiry;
    let mut on_disk = BTreeMap::new();
    let mut findings = BTreeMap::new();
    for trial in trials.iter().filter(|trial| trial.is_met) {
        for test in trial.base.failed().filter(|test| !waiver.covers_test(&test.id)) {
            let Some(written) = Succession::definition(succession.current(), test) else { continue };
            let path = written.test.path.as_str();
            let suite = on_disk.entry(path).or_insert_with(|| {
                let text = side.base.library.repo.read_after(&trial.own.command, path, MAX_SOURCE_BYTES)?;
                let text = String::from_utf8_lossy(&text).into_owned();
                let whole = side.sorter.part(side.candidate, path).is_some();
                let source = (side.candidate.text(path).as_deref() != Some(&text))
                    .then(|| Source::parse(path, &text))??;
                Some(Suite::new(units(&source, whole).into_iter().map(Rc::new).collect()))
            });
            let is_intact = |suite: &Suite| {
                suite.named(&written.test.name).any(|ran| ran.facts.tokens == written.test.facts.tokens)
            };
            if !suite.as_ref().is_none_or(is_intact) && !waiver.covers_path(path) {
                let message = format!(
                    "{} failed on the base, and was rewritten while the checks ran.",
                    code_span(test.name())
                );
                let found = finding(Effect::Rejects, "test-rewritten", path, message)
                    .with_action("Remove the step that edits the tests, and fix the code.");
                findings.insert(path, found.at(path, None));
            }
        }
    }
    findings.into_values().take(MAX_OF_A_KIND).collect()
}
