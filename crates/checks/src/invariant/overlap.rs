//! Runs the replay beside the candidate's own commands, where that saves time and a core is free.

use std::{
    cell::RefCell,
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use vouchsafe_host::trace;

use super::{replays::Early, tests};
use crate::{Candidate, CheckContext};

/// For a quicker command, the wait is not worth the run that a collision costs.
const MIN_DURATION_MS: u64 = 2000;

/// How many commands the runs of this process may have going, as far as they check a candidate.
static BUSY: AtomicUsize = AtomicUsize::new(0);

/// Calls `main` with a function that ends the replay, and says whether one could have disturbed a command.
pub fn with_replay<T>(
    context: &CheckContext,
    candidate: &Candidate,
    main: impl FnOnce(&dyn Fn() -> bool) -> T,
) -> (T, Early) {
    let (_own, criteria) = (Core::take(), slow_criteria(context, candidate));
    let spare = if criteria.is_empty() { None } else { Core::take_spare() };
    if spare.is_none() {
        return (main(&|| false), Early::default());
    }
    let cancel = context.cancel.child();
    let beside = CheckContext { cancel: &cancel, announce: &|_| {}, ..context.clone() };
    thread::scope(|scope| {
        let replay = || tests::replay_early(&beside, candidate, &criteria);
        let running = RefCell::new(Some(scope.spawn(trace::inherited(replay))));
        // An error there comes up again when the replay is run in its turn.
        let join = || running.take().map(|thread| thread.join().expect("the replay does not panic"));
        let result = main(&|| {
            cancel.cancel();
            join().is_some_and(|early| !matches!(early, Ok(None)))
        });
        (result, join().and_then(|early| early.ok().flatten()).unwrap_or_default())
    })
}

/// The criteria whose tests take long, unless something says that two runs must not meet or that one will fail.
fn slow_criteria<'a>(context: &CheckContext<'a>, candidate: &Candidate) -> Vec<&'a str> {
    let mut slow = Vec::new();
    for (criterion, check) in context.frozen.contract.checks() {
        let Some(on_base) = candidate.baseline.of(&criterion.id) else { continue };
        if check.no_new_failures && !on_base.passed {
            return Vec::new();
        }
        if on_base.duration_ms >= MIN_DURATION_MS && on_base.tests.is_some() {
            slow.push(criterion.id.as_str());
        }
    }
    if context.frozen.settings.project.exclusive.is_empty() && context.frozen.contract.scenarios.is_empty() {
        slow
    } else {
        Vec::new()
    }
}

struct Core;

impl Core {
    fn take() -> Self {
        BUSY.fetch_add(1, Ordering::SeqCst);
        Self
    }

    fn take_spare() -> Option<Self> {
        let (core, cores) = (Self::take(), thread::available_parallelism().map_or(1, usize::from));
        (BUSY.load(Ordering::SeqCst) <= cores).then_some(core)
    }
}

impl Drop for Core {
    fn drop(&mut self) {
        BUSY.fetch_sub(1, Ordering::SeqCst);
    }
}
