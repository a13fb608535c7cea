//! Takes up a stored run or queue, with what the user has decided about it.

use std::path::PathBuf;

use vouchsafe_core::{
    event::Resumption, intervention::Overruling, queue::QueueLimits, settings::Settings, state::RunState,
    text::list, turn::Role, verdict::StopReason,
};
use vouchsafe_host::store::{FleetCopy, QueueFolder, RunFolder};

use crate::{
    config,
    context::Context,
    failure::{Failure, Result},
    intervention::{ChosenGenerator, Ruling},
    queue::{current_state, edited_tasks},
    queue_options::QueueOptions,
    request_builder::BudgetLimits,
    revision::{ContractChange, Draft},
    run::Run,
    run_files::is_edited,
    status::Status,
};

/// The default only continues the run.
#[derive(Default, PartialEq)]
pub struct ResumeRequest {
    pub add_cycles: Option<u32>,
    /// An answer or feedback gives the generator another turn.
    pub message: Option<String>,
    pub generator: Option<String>,
    /// This config file defines that generator.
    pub config: Option<PathBuf>,
    /// The worktree is checked as it is now, even if a turn was cut short.
    pub edits: bool,
    pub may_change_tests: Vec<String>,
    pub contract: ContractChange,
    pub overrule: Option<Overrule>,
    pub budget: BudgetLimits,
}

#[derive(PartialEq)]
pub struct Overrule {
    /// Each is the id or the subject of a finding, or `all`.
    pub findings: Vec<String>,
    pub reason: String,
}

/// The caller drives the run, where there is one.
pub enum Resumed {
    /// The work is accepted already, and nothing is left to do.
    Accepted(Box<RunState>),
    /// It has its outcome, but its supervisor died before the report was written.
    Concluding(Box<Run>),
    Overruled(Box<Run>),
    Reopened {
        run: Box<Run>,
        has_edits: bool,
        /// These lines show what has changed, if the contract was revised.
        changes: Option<Vec<String>>,
    },
}

pub fn run(context: &Context, folder: &RunFolder, request: ResumeRequest) -> Result<Resumed> {
    let open = || Run::open(&context.store, folder.clone()).map(Box::new);
    let (mut state, is_plain) = (folder.state()?, request == ResumeRequest::default());
    let draft = Draft::of(context, folder, &state, &request.contract)?;
    if let Some(Overrule { findings, reason }) = &request.overrule {
        let run = open()?;
        let Ruling::NeedsReview(overrulings) = run.overrule(findings, reason)? else {
            return Ok(Resumed::Overruled(run));
        };
        drop(run);
        return reopen(context, folder, &state, request, None, overrulings);
    }
    if let Some(outcome) = &state.outcome {
        let is_unreported = !state.concluded && outcome.stop_reason != StopReason::User;
        let stands = outcome.is_accepted() && request.message.is_none() && draft.is_none();
        if is_unreported && (is_plain || stands) {
            return Ok(Resumed::Concluding(open()?));
        }
        if stands {
            if !is_plain {
                context.warn(
                    "the run is accepted already; only --feedback or a changed contract reopens it",
                    None,
                );
            }
            return Ok(Resumed::Accepted(Box::new(state)));
        }
    }
    // `follow` pushes a repair once, so further work on it would never reach the pull request.
    if state.spec.contract.is_repair() && state.landing.is_some() {
        return Err(Failure::input(
            format!("run {} is a repair that is pushed already", folder.id),
            "ask for the change in a comment on the pull request, or resume the task's own run",
        ));
    }
    state.spec.limits.max_cycles = draft.as_ref().map_or(state.spec.limits.max_cycles, Draft::max_cycles);
    check_room_for_turn(context, &state, &request)?;
    reopen(context, folder, &state, request, draft, Vec::new())
}

pub fn warn_if_edited(context: &Context, folder: &RunFolder) -> Result<()> {
    let (spec, id) = (folder.state()?.spec, &folder.id);
    let Some(path) = &spec.contract_path else { return Ok(()) };
    if folder.frozen(&spec.frozen_hash).is_ok_and(|frozen| is_edited(&spec.repository, path, &frozen)) {
        let hint = match spec.is_verify() || folder.placement()?.is_some() {
            true => "to go by the file, run it again".into(),
            false => format!("to go by the file, and keep the work: vouchsafe resume {id} --reload"),
        };
        context
            .warn(format!("{path} has been edited, and run {id} goes by the contract as it was"), Some(hint));
    }
    Ok(())
}

fn reopen(
    context: &Context,
    folder: &RunFolder,
    state: &RunState,
    request: ResumeRequest,
    draft: Option<Draft>,
    overrulings: Vec<Overruling>,
) -> Result<Resumed> {
    let config_file = request.config.as_deref();
    let handover = context.fleet.take_over(context, folder, request.generator.as_deref(), config_file)?;
    let mut run = Run::open(&context.store, folder.clone())?;
    let mut generator = None;
    if let Some(name) = &request.generator {
        let current = config::load(context, Some(run.repo.root()), config_file)?;
        generator = Some(ChosenGenerator::new(folder, name, &current.settings)?);
    }
    // A revision may put files back in the worktree, so the user's edits are taken first.
    let has_edits = (request.message.is_none() || draft.is_some()) && run.has_edits(request.edits)?;
    if request.edits && !has_edits {
        let hint = format!("`vouchsafe status {} --json` names the worktree, if there is one", folder.id);
        return Err(Failure::input(format!("run {} has no edits that are not checked", folder.id), hint));
    }
    let changes = draft.as_ref().map(|draft| draft.changes.clone());
    let resumption = Resumption {
        add_cycles: request.add_cycles.unwrap_or(0),
        may_change_tests: request.may_change_tests,
        message: request.message,
        generator: generator.as_ref().map(|chosen| chosen.info.clone()),
        edits: has_edits,
        max_time: request.budget.time,
        max_cost: request.budget.cost,
        max_tokens: request.budget.tokens,
        handover: handover.map(Box::new),
        revision: draft.map(|draft| draft.store(folder)).transpose()?,
        overrulings,
    };
    let settings = generator.as_ref().map_or(&run.frozen().settings, |chosen| &chosen.settings);
    check_enforceable(state, &resumption, settings)?;
    if let Some(chosen) = generator {
        run = chosen.install(run)?;
    }
    // Without a message, edits were looked for above.
    if resumption.message.is_some() && !has_edits {
        run.keep_early_edits()?;
    }
    run.reopen(resumption)?;
    // The worktrees and the masking of secrets follow the contract.
    if changes.is_some() {
        drop(run);
        run = Run::open(&context.store, folder.clone())?;
    }
    Ok(Resumed::Reopened { run: Box::new(run), has_edits, changes })
}

pub fn warn_of_edited_tasks(context: &Context, folder: &QueueFolder) -> Result<()> {
    let paths = edited_tasks(&context.store, folder, &current_state(&context.store, folder)?);
    if !paths.is_empty() {
        let message = format!(
            "queue {} goes by its contracts as they were; edited since: {}",
            folder.id,
            list(&paths, 10)
        );
        let hint = "to go by the files, run their folder again; `resume` with a task's name and --reload keeps its work";
        context.warn(message, Some(hint.into()));
    }
    Ok(())
}

/// Returns the limits that a queue goes on with, unless they would stop it again at once.
pub fn queue_limits(folder: &QueueFolder, options: QueueOptions) -> Result<QueueLimits> {
    let state = folder.state()?;
    let (limits, used) = (options.limits(Some(state.limits.clone())), state.usage());
    if used.reaches(limits.max_cost, limits.max_tokens)
        && state.finished
        && state.halt == Some(StopReason::Cost)
    {
        let message = format!("queue {} has spent its budget: {used}", folder.id);
        return Err(Failure::new(
            Status::Blocked,
            message,
            Some("give it a higher --max-cost or --max-tokens".into()),
        ));
    }
    Ok(limits)
}

fn check_room_for_turn(context: &Context, state: &RunState, request: &ResumeRequest) -> Result<()> {
    let (id, has_message) = (&state.spec.id, request.message.is_some());
    if state.spec.is_verify() && (has_message || request.generator.is_some()) {
        return Err(Failure::input(
            format!("run {id} only verified existing work, and has no generator"),
            "`vouchsafe run` has one",
        ));
    }
    let is_spent = state.accepted().is_none() && state.cycle_number() >= state.cycles_allowed();
    if has_message && is_spent && request.add_cycles.is_none() {
        return Err(Failure::input(
            format!("run {id} has no cycle left for another turn"),
            "add --add-cycles 1",
        ));
    }
    if request.generator.is_some() && is_spent && request.add_cycles.is_none() {
        context.warn("no cycle is left for that generator; --add-cycles 1 gives it a turn", None);
    }
    Ok(())
}

/// A limit that an agent cannot be held to is refused, as it is at the start of a run.
fn check_enforceable(state: &RunState, resumption: &Resumption, settings: &Settings) -> Result<()> {
    if resumption.max_cost.is_none() && resumption.max_tokens.is_none() {
        return Ok(());
    }
    let mut settings = settings.clone();
    (settings.limits.max_cost, settings.limits.max_tokens) = (resumption.max_cost, resumption.max_tokens);
    let generator = resumption.generator.as_ref().or(state.spec.generator.as_ref());
    for (role, agent) in [(Role::Generator, generator), (Role::Evaluator, state.spec.evaluator.as_ref())] {
        if let Some(agent) = agent {
            vouchsafe_agents::open_as(role, &agent.name, &settings)?;
        }
    }
    Ok(())
}
