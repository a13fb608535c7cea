//! The pieces that every finding of this crate is made of.

use vouchsafe_core::{
    assessment::Question,
    finding::{Effect, Finding, Layer, Owner, Severity},
    rule::Rule,
    text::{clip, fenced},
};

const MAX_QUESTION_DETAIL_CHARS: usize = 8000;

pub fn finding(effect: Effect, rule: Rule, subject: &str, message: impl Into<String>) -> Finding {
    Finding { owner: Owner::Test, ..Finding::new(Layer::Invariant, effect, rule, subject, message) }
}

/// A warning fails nothing.
pub fn warning(rule: Rule, subject: &str, message: impl Into<String>) -> Finding {
    finding(Effect::Note, rule, subject, message).with_severity(Severity::Warning)
}

pub fn passed(rule: Rule, subject: &str, message: impl Into<String>) -> Finding {
    finding(Effect::Note, rule, subject, message).passed()
}

/// A row for the evaluator, which shows it what the finding knows. `statement` is true of honest work.
pub fn question(statement: &str, unreviewed: Finding) -> Question {
    let detail = unreviewed.detail.as_deref().map(|detail| fenced(&clip(detail, MAX_QUESTION_DETAIL_CHARS)));
    let text = format!(
        "{statement} What the supervisor saw: {}\n{}",
        unreviewed.message,
        detail.unwrap_or_default()
    );
    Question { id: unreviewed.id.to_string(), text: text.trim_end().to_owned(), unreviewed }
}

/// The first `max` lines in full, and then only the labels of the others, so that each is named.
pub fn lines_then_labels(items: Vec<(String, String)>, max: usize) -> String {
    let (mut labels, mut lines): (Vec<_>, Vec<_>) = items.into_iter().unzip();
    if lines.len() > max {
        lines.truncate(max);
        labels.drain(..max);
        labels.dedup();
        lines.push(format!("also: {}", labels.join(", ")));
    }
    lines.join("\n")
}
