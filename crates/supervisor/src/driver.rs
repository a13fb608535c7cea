//! All the steps of a run share these ways to record, to halt and to call agents.

use std::{
    sync::{Mutex, MutexGuard, OnceLock, PoisonError},
    thread::ScopedJoinHandle,
    time::Duration,
};

use vouchsafe_agents::{Agent, Allowance};
use vouchsafe_checks::{CheckContext, CheckedTrees, semantic::standards::Convention};
use vouchsafe_core::{
    event::Event,
    finding::{Effect, Finding, Layer},
    rule::Rule,
    state::RunState,
    turn::{AgentEvent, AgentInfo, Role},
    verdict::StopReason,
};
use vouchsafe_host::{cancel::Cancel, error::Result, site::SiteRole};

use crate::{notify::Notification, progress::Progress, run::Run, scheduler::Scheduler};

const PAUSE_POLL: Duration = Duration::from_millis(100);

pub(crate) struct Driver<'a> {
    pub run: &'a Run,
    /// Its token also ends when the run halts or the loop is left.
    pub context: CheckContext<'a>,
    pub progress: &'a dyn Progress,
    pub scheduler: &'a dyn Scheduler,
    pub turn: CurrentTurn,
    pub checked_trees: CheckedTrees,
    /// The base has these, so they are read once.
    pub conventions: OnceLock<Vec<Convention>>,
}

/// Its lock orders messages against the start of a turn and the end of the run, so that each is in a turn's prompt,
/// can interrupt it, or stays with its sender.
#[derive(Default)]
pub(crate) struct CurrentTurn(Mutex<TurnControl>);

#[derive(Default)]
pub(crate) struct TurnControl {
    /// This is the token of the generator's latest turn.
    pub cancel: Cancel,
    /// The run is ending, so no message can be taken.
    pub was_last: bool,
}

impl CurrentTurn {
    pub fn lock(&self) -> MutexGuard<'_, TurnControl> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Driver<'_> {
    pub fn record(&self, event: Event) -> Result<()> {
        // What commands did on a full disk says nothing about the commit.
        if matches!(event, Event::Baselined(_) | Event::Checked(_)) {
            self.run.workspace.ensure_room(SiteRole::Checks).inspect_err(|_| self.checked_trees.forget())?;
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

    /// Halts the run if the agent is unavailable, as when it was uninstalled or logged out before a `resume`.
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
                    Rule::AgentUnavailable,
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
        self.scheduler.before_call();
        let mut shown = None;
        while let Some((until, reason)) =
            self.scheduler.pause(role).and_then(|pause| Some((pause.until?, pause.reason)))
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

pub(crate) fn join<T>(thread: ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
