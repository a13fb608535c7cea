//! Reviews a run's commit.

use serde_json::json;
use vouchsafe_agents::{Agent, Allowance, Budget, Observer, OpenError};
use vouchsafe_core::{
    assessment::{Baseline, Checked, Snapshot},
    fault::Cause,
    finding::{Effect, Finding, Layer},
    frozen::FrozenInputs,
    plugin::PluginKind,
    review::Review,
    row::{Row, Status},
    rule::Rule,
    turn::{AgentEvent, AgentInfo, Role},
};
use vouchsafe_host::error::{HostError, Result};

use super::{
    artifact::Artifact,
    browser,
    commit::Commit,
    conclusion, independence,
    inputs::ReviewInputs,
    items,
    kept::{KeptVerdict, Subject},
    panel, reproducer,
    session::Session,
};
use crate::{CheckContext, plugins};

/// Holds what is handed in for review. No field can hold the generator's transcript, messages or session.
#[derive(Clone, Copy)]
pub struct Submission<'a> {
    pub cycle: u32,
    pub snapshot: &'a Snapshot,
    pub checked: &'a Checked,
    pub baseline: Option<&'a Baseline>,
    /// These are this run's earlier reviews, oldest first.
    pub earlier: &'a [(&'a Snapshot, &'a Review)],
    pub allowance: Allowance,
}

/// Returns whatever stands in the review's way and can be known before any money is spent.
pub fn obstacle(context: &CheckContext) -> Option<Finding> {
    let first = context.spec.evaluator.as_ref()?;
    let mut obstacles = Vec::new();
    for name in candidates(context, first) {
        obstacles.push(*open_if_ready(context, &name).err()?);
    }
    obstacles.into_iter().next()
}

fn candidates(context: &CheckContext, first: &AgentInfo) -> Vec<String> {
    vouchsafe_agents::evaluators(&first.name, &context.frozen.settings, context.spec.generator.as_ref())
}

/// Opens an evaluator, unless it or the panel around it is known not to work.
fn open_if_ready(context: &CheckContext, name: &str) -> Result<Box<dyn Agent>, Box<Finding>> {
    let CheckContext { frozen, spec, cancel, .. } = context;
    let blocked = |rule, message: String, hint: String| {
        let finding = Finding::new(Layer::Semantic, Effect::Unavailable, rule, "evaluator", message);
        Box::new(finding.with_action(hint).with_cause(Cause::Setup))
    };
    let check = |name: &str| vouchsafe_agents::check(Role::Evaluator, name, &frozen.settings, cancel);
    let evaluator = check(name)
        .and_then(|_| vouchsafe_agents::open_as(Role::Evaluator, name, &frozen.settings))
        .map_err(|error| blocked(Rule::AgentUnavailable, error.message, error.hint))?;
    let mut families = vec![evaluator.info().family.clone()];
    for name in &frozen.contract.review.panel {
        let member = check(name).and_then(|_| vouchsafe_agents::open(name, &frozen.settings));
        let member = member.map_err(|OpenError { message, hint }| {
            blocked(Rule::ReviewUnavailable, format!("the panel is incomplete: {message}"), hint)
        })?;
        families.push(member.info().family.clone());
    }
    match independence::missing(frozen, spec.generator.as_ref(), &families) {
        Some(finding) => Err(Box::new(finding)),
        None => Ok(evaluator),
    }
}

pub fn review(context: &CheckContext, submission: &Submission, observer: Observer) -> Result<Review> {
    let plugins = plugins::check(context, PluginKind::Model, submission.cycle, &submission.snapshot.commit)?;
    let mut budget = Budget::new(submission.allowance);
    let review = match review_by_first_that_works(context, submission, &mut budget, observer) {
        Ok(review) => review,
        Err(error) => not_reviewed(submission, unavailable(error)?),
    };
    Ok(Review {
        findings: [plugins.findings, review.findings].concat(),
        commands: [plugins.commands, review.commands].concat(),
        usage: budget.spent,
        ..review
    })
}

fn review_by_first_that_works(
    context: &CheckContext,
    submission: &Submission,
    budget: &mut Budget,
    observer: Observer,
) -> Result<Review> {
    let first = context.spec.evaluator.clone().unwrap_or_default();
    // If none can work, the user is told of the run's own evaluator.
    let mut failure: Option<(String, Review)> = None;
    for name in candidates(context, &first) {
        let evaluator = match open_if_ready(context, &name) {
            Ok(evaluator) => evaluator,
            Err(obstacle) => {
                failure
                    .get_or_insert_with(|| (obstacle.message.clone(), not_reviewed(submission, *obstacle)));
                continue;
            }
        };
        let notice = failure.as_ref().map(|(why, _)| format!("{name} takes this review, because {why}"));
        if let Some(text) = notice.clone() {
            tracing::debug!(text);
            observer(&AgentEvent::Notice { text });
        }
        match review_by(context, submission, &*evaluator, budget, observer)? {
            (review, Some(why)) => _ = failure.get_or_insert((why, review)),
            (mut review, None) => {
                review.stand_in = notice.is_some().then(|| evaluator.info().clone());
                let note = |text| {
                    Finding::new(Layer::Semantic, Effect::Note, Rule::OtherEvaluator, "evaluator", text)
                };
                review.findings.extend(notice.map(note));
                return Ok(review);
            }
        }
    }
    Ok(failure.expect("the run's own evaluator is always a candidate").1)
}

/// Beside the review, returns why `evaluator` cannot work if it turned out not to, and answered nothing.
fn review_by(
    context: &CheckContext,
    submission: &Submission,
    evaluator: &dyn Agent,
    budget: &mut Budget,
    observer: Observer,
) -> Result<(Review, Option<String>)> {
    let CheckContext { frozen, spec, repo, workspace, .. } = context;
    let Submission { cycle, snapshot, checked, baseline, earlier, .. } = *submission;
    let others = panel::open(frozen)?;
    let panel = panel::with(evaluator, &others);
    let earlier: Vec<_> = earlier.iter().map(|(_, review)| *review).collect();
    let earlier_defects =
        earlier.iter().flat_map(|review| &review.defects).filter(|defect| defect.is_blocking());
    let earlier_defects: Vec<_> = earlier_defects.map(|defect| defect.id.clone()).collect();
    let other_family = frozen.contract.review.other_family;
    let subject = Subject {
        work: &format!("{} {} {other_family}", repo.tree_of(&spec.base)?, snapshot.tree),
        circumstances: json!(spec.generator.as_ref().filter(|_| other_family).map(|agent| &agent.family)),
        frozen,
        checked,
        panel: &panel,
    };
    let kept = KeptVerdict::of(&workspace.store().repository_folder(repo), &subject)?;
    if let Some(review) = kept.load(&earlier_defects) {
        return Ok((review, None));
    }

    let artifact = Commit::new(context, snapshot, cycle)?;
    if let Some(review) = lacking_deliverable(frozen, &artifact) {
        return Ok((review, None));
    }
    let logs = context.cycle_logs(cycle);
    let (mut open, reruns) = reproducer::reopen(&artifact, &earlier, &logs)?;
    let mut items = items::all(frozen, &checked.questions, &mut open);
    browser::mark(&mut items, frozen, checked);
    let (secrets, cancel) = (workspace.secrets().clone(), context.cancel);
    let inputs = ReviewInputs {
        frozen,
        artifact: &artifact,
        checked,
        baseline,
        items,
        open,
        cycle,
        logs,
        secrets,
        cancel,
    };

    let (mut all_answers, mut families) = (Vec::new(), Vec::new());
    for (position, &evaluator) in panel.iter().enumerate() {
        (context.announce)(&format!("review by {}", evaluator.info().name));
        let answers = Session { inputs: &inputs, evaluator, position }.run(budget, observer)?;
        families.push(independence::family(evaluator.info(), answers.observed_model.as_deref()));
        all_answers.push(answers);
    }
    let halt = all_answers[0].halt.as_ref().filter(|halt| halt.effect == Effect::Unavailable);
    let failure = halt.filter(|_| all_answers[0].rows.is_empty()).map(|halt| halt.message.clone());
    let first_fault =
        all_answers.iter().position(|member| member.halt.as_ref().is_some_and(|halt| halt.cause.is_some()));
    let mut review = conclusion::conclude(&inputs, all_answers);
    review.panel_fault = first_fault.is_some_and(|position| position > 0);
    review.commands.splice(..0, reruns);
    review.findings.extend(browser::limits(frozen, checked, &review));
    review.findings.extend(independence::missing(frozen, spec.generator.as_ref(), &families));
    // A defect that was confirmed stands, whoever was unavailable.
    let failure = failure.filter(|_| !review.findings.iter().any(|finding| finding.effect.is_defect()));
    let origin = format!("commit {} of run {}", snapshot.commit.short(), spec.id);
    kept.save(&review, &earlier_defects, origin, &inputs.secrets)?;
    Ok((review, failure))
}

/// What the user can fix blocks the run. Any other error is ours.
fn unavailable(error: HostError) -> Result<Finding> {
    let HostError::Refused { message, hint } = error else { return Err(error) };
    Ok(Finding::new(Layer::Semantic, Effect::Unavailable, Rule::ReviewUnavailable, "evaluator", message)
        .with_action(hint))
}

/// The open defects go on to the next review.
fn not_reviewed(submission: &Submission, reason: Finding) -> Review {
    let defects = submission.earlier.last().map(|(_, review)| review.defects.clone()).unwrap_or_default();
    Review { findings: vec![reason], defects, ..Review::default() }
}

/// No model is needed to see that the document is not there.
fn lacking_deliverable(frozen: &FrozenInputs, artifact: &dyn Artifact) -> Option<Review> {
    let path = frozen.contract.deliverable.as_deref()?.trim_start_matches("./");
    let is_there = match artifact.read(path) {
        Some(text) => !text.trim().is_empty(),
        None => artifact
            .files()
            .iter()
            .any(|file| std::path::Path::new(&file.path).starts_with(path) && file.removed.is_empty()),
    };
    let message = format!("the deliverable {path} is missing or empty");
    let row = Row {
        id: items::DELIVERABLE.to_owned(),
        status: Status::Fail,
        reason: message.clone(),
        ..Row::default()
    };
    let finding = Finding::new(Layer::Semantic, Effect::Rejects, Rule::MissingDeliverable, path, message)
        .with_action(format!("write the result to {path}"));
    (!is_there).then(|| Review { rows: vec![row], findings: vec![finding], ..Review::default() })
}
