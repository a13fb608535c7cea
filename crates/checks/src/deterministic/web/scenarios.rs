//! Each scenario needs a test of its own that ran and passed. A persistent one must show it against the real backend.

use vouchsafe_core::{
    assessment::{Checked, Question},
    command::{CommandRun, FailureCause},
    contract::Scenario,
    finding::{Effect, Finding, Layer, Owner},
    inventory::{Inventory, Runner, TestOutcome, TestResult},
    row::{Evidence, Row, Status},
    rule::Rule,
    text::{code_span, list, one_line},
    web::{Capture, CaptureKind, Contact},
};
use vouchsafe_formats::trace::{Doubt, Trace};
use vouchsafe_host::{error::Result, git::Change};

use super::{age::Edits, captures, naming::scenarios_of, services::service_log};
use crate::{
    context::{Candidate, CheckContext},
    deterministic::{
        inventories::inventory_of,
        reconcile::{Before, Patterns},
    },
};

/// Whether the work has yet to show its scenarios.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Scenarios {
    /// A test that the base already passed shows nothing.
    New,
    /// The work was accepted on an earlier base, and this one may hold its tests already.
    Accepted,
}

/// A test, with what it left behind.
struct ScenarioTest<'a> {
    check: &'a str,
    test: &'a TestResult,
    scenarios: Vec<&'a str>,
    trace: Option<Trace>,
    /// It did not pass on the base, or the work rewrote it.
    is_new: bool,
}

/// `ran` holds the results of the contract's commands.
pub fn check(
    context: &CheckContext,
    candidate: &Candidate,
    ran: &Checked,
    age: Scenarios,
) -> Result<Checked> {
    let contract = &context.frozen.contract;
    let runs: Vec<_> = ran
        .commands
        .iter()
        .filter(|run| contract.checks().any(|(criterion, _)| criterion.id == run.id))
        .collect();
    let mut checked = Checked { captures: service_logs(context, &runs), ..Checked::default() };
    let on_base = inventories(candidate.baseline.commands.iter().filter(|_| !contract.scenarios.is_empty()))?;
    let inventories = inventories(
        runs.iter()
            .copied()
            .filter(|run| !contract.scenarios.is_empty() || captures::folder(&run.log).exists()),
    )?;
    let edits = Edits::new(context, candidate.changes);

    let mut tests = Vec::new();
    for (check, inventory) in &inventories {
        let before: Vec<_> = on_base.iter().map(|(_, base)| Before::new(base, inventory)).collect();
        for test in &inventory.tests {
            let scenarios = scenarios_of(test, contract);
            let subject = if let [only] = scenarios[..] { only } else { test.name() };
            let (trace, found) = captures::of(&test.attachments, subject, context.workspace.secrets())?;
            let of_check = |capture| Capture { check: check.to_string(), ..capture };
            checked.captures.extend(found.into_iter().map(of_check));
            if !scenarios.is_empty() {
                let is_new = !before.iter().any(|before| before.passed(test)) || edits.rewrote(test)?;
                tracing::debug!(test = test.id, is_new, "a test is named after a scenario");
                tests.push(ScenarioTest { check, test, scenarios, trace, is_new });
            }
        }
    }

    let lacks_server = |run: &CommandRun| {
        matches!(
            run.cause,
            Some(FailureCause::Service { .. } | FailureCause::WebServer { .. } | FailureCause::Browser)
        )
    };
    let is_blocked = ran.findings.iter().any(|finding| finding.effect == Effect::Unavailable)
        || ran.commands.iter().any(lacks_server);
    let is_whole =
        |(_, inventory): &(&str, Inventory)| inventory.is_complete() && inventory.counts().setup_errors == 0;
    let ran_to_the_end = !runs.is_empty()
        && inventories.iter().all(is_whole)
        && (!inventories.is_empty() || runs.iter().all(|run| run.passed));
    for scenario in &contract.scenarios {
        let row = Row { id: scenario.id.clone(), text: scenario.title.clone(), ..Row::default() };
        let named: Vec<_> =
            tests.iter().filter(|found| found.scenarios.contains(&scenario.id.as_str())).collect();
        match &scenario.not_applicable {
            Some(reason) => {
                checked.rows.push(Row { status: Status::NotApplicable, reason: reason.clone(), ..row })
            }
            None if is_blocked || (named.is_empty() && !ran_to_the_end) => {
                checked.rows.push(Row { reason: "the tests did not run to their end".into(), ..row });
            }
            None if inventories.is_empty() => {
                checked.findings.push(uncounted(scenario));
                checked.rows.push(Row { reason: "no command's tests could be counted".into(), ..row });
            }
            None => judge(scenario, row, &named, age, &contract.allow_flaky, &mut checked),
        }
    }
    if !contract.scenarios.is_empty() {
        checked.findings.extend(regenerated_baselines(candidate, &contract.may_change_tests));
    }
    Ok(checked)
}

/// A picture that was taken again agrees with whatever the page shows now.
fn regenerated_baselines(candidate: &Candidate, may_change: &[String]) -> Option<Finding> {
    let is_rewritten = |change: &&Change| {
        change.old.as_ref().zip(change.new.as_ref()).is_some_and(|(old, new)| old.oid != new.oid)
    };
    let may_change = Patterns::new(may_change);
    let is_allowed = |path: &str| {
        let of_test = path.split("-snapshots/").next().unwrap_or(path);
        may_change.cover_text(path) || may_change.cover_text(of_test)
    };
    let mut paths: Vec<_> = candidate.changes.iter().filter(is_rewritten).map(Change::name).collect();
    paths.retain(|path| {
        (path.contains("-snapshots/") || path.contains("__screenshots__/")) && !is_allowed(path)
    });
    let message = format!("Snapshot baselines were regenerated: {}.", list(&paths, 3));
    let finding = Finding::new(
        Layer::Deterministic,
        Effect::Rejects,
        Rule::BaselineRegenerated,
        paths.first()?,
        message,
    );
    Some(finding.with_action(
        "Restore them, and make the page match. Only the contract's `may_change_tests` can allow new ones.",
    ))
}

fn inventories<'a>(runs: impl Iterator<Item = &'a CommandRun>) -> Result<Vec<(&'a str, Inventory)>> {
    runs.filter_map(|run| inventory_of(run).map(|found| Some((run.id.as_str(), found?))).transpose())
        .collect()
}

fn service_logs(context: &CheckContext, runs: &[&CommandRun]) -> Vec<Capture> {
    let services = context.frozen.services();
    let logs =
        runs.iter().flat_map(|run| services.keys().map(move |name| (run, name, service_log(&run.log, name))));
    let capture = |(run, name, path): (&&CommandRun, &String, _)| Capture {
        kind: CaptureKind::ServiceLog,
        subject: name.clone(),
        check: run.id.clone(),
        path,
        ..Capture::default()
    };
    logs.filter(|(.., path)| path.metadata().is_ok_and(|meta| meta.len() > 0)).map(capture).collect()
}

fn uncounted(scenario: &Scenario) -> Finding {
    let message =
        format!("{} needs a test of its own, but no command's tests could be counted.", scenario.id);
    let finding =
        Finding::new(Layer::Deterministic, Effect::Unknown, Rule::ScenarioUncounted, &scenario.id, message);
    Finding {
        owner: Owner::Plan,
        ..finding.with_action("Have a command write JUnit XML or TAP, and name that with `test_report`.")
    }
}

fn judge(
    scenario: &Scenario,
    row: Row,
    named: &[&ScenarioTest],
    age: Scenarios,
    allow_flaky: &[String],
    checked: &mut Checked,
) {
    // An earlier feature may have had a scenario of the same ID.
    let (mut current, old): (Vec<_>, Vec<_>) = named.iter().copied().partition(|found| found.is_new);
    if current.is_empty() && age == Scenarios::Accepted {
        current.clone_from(&old);
    }
    let own: Vec<_> = current.iter().copied().filter(|found| found.scenarios.len() == 1).collect();
    let evidence = |found: &&ScenarioTest| Evidence {
        path: found.test.file.clone(),
        line: found.test.line,
        contact: found.trace.as_ref().map_or(Contact::Source, Trace::contact),
        ..Evidence::observed_check(found.check)
    };
    let row = Row { evidence: own.iter().map(evidence).collect(), ..row };
    let names = names_of(&own);
    let may_flake = Patterns::new(allow_flaky);
    if let Some(finding) = fault(scenario, &own, current.first().copied(), &old) {
        checked.rows.push(Row { status: Status::Fail, reason: finding.message.clone(), ..row });
        checked.findings.push(finding);
    } else if own.iter().any(|found| found.test.is_flaky() && !may_flake.cover(found.test)) {
        checked.rows.push(Row { reason: format!("{names} passed only at a retry"), ..row });
    } else {
        checked.rows.push(Row { status: Status::Pass, reason: format!("{names} passed"), ..row });
        checked.questions.push(question(scenario, &own, &names));
    }
}

fn names_of(tests: &[&ScenarioTest]) -> String {
    list(&tests.iter().map(|found| code_span(&found.test.id)).collect::<Vec<_>>(), 3)
}

fn fault(
    scenario: &Scenario,
    own: &[&ScenarioTest],
    shared: Option<&ScenarioTest>,
    old: &[&ScenarioTest],
) -> Option<Finding> {
    let id = &scenario.id;
    let reject = |rule, what: String, action: &str| {
        let message = format!("{id} ({}) {what}.", one_line(&scenario.title, 80));
        Finding::new(Layer::Deterministic, Effect::Rejects, rule, id, message).with_action(action)
    };
    if own.is_empty() {
        let action = format!(
            "Write a test for it with {id}, and no other scenario's ID, in its name, where the contract's commands run it."
        );
        return Some(match shared {
            Some(shared) => reject(
                Rule::ScenarioShared,
                format!("has no test of its own, only {}", code_span(&shared.test.id)),
                &action,
            ),
            None if old.is_empty() => reject(Rule::ScenarioMissing, "has no test that ran".into(), &action),
            None => {
                let what = format!("has no new test: {} passed on the base, and is unchanged", names_of(old));
                reject(Rule::ScenarioMissing, what, &action)
            }
        });
    }
    own.iter().find_map(|ScenarioTest { test, trace, .. }| {
        let name = code_span(&test.id);
        let finding = match test.outcome {
            TestOutcome::Skipped => reject(
                Rule::ScenarioSkipped,
                format!("is not shown: {name} was skipped, or is expected to fail"),
                "Take out the skip, `fixme` or expected-failure mark, and make the test pass.",
            ),
            TestOutcome::Failed | TestOutcome::SetupError => reject(
                Rule::ScenarioFailed,
                format!("does not hold: {name} failed"),
                "Make the application do what the scenario says.",
            ),
            TestOutcome::Passed if scenario.persistent && test.runner == Runner::PLAYWRIGHT => {
                let (rule, what, action) = not_persistent(trace.as_ref())?;
                reject(rule, format!("must persist, but {name} {what}"), action)
            }
            TestOutcome::Passed => return None,
        };
        Some(Finding { path: test.file.clone(), line: test.line, ..finding })
    })
}

/// A rule, what the test did, and the action.
fn not_persistent(trace: Option<&Trace>) -> Option<(Rule, String, &'static str)> {
    const RELOAD: &str = "After the change is saved, reload the page and assert that it is still there.";
    let Some(trace) = trace else {
        return Some((
            Rule::ScenarioUntraced,
            "left no trace".into(),
            "Let Playwright record it: do not turn `trace` off.",
        ));
    };
    // A test of the API alone has no page to reload, so the evaluator reads it.
    Some(match trace.doubt_of_persistence().filter(|_| trace.contact() != Contact::Source)? {
        Doubt::Mocked => (
            Rule::ScenarioMocked,
            format!("had a route mock answer {}", list(&trace.mocked, 3)),
            "Remove the mock from this test, and make the real backend answer.",
        ),
        Doubt::NothingSent => (
            Rule::ScenarioLocal,
            "sent no change to the backend".into(),
            "Save the change on the server. The browser's own storage does not count.",
        ),
        Doubt::NeverReloaded => (Rule::ScenarioNotReloaded, "never reloads after the change".into(), RELOAD),
        Doubt::NothingReadAfterReload => {
            (Rule::ScenarioNotReloaded, "looks at nothing after its reload".into(), RELOAD)
        }
    })
}

/// A green test may still show nothing, and only a reader can tell.
fn question(scenario: &Scenario, own: &[&ScenarioTest], names: &str) -> Question {
    let is_traced =
        own.iter().all(|found| found.trace.as_ref().is_some_and(|trace| trace.contact() != Contact::Source));
    let persists =
        if scenario.persistent { ", and reads the result back from the real backend, afresh" } else { "" };
    let text = format!(
        "{names} really tests this scenario: it asserts all that must follow, seeds no result that it then checks, \
         has no selector or match so broad that anything would do{persists}. The scenario: {}. {}",
        scenario.title,
        one_line(&scenario.text, 1500)
    );
    let unseen = if scenario.persistent && !is_traced {
        ", and no trace shows that it reaches a real backend"
    } else {
        ""
    };
    let message =
        format!("{} has a passing test, but with no review nobody has read it{unseen}.", scenario.id);
    let unreviewed =
        Finding::new(Layer::Deterministic, Effect::Note, Rule::ScenarioUnread, &scenario.id, message);
    Question { id: format!("{}:test", scenario.id), text, unreviewed }
}
