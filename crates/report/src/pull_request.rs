//! Writes the text of a pull request for its reviewer, and names a run's pull request in reports.

use std::fmt;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use vouchsafe_core::{
    forge::{PullRequest, Source, Standing, without_references},
    id::CommitId,
    row::Status,
    state::RunState,
    text::{clip, count},
};

use crate::{
    Extras,
    document::{code, flat},
    markdown::{prose, shared_markdown},
    view::View,
    wording::tally,
};

const MAX_QUOTED_CHARS: usize = 1500;
const MAX_ITEMS: usize = 10;

/// A run's pull request, as it was last seen.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct PullRequestLink {
    pub url: String,
    pub state: Standing,
    #[schemars(with = "String")]
    pub seen_at: Timestamp,
    pub repairs: usize,
    pub repairs_allowed: u32,
}

impl From<PullRequest> for PullRequestLink {
    fn from(PullRequest { url, standing, seen_at, repairs, repairs_allowed, .. }: PullRequest) -> Self {
        Self { url, state: standing, seen_at, repairs: repairs.len(), repairs_allowed }
    }
}

impl fmt::Display for PullRequestLink {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {}", flat(&self.url), self.state)?;
        if self.repairs > 0 {
            write!(f, ", with {} of {} repairs spent", self.repairs, self.repairs_allowed)?;
        }
        Ok(())
    }
}

/// `moved_to` is the commit that is proposed, if the work had to be moved onto a newer base.
pub fn pull_request(
    state: &RunState,
    extras: &Extras,
    moved_to: Option<&CommitId>,
    max_bytes: usize,
) -> String {
    let (view, contract) = (View { state, extras }, &state.spec.contract);
    let problem = if contract.objective.trim().is_empty() { &contract.title } else { &contract.objective };
    let sections = [
        ("The problem", quotation(problem)),
        ("What changed", changes(view)),
        ("How it was verified", bullets(verification(view, moved_to))),
        ("What deserves a look", bullets(view.doubts().into_iter().map(|doubt| doubt.text).collect())),
    ];
    let sections = sections.iter().filter(|(_, body)| !body.is_empty());
    let summary: String = sections.map(|(title, body)| format!("## {title}\n\n{body}\n\n")).collect();
    let evidence = shared_markdown(state, extras, max_bytes.saturating_sub(summary.len()));
    // This line alone may name an issue. All the rest can hold the words of an agent or a stranger.
    let issue = contract.source().and_then(Source::issue_line).map(|line| line + "\n\n").unwrap_or_default();
    format!(
        "{}{issue}<details>\n<summary>The full evidence</summary>\n\n{}\n</details>\n",
        without_references(&summary),
        without_references(&evidence)
    )
}

/// Quotes the opening of `text` line by line, with none of its markup.
fn quotation(text: &str) -> String {
    let text = clip(text.trim(), MAX_QUOTED_CHARS);
    let lines = text.lines().filter(|line| !line.trim_start().starts_with("```"));
    let line =
        |line: &str| match line.trim_start().strip_prefix(['-', '*']).filter(|rest| rest.starts_with(' ')) {
            Some(item) => format!("> - {}", prose(item)),
            None => format!("> {}", prose(line)).trim_end().to_owned(),
        };
    lines.map(line).collect::<Vec<_>>().join("\n")
}

fn bullets(items: Vec<String>) -> String {
    let mut lines: Vec<_> =
        items.iter().take(MAX_ITEMS).map(|item| format!("- {}", prose(&clip(item, 500)))).collect();
    if items.len() > MAX_ITEMS {
        lines.push(format!("- And {} more.", items.len() - MAX_ITEMS));
    }
    lines.join("\n")
}

fn changes(view: View) -> String {
    let mut parts = Vec::new();
    if let Some(turn) = view.state.cycles.last().and_then(|cycle| cycle.turn.as_ref()) {
        let lines = turn.message.lines().filter(|line| vouchsafe_core::subject::proposed_in(line).is_none());
        parts.push(format!(
            "In the agent's own words:\n\n{}",
            quotation(&lines.collect::<Vec<_>>().join("\n"))
        ));
    }
    if let Some(case) = view.case() {
        let paths: Vec<_> = case.checked.changed.iter().take(MAX_ITEMS).map(code).collect();
        let such_as = if paths.len() < case.checked.files_changed { ", such as" } else { ":" };
        parts.push(prose(&format!(
            "{}{such_as} {}",
            count(case.checked.files_changed, "file"),
            paths.join(", ")
        )));
    }
    parts.join("\n\n")
}

fn verification(view: View, moved_to: Option<&CommitId>) -> Vec<String> {
    let mut items = Vec::new();
    if view.state.is_overruled() {
        items.push("This did not pass. A person accepted it against its verdict.".to_owned());
    }
    items.extend(view.strength());
    for run in view.commands() {
        let tests = run.tests.as_ref().map_or("no tests were counted".into(), |tests| tally(Some(tests)));
        let result = if run.passed { "passed" } else { "failed" };
        items.push(format!("{} {result} in a clean checkout: {tests}.", code(&run.command)));
    }
    if let Some(review) = view.case().and_then(|case| case.review) {
        let met = review.rows.iter().filter(|row| row.settled_status() == Status::Pass).count();
        let rows = count(review.rows.len(), "row");
        items.push(format!(
            "A model that saw none of the agent's words reviewed the change, and found {met} of {rows} met."
        ));
    }
    if let Some(commit) = moved_to {
        items.push(format!(
            "The work was then moved onto a newer base as {commit}, where its commands passed again."
        ));
    }
    items
}
