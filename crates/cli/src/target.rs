//! What `status`, `stop` and `resume` act on: a run, or a whole queue.

use vouchsafe_host::store::{Letter, Placed, QueueFolder, Request, RunFolder};

use crate::{context::Context, failure::Result, fleet};

pub enum Target {
    Run(RunFolder),
    Queue(QueueFolder),
}

impl Target {
    /// Without a name: the latest queue of the repository, unless a run that is not its own started after it.
    pub fn find(context: &Context, name: Option<&str>) -> Result<Self> {
        let queue = match (name, context.repo()) {
            (Some(name), _) => fleet::or_discover(context, || context.store.find_queue(name))?,
            (None, Ok(repo)) => context.store.latest_queue(&repo)?.filter(|queue| is_latest(context, queue)),
            (None, Err(_)) => None,
        };
        queue.map_or_else(|| context.run(name).map(Self::Run), |queue| Ok(Self::Queue(queue)))
    }

    pub fn is_driven(&self) -> bool {
        match self {
            Self::Run(run) => run.is_driven(),
            Self::Queue(queue) => queue.is_driven(),
        }
    }

    /// Returns the letter, unless it went to a fleet.
    pub fn post(&self, context: &Context, request: Request) -> Result<Option<Letter>> {
        Ok(match self {
            Self::Run(run) if run.is_elsewhere() => {
                fleet::of(context, run)?.tell_run(run, request).map(|()| None)?
            }
            Self::Queue(queue) if queue.is_elsewhere() => {
                fleet::of(context, queue)?.tell_queue(queue, &request).map(|()| None)?
            }
            Self::Run(run) => Some(run.inbox().post(request)?),
            Self::Queue(queue) => Some(queue.inbox().post(request)?),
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
    let Some((run, modified)) =
        run.state().ok().zip(modified.and_then(|at| jiff::Timestamp::try_from(at).ok()))
    else {
        return false;
    };
    // A crash can come between a run's start and the queue's note of it.
    let is_its_own = queue.state().is_ok_and(|queue| {
        let was_starting = |task: &vouchsafe_core::queue::Task| {
            queue.tasks[&task.name].running && task.path == run.spec.contract_path
        };
        queue.tasks.values().any(|task| task.run.as_ref() == Some(&run.spec.id))
            || (run.outcome.is_none() && queue.spec.tasks.iter().any(was_starting))
    });
    is_its_own || run.started_at <= modified
}
