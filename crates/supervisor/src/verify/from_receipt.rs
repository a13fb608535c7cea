//! Builds a request from the contract and the base that a receipt records.

use vouchsafe_core::{id::CommitId, receipt::Receipt};

use crate::{
    failure::{Failure, Result},
    new_run::RunRequest,
    request_builder::{ContractSource, RequestBuilder},
};

pub(super) fn request(builder: &RequestBuilder, commit: &CommitId) -> Result<RunRequest> {
    let Receipt { mut contract, base, run, verdict, overruled, contract_hash, rubrics, .. } =
        crate::receipt::read(&builder.repo, commit)?;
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
    if builder.options.no_review && contract.wants_review() {
        contract.criteria.retain(|criterion| criterion.check.is_some());
        contract.review = Default::default();
        notices.push("Only its commands are run again. What a model judged is not.".into());
    }
    // Whoever could push the note could have written it.
    crate::grants::refuse(contract.pass_env.clone(), &builder.config.settings, "a receipt")?;
    let mut request = builder.request(
        ContractSource { contract, text: String::new(), path: None },
        &base,
        Some(commit.clone()),
    )?;
    for rubric in &request.frozen.rubrics {
        if rubrics.iter().any(|scored| scored.name == rubric.name && scored.hash != rubric.hash) {
            let message = format!("the rubric {} is not the one that the receipt records", rubric.name);
            return Err(Failure::input(
                message,
                "restore that rubric, or rerun the commands alone with --no-review",
            ));
        }
    }
    request.notices.extend(notices);
    Ok(request)
}
