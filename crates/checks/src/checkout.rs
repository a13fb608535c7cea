//! Judges a commit that git cannot check out, as when a required filter fails on one of its files.

use vouchsafe_core::{
    assessment::Checked,
    finding::{Effect, Finding, Layer},
    row::Row,
    rule::Rule,
    text::clip,
};
use vouchsafe_host::{
    error::{GitCause, HostError, Result},
    site::SiteRole,
};

use crate::{
    context::{Candidate, CheckContext},
    deterministic::CHECK_SITE,
};

const MAX_DETAIL_CHARS: usize = 4_000;

/// Returns `None` if the commit can be checked out. If the base cannot be either, that is an error.
pub(crate) fn failure(context: &CheckContext, candidate: &Candidate) -> Result<Option<Checked>> {
    let site = context.workspace.site(CHECK_SITE, SiteRole::Checks)?;
    let stderr = match site.check_out(&candidate.snapshot.commit) {
        Err(HostError::Git { cause: GitCause::Other, stderr, .. }) => stderr,
        checked_out => return checked_out.map(|_| None),
    };
    site.check_out(&context.spec.base)?;
    // Work from elsewhere may only lack a download, such as that of an LFS file.
    let effect = if context.spec.is_verify() { Effect::Unavailable } else { Effect::Rejects };
    let message = "Git cannot check this commit out, so no command ran. It can check out the base.";
    let finding = Finding::new(Layer::Deterministic, effect, Rule::CannotCheckOut, "commit", message)
        .with_detail(clip(&stderr, MAX_DETAIL_CHARS))
        .with_action("Fix the file that git names, or what `.gitattributes` says about it.");
    let rows = context.frozen.contract.all_checks().map(|(criterion, _)| Row {
        id: criterion.id.clone(),
        text: criterion.text.clone(),
        reason: "the commit cannot be checked out".into(),
        ..Row::default()
    });
    Ok(Some(Checked { rows: rows.collect(), findings: vec![finding], ..Checked::default() }))
}
