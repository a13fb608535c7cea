//! One task of a queue, from its order to its end.

use jiff::Timestamp;
use vouchsafe_agents::Allowance;
use vouchsafe_core::{
    event::{Event, Resumption},
    queue::{Outage, Pause, QueueEvent, Task, TaskEnd},
    run::Outcome,
    state::RunState,
    turn::{AgentEvent, Role},
    usage::Usage,
    verdict::StopReason,
};
use vouchsafe_host::{
    cancel::Cancel,
    disk,
    error::{HostError, Result},
    store::RunFolder,
};

use super::{
    Session,
    agenda::{Ticket, provider},
    precedent::{Precedent, is_cut_short},
};
use crate::{
    Foundation, Progress, Run, RunRequest, admit_into, announce_outcome, carried_counters,
    generator::GENERATOR_SITE, governor::Governor, lay_foundation,
};

const MAX_RESTARTS_FOR_ROOM: u32 = 2;

pub(super) struct Job<'a> {
    session: &'a Session<'a>,
    task: &'a Task,
    order: RunRequest,
}

enum Start {
    Drive(Box<Run>),
    Ended(TaskEnd),
}

impl<'a> Job<'a> {
    /// Returns the event that frees the task's job.
    pub fn carry_out(session: &'a Session<'a>, task: &'a Task) -> QueueEvent {
        let queue = session.queue;
        let attempt = || {
            disk::ensure_room(&queue.store, &queue.repo)?;
            let base = queue.read(|state| state.spec.base.clone());
            let order = queue.folder.order::<Ticket>(&task.order)?.into_order(queue.repo.clone(), base);
            let job = Self { session, task, order };
            match job.start()? {
                Start::Drive(run) => job.drive(*run),
                Start::Ended(end) => Ok(Some(end)),
            }
        };
        let (reason, lacks_room) = match std::panic::catch_unwind(std::panic::AssertUnwindSafe(attempt)) {
            Ok(Ok(Some(end))) => return QueueEvent::TaskEnded { task: task.name.clone(), end },
            Ok(Ok(None)) => return QueueEvent::TaskDeferred { task: task.name.clone() },
            Ok(Err(HostError::Refused { message, hint })) => {
                let end = TaskEnd::Blocked { reason: format!("{message}; {hint}") };
                return QueueEvent::TaskEnded { task: task.name.clone(), end };
            }
            Ok(Err(error)) => (error.to_string(), error.is_lack_of_room()),
            Err(_) => ("vouchsafe itself failed; the cause is in its output".into(), false),
        };
        if !session.await_room() {
            session.record(QueueEvent::Paused(Pause { provider: None, until: None, reason }));
            return QueueEvent::TaskDeferred { task: task.name.clone() };
        }
        // Room came back as temporary files went. A task that fills the disk each time ends alone.
        if lacks_room && queue.read(|state| state.tasks[&task.name].deferrals) < MAX_RESTARTS_FOR_ROOM {
            return QueueEvent::TaskDeferred { task: task.name.clone() };
        }
        QueueEvent::TaskEnded { task: task.name.clone(), end: TaskEnd::Fault { reason } }
    }

    fn start(&self) -> Result<Start> {
        let (queue, name) = (self.session.queue, &self.task.name);
        if self.order.frozen.contract.done {
            return Ok(Start::Ended(TaskEnd::Skipped { run: None, work: None }));
        }
        let own = queue.read(|state| state.tasks[name].run.clone());
        let own = own.map(|id| queue.store.run(&id)).filter(RunFolder::exists);
        let precedent = Precedent::of(&queue.store, &self.order)?
            .filter(|precedent| own.as_ref().is_none_or(|own| own.id != precedent.folder.id));
        if let Some(precedent) = &precedent
            && let Some(end) = precedent.skip(&self.order, self.dependencies_changed())?
        {
            return Ok(Start::Ended(end));
        }
        if let Some(own) = own {
            return self.take_up(own);
        }
        let pieces = queue.read(|state| state.foundation(name));
        let mut order = match lay_foundation(&queue.repo, &self.order.base, &pieces)? {
            Foundation::Laid(base) => RunRequest { base, ..self.order.clone() },
            Foundation::Conflict(reason) => return Ok(Start::Ended(TaskEnd::Blocked { reason })),
        };
        if let Some(precedent) = precedent.filter(|it| it.is_unfinished(&order) || it.folder.is_driven()) {
            self.note_run(&precedent.folder);
            return self.take_up(precedent.folder);
        }
        let names: Vec<_> = pieces.iter().map(|(name, _)| name.as_str()).collect();
        order.notices.extend(
            (!names.is_empty()).then(|| format!("It starts from the accepted work of {}.", names.join(", "))),
        );
        match carried_counters(&queue.store, &order)? {
            Ok(carried) => {
                let folder = queue.store.create_run()?;
                self.session.pool.iter().try_for_each(|pool| pool.lend(&folder.id, &order.frozen))?;
                let run = admit_into(&queue.store, folder, order, carried)?;
                self.note_run(run.folder());
                self.recorded(&run.state(), &Event::Started(Box::new(run.state().spec)));
                Ok(Start::Drive(Box::new(run)))
            }
            Err(earlier) => {
                self.note_run(&earlier);
                let Some(outcome) = earlier.state()?.outcome else { return self.take_up(earlier) };
                let outcome = Outcome { stop_reason: StopReason::Cycles, ..outcome };
                Ok(Start::Ended(TaskEnd::Unaccepted { outcome }))
            }
        }
    }

    fn dependencies_changed(&self) -> Option<Timestamp> {
        let queue = self.session.queue;
        let runs: Vec<_> = queue.read(|state| {
            self.task.depends_on.iter().filter_map(|name| state.tasks[name].run.clone()).collect()
        });
        runs.iter().filter_map(|run| Some(queue.store.run(run).state().ok()?.updated_at)).max()
    }

    fn note_run(&self, run: &RunFolder) {
        self.session.record(QueueEvent::RunOpened { task: self.task.name.clone(), run: run.id.clone() });
    }

    fn take_up(&self, folder: RunFolder) -> Result<Start> {
        let (store, state) = (&self.session.queue.store, folder.state()?);
        let run = match TaskEnd::of(&state).filter(|_| !is_cut_short(&state)) {
            Some(end) if folder.report().exists() => return Ok(Start::Ended(end)),
            Some(_) => Run::open(store, folder)?,
            None => Run::resume(store, folder, Resumption::default())?,
        };
        Ok(Start::Drive(Box::new(run)))
    }

    /// `None` when the task is to start again later.
    fn drive(&self, run: Run) -> Result<Option<TaskEnd>> {
        let folder = run.folder().clone();
        let state = run.drive_under(self, &self.session.halted, self)?;
        self.report_usage(state.usage());
        let is_deferred = self.pause_for_outage(&state);
        if let Some(pool) = self.session.pool.as_ref().filter(|_| !is_deferred && !is_cut_short(&state))
            && let Err(error) = pool.take_back(&self.session.queue.repo, &state.spec.id, GENERATOR_SITE)
        {
            self.session.progress.warning(&format!("{}: {error}", self.task.name));
        }
        if !is_deferred {
            announce_outcome(&self.session.queue.store, &folder, &state, &self.order.frozen, self);
        }
        Ok(TaskEnd::of(&state).filter(|_| !is_deferred))
    }

    /// Pauses the provider's tasks if an outage ended the run. Returns whether this task is to start again.
    fn pause_for_outage(&self, state: &RunState) -> bool {
        let Some(outage) = Outage::of(state) else { return false };
        let restarts = self.session.queue.read(|queue| queue.tasks[&self.task.name].deferrals);
        let pause = outage.pause(self.provider(outage.role), restarts, &state.spec.limits, Timestamp::now());
        tracing::debug!(task = self.task.name, cause = ?outage.cause, restarts, ?pause, "an outage ended the run");
        let Some(pause) = pause else { return false };
        let starts_again = pause.until.is_some();
        self.session.record(QueueEvent::Paused(pause));
        starts_again
    }

    fn provider(&self, role: Role) -> Option<String> {
        let agent = if role == Role::Generator { &self.order.generator } else { &self.order.evaluator };
        agent.as_ref().map(|agent| provider(agent, &self.order.frozen.settings))
    }

    fn report_usage(&self, usage: Usage) {
        let task = self.task.name.clone();
        let known = self.session.queue.read(|state| state.tasks[&task].usage);
        // A task's earlier run may have used more than this one has yet.
        if usage != known && usage.tokens() >= known.tokens() {
            self.session.record(QueueEvent::Used { task, usage });
        }
    }
}

impl Progress for Job<'_> {
    fn recorded(&self, state: &RunState, event: &Event) {
        let has_budget = || {
            self.session
                .queue
                .read(|queue| queue.limits.max_cost.is_some() || queue.limits.max_tokens.is_some())
        };
        match event {
            Event::TurnEnded { .. } | Event::Reviewed(_) => self.report_usage(state.usage()),
            Event::Used { .. } if has_budget() => self.report_usage(state.usage()),
            _ => {}
        }
        self.session.progress.task_recorded(self.task, state, event);
    }

    fn doing(&self, _: &str) {}

    fn agent(&self, role: Role, event: &AgentEvent) {
        match event {
            AgentEvent::Waiting { until, reason } => {
                let pause =
                    Pause { provider: self.provider(role), until: Some(*until), reason: reason.clone() };
                self.session.record(QueueEvent::Paused(pause));
            }
            AgentEvent::Notice { text } => {
                self.session.progress.warning(&format!("{}: {text}", self.task.name))
            }
            _ => {}
        }
    }
}

impl Governor for Job<'_> {
    fn checking(&self, cancel: &Cancel, checks: &mut dyn FnMut() -> Result<()>) -> Result<()> {
        let _seat = self.session.check_seats.take(cancel)?;
        checks()
    }

    fn pause(&self, role: Role) -> Option<Pause> {
        self.session
            .queue
            .read(|state| state.pause_of(self.provider(role).as_slice(), Timestamp::now()).cloned())
    }

    /// The queue may yet try the task again by itself.
    fn is_outcome_final(&self) -> bool {
        false
    }

    fn wake(&self) {
        self.session.record(QueueEvent::Woken {});
    }

    fn cap(&self, own: Allowance) -> Allowance {
        let (limits, used) = self.session.queue.read(|state| (state.limits.clone(), state.usage()));
        own.within(&limits, used)
    }

    fn stop_reason(&self) -> StopReason {
        self.session.queue.read(|state| state.halt).unwrap_or(StopReason::User)
    }
}
