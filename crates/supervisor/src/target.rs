//! A target is what `status`, `stop` and `resume` act on: a run, or a whole queue.

use jiff::Timestamp;
use vouchsafe_core::{queue::QueueState, state::RunState};
use vouchsafe_host::store::{FleetCopy, PendingRequest, QueueFolder, Request, RunFolder};

use crate::{context::Context, failure::Result};

pub enum Target {
    Run(RunFolder),
    Queue(QueueFolder),
}

impl Target {
    /// Without a name, it finds the latest queue of the repository, unless a run that is not its own started after it.
    pub fn find(context: &Context, name: Option<&str>) -> Result<Self> {
        let queue = match (name, context.repo()) {
            (Some(name), _) => context.queue_named(name)?,
            (None, Ok(repo)) => context.store.latest_queue(&repo)?.filter(|queue| is_latest(context, queue)),
            (None, Err(_)) => None,
        };
        queue.map_or_else(|| context.run(name).map(Self::Run), |queue| Ok(Self::Queue(queue)))
    }

    /// Returns all that is running in the repository: its queues, and then the runs that are in none of them.
    pub fn running(context: &Context) -> Result<Vec<Self>> {
        let (queues, mut runs) = (context.live_queues(), context.runs()?);
        let is_in_queue =
            |run: &RunFolder| queues.iter().any(|(_, state)| state.runs().any(|id| *id == run.id));
        runs.retain(|run| run.is_driven() && run.exists() && !is_in_queue(run));
        Ok(queues
            .into_iter()
            .map(|(queue, _)| Self::Queue(queue))
            .chain(runs.into_iter().map(Self::Run))
            .collect())
    }

    pub fn is_driven(&self) -> bool {
        match self {
            Self::Run(run) => run.is_driven(),
            Self::Queue(queue) => queue.is_driven(),
        }
    }

    /// Returns the request, unless it went to a fleet.
    pub fn post(&self, context: &Context, request: Request) -> Result<Option<PendingRequest>> {
        Ok(match self {
            Self::Run(run) if run.is_elsewhere() => {
                context.fleet.tell_run(context, run, request).map(|()| None)?
            }
            Self::Queue(queue) if queue.is_elsewhere() => {
                context.fleet.tell_queue(context, queue, &request).map(|()| None)?
            }
            Self::Run(run) => Some(run.inbox().post(request)?),
            Self::Queue(queue) => Some(queue.inbox().post(request)?),
        })
    }

    pub fn activity(&self) -> Result<Activity> {
        // This is asked first, so that what ends meanwhile is not taken for dead.
        let is_driven = self.is_driven();
        Ok(match self {
            Self::Run(run) => Activity::of_run(is_driven, &run.state()?),
            Self::Queue(queue) => Activity::of_queue(is_driven, &queue.state()?),
        })
    }

    pub fn id(&self) -> &str {
        match self {
            Self::Run(run) => run.id.as_str(),
            Self::Queue(queue) => queue.id.as_str(),
        }
    }

    pub fn name(&self) -> String {
        format!("{} {}", if matches!(self, Self::Run(_)) { "Run" } else { "Queue" }, self.id())
    }
}

fn is_latest(context: &Context, queue: &QueueFolder) -> bool {
    let Ok(run) = context.run(None) else { return true };
    let modified = queue.journal().metadata().and_then(|meta| meta.modified()).ok();
    let Some((run, modified)) = run.state().ok().zip(modified.and_then(|at| Timestamp::try_from(at).ok()))
    else {
        return false;
    };
    // A crash can come between a run's start and the queue's note of it.
    let is_its_own = queue.state().is_ok_and(|queue| {
        let was_starting = |task: &vouchsafe_core::queue::Task| {
            queue.tasks[&task.name].running
                && (task.path == run.spec.contract_path || run.spec.is_combination())
        };
        queue.runs().any(|id| *id == run.spec.id)
            || (run.outcome.is_none() && queue.spec.tasks.iter().any(was_starting))
    });
    is_its_own || run.started_at <= modified
}

#[derive(Clone, Copy, PartialEq)]
pub enum Activity {
    Running,
    /// It is running, and waits for a provider.
    Waiting,
    /// It is unfinished, and not running.
    Dead,
    Paused,
    Stopped,
    Finished,
}

impl Activity {
    pub fn of_run(is_driven: bool, state: &RunState) -> Self {
        match &state.waiting {
            _ if state.outcome.is_some() => Self::Finished,
            _ if !is_driven => Self::Dead,
            Some((until, _)) if *until > Timestamp::now() => Self::Waiting,
            _ => Self::Running,
        }
    }

    pub fn of_queue(is_driven: bool, state: &QueueState) -> Self {
        let pauses = || state.pauses.iter().map(|pause| pause.until);
        match () {
            () if state.finished && state.halt.is_some() => Self::Stopped,
            () if state.finished && pauses().any(|until| until.is_none()) => Self::Paused,
            () if state.finished => Self::Finished,
            () if !is_driven => Self::Dead,
            () if pauses().flatten().any(|until| until > Timestamp::now()) => Self::Waiting,
            () => Self::Running,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Dead => "dead",
            Self::Paused => "paused",
            Self::Stopped => "stopped",
            Self::Finished => "finished",
        }
    }
}
