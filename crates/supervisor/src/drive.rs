//! The loop asks core for the next step, carries it out, and records what happened.

use std::{
    sync::mpsc,
    thread::{self, Scope, ScopedJoinHandle},
};

use vouchsafe_agents::Allowance;
use vouchsafe_checks::{
    Candidate, CheckContext,
    deterministic::{self, Refreshed},
    semantic,
};
use vouchsafe_core::{
    assessment::{Baseline, Snapshot},
    event::Event,
    finding::Finding,
    run::Outcome,
    state::{Cycle, RunState},
    step::{Step, next_step},
    turn::{AgentEvent, Role},
    verdict::StopReason,
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, Result},
    trace,
};

use crate::{
    driver::{Driver, allowance, join},
    head_start::{self, HeadStart, Signals},
    intervention::with_overrulings,
    notify::Notification,
    progress::Progress,
    run::Run,
    scheduler::{Scheduler, SingleRun},
};

impl Run {
    /// Takes the run to its outcome, and writes its report. After an error, `resume` can continue it.
    pub fn drive(self, cancel: &Cancel, progress: &dyn Progress) -> Result<RunState> {
        self.drive_under(&SingleRun, cancel, progress)
    }

    pub fn drive_under(
        self,
        scheduler: &dyn Scheduler,
        cancel: &Cancel,
        progress: &dyn Progress,
    ) -> Result<RunState> {
        let _log = trace::log_in(&self.folder.path, self.workspace.secrets()).entered();
        if let Err(error) = Driver::drive(&self, scheduler, cancel, progress) {
            tracing::debug!("the run cannot go on: {error}");
            self.notify(&Notification::of_fault(&self.state(), &error.to_string()), progress);
            return Err(error);
        }
        if next_step(&self.state()) == Step::Done {
            return Ok(self.state());
        }
        self.propose(cancel, progress)?;
        self.conclude(scheduler.is_outcome_final(), progress)
    }
}

impl Driver<'_> {
    fn drive(run: &Run, scheduler: &dyn Scheduler, stop: &Cancel, progress: &dyn Progress) -> Result<()> {
        let (spec, cancel, announce) = (run.state().spec, stop.child(), |what: &str| progress.doing(what));
        let (repo, frozen, workspace, logs) = (&run.repo, &run.frozen, &run.workspace, run.folder.logs());
        let context =
            CheckContext { repo, spec: &spec, frozen, workspace, logs, cancel: &cancel, announce: &announce };
        let (turn, checked_trees, conventions) = Default::default();
        let driver = Driver { run, context, progress, scheduler, turn, checked_trees, conventions };
        thread::scope(|scope| {
            let (_alive, watched) = mpsc::channel();
            scope.spawn(trace::inherited(|| driver.watch_inbox(watched, stop)));
            let (driver, cancel) = (&driver, &cancel);
            let ended = driver.take_steps(scope, || {
                let (signals, head_start) = head_start::new();
                let baseline = move || scheduler.checking(cancel, &mut || driver.run_baseline(&signals));
                (scope.spawn(trace::inherited(baseline)), head_start)
            });
            cancel.cancel();
            ended
        })
    }

    fn take_steps<'scope>(
        &'scope self,
        scope: &'scope Scope<'scope, '_>,
        start_baseline: impl Fn() -> (ScopedJoinHandle<'scope, Result<()>>, HeadStart),
    ) -> Result<()> {
        let (mut baseline, mut head_start, mut publishing, mut repeats) = (None, None, None, 0);
        loop {
            let state = self.run.state();
            let step = next_step(&state);
            trace_step(&state, &step);
            let outcome = match step {
                // The conclusion removes the worktrees, so it follows once the loop has let go of them.
                Step::Conclude | Step::Done => return Ok(()),
                Step::Finish(outcome) if !self.may_finish(&outcome)? => continue,
                Step::Finish(outcome) => {
                    let _ = publishing.take().map(join);
                    self.context.cancel.cancel();
                    let _ = baseline.take().map(join);
                    self.finish(&state, outcome)
                }
                Step::Halt(obstacles) => self.halt(StopReason::Environment, obstacles),
                _ if self.context.cancel.is_cancelled() => Err(HostError::Cancelled),
                // The baseline's worktree is set up beside the generator's, since the first turn waits for both.
                Step::Prepare | Step::Generate { .. }
                    if state.baseline.is_none() && baseline.is_none() && !state.spec.is_verify() =>
                {
                    (baseline, head_start) = Some(start_baseline()).unzip();
                    Ok(())
                }
                Step::Prepare => self.prepare(&state),
                Step::Generate { .. } if head_start.is_some() => {
                    self.progress.doing("checking the base commit");
                    let check_timeout = self.run.frozen.settings.limits.check_timeout.0;
                    head_start.take().into_iter().for_each(|it: HeadStart| it.wait(check_timeout));
                    Ok(())
                }
                Step::Generate { cycle } => {
                    // Nothing in the run needs the last attempt's ref, so the turn does not wait for it.
                    let _ = publishing.take().map(join);
                    let published = state.clone();
                    let publish = move || crate::attempts::publish(&self.context, &published);
                    publishing = Some(scope.spawn(trace::inherited(publish)));
                    self.generate(&state, cycle)
                }
                Step::Snapshot => self.snapshot(&state),
                Step::Baseline => {
                    self.progress.doing("checking the base commit");
                    join(baseline.take().unwrap_or_else(|| start_baseline().0))
                }
                Step::Check => match baseline.take() {
                    // The baseline is recorded, and its thread may still hold the worktree of the checks.
                    Some(ending) => join(ending),
                    None => self.scheduler.checking(self.context.cancel, &mut || self.check(&state)),
                },
                Step::Review => self.review(&state),
            };
            if let Err(error) = outcome {
                self.recover(error, &mut repeats)?;
            }
        }
    }

    fn run_baseline(&self, signals: &Signals) -> Result<()> {
        if self.context.spec.is_verify() {
            return self.record_baseline(deterministic::baseline(&self.context)?);
        }
        signals.began();
        let warn = |note: &Finding| {
            let text = format!("{} {}", note.message, note.action.as_deref().unwrap_or_default());
            let text = self.run.workspace.secrets().redact(&text).into_owned();
            self.progress.agent(Role::Generator, &AgentEvent::Notice { text });
        };
        self.record_baseline(deterministic::baseline_before_work(&self.context, &warn, &|| signals.linted())?)
    }

    fn record_baseline(&self, mut baseline: Baseline) -> Result<()> {
        baseline.findings.extend(vouchsafe_checks::invariant::tests::already_green(&self.context, &baseline));
        self.record(Event::Baselined(baseline))?;
        // A turn may be under way, and there is no use in paying for the rest of it.
        match next_step(&self.run.state()) {
            Step::Halt(obstacles) => self.halt(StopReason::Environment, obstacles),
            _ => Ok(()),
        }
    }

    fn snapshot(&self, state: &RunState) -> Result<()> {
        let snapshot = match &state.spec.head {
            Some(head) => {
                Snapshot { commit: head.clone(), tree: self.run.repo.tree_of(head)?, ..Snapshot::default() }
            }
            None => match state.cycles.last().and_then(|cycle| cycle.snapshot.as_ref()) {
                Some(earlier) => self.snapshot_again(state.cycle_number(), earlier)?,
                None => self.snapshot_turn(state.cycle_number())?,
            },
        };
        self.record(Event::SnapshotTaken(snapshot))
    }

    fn check(&self, state: &RunState) -> Result<()> {
        let (cycle, snapshot, earlier) = current(state);
        let changes = self.run.repo.changes(&state.spec.base, &snapshot.tree)?;
        let baseline = state.baseline.as_ref().expect("the baseline is awaited before any check");
        let candidate = Candidate { cycle: cycle.number, snapshot, changes: &changes, baseline, earlier };
        let mut checked =
            vouchsafe_checks::check(&self.context, &candidate, cycle.turn.as_ref(), &self.checked_trees)?;
        if baseline.is_provisional && !checked.is_clean() {
            let Refreshed { baseline, has_changed } = deterministic::refresh(&self.context, baseline)?;
            self.record_baseline(baseline)?;
            if has_changed {
                // The next step checks the work again.
                self.checked_trees.forget();
                return Ok(());
            }
        }
        checked.questions.extend(state.interventions.questions());
        self.record(Event::Checked(checked))
    }

    fn review(&self, state: &RunState) -> Result<()> {
        self.await_provider(Role::Evaluator)?;
        let (cycle, snapshot, earlier) = current(state);
        // A defect that an earlier revision of the contract gave rise to may be none now.
        let earlier = earlier.get(state.interventions.cycles_before_revision..).unwrap_or_default();
        let earlier: Vec<_> =
            earlier.iter().filter_map(|cycle| cycle.snapshot.as_ref().zip(cycle.review.as_ref())).collect();
        let checked = &with_overrulings(cycle.checked.as_ref().expect("a review follows the checks"), state);
        // A cycle that is under way gets its verdict, even as time runs out.
        let allowance = Allowance { time: None, ..self.scheduler.cap(allowance(state)) };
        let submission = semantic::Submission {
            cycle: cycle.number,
            snapshot,
            checked,
            baseline: state.baseline.as_ref(),
            earlier: &earlier,
            allowance,
        };
        let review =
            semantic::review(&self.context, &submission, &mut |event| self.observe(Role::Evaluator, event))?;
        self.record(Event::Reviewed(review))
    }

    fn finish(&self, state: &RunState, mut outcome: Outcome) -> Result<()> {
        if state.turn_unfinished {
            self.keep_unfinished_edits()?;
        }
        if let (true, Some(commit), false) = (outcome.is_accepted(), &outcome.commit, state.spec.is_verify())
        {
            outcome.branch = Some(self.run.deliver(commit)?);
        }
        crate::attempts::publish(&self.context, state);
        self.record(Event::Finished(outcome))
    }
}

/// Traces the step beside the facts that the stop rules decided it by.
fn trace_step(state: &RunState, step: &Step) {
    let open: Vec<_> =
        state.objections().iter().map(|finding| (finding.id.as_str(), finding.effect)).collect();
    tracing::debug!(
        cycles = %format_args!("{}/{}", state.cycle_number(), state.cycles_allowed()),
        usage = %state.usage(),
        active_ms = state.active_ms,
        ?open,
        "next step: {step:?}"
    );
}

/// Returns the cycle under way, its snapshot, and the cycles before it.
fn current(state: &RunState) -> (&Cycle, &Snapshot, &[Cycle]) {
    let (cycle, earlier) = state.cycles.split_last().expect("core names this step only within a cycle");
    (cycle, cycle.snapshot.as_ref().expect("core names this step only after a snapshot"), earlier)
}
