//! Gives accepted work back to a generator, to bring it onto another base. It is then judged like any other.

use vouchsafe_core::{
    contract::{Contract, Criterion},
    finding::Finding,
    frozen::{FrozenInputs, HeldFile},
    id::{CommitId, RunId},
    row::Status,
    run::{Counters, EarlierWork},
    state::RunState,
    text::fenced,
};
use vouchsafe_host::{
    error::Result,
    git::Repo,
    site::Pool,
    store::{RunFolder, Store},
};

use crate::{
    new_run::{NewRun, RunRequest, carried_counters, create_run_from},
    queue::{PreviousRun, is_cut_short},
    run::{Run, keep_seed},
    run_files::inputs_in_force,
};

/// Work that nobody watches gets this many cycles to settle a conflict. After that, a person is asked.
pub const UNATTENDED_CYCLES: u32 = 2;

/// The change from `from` to `work` is to be brought onto `tip`.
#[derive(Default)]
pub struct Rework {
    pub from: CommitId,
    pub work: CommitId,
    pub tip: CommitId,
    /// This says why it does not fit as it is, such as "it conflicts with main in a.py".
    pub reason: String,
    pub findings: Vec<Finding>,
    /// The work broke these criteria of other contracts.
    pub broken: Vec<Criterion>,
    /// The work of these runs is in `tip`, and their commands must still pass.
    pub others: Vec<RunId>,
    /// Without it, the contract's own limit holds.
    pub max_cycles: Option<u32>,
}

/// Starts a run of the contract of `earlier`, whose worktree holds the merge. One that was cut short goes on instead.
pub fn start(store: &Store, repo: &Repo, earlier: &RunFolder, rework: Rework) -> Result<NewRun> {
    let state = earlier.state()?;
    let request = rework.request(store, repo, earlier, &state)?;
    if let Some(PreviousRun { folder, state }) = PreviousRun::of(store, &request)? {
        let is_same = state.spec.base == rework.tip
            && state.spec.earlier_work.as_ref().is_some_and(|earlier| earlier.commit == rework.work);
        if is_same && is_cut_short(&state) {
            return Ok(NewRun::Started(Box::new(Run::resume(store, folder, Default::default())?)));
        }
    }
    let carried = match carried_counters(store, &request)? {
        Ok(carried) => carried,
        Err(spent) => return Ok(NewRun::Spent(spent)),
    };
    let folder = store.create_run()?;
    Pool::open(store)?.lend(repo, &folder.id, &request.frozen)?;
    let run = rework.create(store, folder, (request, carried), &state, None)?;
    Ok(NewRun::Started(Box::new(run)))
}

impl Rework {
    /// Returns the request of the run `earlier`, on the new base and with what the merge adds to its contract.
    pub(crate) fn request(
        &self,
        store: &Store,
        repo: &Repo,
        earlier: &RunFolder,
        state: &RunState,
    ) -> Result<RunRequest> {
        let (spec, mut frozen) = (&state.spec, inputs_in_force(earlier, state)?);
        frozen.original_contract = Some(earlier.frozen(&spec.frozen_hash)?.own_contract().clone());
        frozen.settings.limits.max_cycles = self.max_cycles.unwrap_or(frozen.settings.limits.max_cycles);
        let conflicts = repo.with_temporary_objects()?.combine(&self.from, &self.work, &self.tip)?.conflicts;
        let mut addition = Contract { context: self.note(&conflicts), ..Contract::default() };
        for criterion in &self.broken {
            add_criterion(&mut addition, &frozen.contract, "LANDED", criterion);
        }
        for other in &self.others {
            add_commands_of(&store.run(other), &mut addition, &mut frozen)?;
        }
        add_to_contract(&mut frozen, addition);
        Ok(RunRequest {
            repo: repo.clone(),
            base: self.tip.clone(),
            head: None,
            frozen,
            contract_path: spec.contract_path.clone(),
            generator: spec.generator.clone(),
            evaluator: spec.evaluator.clone(),
            fresh: false,
            notices: vec![format!("This run goes on from the work of run {}, as {}.", spec.id, self.reason)],
        })
    }

    pub(crate) fn create(
        &self,
        store: &Store,
        folder: RunFolder,
        (request, carried): (RunRequest, Counters),
        earlier: &RunState,
        combined_with: Option<Vec<RunId>>,
    ) -> Result<Run> {
        let repo = folder.objects_over(&request.repo)?;
        let merged = repo.combine(&self.from, &self.work, &self.tip)?.tree;
        let before = earlier.spec.earlier_work.iter().flat_map(|work| &work.runs);
        let earlier_work = EarlierWork {
            runs: before.chain([&earlier.spec.id]).cloned().collect(),
            commit: self.work.clone(),
            seed: keep_seed(&repo, &folder.id, &self.tip, &merged)?,
            messages: earlier.interventions.messages.clone(),
            combined_with,
        };
        create_run_from(store, folder, request, carried, Some(earlier_work))
    }

    fn note(&self, conflicts: &[String]) -> String {
        let mut note = format!(
            "## Earlier work\nThis task was done once, on an older commit. That work is merged into the worktree, \
             uncommitted, but {}. Fix that, and keep both the earlier work and what others have changed since.",
            self.reason
        );
        if !conflicts.is_empty() {
            note += &format!("\n\nResolve the conflicts in:\n{}", fenced(&conflicts.join("\n")));
        }
        for finding in self.findings.iter().filter(|finding| finding.effect.is_defect()) {
            let detail = finding.detail.as_deref().map(fenced).unwrap_or_default();
            note += &format!("\n\n{}\n{detail}", finding.message);
        }
        note
    }
}

/// Adds the commands of another run, with what they need in order to run.
fn add_commands_of(other: &RunFolder, addition: &mut Contract, frozen: &mut FrozenInputs) -> Result<()> {
    let state = other.state()?;
    let theirs = inputs_in_force(other, &state)?;
    let rows = state.cases().next_back().into_iter().flat_map(|(_, case)| &case.checked.rows);
    // A person may have accepted that work although a command failed.
    let excused: Vec<_> =
        rows.filter(|row| row.settled_status() != Status::Pass).map(|row| &row.id).collect();
    for (criterion, check) in theirs.contract.all_checks().filter(|(it, _)| !excused.contains(&&it.id)) {
        if frozen.contract.all_checks().chain(addition.all_checks()).any(|(_, own)| own == check) {
            continue;
        }
        let id = add_criterion(addition, &frozen.contract, "OTHER", criterion);
        let files = theirs.held_out.iter().filter(|file| file.criterion == criterion.id);
        frozen.held_out.extend(files.map(|file| HeldFile { criterion: id.clone(), ..file.clone() }));
        addition.allow_flaky.extend(theirs.contract.allow_flaky.contains(&criterion.id).then_some(id));
    }
    let is_criterion = |name: &String| theirs.contract.criteria.iter().any(|criterion| criterion.id == *name);
    addition
        .allow_flaky
        .extend(theirs.contract.allow_flaky.iter().filter(|name| !is_criterion(name)).cloned());
    addition.setup.get_or_insert_default().extend_from_slice(theirs.setup());
    addition.pass_env.extend(theirs.contract.pass_env);
    addition.services.extend(theirs.contract.services);
    extend_with_new(&mut frozen.settings.sandbox.hide, &theirs.settings.sandbox.hide);
    Ok(())
}

/// Returns the id that the criterion got.
fn add_criterion(addition: &mut Contract, own: &Contract, prefix: &str, criterion: &Criterion) -> String {
    let is_free = |id: &String| own.criteria.iter().chain(&addition.criteria).all(|known| known.id != *id);
    let id = (1..).map(|number| format!("{prefix}{number}")).find(is_free).unwrap_or_default();
    addition.criteria.push(Criterion { id: id.clone(), line: None, ..criterion.clone() });
    id
}

/// The addition is also kept apart, so that the user's own contract can still be compared and revised.
pub(crate) fn add_to_contract(frozen: &mut FrozenInputs, addition: Contract) {
    frozen.original_contract = Some(frozen.own_contract().clone());
    let mut setup = frozen.setup().to_vec();
    extend_with_new(&mut setup, addition.setup.as_deref().unwrap_or_default());
    if setup != frozen.setup() {
        frozen.contract.setup = Some(setup);
    }
    let contract = &mut frozen.contract;
    contract.context = format!("{}\n\n{}", contract.context, addition.context).trim().to_owned();
    contract.criteria.extend_from_slice(&addition.criteria);
    extend_with_new(&mut contract.pass_env, &addition.pass_env);
    extend_with_new(&mut contract.allow_flaky, &addition.allow_flaky);
    for (name, service) in &addition.services {
        contract.services.entry(name.clone()).or_insert_with(|| service.clone());
    }
    frozen.additions.push(addition);
}

pub(crate) fn extend_with_new(own: &mut Vec<String>, others: &[String]) {
    for other in others {
        if !own.contains(other) {
            own.push(other.clone());
        }
    }
}
