//! Lets a person steer a run, edit its work, change its generator or overrule its findings.

use std::{collections::BTreeMap, thread};

use vouchsafe_core::{
    agent_ref::AgentRef,
    assessment::Checked,
    case::Case,
    event::Event,
    finding::{Effect, Finding},
    intervention::{Message, Overruling},
    rule::Rule,
    settings::{AgentSettings, Settings},
    state::{Cycle, RunState},
    text::list,
    turn::{AgentInfo, Role},
    verdict::StopReason,
};
use vouchsafe_host::{
    cancel::POLL,
    error::{HostError, Result},
    files,
    site::SiteRole,
    store::{Journal, Request, RunFolder},
};

use vouchsafe_report::quoted;

use crate::{
    reporting,
    run::Run,
    run_files::{GENERATOR_SITE, chosen_generator_file},
};

/// Names every objection at once, or the verdict itself where no finding carries it.
const ALL: &str = "all";

pub struct Steer {
    pub text: String,
    /// It interrupts the turn that is under way.
    pub now: bool,
    pub from_agent: bool,
}

/// Returns once the message is in the journal, whether or not the run is running.
pub fn steer(folder: &RunFolder, Steer { text, now, from_agent }: Steer) -> Result<()> {
    let pending = folder.inbox().post(Request::Steer { text: text.clone(), now, from_agent })?;
    while pending.is_waiting() && folder.is_driven() {
        thread::sleep(POLL);
    }
    if !pending.is_waiting() {
        return Ok(());
    }
    let state = folder.state().inspect_err(|_| pending.discard())?;
    if state.accepted().is_some() || state.spec.is_verify() {
        pending.discard();
        let hint = match state.spec.is_verify() {
            true => "`verify` has no generator".to_owned(),
            false => format!("reopen it: vouchsafe resume {} --feedback {}", folder.id, quoted(&text)),
        };
        return Err(HostError::refused(format!("run {} has no turn to come", folder.id), hint));
    }
    // If a supervisor has come meanwhile, it finds the request.
    let Ok(mut journal) = Journal::open(folder, reporting::secrets(folder, &state).into()) else {
        return Ok(());
    };
    journal
        .append(Event::Steered(Message { id: pending.id.clone(), text, from_agent }))
        .map(|_| pending.discard())
}

/// Holds another generator for a run, as the config now defines it. Nothing is stored until it is installed.
pub struct ChosenGenerator {
    pub info: AgentInfo,
    /// These are the run's settings, with this agent added.
    pub settings: Settings,
    definition: BTreeMap<String, AgentSettings>,
}

impl ChosenGenerator {
    pub fn new(folder: &RunFolder, name: &str, current: &Settings) -> Result<Self> {
        let spec = folder.state()?.spec;
        let mut settings = folder.frozen(&spec.frozen_hash)?.settings;
        let key = |name: &str| AgentRef::parse(name, &current.agents).name.to_owned();
        let definition: BTreeMap<_, _> =
            current.agents.clone().into_iter().filter(|(known, _)| *known == key(name)).collect();
        let is_evaluators = spec.evaluator.iter().any(|evaluator| key(&evaluator.name) == key(name));
        if is_evaluators && definition.iter().any(|(name, agent)| settings.agents.get(name) != Some(agent)) {
            let message = format!(
                "`{}` is this run's evaluator too, and has been changed since the run began",
                key(name)
            );
            return Err(HostError::refused(
                message,
                "define the generator under another name, or run the contract again",
            ));
        }
        settings.agents.extend(definition.clone());
        let agent = vouchsafe_agents::open_as(Role::Generator, name, &settings)
            .map_err(|error| HostError::refused(error.message, error.hint))?;
        Ok(Self { info: agent.info().clone(), settings, definition })
    }

    /// Opens the run anew, since its worktrees and its journal must know this agent's secrets.
    pub fn install(&self, run: Run) -> Result<Run> {
        let (store, folder) = (run.store.clone(), run.folder.clone());
        files::replace(&chosen_generator_file(&folder), serde_json::json!(self.definition).to_string())?;
        drop(run);
        Run::open(&store, folder)
    }
}

impl Run {
    /// Returns whether the worktree holds work that no snapshot has. Unless `insisting` is set, only work that must
    /// be the user's counts.
    pub fn has_edits(&self, insisting: bool) -> Result<bool> {
        let state = self.state();
        let is_at_rest = state
            .outcome
            .as_ref()
            .is_some_and(|outcome| outcome.stop_reason != StopReason::User || !state.cycles.is_empty())
            && !state.turn_unfinished
            && state.cycles.last().is_none_or(|cycle| cycle.snapshot.is_some());
        let has_worktree = crate::extras(&self.store, &self.folder, &state).worktree.is_some();
        if !has_worktree || state.spec.is_verify() || state.accepted().is_some() || !(insisting || is_at_rest)
        {
            return Ok(false);
        }
        let site = self.workspace.site(GENERATOR_SITE, SiteRole::Generator)?;
        if !site.worktree().is_filled() {
            return Ok(false);
        }
        let tree = site.snapshot()?;
        Ok(tree != self.repo.tree_of(state.latest_commit())?
            && tree != self.repo.tree_of(&state.spec.base)?)
    }

    /// Until its first turn a run starts from its base at each attempt, which would undo the user's edits.
    pub fn keep_early_edits(&self) -> Result<()> {
        if self.state().cycles.is_empty() && self.has_edits(false)? {
            self.seed(self.workspace.site(GENERATOR_SITE, SiteRole::Generator)?.snapshot()?)?;
        }
        Ok(())
    }

    /// `names` are ids or subjects of findings, or `all`. Once no objection is left, the work is delivered.
    pub fn overrule(&self, names: &[String], reason: &str) -> Result<Ruling> {
        let state = self.state();
        let refuse =
            |what: &str, hint: &str| Err(HostError::refused(format!("run {} {what}", state.spec.id), hint));
        let Some(outcome) = state.outcome.as_ref().filter(|outcome| outcome.verdict.is_some()) else {
            return refuse("has no verdict to overrule", "`vouchsafe resume` takes it to one");
        };
        if outcome.is_accepted() {
            return refuse("is accepted already", "`vouchsafe land` merges it");
        }
        let Some(commit) = &outcome.commit else {
            return refuse("has no checked commit to accept", "`vouchsafe resume` goes on with it");
        };
        if self.repo.tree_of(commit)? == self.repo.tree_of(&state.spec.base)? {
            return refuse(
                "changed nothing, so there is nothing to accept",
                "`vouchsafe resume --answer -` goes on with it",
            );
        }
        if self.has_edits(false)? {
            return refuse(
                "has edits in its worktree that were never checked",
                "`vouchsafe resume` checks them first",
            );
        }
        let objections = state.objections();
        let names_it = |name: &String, finding: &Finding| {
            [ALL, finding.id.as_str(), &finding.subject].contains(&name.as_str())
        };
        if let Some(unknown) =
            names.iter().find(|name| *name != ALL && !objections.iter().any(|it| names_it(name, it)))
        {
            let ids: Vec<_> = objections.iter().map(|finding| finding.id.as_str()).chain([ALL]).collect();
            return refuse(
                &format!("has no standing finding `{unknown}`"),
                &format!("name one of: {}", list(&ids, 20)),
            );
        }
        let (named, left): (Vec<&Finding>, Vec<_>) =
            objections.iter().partition(|it| names.iter().any(|name| names_it(name, it)));
        let ids = named.iter().map(|finding| finding.id.as_str()).chain(named.is_empty().then_some(ALL));
        let overrulings =
            ids.map(|id| Overruling { finding: id.to_owned(), reason: reason.to_owned() }).collect();
        let accepted = left.is_empty();
        // Work that was due for its review, and could not get one, is the person's to accept.
        let is_kept_from_review = |(cycle, case): (&Cycle, Case)| {
            case.contract.wants_review()
                && case.review.is_none()
                && !case.awaits_review()
                && cycle.overruled_after.is_none()
        };
        if accepted && state.cases().next_back().is_some_and(is_kept_from_review) {
            if state.cycles.last().is_some_and(|cycle| cycle.checked.is_none()) {
                return refuse(
                    "has a later attempt that was never checked",
                    "`vouchsafe resume` checks it first",
                );
            }
            return Ok(Ruling::NeedsReview(overrulings));
        }
        let branch = (accepted && !state.spec.is_verify()).then(|| self.deliver(commit)).transpose()?;
        self.recorder.record_quietly(Event::Overruled { overrulings, accepted, branch })?;
        Ok(Ruling::Recorded)
    }
}

pub enum Ruling {
    Recorded,
    /// These findings kept the work from its review. Nothing is recorded until the run is resumed with them.
    NeedsReview(Vec<Overruling>),
}

/// Tells the evaluator which findings a person has set aside, so that it does not hold them against the work.
pub(crate) fn with_overrulings(checked: &Checked, state: &RunState) -> Checked {
    let mut checked = checked.clone();
    for finding in &mut checked.findings {
        let mut overrulings = state.interventions.overrulings.iter();
        if let Some(overruling) = overrulings.rfind(|it| it.finding == finding.id.as_str()) {
            let message = format!(
                "The user has ruled that this is no fault of the work: {} Their reason: “{}”",
                finding.message, overruling.reason
            );
            *finding = Finding::new(finding.layer, Effect::Note, Rule::Overruled, &finding.subject, message);
        }
    }
    checked
}
