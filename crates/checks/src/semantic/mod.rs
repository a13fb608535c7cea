//! Layer 4: an evaluator in a fresh context, whose evidence is checked and whose rows code turns into a verdict.

mod agenda;
mod artifact;
mod bind;
mod brief;
pub mod calibration;
mod choice;
mod citation;
mod commit;
mod eyes;
mod hearing;
mod independence;
mod kept;
pub mod library;
mod loose;
mod reproducer;
mod ruling;
mod testimony;

use vouchsafe_agents::{Agent, Allowance, Observer};
use vouchsafe_core::{
    assessment::{Checked, Snapshot},
    finding::{Effect, Finding, Layer},
    frozen::FrozenInputs,
    plugin::PluginKind,
    review::Review,
    row::{Row, Status},
};
use vouchsafe_host::error::{HostError, Result};

use self::{
    artifact::Artifact,
    commit::Commit,
    hearing::{Hearing, Purse},
    kept::Shelf,
};
pub use self::{
    bind::{amend, bind, bind_rubrics},
    loose::{Files, Sitting, without_keys},
};
use crate::{CheckContext, plugins};

/// What is handed in for review. No field can hold the generator's transcript, messages or session.
#[derive(Clone, Copy)]
pub struct Submission<'a> {
    pub cycle: u32,
    pub snapshot: &'a Snapshot,
    pub checked: &'a Checked,
    /// This run's earlier reviews, oldest first.
    pub earlier: &'a [(&'a Snapshot, &'a Review)],
    pub allowance: Allowance,
}

/// Whatever stands in the review's way and can be known before any money is spent.
pub fn obstacle(context: &CheckContext) -> Option<Finding> {
    let CheckContext { frozen, spec, .. } = context;
    let evaluator = spec.evaluator.as_ref()?;
    match open_panel(frozen) {
        Ok(others) => {
            let judges = others.iter().map(|other| other.info()).chain([evaluator]);
            let families: Vec<_> = judges.map(|judge| judge.family.clone()).collect();
            independence::missing(frozen, spec.generator.as_ref(), &families)
        }
        Err(error) => unavailable(error).ok(),
    }
}

pub fn review(
    context: &CheckContext,
    submission: &Submission,
    evaluator: &dyn Agent,
    observer: Observer,
) -> Result<Review> {
    let plugins = plugins::check(context, PluginKind::Model, submission.cycle, &submission.snapshot.commit)?;
    let mut purse = Purse::new(submission.allowance);
    let review = match obstacle(context) {
        Some(obstacle) => not_held(submission, obstacle),
        None => hold(context, submission, evaluator, &mut purse, observer)
            .or_else(|error| unavailable(error).map(|finding| not_held(submission, finding)))?,
    };
    Ok(Review {
        findings: [plugins.findings, review.findings].concat(),
        commands: [plugins.commands, review.commands].concat(),
        usage: purse.spent,
        ..review
    })
}

fn hold(
    context: &CheckContext,
    submission: &Submission,
    evaluator: &dyn Agent,
    purse: &mut Purse,
    observer: Observer,
) -> Result<Review> {
    let CheckContext { frozen, spec, repo, workspace, .. } = context;
    let Submission { cycle, snapshot, checked, earlier, .. } = *submission;
    let others = open_panel(frozen)?;
    let panel = seat(evaluator, &others);
    let work =
        format!("{} {} {}", repo.tree_of(&spec.base)?, snapshot.tree, frozen.contract.review.other_family);
    let shelf =
        Shelf::new(&workspace.store().repository_folder(repo), &work, frozen, &checked.questions, &panel);
    if let Some(review) = shelf.recall() {
        return Ok(review);
    }

    let artifact = Commit::new(context, snapshot, cycle)?;
    if let Some(review) = lacking_deliverable(frozen, &artifact) {
        return Ok(review);
    }
    let logs = context.cycle_logs(cycle);
    let earlier: Vec<_> = earlier.iter().map(|(_, review)| *review).collect();
    let (mut open, reruns) = reproducer::reopen(&artifact, &earlier, &logs)?;
    let mut items = agenda::items(frozen, &checked.questions, &mut open);
    eyes::mark(&mut items, frozen, checked);
    let secrets = workspace.secrets().clone();
    let hearing = Hearing {
        frozen,
        artifact: &artifact,
        checked,
        items,
        open,
        cycle,
        logs,
        secrets,
        cancel: context.cancel,
    };

    let (mut testimonies, mut families) = (Vec::new(), Vec::new());
    for (seat, judge) in panel.iter().enumerate() {
        (context.announce)(&format!("review by {}", judge.info().name));
        let testimony = hearing.hear(*judge, seat, purse, observer)?;
        families.push(independence::family(judge.info(), testimony.observed_model.as_deref()));
        testimonies.push(testimony);
    }
    let mut review = ruling::conclude(&hearing, testimonies);
    review.commands.splice(..0, reruns);
    review.findings.extend(eyes::limits(frozen, checked, &review));
    review.findings.extend(independence::missing(frozen, spec.generator.as_ref(), &families));
    shelf.keep(
        &review,
        format!("commit {} of run {}", snapshot.commit.short(), spec.id),
        &hearing.secrets,
    )?;
    Ok(review)
}

fn seat<'a>(evaluator: &'a dyn Agent, others: &'a [Box<dyn Agent>]) -> Vec<&'a dyn Agent> {
    let others = others.iter().map(AsRef::as_ref).filter(|other| other.info().name != evaluator.info().name);
    [evaluator].into_iter().chain(others).collect()
}

fn open_panel(frozen: &FrozenInputs) -> Result<Vec<Box<dyn Agent>>> {
    let open = |name: &String| {
        vouchsafe_agents::open(name, &frozen.settings)
            .map_err(|error| HostError::refused(format!("the panel is incomplete: {error}"), error.hint))
    };
    frozen.contract.review.panel.iter().map(open).collect()
}

/// What the user can put right blocks the run. Any other error is ours.
fn unavailable(error: HostError) -> Result<Finding> {
    let HostError::Refused { message, hint } = error else { return Err(error) };
    Ok(Finding::new(Layer::Semantic, Effect::Unavailable, "review-unavailable", "evaluator", message)
        .with_action(hint))
}

/// The open defects go on to the next review.
fn not_held(submission: &Submission, reason: Finding) -> Review {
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
        id: agenda::DELIVERABLE.to_owned(),
        status: Status::Fail,
        reason: message.clone(),
        ..Row::default()
    };
    let finding = Finding::new(Layer::Semantic, Effect::Rejects, "missing-deliverable", path, message)
        .with_action(format!("write the result to {path}"));
    (!is_there).then(|| Review { rows: vec![row], findings: vec![finding], ..Review::default() })
}
