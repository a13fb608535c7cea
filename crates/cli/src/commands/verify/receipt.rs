//! `vouchsafe verify --receipt`: judges a commit again, by the bar that its receipt records.

use vouchsafe_core::{id::Oid, receipt::Receipt};
use vouchsafe_supervisor::RunRequest;

use crate::{
    failure::{Failure, Result},
    order::{Desk, Source},
};

pub fn order(desk: &Desk, commit: &Oid) -> Result<RunRequest> {
    let Receipt { mut contract, base, run, verdict, overruled, contract_hash, rubrics, .. } =
        vouchsafe_supervisor::receipt::read(&desk.repo, commit)?;
    let recorded = verdict.map_or("no verdict".into(), |verdict| verdict.to_string());
    let ruling = if overruled { " (accepted by a person)" } else { "" };
    let mut notices = vec![format!(
        "The receipt of run {run} records {recorded}{ruling}, for the contract with hash {contract_hash}."
    )];
    let count = contract.criteria.len();
    contract.criteria.retain(|criterion| !criterion.is_held_out());
    if contract.criteria.len() < count {
        notices
            .push("Its held-out checks are not run again: their files do not travel with a receipt.".into());
    }
    if desk.options.no_review && contract.wants_review() {
        contract.criteria.retain(|criterion| criterion.check.is_some());
        contract.review = Default::default();
        notices.push("Only its commands are run again. What a model judged is not.".into());
    }
    let mut order =
        desk.order(Source { contract, text: String::new(), path: None }, &base, Some(commit.clone()))?;
    for rubric in &order.frozen.rubrics {
        if rubrics.iter().any(|scored| scored.name == rubric.name && scored.hash != rubric.hash) {
            let message = format!("the rubric {} is not the one that the receipt records", rubric.name);
            return Err(Failure::input(
                message,
                "restore that rubric, or rerun the commands alone with --no-review",
            ));
        }
    }
    order.notices.extend(notices);
    Ok(order)
}
