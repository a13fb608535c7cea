//! Gives work that could not land back to its generator, as a new run on the branch as it now is.

use vouchsafe_core::{
    contract::{Contract, Criterion},
    id::Oid,
    text::fenced,
};
use vouchsafe_host::error::Result;

use super::{Lander, Refusal, Work};
use crate::RunRequest;

const ADDED_CRITERION: &str = "LANDED";
const ADDED_CONTEXT: &str = "## Earlier work\nThis task was done once, on an older commit.";

/// Without what sending it back has added to `ordered`.
pub(crate) fn as_first_ordered(mut contract: Contract, ordered: &Contract) -> Contract {
    if let Some((own, _)) = contract.context.split_once(ADDED_CONTEXT) {
        contract.context = own.trim().to_owned();
        contract.criteria.retain(|criterion| !criterion.id.starts_with(ADDED_CRITERION));
        contract.may_change_tests.truncate(ordered.may_change_tests.len());
    }
    contract
}

impl Lander<'_> {
    /// An order with the bar of `work`, and the tree that its worktree starts with. `None` if no generator could help.
    pub fn send_back(&self, work: &Work, refusal: &Refusal) -> Result<Option<(RunRequest, Oid)>> {
        if refusal.mendable.is_none() {
            return Ok(None);
        }
        let (spec, tip) = (&work.state.spec, self.tip()?);
        // Anew, since other work may have landed after this was refused.
        let combined = self.repo.combine(work.start(self.repo, &tip)?, &work.commit, &tip)?;
        let mut frozen = work.frozen.clone();
        let contract = &mut frozen.contract;
        for criterion in &refusal.broken {
            let mut ids = (1..).map(|number| format!("{ADDED_CRITERION}{number}"));
            let id = ids.find(|id| contract.criteria.iter().all(|own| own.id != *id)).unwrap_or_default();
            contract.criteria.push(Criterion { id, line: None, ..criterion.clone() });
        }
        let mut note = format!(
            "{ADDED_CONTEXT} That work is merged into the worktree, \
             uncommitted, but {}. Mend that, and keep both the earlier work and what others have changed since.",
            refusal.reason
        );
        if !combined.conflicts.is_empty() {
            note += &format!("\n\nResolve the conflicts in:\n{}", fenced(&combined.conflicts.join("\n")));
        }
        for finding in refusal.findings.iter().filter(|finding| finding.effect.is_defect()) {
            let detail = finding.detail.as_deref().map(fenced).unwrap_or_default();
            note += &format!("\n\n{}\n{detail}", finding.message);
        }
        contract.context = format!("{}\n\n{note}", contract.context).trim().to_owned();
        let order = RunRequest {
            repo: self.repo.clone(),
            base: tip,
            head: None,
            frozen,
            contract_path: spec.contract_path.clone(),
            generator: spec.generator.clone(),
            evaluator: spec.evaluator.clone(),
            fresh: false,
            notices: vec![format!(
                "This run mends the work of run {}, which could not land on {}.",
                spec.id, self.branch
            )],
        };
        Ok(Some((order, combined.tree)))
    }
}
