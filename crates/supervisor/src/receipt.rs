//! Writes the receipt of accepted work into a git note, and reads one back.

use vouchsafe_core::{
    contract::Contract,
    frozen::FrozenInputs,
    id::{CommitId, digest},
    receipt::{CommandRecord, RECEIPT_VERSION, Receipt},
    state::RunState,
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, IoContext, Result},
    git::{NOTES_REF, Repo},
    project_secrets::secrets_for,
    store::{Lock, Store},
};

/// `commit` on `base` is the accepted commit, or the one that `land` made of it.
pub(crate) fn write(
    store: &Store,
    repo: &Repo,
    frozen: &FrozenInputs,
    state: &RunState,
    base: &CommitId,
    commit: &CommitId,
) -> Result<()> {
    let state = &crate::sharing::without_held_out(&store.run(&state.spec.id), state)?;
    let (Some(outcome), Some((_, case))) = (&state.outcome, state.cases().next_back()) else { return Ok(()) };
    let spec = &state.spec;
    let rubrics = frozen.rubrics.iter().map(|rubric| rubric.name.clone());
    let mut contract = Contract {
        setup: Some(frozen.setup().to_vec()),
        rubrics: spec
            .contract
            .rubrics
            .clone()
            .or_else(|| Some(rubrics.collect()).filter(|_| !frozen.rubrics.is_empty())),
        ..spec.contract.clone()
    };
    // All else comes from the journal, which is masked already.
    if spec.contract.setup.is_none() && !frozen.setup().is_empty() {
        secrets_for(repo, &store.run(&spec.id), frozen).mask(&mut contract.setup);
    }
    let witnessed = case
        .checked
        .commands
        .iter()
        .map(|run| CommandRecord::new(run, std::fs::read(&run.log).ok().map(digest)));
    let receipt = Receipt {
        version: RECEIPT_VERSION,
        run: spec.id.clone(),
        at: state.updated_at,
        verdict: outcome.verdict,
        overruled: outcome.overruled,
        base: base.clone(),
        commit: commit.clone(),
        tree: repo.tree_of(commit)?,
        moved_from: outcome.commit.clone().filter(|accepted| accepted != commit),
        contract,
        contract_path: spec.contract_path.clone().filter(|path| !path.starts_with('/')),
        contract_hash: spec.contract_hash.clone(),
        frozen_hash: spec.frozen_hash.clone(),
        rubrics: case.review.map(|review| review.rubrics.clone()).unwrap_or_default(),
        evaluator_model: case.review.and_then(|review| review.observed_model.clone()),
        commands: witnessed.collect(),
        rows: case.rows().cloned().collect(),
        strength: case.checked.strength.map(|strength| strength.to_string()),
    };
    let note = serde_json::to_value(receipt).map_err(Into::into).doing("write", NOTES_REF.as_ref())?;
    let _one_at_a_time = Lock::take(&store.lock_file(&format!("notes-{}", repo.key())), &Cancel::default())?;
    repo.write_note(commit, format!("{note:#}\n").as_bytes())
}

/// Returns the receipt of `commit`, if it is about that very commit.
pub fn read(repo: &Repo, commit: &CommitId) -> Result<Receipt> {
    let short = commit.short();
    let note = repo.read_note(commit)?.ok_or_else(|| {
        let hint = format!("git does not fetch notes by itself: `git fetch origin {NOTES_REF}:{NOTES_REF}`");
        HostError::refused(format!("commit {short} has no receipt here"), hint)
    })?;
    let unusable = |why: String| {
        let hint = "judge the commit anew: `vouchsafe verify CONTRACT --base REV --head REV`";
        HostError::refused(format!("the receipt of {short} {why}"), hint)
    };
    let unreadable = |error: serde_json::Error| unusable(format!("cannot be read: {error}"));
    let note: serde_json::Value = serde_json::from_str(&note).map_err(unreadable)?;
    if note["version"].as_u64() > Some(RECEIPT_VERSION.into()) {
        return Err(HostError::refused(
            format!("the receipt of {short} is of a newer format"),
            "upgrade vouchsafe",
        ));
    }
    let receipt: Receipt = serde_json::from_value(note).map_err(unreadable)?;
    if receipt.commit != *commit || receipt.tree != repo.tree_of(commit)? {
        return Err(unusable(format!("is about another commit, {}", receipt.commit.short())));
    }
    if repo.resolve(&format!("{commit}^"))?.as_ref() != Some(&receipt.base) {
        return Err(match repo.is_shallow() {
            true => HostError::refused(
                format!("this clone lacks the parent of {short}"),
                "run `git fetch --unshallow`",
            ),
            false => unusable("names a base that is not its parent".into()),
        });
    }
    Ok(receipt)
}
