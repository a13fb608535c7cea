//! Puts a queue's orders on the remote, where workers will look for them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use jiff::Timestamp;
use vouchsafe_core::{
    id::{Oid, RunId},
    queue::{QueueEvent, QueueLimits, QueueSpec, QueueState, Standing, Task, TaskEnd},
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, IoContext, Result},
    git::Files,
    project_secrets::secrets_for,
    store::{Placed, QueueFolder, RunFolder},
};

use crate::{
    Dispatch, Fleet, Plan, Ticket,
    holding::Holding,
    leaks::Leaks,
    manifest::Manifest,
    precedents::Outset,
    records::{FROZEN_FILE, JOURNAL, MANIFEST, SEALED, commits_of, encoded, queue_ref},
};

/// Temporal allows one workflow 2,000 waiting activities, and a history of 51,200 events.
const MAX_TASKS: usize = 1000;

pub struct Submission {
    pub base: Oid,
    /// Each after those that it depends on.
    pub tasks: Vec<(Task, Ticket)>,
    pub limits: QueueLimits,
    pub dispatch: Dispatch,
    /// The queue that this one goes on from.
    pub resumes: Option<QueueState>,
}

impl Fleet {
    /// Call [`Self::sync`] first, so that the runs of other clones count.
    pub fn submit(&self, submission: Submission, cancel: &Cancel) -> Result<Plan> {
        let Submission { base, tasks, limits, dispatch, resumes } = submission;
        if tasks.len() > MAX_TASKS {
            let message = format!("one queue of a fleet holds {MAX_TASKS} tasks, not {}", tasks.len());
            return Err(HostError::refused(
                message,
                "submit them in parts; the workers serve all parts at once",
            ));
        }
        self.refuse_doubles(&tasks)?;
        let submitted_at = Timestamp::now();
        // Other machines choose ids in the same second, so these are longer than those of local runs.
        let second = submitted_at.strftime("%Y%m%d-%H%M%S").to_string();
        let id = RunId::new(format!(
            "q-{second}-{:03x}{:05x}",
            submitted_at.subsec_millisecond(),
            fastrand::u32(..1 << 20)
        ));
        let (tasks, tickets): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
        let spec = QueueSpec { id, base, tasks, limits, ..QueueSpec::default() };
        let mut manifest = Manifest {
            spec: spec.clone(),
            submitted_at,
            dispatch,
            runs: BTreeMap::new(),
            opening: Vec::new(),
        };
        let (mut state, mut orders, mut unfinished) = (manifest.opening_state(), Files::new(), Vec::new());
        let mut is_sealed = false;

        for (task, mut ticket) in spec.tasks.iter().zip(tickets) {
            let mut run = RunId::new(format!("{second}-{:08x}", fastrand::u32(..)));
            let name = || task.name.clone();
            let usage =
                resumes.as_ref().and_then(|earlier| earlier.tasks.get(&task.name)).map(|task| task.usage);
            let mut events = Vec::from_iter(usage.map(|usage| QueueEvent::Used { task: name(), usage }));
            match self.outset(task, &ticket.order(self.repo(), &spec.base), &state, resumes.is_some())? {
                Outset::New(carried) => ticket.carried = carried,
                Outset::Unfinished(folder) => {
                    run = folder.id.clone();
                    unfinished.push(folder);
                }
                Outset::Ended(earlier, end) => {
                    events.extend(earlier.map(|run| QueueEvent::RunOpened { task: name(), run }));
                    events.push(QueueEvent::TaskEnded { task: name(), end });
                }
            }
            events.iter().for_each(|event| state.apply(submitted_at, event));
            manifest.opening.extend(events);
            is_sealed |= ticket.has_held_out_checks();
            orders.extend([encoded(Ticket::file(&run), &ticket)]);
            manifest.runs.insert(name(), run);
        }

        let earlier_work = state.tasks.values().filter_map(|task| task.end.as_ref().and_then(TaskEnd::work));
        let commits: BTreeSet<_> = earlier_work.map(|work| &work.commit).chain([&spec.base]).collect();
        self.exchange.push_commits(&commits_of(&spec.id), &Vec::from_iter(commits), cancel)?;
        if is_sealed {
            self.mark(SEALED, None, cancel)?;
        }
        unfinished.iter().try_for_each(|folder| self.send_on(&spec.id, folder, cancel))?;
        orders.extend([encoded(MANIFEST, &manifest)]);
        if !self.create(&queue_ref(&spec.id, "orders"), &orders, cancel)? {
            return Err(HostError::refused(format!("there is a queue {} already", spec.id), "submit again"));
        }
        Ok(manifest.plan())
    }

    /// A task that waits for a worker has no run yet that could show it.
    fn refuse_doubles(&self, tasks: &[(Task, Ticket)]) -> Result<()> {
        let asked: BTreeSet<_> = tasks.iter().map(|(task, _)| (&task.name, &task.title)).collect();
        let is_ours = |queue: &QueueFolder| {
            let placement = queue.placement().ok().flatten();
            placement
                .is_some_and(|placement| placement.elsewhere && placement.repository == self.repo().root())
        };
        for queue in self.store.all_queues().into_iter().filter(is_ours) {
            let state = queue.state()?;
            for (task, standing) in state.standings(Timestamp::now()) {
                if asked.contains(&(&task.name, &task.title))
                    && !matches!(standing, Standing::Ended(_) | Standing::HeldBack(_))
                {
                    let hint = format!("wait for it, or end it with `vouchsafe stop {}`", queue.id);
                    return Err(HostError::refused(
                        format!("{} is in queue {} already", task.name, queue.id),
                        hint,
                    ));
                }
            }
        }
        Ok(())
    }

    /// Makes the run's record in `queue` what this machine's copy is.
    fn send_on(&self, queue: &RunId, folder: &RunFolder, cancel: &Cancel) -> Result<()> {
        let state = folder.state()?;
        let secrets = secrets_for(self.repo(), folder, &folder.frozen(&state.spec.frozen_hash)?);
        let mut holding = Holding::of(self, queue, &folder.id, None, cancel, &|_| {})?;
        let mut files = holding.new_logs(folder, &secrets);
        for name in [FROZEN_FILE, JOURNAL] {
            let path = folder.path.join(name);
            files.insert(name.into(), fs::read(&path).doing("read", &path)?);
        }
        let repo = folder.objects_over(self.repo())?;
        let mut leaks = Leaks::new(repo.clone(), state.spec.base.clone(), secrets);
        for (name, commit) in repo.refs_under(&folder.id.git_ref(""))? {
            if !leaks.are_in(Some(&commit))? {
                holding.claim.refs.insert(name, commit);
            }
        }
        holding.claim.usage = state.usage();
        holding.write(files).map(drop)
    }

    fn orders_of(&self, queue: &RunId, cancel: &Cancel) -> Result<(Oid, Manifest)> {
        let name = queue_ref(queue, "orders");
        let orders = self.exchange.fetch(&[&name], cancel)?.remove(&name).ok_or_else(|| {
            let message = format!("the remote `{}` has no queue {queue} any more", self.remote());
            HostError::refused(message, "submit its contracts again, with `vouchsafe run --fleet`")
        })?;
        self.read(&orders, MANIFEST).map(|manifest| (orders, manifest))
    }

    pub fn plan_of(&self, queue: &RunId, cancel: &Cancel) -> Result<Plan> {
        self.orders_of(queue, cancel).map(|(_, manifest)| manifest.plan())
    }

    /// The contracts of a queue that has ended, as they were when it was submitted.
    pub fn sequel(&self, earlier: QueueState, limits: QueueLimits, cancel: &Cancel) -> Result<Submission> {
        let (orders, Manifest { spec, dispatch, runs, .. }) = self.orders_of(&earlier.spec.id, cancel)?;
        self.exchange.fetch_commits(&commits_of(&spec.id), &[&spec.base], cancel)?;
        let with_ticket = |task: Task| {
            let mut ticket: Ticket = self.read(&orders, &Ticket::file(&runs[&task.name]))?;
            ticket.fresh &= earlier.tasks[&task.name].run.is_none();
            Ok((task, ticket))
        };
        let tasks = spec.tasks.into_iter().map(with_ticket).collect::<Result<_>>()?;
        Ok(Submission { base: spec.base, tasks, limits, dispatch, resumes: Some(earlier) })
    }
}
