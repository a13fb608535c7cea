//! Carries one task of a queue from its run request to its end.

use std::{
    ops::ControlFlow,
    sync::{Mutex, PoisonError},
};

use jiff::Timestamp;
use vouchsafe_agents::Allowance;
use vouchsafe_core::{
    event::{Event, Resumption},
    queue::{Outage, Pause, QueueEvent, Task, TaskEnd},
    run::Outcome,
    state::RunState,
    turn::{AgentEvent, AgentInfo, Role},
    verdict::StopReason,
};
use vouchsafe_host::{
    cancel::Cancel,
    disk,
    error::{HostError, Result},
    store::RunFolder,
};

use super::{
    previous_run::{PreviousRun, is_cut_short},
    shared::SharedState,
    task_list::{StoredRequest, agent_key, provider},
};
use crate::{
    Progress, Run, RunRequest, TaskBase, announce_outcome, build_base, carried_counters, create_run_in,
    run_files::GENERATOR_SITE, scheduler::Scheduler,
};

const MAX_RESTARTS_FOR_ROOM: u32 = 2;

pub(super) struct Job<'a> {
    pub shared: &'a SharedState<'a>,
    task: &'a Task,
    pub request: RunRequest,
    /// The stronger generator, if it took the latest turn.
    stronger: Mutex<Option<AgentInfo>>,
}

pub(super) enum Start {
    Drive(Box<Run>),
    Ended(TaskEnd),
    /// The task is to start again later.
    Deferred,
}

impl<'a> Job<'a> {
    /// Returns the event that frees the task's job.
    pub fn carry_out(shared: &'a SharedState<'a>, task: &'a Task) -> QueueEvent {
        let queue = shared.queue;
        let attempt = || {
            disk::ensure_room(&queue.store, &queue.repo)?;
            let base = queue.read(|state| state.spec.base.clone());
            let request =
                queue.folder.order::<StoredRequest>(&task.order)?.into_request(queue.repo.clone(), base);
            let job = Self { shared, task, request, stronger: Mutex::default() };
            match job.start()? {
                Start::Drive(run) => Ok(job.drive(*run)?.as_ref().and_then(TaskEnd::of)),
                Start::Ended(end) => Ok(Some(end)),
                Start::Deferred => Ok(None),
            }
        };
        let (reason, lacks_room) = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt)) {
            Ok(Ok(Some(end))) => return QueueEvent::TaskEnded { task: task.name.clone(), end },
            Ok(Ok(None) | Err(HostError::Cancelled)) => {
                return QueueEvent::TaskDeferred { task: task.name.clone() };
            }
            Ok(Err(HostError::Refused { message, hint })) => {
                let end = TaskEnd::Blocked { reason: format!("{message}; {hint}") };
                return QueueEvent::TaskEnded { task: task.name.clone(), end };
            }
            Ok(Err(error)) => (error.to_string(), error.is_lack_of_room()),
            Err(_) => ("vouchsafe itself failed; the cause is in its output".into(), false),
        };
        if !shared.await_room() {
            shared.record(QueueEvent::Paused(Pause { provider: None, until: None, reason }));
            return QueueEvent::TaskDeferred { task: task.name.clone() };
        }
        // Room came back as temporary files went. A task that fills the disk each time ends alone.
        if lacks_room && queue.read(|state| state.tasks[&task.name].deferrals) < MAX_RESTARTS_FOR_ROOM {
            return QueueEvent::TaskDeferred { task: task.name.clone() };
        }
        QueueEvent::TaskEnded { task: task.name.clone(), end: TaskEnd::Fault { reason } }
    }

    fn start(&self) -> Result<Start> {
        let (queue, name) = (self.shared.queue, &self.task.name);
        if self.request.frozen.contract.done {
            return Ok(Start::Ended(TaskEnd::Skipped { run: None, work: None }));
        }
        let own = queue.read(|state| state.tasks[name].run.clone());
        let own = own.map(|id| queue.store.run(&id)).filter(RunFolder::exists);
        let previous = PreviousRun::of(&queue.store, &self.request)?
            .filter(|previous| own.as_ref().is_none_or(|own| own.id != previous.folder.id));
        if let Some(previous) = &previous
            && let Some(end) = previous.skip(&self.request, self.dependencies_changed())?
        {
            return Ok(Start::Ended(end));
        }
        if let Some(own) = own {
            return self.resume_run(own);
        }
        let mut pieces = queue.read(|state| state.dependency_work(name));
        let timeout = self.request.frozen.settings.limits.check_timeout.0;
        let repo = queue.repo.with_limits(self.shared.halted.clone(), timeout);
        let mut request = loop {
            match build_base(&repo, &self.request.base, &pieces)? {
                TaskBase::Ready(base) => break RunRequest { base, ..self.request.clone() },
                TaskBase::Conflict(conflict) => match self.combine(&pieces, &conflict)? {
                    ControlFlow::Continue(work) => pieces[conflict.index].1 = work,
                    ControlFlow::Break(start) => return Ok(start),
                },
            }
        };
        if let Some(previous) = previous.filter(|it| it.is_unfinished(&request) || it.folder.is_driven()) {
            self.note_run(&previous.folder);
            return self.resume_run(previous.folder);
        }
        let names: Vec<_> = pieces.iter().map(|(name, _)| name.as_str()).collect();
        request.notices.extend(
            (!names.is_empty()).then(|| format!("It starts from the accepted work of {}.", names.join(", "))),
        );
        match carried_counters(&queue.store, &request)? {
            Ok(carried) => {
                let run = create_run_in(&queue.store, self.new_folder(&request)?, request, carried)?;
                self.note_run(run.folder());
                self.recorded(&run.state(), &Event::Started(Box::new(run.state().spec)));
                Ok(Start::Drive(Box::new(run)))
            }
            Err(earlier) => {
                self.note_run(&earlier);
                let Some(outcome) = earlier.state()?.outcome else { return self.resume_run(earlier) };
                let outcome = Outcome { stop_reason: StopReason::Cycles, ..outcome };
                Ok(Start::Ended(TaskEnd::Unaccepted { outcome }))
            }
        }
    }

    pub fn new_folder(&self, request: &RunRequest) -> Result<RunFolder> {
        let folder = self.shared.queue.store.create_run()?;
        self.shared
            .pool
            .iter()
            .try_for_each(|pool| pool.lend(&request.repo, &folder.id, &request.frozen).map(drop))?;
        Ok(folder)
    }

    fn dependencies_changed(&self) -> Option<Timestamp> {
        let queue = self.shared.queue;
        let runs: Vec<_> = queue.read(|state| {
            self.task.depends_on.iter().filter_map(|name| state.tasks[name].run.clone()).collect()
        });
        runs.iter().filter_map(|run| Some(queue.store.run(run).state().ok()?.updated_at)).max()
    }

    fn note_run(&self, run: &RunFolder) {
        self.shared.record(QueueEvent::RunOpened { task: self.task.name.clone(), run: run.id.clone() });
    }

    pub fn resume_run(&self, folder: RunFolder) -> Result<Start> {
        let (store, state) = (&self.shared.queue.store, folder.state()?);
        let run = match TaskEnd::of(&state).filter(|_| !is_cut_short(&state)) {
            Some(end) if state.concluded => return Ok(Start::Ended(end)),
            Some(_) => Run::open(store, folder)?,
            None => Run::resume(store, folder, Resumption::default())?,
        };
        Ok(Start::Drive(Box::new(run)))
    }

    /// Returns `None` when the task is to start again later.
    pub fn drive(&self, run: Run) -> Result<Option<RunState>> {
        let folder = run.folder().clone();
        let state = run.drive_under(self, &self.shared.halted, self)?;
        self.report_usage(&state);
        let is_deferred = self.pause_for_outage(&state);
        if let Some(pool) = self.shared.pool.as_ref().filter(|_| !is_deferred && !is_cut_short(&state))
            && let Err(error) = pool.take_back(&self.shared.queue.repo, &state.spec.id, GENERATOR_SITE)
        {
            self.shared.progress.warning(&format!("{}: {error}", self.task.name));
        }
        if !is_deferred {
            announce_outcome(&self.shared.queue.store, &folder, &state, &self.request.frozen, self);
        }
        Ok((!is_deferred).then_some(state))
    }

    /// Pauses the provider's tasks if an outage ended the run. Returns whether this task is to start again.
    fn pause_for_outage(&self, state: &RunState) -> bool {
        let Some(outage) = Outage::of(state) else { return false };
        let restarts = self.shared.queue.read(|queue| queue.tasks[&self.task.name].deferrals);
        // Other tasks may not use this panel's member.
        if outage.is_of_the_panel && !outage.cause.may_pass() {
            return false;
        }
        let stronger = self.stronger.lock().unwrap_or_else(PoisonError::into_inner).take();
        let failed = match (outage.role, &stronger) {
            (Role::Generator, Some(stronger)) => Some(stronger),
            (role, _) => self.agent_in(role),
        };
        let scope = failed.map(|agent| match outage.is_of_the_account() {
            true => provider(agent, &self.request.frozen.settings),
            false => agent_key(agent),
        });
        let pause = outage.pause(scope, restarts, &state.spec.limits, Timestamp::now());
        tracing::debug!(task = self.task.name, cause = ?outage.cause, restarts, ?pause, "an outage ended the run");
        let Some(pause) = pause else { return false };
        let starts_again = pause.until.is_some();
        self.shared.record(QueueEvent::Paused(pause));
        starts_again
    }

    fn agent_in(&self, role: Role) -> Option<&AgentInfo> {
        if role == Role::Generator {
            self.request.generator.as_ref()
        } else {
            self.request.evaluator.as_ref()
        }
    }

    fn provider(&self, role: Role) -> Option<String> {
        self.agent_in(role).map(|agent| provider(agent, &self.request.frozen.settings))
    }

    pub fn report_usage(&self, run: &RunState) {
        let (task, usage) = (self.task.name.clone(), run.usage());
        if run.spec.is_combination() {
            return self.shared.record(QueueEvent::Combining { task, run: run.spec.id.clone(), usage });
        }
        let known = self.shared.queue.read(|state| state.tasks[&task].usage);
        // A task's earlier run may have used more than this one has yet.
        if usage != known && usage.tokens() >= known.tokens() {
            self.shared.record(QueueEvent::Used { task, usage });
        }
    }
}

impl Progress for Job<'_> {
    fn recorded(&self, state: &RunState, event: &Event) {
        let has_budget = || {
            self.shared
                .queue
                .read(|queue| queue.limits.max_cost.is_some() || queue.limits.max_tokens.is_some())
        };
        if let Event::TurnEnded { turn, .. } = event {
            let name = self.request.frozen.settings.stronger_generator.as_ref();
            let stronger = turn.stand_in.clone().filter(|agent| Some(&agent.name) == name);
            *self.stronger.lock().unwrap_or_else(PoisonError::into_inner) = stronger;
        }
        match event {
            Event::TurnEnded { .. } | Event::Reviewed(_) => self.report_usage(state),
            Event::Used { .. } if has_budget() => self.report_usage(state),
            _ => {}
        }
        self.shared.progress.task_recorded(self.task, state, event);
    }

    fn doing(&self, _: &str) {}

    fn agent(&self, role: Role, event: &AgentEvent) {
        match event {
            AgentEvent::Waiting { until, reason } => {
                let pause =
                    Pause { provider: self.provider(role), until: Some(*until), reason: reason.clone() };
                self.shared.record(QueueEvent::Paused(pause));
            }
            AgentEvent::Notice { text } => {
                self.shared.progress.warning(&format!("{}: {text}", self.task.name))
            }
            _ => {}
        }
    }
}

impl Scheduler for Job<'_> {
    fn checking(&self, cancel: &Cancel, checks: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let _permit = self.shared.check_slots.acquire(cancel)?;
        checks()
    }

    fn pause(&self, role: Role) -> Option<Pause> {
        self.shared
            .queue
            .read(|state| state.pause_of(self.provider(role).as_slice(), Timestamp::now()).cloned())
    }

    /// The queue may yet try the task again by itself.
    fn is_outcome_final(&self) -> bool {
        false
    }

    fn wake(&self) {
        self.shared.record(QueueEvent::Woken {});
    }

    fn cap(&self, own: Allowance) -> Allowance {
        let (limits, used) = self.shared.queue.read(|state| (state.limits.clone(), state.usage()));
        own.within(&limits, used)
    }

    fn stop_reason(&self) -> StopReason {
        self.shared.queue.read(|state| state.halt).unwrap_or(StopReason::User)
    }
}
