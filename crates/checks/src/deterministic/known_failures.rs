//! Names failures, so that a site can remember those that it saw right after its set-up, and not repeat that for them.

use std::collections::BTreeSet;

use vouchsafe_core::{command::CommandRun, id::short_digest};

use super::inventories::inventory_of;
use crate::context::CheckContext;

/// A digest of each command that failed, and of each failing test.
pub fn of<'a>(context: &CheckContext, runs: impl IntoIterator<Item = &'a CommandRun>) -> BTreeSet<String> {
    let mut digests = BTreeSet::new();
    for run in runs.into_iter().filter(|run| !run.passed) {
        let inventory = inventory_of(run).ok().flatten().unwrap_or_default();
        let whole = format!("{} {} {:?}", run.exit, run.tests.is_some(), inventory.gaps);
        let digest = |part| short_digest(format!("{} {} {part}", may_stay(context, run), run.command));
        digests.extend(inventory.failures().map(|test| &test.id).chain([&whole]).map(digest));
    }
    digests
}

/// Those that `no_new_failures` lets stay. A stale set-up could keep the work from fixing any other.
pub fn allowed(context: &CheckContext, runs: &[CommandRun]) -> BTreeSet<String> {
    of(context, runs.iter().filter(|run| may_stay(context, run)))
}

fn may_stay(context: &CheckContext, run: &CommandRun) -> bool {
    context
        .frozen
        .contract
        .all_checks()
        .any(|(criterion, check)| criterion.id == run.id && check.no_new_failures)
}
