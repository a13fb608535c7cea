//! The loop: asks core for the next step, carries it out, and records what happened.

use std::{
    sync::mpsc,
    thread::{self, ScopedJoinHandle},
    time::Duration,
};

use vouchsafe_agents::{Agent, Allowance};
use vouchsafe_checks::{Candidate, CheckContext, deterministic, semantic};
use vouchsafe_core::{
    assessment::Snapshot,
    event::Event,
    finding::{Effect, Finding, Layer},
    run::Outcome,
    state::{Cycle, RunState},
    step::{Step, next_step},
    turn::{AgentEvent, AgentInfo, Role},
    verdict::{StopReason, Verdict},
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, Result},
    site::SiteRole,
};

use crate::{Progress, Run, governor::Governor, notify::Notification, steering::CurrentTurn};

const PAUSE_POLL: Duration = Duration::from_millis(100);

pub(crate) struct Driver<'a> {
    pub run: &'a Run,
    /// Its token also ends when the run halts or the loop is left.
    pub context: CheckContext<'a>,
    pub progress: &'a dyn Progress,
    pub governor: &'a dyn Governor,
    pub turn: CurrentTurn,
}

impl Driver<'_> {
    pub fn drive(run: &Run, governor: &dyn Governor, stop: &Cancel, progress: &dyn Progress) -> Result<()> {
        let (spec, cancel, announce) = (run.state().spec, stop.child(), |what: &str| progress.doing(what));
        let (repo, frozen, workspace, logs) = (&run.repo, &run.frozen, &run.workspace, run.folder.logs());
        let context =
            CheckContext { repo, spec: &spec, frozen, workspace, logs, cancel: &cancel, announce: &announce };
        let driver = Driver { run, context, progress, governor, turn: CurrentTurn::default() };
        thread::scope(|scope| {
            let (_alive, watched) = mpsc::channel();
            scope.spawn(|| driver.watch_inbox(watched, stop));
            let ended = driver
                .take_steps(|| scope.spawn(|| governor.checking(&cancel, &mut || driver.run_baseline())));
            cancel.cancel();
            ended
        })
    }

    fn take_steps<'scope>(
        &self,
        start_baseline: impl Fn() -> ScopedJoinHandle<'scope, Result<()>>,
    ) -> Result<()> {
        let (mut baseline, mut repeats) = (None, 0);
        loop {
            let state = self.run.state();
            let step = next_step(&state);
            // The baseline runs beside the first turn.
            if matches!(step, Step::Generate { .. } | Step::Check)
                && state.baseline.is_none()
                && baseline.is_none()
            {
                baseline = Some(start_baseline());
            }
            let outcome = match step {
                Step::Done => return Ok(()),
                Step::Finish(outcome) => {
                    self.context.cancel.cancel();
                    let _ = baseline.take().map(join);
                    self.finish(&state, outcome)
                }
                _ if self.context.cancel.is_cancelled() => Err(HostError::Cancelled),
                Step::Prepare => self.prepare(&state),
                Step::Generate { cycle } => self.generate(&state, cycle),
                Step::Snapshot => self.snapshot(&state),
                Step::Check => match baseline.take() {
                    Some(running) => {
                        self.progress.doing("checking the base commit");
                        join(running)
                    }
                    None => self.governor.checking(self.context.cancel, &mut || self.check(&state)),
                },
                Step::Review => self.review(&state),
            };
            if let Err(error) = outcome {
                self.recover(error, &mut repeats)?;
            }
        }
    }

    fn run_baseline(&self) -> Result<()> {
        let mut baseline = deterministic::baseline(&self.context)?;
        baseline.findings.extend(vouchsafe_checks::invariant::tests::already_green(&self.context, &baseline));
        self.record(Event::Baselined(baseline))?;
        self.halt_for_baseline().map(drop)
    }

    /// Returns whether the baseline shows that the machine lacks something.
    pub fn halt_for_baseline(&self) -> Result<bool> {
        let mut obstacles = self.run.state().baseline.map(|baseline| baseline.findings).unwrap_or_default();
        obstacles.retain(|finding| finding.effect == Effect::Unavailable);
        // Existing work may be what mends the base, and judging it costs nothing.
        if obstacles.is_empty() || self.context.spec.is_verify() {
            return Ok(false);
        }
        self.halt(StopReason::Environment, obstacles).map(|()| true)
    }

    fn snapshot(&self, state: &RunState) -> Result<()> {
        let snapshot = match &state.spec.head {
            Some(head) => {
                Snapshot { commit: head.clone(), tree: self.run.repo.tree_of(head)?, ..Snapshot::default() }
            }
            None => self.snapshot_turn(state.cycle_number())?,
        };
        self.record(Event::SnapshotTaken(snapshot))
    }

    fn check(&self, state: &RunState) -> Result<()> {
        let (cycle, snapshot, earlier) = current(state);
        let changes = self.run.repo.changes(&state.spec.base, &snapshot.tree)?;
        let baseline = state.baseline.as_ref().expect("the baseline is awaited before any check");
        let candidate = Candidate { cycle: cycle.number, snapshot, changes: &changes, baseline, earlier };
        self.record(Event::Checked(vouchsafe_checks::check(&self.context, &candidate, cycle.turn.as_ref())?))
    }

    fn review(&self, state: &RunState) -> Result<()> {
        self.await_provider(Role::Evaluator)?;
        let (cycle, snapshot, earlier) = current(state);
        let earlier: Vec<_> =
            earlier.iter().filter_map(|cycle| cycle.snapshot.as_ref().zip(cycle.review.as_ref())).collect();
        let checked = cycle.checked.as_ref().expect("a review follows the checks");
        // A cycle that is under way gets its verdict, even as time runs out.
        let allowance = Allowance { time: None, ..self.governor.cap(allowance(state)) };
        let submission =
            semantic::Submission { cycle: cycle.number, snapshot, checked, earlier: &earlier, allowance };
        let review =
            semantic::review(&self.context, &submission, &mut |event| self.observe(Role::Evaluator, event))?;
        self.record(Event::Reviewed(review))
    }

    fn finish(&self, state: &RunState, mut outcome: Outcome) -> Result<()> {
        if state.turn_unfinished {
            self.keep_unfinished_edits()?;
        }
        if let (Some(Verdict::Pass), Some(commit), false) =
            (outcome.verdict, &outcome.commit, state.spec.is_verify())
        {
            outcome.branch = Some(self.run.deliver(commit)?);
        }
        crate::attempts::publish(&self.context, state);
        self.record(Event::Finished(outcome))
    }

    pub fn record(&self, event: Event) -> Result<()> {
        // What commands did on a full disk says nothing about the commit.
        if matches!(event, Event::Baselined(_) | Event::Checked(_)) {
            self.run.workspace.ensure_room(SiteRole::Checks)?;
        }
        self.run.recorder.record(event, self.progress)
    }

    /// Ends whatever is under way. The first reason stands.
    pub fn halt(&self, reason: StopReason, findings: Vec<Finding>) -> Result<()> {
        if self.run.state().halt.is_none() {
            self.record(Event::Halted { reason, findings })?;
        }
        self.context.cancel.cancel();
        self.run.workspace.stop_git();
        Ok(())
    }

    /// Halts the run if the agent cannot be had, as when it was uninstalled or logged out before a `resume`.
    pub fn open_generator(&self, info: Option<&AgentInfo>) -> Result<Option<Box<dyn Agent>>> {
        let name = info.map_or("", |info| &info.name);
        let (role, settings) = (Role::Generator, &self.run.frozen.settings);
        let checked = vouchsafe_agents::check_generators(name, settings, self.context.cancel);
        match checked.and_then(|()| vouchsafe_agents::open_as(role, name, settings)) {
            Ok(agent) => Ok(Some(agent)),
            Err(error) => {
                let finding = Finding::new(
                    Layer::Trajectory,
                    Effect::Unavailable,
                    "agent-unavailable",
                    role.to_string(),
                    error.message,
                )
                .with_cause(vouchsafe_core::fault::Cause::Setup);
                self.halt(StopReason::Environment, vec![finding.with_action(error.hint)]).map(|()| None)
            }
        }
    }

    /// Waits out a limit that another run of the queue has met.
    pub fn await_provider(&self, role: Role) -> Result<()> {
        self.governor.before_call();
        let mut shown = None;
        while let Some((until, reason)) =
            self.governor.pause(role).and_then(|pause| Some((pause.until?, pause.reason)))
        {
            if shown.replace(until) != Some(until) {
                self.record(Event::Waiting { until, reason })?;
            }
            self.context.cancel.sleep(PAUSE_POLL)?;
        }
        shown.map_or(Ok(()), |_| self.record(Event::Woken {}))
    }

    pub fn observe(&self, role: Role, event: &AgentEvent) {
        let worth_keeping = match event {
            AgentEvent::Session { id } if role == Role::Generator => {
                Some(Event::SessionOpened { id: id.clone() })
            }
            AgentEvent::Usage { usage } if usage.tokens() > 0 => Some(Event::Used { role, usage: *usage }),
            AgentEvent::Waiting { until, reason } => {
                Some(Event::Waiting { until: *until, reason: reason.clone() })
            }
            _ => None,
        };
        // If the journal cannot be written, recording the end of the turn will say so.
        let _ = worth_keeping.map(|event| self.record(event));
        self.progress.agent(role, event);
        if let AgentEvent::Waiting { until, reason } = event {
            self.run.notify(&Notification::of_wait(&self.run.state(), *until, reason), self.progress);
        }
    }
}

pub(crate) fn allowance(state: &RunState) -> Allowance {
    Allowance::of(&state.spec.limits).after(state.usage(), Duration::from_millis(state.active_ms))
}

/// The cycle under way, its snapshot, and the cycles before it.
fn current(state: &RunState) -> (&Cycle, &Snapshot, &[Cycle]) {
    let (cycle, earlier) = state.cycles.split_last().expect("core names this step only within a cycle");
    (cycle, cycle.snapshot.as_ref().expect("core names this step only after a snapshot"), earlier)
}

pub(crate) fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
