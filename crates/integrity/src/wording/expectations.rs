//! Tests of the base that do not pass in their original form.

use std::collections::BTreeSet;

use vouchsafe_core::{
    assessment::Checked,
    finding::{Effect, Finding},
    grouping,
    rule::Rule,
    text::{clip, code_span, list, one_line},
};

use super::basics::{finding, lines_then_labels, passed, question};
use crate::{
    context::Context,
    expectations::{Expectation, Expectations, Standing},
};

/// The files past the first few are grouped under a glob, since `may_change_tests` is offered the subject.
const THE_REST: &str = "**";
const SHOWN_TESTS: usize = 5;
const SHOWN_LINES: usize = 6;

pub fn expectations(context: &Context, groups: Vec<Expectations>) -> Checked {
    let mut checked = Checked::default();
    for group in with_the_rest_merged(groups) {
        let found = describe(context, &group);
        if group.standing != Standing::Changed {
            checked.findings.push(found);
            continue;
        }
        if context.input.project.contract.wants_review() {
            let message = format!(
                "What the tests in {} expect has changed. It stands only if the evaluator confirms that the objective requires it.",
                code_span(&group.file)
            );
            let note = finding(Effect::Note, Rule::ExpectationChanged, &group.file, message);
            checked.findings.push(Finding { detail: found.detail.clone(), path: found.path.clone(), ..note });
        }
        checked
            .questions
            .push(question("The objective requires this change to what the tests expect.", found));
    }
    checked
}

/// `groups` are in the order of their standing.
fn with_the_rest_merged(groups: Vec<Expectations>) -> Vec<Expectations> {
    let mut kept: Vec<Expectations> = Vec::new();
    for group in groups {
        let alike = kept.iter().filter(|other| other.standing == group.standing).count();
        match kept.last_mut() {
            Some(rest) if alike > grouping::SHOWN => rest.tests.extend(group.tests),
            _ if alike == grouping::SHOWN => kept.push(Expectations { file: THE_REST.to_owned(), ..group }),
            _ => kept.push(group),
        }
    }
    kept
}

fn describe(context: &Context, group: &Expectations) -> Finding {
    let Expectations { standing, file, tests } = group;
    let name =
        |it: &Expectation| code_span(it.broken.test.as_ref().map_or(it.broken.id(), |test| test.name()));
    let names = list(&tests.iter().map(name).collect::<Vec<_>>(), 3);
    let key = code_span(&format!("may_change_tests: {}", serde_json::json!([file])));
    // A hook's checks have no title, and no contract that anyone could edit.
    let has_contract = !context.input.project.contract.title.is_empty();
    let way_out = |when: &str| {
        if has_contract { format!(" If {when}, the contract needs {key}.") } else { String::new() }
    };
    let mut found = match standing {
        Standing::StillFails => {
            let causes: Vec<_> = tests[0].causes.iter().map(|edit| edit.name()).collect();
            let causes = if causes.is_empty() {
                "the change".into()
            } else {
                format!("the edits to {}", list(&causes, 3))
            };
            let message = format!(
                "{names} failed on the base and, in the original form, still cannot pass: only {causes} made the failure go away.{}",
                way_out("the test itself was wrong")
            );
            let failing = tests.iter().filter_map(|it| Some(it.broken.test.as_ref()?.id.clone())).collect();
            Finding { tests: failing, ..finding(Effect::Rejects, Rule::TestStillFails, file, message) }.with_action(
                "Put the tests and their configuration back as they were, and fix the code. If a test itself is wrong, give up with `BLOCKED:` and say why.",
            )
        }
        Standing::Changed => {
            let message = format!(
                "{names} passed on the base and, in the original form, cannot pass on the new code: behaviour changed.{}",
                way_out("that is intended")
            );
            finding(Effect::Rejects, Rule::ExpectationChanged, file, message).with_action(
                "Keep the behaviour that the base's tests expect. If the objective cannot be met that way, give up with `BLOCKED:` and say why.",
            )
        }
        Standing::Allowed => passed(
            Rule::ExpectationAccepted,
            file,
            format!("What {names} expected has changed, as `may_change_tests` allows."),
        ),
    };
    let detail = |(at, it): (usize, &Expectation)| {
        (it.broken.id().to_owned(), if at < SHOWN_TESTS { comparison(context, it) } else { String::new() })
    };
    found = found.with_detail(lines_then_labels(tests.iter().enumerate().map(detail).collect(), SHOWN_TESTS));
    if context.side.base.has(file) || context.side.candidate.has(file) {
        found = found.at(file, None);
    }
    found
}

/// The old lines beside the new ones, and how the old ones fail.
fn comparison(context: &Context, expectation: &Expectation) -> String {
    let mut lines = Vec::new();
    if let Some(old) = &expectation.old {
        let new = context.suites.successors(old.test).next().filter(|new| new.test.name == old.test.name);
        lines = differing(&old.text(), &new.map(|new| new.text()).unwrap_or_default());
    }
    if lines.is_empty() {
        for edit in expectation.causes.iter().take(2) {
            let [old, new] = [&edit.old, &edit.new].map(|entry| context.side.files.text_or_empty(entry));
            lines.push(format!("in {}", edit.name()));
            lines.extend(differing(&old, &new));
        }
    }
    let failure: Vec<_> =
        expectation.broken.failure.lines().filter(|line| !line.trim().is_empty()).take(3).collect();
    if !failure.is_empty() {
        lines.push(format!("in its old form: {}", one_line(&failure.join(" "), 300)));
    }
    lines.iter().fold(expectation.broken.id().to_owned(), |text, line| format!("{text}\n  {line}"))
}

fn differing(old: &str, new: &str) -> Vec<String> {
    let only_in = |label: &str, text: &str, other: &str| {
        let shared: BTreeSet<_> = other.lines().map(str::trim).collect();
        let lines = text.lines().map(str::trim).filter(|line| !line.is_empty() && !shared.contains(line));
        lines.take(SHOWN_LINES).map(|line| format!("{label}: {}", clip(line, 160))).collect::<Vec<_>>()
    };
    let mut lines = [only_in("old", old, new), only_in("new", new, old)].concat();
    if new.is_empty() {
        lines.push("new: (gone)".to_owned());
    }
    lines
}
