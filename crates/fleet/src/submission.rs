//! Puts a queue's run requests on the remote, where workers will look for them.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
};

use jiff::Timestamp;
use vouchsafe_core::{
    id::{CommitId, RunId},
    queue::{QueueEvent, QueueLimits, QueueSpec, QueueState, Standing, Task, TaskEnd},
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, IoContext, Result},
    git::Files,
    project_secrets::secrets_for,
    store::{FleetCopy, QueueFolder, RunFolder},
};

use crate::{
    Dispatch, Fleet, Plan, PortableRequest,
    earlier_runs::StartingPoint,
    leaks::Leaks,
    lease::Lease,
    manifest::Manifest,
    records::{FROZEN_FILE, JOURNAL, MANIFEST, SEALED, commits_of, encoded, queue_ref},
};

/// Temporal allows one workflow 2,000 waiting activities, and a history of 51,200 events.
const MAX_TASKS: usize = 1000;

pub struct Submission {
    pub base: CommitId,
    /// Each task comes after those that it depends on.
    pub tasks: Vec<(Task, PortableRequest)>,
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
        self.refuse_duplicates(&tasks)?;
        let submitted_at = Timestamp::now();
        // Other machines choose ids in the same second, so these are longer than those of local runs.
        let second = submitted_at.strftime("%Y%m%d-%H%M%S").to_string();
        let id = RunId::new(format!(
            "q-{second}-{:03x}{:05x}",
            submitted_at.subsec_millisecond(),
            fastrand::u32(..1 << 20)
        ));
        let (tasks, portables): (Vec<_>, Vec<_>) = tasks.into_iter().unzip();
        let spec = QueueSpec { id, base, tasks, limits, ..QueueSpec::default() };
        let mut manifest = Manifest {
            spec: spec.clone(),
            submitted_at,
            dispatch,
            runs: BTreeMap::new(),
            opening: Vec::new(),
        };
        let (mut state, mut requests, mut unfinished) = (manifest.opening_state(), Files::new(), Vec::new());
        let mut is_sealed = false;

        for (task, mut portable) in spec.tasks.iter().zip(portables) {
            let mut run = RunId::new(format!("{second}-{:08x}", fastrand::u32(..)));
            let name = || task.name.clone();
            let usage =
                resumes.as_ref().and_then(|earlier| earlier.tasks.get(&task.name)).map(|task| task.usage);
            let mut events = Vec::from_iter(usage.map(|usage| QueueEvent::Used { task: name(), usage }));
            match self.starting_point(
                task,
                &portable.request(self.repo(), &spec.base),
                &state,
                resumes.is_some(),
            )? {
                StartingPoint::New(carried) => portable.carried = carried,
                StartingPoint::Unfinished(folder) => {
                    run = folder.id.clone();
                    unfinished.push(folder);
                }
                StartingPoint::Ended(earlier, end) => {
                    events.extend(earlier.map(|run| QueueEvent::RunOpened { task: name(), run }));
                    events.push(QueueEvent::TaskEnded { task: name(), end });
                }
            }
            events.iter().for_each(|event| state.apply(submitted_at, event));
            manifest.opening.extend(events);
            is_sealed |= portable.has_held_out_checks();
            requests.extend([encoded(PortableRequest::file(&run), &portable)]);
            manifest.runs.insert(name(), run);
        }

        let earlier_work = state.tasks.values().filter_map(|task| task.end.as_ref().and_then(TaskEnd::work));
        let commits: BTreeSet<_> = earlier_work.map(|work| &work.commit).chain([&spec.base]).collect();
        self.exchange.push_commits(&commits_of(&spec.id), &Vec::from_iter(commits), cancel)?;
        if is_sealed {
            self.mark(SEALED, None, cancel)?;
        }
        unfinished.iter().try_for_each(|folder| self.republish(&spec.id, folder, cancel))?;
        requests.extend([encoded(MANIFEST, &manifest)]);
        if !self.create(&queue_ref(&spec.id, "orders"), &requests, cancel)? {
            return Err(HostError::refused(format!("there is a queue {} already", spec.id), "submit again"));
        }
        Ok(manifest.plan())
    }

    /// A task that waits for a worker has no run yet that could show it.
    fn refuse_duplicates(&self, tasks: &[(Task, PortableRequest)]) -> Result<()> {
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

    /// Publishes this machine's copy of a run as its record in `queue`.
    fn republish(&self, queue: &RunId, folder: &RunFolder, cancel: &Cancel) -> Result<()> {
        let state = folder.state()?;
        let secrets = secrets_for(self.repo(), folder, &folder.frozen(&state.spec.frozen_hash)?);
        let mut lease = Lease::of(self, queue, &folder.id, None, cancel, &|_| {})?;
        let mut files = lease.new_logs(folder, &secrets);
        for name in [FROZEN_FILE, JOURNAL] {
            let path = folder.path.join(name);
            files.insert(name.into(), fs::read(&path).doing("read", &path)?);
        }
        let repo = folder.objects_over(self.repo())?;
        let mut leaks = Leaks::new(repo.clone(), state.spec.base.clone(), secrets);
        for (name, commit) in repo.refs_under(&folder.id.git_ref(""))? {
            if !leaks.are_in(Some(&commit))? {
                lease.claim.refs.insert(name, commit);
            }
        }
        lease.claim.usage = state.usage();
        lease.write(files).map(drop)
    }

    fn requests_of(&self, queue: &RunId, cancel: &Cancel) -> Result<(CommitId, Manifest)> {
        let name = queue_ref(queue, "orders");
        let requests = self.exchange.fetch(&[&name], cancel)?.remove(&name).ok_or_else(|| {
            let message = format!("the remote `{}` has no queue {queue} any more", self.remote());
            HostError::refused(message, "submit its contracts again, with `vouchsafe run --fleet`")
        })?;
        self.read(&requests, MANIFEST).map(|manifest| (requests, manifest))
    }

    pub fn plan_of(&self, queue: &RunId, cancel: &Cancel) -> Result<Plan> {
        self.requests_of(queue, cancel).map(|(_, manifest)| manifest.plan())
    }

    /// Returns a new submission of an ended queue's contracts, as they were when it was first submitted.
    pub fn resubmission(
        &self,
        earlier: QueueState,
        limits: QueueLimits,
        cancel: &Cancel,
    ) -> Result<Submission> {
        let (requests, Manifest { spec, dispatch, runs, .. }) = self.requests_of(&earlier.spec.id, cancel)?;
        self.exchange.fetch_commits(&commits_of(&spec.id), &[&spec.base], cancel)?;
        let with_request = |task: Task| {
            let mut portable: PortableRequest =
                self.read(&requests, &PortableRequest::file(&runs[&task.name]))?;
            portable.fresh &= earlier.tasks[&task.name].run.is_none();
            Ok((task, portable))
        };
        let tasks = spec.tasks.into_iter().map(with_request).collect::<Result<_>>()?;
        Ok(Submission { base: spec.base, tasks, limits, dispatch, resumes: Some(earlier) })
    }
}
