//! Gives work that could not land back to its generator, as a new run on the branch as it now is.

use vouchsafe_core::{
    contract::{Contract, Criterion},
    id::RunId,
    text::fenced,
};

use super::{accepted::Accepted, destination::tip_of, outcome::Refusal};
use crate::{
    context::Context,
    failure::Result,
    new_run::{NewRun, RunRequest, create_run},
};

const ADDED_CRITERION: &str = "LANDED";
const ADDED_CONTEXT: &str = "## Earlier work\nThis task was done once, on an older commit.";

/// Removes what sending it back has added to `original`.
pub(crate) fn without_additions(mut contract: Contract, original: &Contract) -> Contract {
    if let Some((own, _)) = contract.context.split_once(ADDED_CONTEXT) {
        contract.context = own.trim().to_owned();
        contract.criteria.retain(|criterion| !criterion.id.starts_with(ADDED_CRITERION));
        contract.may_change_tests.truncate(original.may_change_tests.len());
    }
    contract
}

/// Starts a run with the frozen inputs of `refused`, whose worktree holds the earlier work merged with `branch`.
/// Returns `None` if no generator could help.
pub fn send_back(
    context: &Context,
    branch: &str,
    refused: &RunId,
    refusal: &Refusal,
) -> Result<Option<NewRun>> {
    if !refusal.is_fixable {
        return Ok(None);
    }
    let (repo, folder) = (context.repo()?, context.store.run(refused));
    let Ok(earlier) = Accepted::of(folder.clone(), folder.state()?) else { return Ok(None) };
    // Other work may have landed after this was refused, so it is combined anew.
    let (spec, tip) = (&earlier.state.spec, tip_of(&repo, branch)?);
    let start = earlier.start(&repo, &tip)?;
    let conflicts = repo.with_temporary_objects()?.combine(start, &earlier.commit, &tip)?.conflicts;
    let mut frozen = earlier.frozen()?;
    add_refusal(&mut frozen.contract, refusal, &conflicts);
    let request = RunRequest {
        repo: repo.clone(),
        base: tip.clone(),
        head: None,
        frozen,
        contract_path: spec.contract_path.clone(),
        generator: spec.generator.clone(),
        evaluator: spec.evaluator.clone(),
        fresh: false,
        notices: vec![format!("This run fixes the work of run {refused}, which could not land on {branch}.")],
    };
    let started = create_run(&context.store, request)?;
    if let NewRun::Started(run) = &started {
        run.seed(run.repo.combine(start, &earlier.commit, &tip)?.tree)?;
    }
    Ok(Some(started))
}

fn add_refusal(contract: &mut Contract, refusal: &Refusal, conflicts: &[String]) {
    for criterion in &refusal.broken {
        let mut ids = (1..).map(|number| format!("{ADDED_CRITERION}{number}"));
        let id = ids.find(|id| contract.criteria.iter().all(|own| own.id != *id)).unwrap_or_default();
        contract.criteria.push(Criterion { id, line: None, ..criterion.clone() });
    }
    let mut note = format!(
        "{ADDED_CONTEXT} That work is merged into the worktree, \
         uncommitted, but {}. Fix that, and keep both the earlier work and what others have changed since.",
        refusal.reason
    );
    if !conflicts.is_empty() {
        note += &format!("\n\nResolve the conflicts in:\n{}", fenced(&conflicts.join("\n")));
    }
    for finding in refusal.findings.iter().filter(|finding| finding.effect.is_defect()) {
        let detail = finding.detail.as_deref().map(fenced).unwrap_or_default();
        note += &format!("\n\n{}\n{detail}", finding.message);
    }
    contract.context = format!("{}\n\n{note}", contract.context).trim().to_owned();
}
