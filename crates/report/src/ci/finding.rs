//! How the CI formats show one finding.

use vouchsafe_core::finding::{Effect, Finding};

use crate::{
    document::{flat, verbatim},
    view::View,
};

/// The gravest comes first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Level {
    Error,
    Warning,
    Note,
    Passed,
}

impl Level {
    /// An error is whatever fails the job by itself.
    pub fn of(finding: &Finding) -> Self {
        match finding.effect {
            Effect::Rejects | Effect::Attention => Self::Error,
            Effect::Unknown | Effect::Unavailable | Effect::Pauses => Self::Warning,
            Effect::Note if finding.passed => Self::Passed,
            Effect::Note => Self::Note,
        }
    }
}

/// The place in the repository to show a finding at: its own, else its criterion's line in the contract.
pub(super) fn anchor<'a>(view: View<'a>, finding: &'a Finding) -> Option<(&'a str, u32)> {
    let spec = &view.state.spec;
    let criterion = spec.contract.criteria.iter().find(|criterion| criterion.id == finding.subject);
    let places = [(&finding.path, finding.line), (&spec.contract_path, criterion.and_then(|c| c.line))];
    places.into_iter().find_map(|(path, line)| {
        Some((path.as_deref().filter(|path| !path.starts_with('/'))?, line.unwrap_or(1).max(1)))
    })
}

pub(super) fn explanation(finding: &Finding) -> String {
    let action = finding.action.as_ref().map(|action| format!("Next: {}", flat(action)));
    let tick = if finding.passed { "✓ " } else { "" };
    let message = format!("{tick}{}", flat(&finding.message));
    let parts = [Some(message), finding.detail.as_deref().map(verbatim), action];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n\n")
}
