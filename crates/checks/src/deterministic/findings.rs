//! Puts what was reconciled into words: for the generator if it is a defect, else for the user.

use vouchsafe_core::{
    command::{CommandRun, Exit},
    finding::{Effect, Finding, Layer, Severity},
    id::short_digest,
    inventory::{Count, TestOutcome, TestPattern, TestResult},
    rule::Rule,
    text::{code_span, count, list},
};

use super::{
    execution::Job,
    lineage::Lineage,
    linting::Compared,
    obstacles,
    reconcile::{Before, FAILS_ANYWAY, Fault, Reconciled},
};
use crate::runners;

/// How many tests a finding names, and how many of them with their messages.
const NAMED: usize = 20;
const QUOTED: usize = 5;

pub struct Wording<'a> {
    pub job: &'a Job<'a>,
    pub run: &'a CommandRun,
    pub count: &'a Count,
    pub on_base: Option<&'a CommandRun>,
    pub before: Option<&'a Before<'a>>,
    pub lineage: &'a Lineage,
    pub diagnostics: Option<&'a Compared>,
    /// Under `no_new_failures`, the base does not show that the failure is new.
    pub may_be_older: bool,
}

impl Wording<'_> {
    pub fn all(&self, reconciled: &Reconciled) -> Vec<Finding> {
        let mut findings: Vec<_> = match self.diagnostics {
            Some(compared) => vec![compared.finding(self.run)],
            None => reconciled.faults.iter().map(|fault| self.fault(fault)).collect(),
        };
        if self.job.check.held_out.is_some() && findings.iter().any(|finding| finding.effect.is_defect()) {
            findings = self.withheld(findings);
        }
        let notes = [
            (
                &reconciled.old_failures,
                Rule::OldFailures,
                "failed, as on the base, which `no_new_failures` allows",
            ),
            (
                &reconciled.allowed_skips,
                Rule::SkipAllowed,
                "ran on the base and no longer, which `may_change_tests` allows",
            ),
            (
                &reconciled.allowed_flakes,
                Rule::FlakyAllowed,
                "both failed and passed, which `allow_flaky` allows",
            ),
        ];
        for (tests, rule, what) in notes.into_iter().filter(|(tests, ..)| !tests.is_empty()) {
            let note = self.finding(
                Effect::Note,
                rule,
                format!("{} {what}: {}.", count(tests.len(), "test"), names(tests)),
            );
            let detail = if rule == Rule::FlakyAllowed { both_results(tests) } else { String::new() };
            findings.push(note.with_severity(Severity::Warning).with_detail(detail));
        }
        findings
    }

    pub fn flaky_command(&self, first: &CommandRun, is_allowed: bool) -> Finding {
        let message = format!(
            "{} is flaky: it {}, then {} on the same commit.",
            self.command(),
            first.exit,
            self.run.exit
        );
        let finding = if is_allowed {
            self.finding(Effect::Note, Rule::FlakyAllowed, message).with_severity(Severity::Warning)
        } else {
            self.finding(Effect::Unknown, Rule::Flaky, message).with_action(format!(
                "Run it again with `vouchsafe resume`, or accept a second attempt with `allow_flaky: [{}]` in the contract.",
                self.run.id
            ))
        };
        finding.with_detail(&first.excerpt)
    }

    pub fn broken_by_counting(&self, tests: &[TestResult]) -> Finding {
        let message = format!(
            "{} fails while its tests are counted. It {} twice without counting, and that decides.",
            self.command(),
            self.run.exit
        );
        self.finding(Effect::Note, Rule::CountingInterferes, message)
            .with_severity(Severity::Warning)
            .with_detail(quote(&tests.iter().collect::<Vec<_>>()))
            .with_action("To spare the extra runs, name a report with `test_report`, or set it to `none`.")
    }

    fn command(&self) -> String {
        code_span(&self.run.command)
    }

    fn finding(&self, effect: Effect, rule: Rule, message: String) -> Finding {
        Finding::new(Layer::Deterministic, effect, rule, &self.run.id, message)
    }

    fn keys(&self, tests: &[&TestResult]) -> Vec<String> {
        tests.iter().take(NAMED).map(|test| self.lineage.key(test)).collect()
    }

    /// The generator learns only that the criterion failed. The rest becomes notes, which it never gets.
    fn withheld(&self, findings: Vec<Finding>) -> Vec<Finding> {
        let id = &self.run.id;
        let message = format!("The held-out check {id} failed. Its command, tests and output are not shown.");
        let mut told = self.finding(Effect::Rejects, Rule::HeldOutFailed, message).with_action(
            "Read the objective again and solve it in general, including the cases that the visible tests leave out.",
        );
        told.preexisting = findings.iter().all(|finding| finding.preexisting);
        let for_the_user = |finding: Finding| Finding {
            effect: Effect::Note,
            severity: Severity::Warning,
            action: None,
            tests: Vec::new(),
            ..finding
        };
        [told].into_iter().chain(findings.into_iter().map(for_the_user)).collect()
    }

    pub fn fault(&self, fault: &Fault) -> Finding {
        let (command, exit) = (self.command(), &self.run.exit);
        let rejects = |rule, message| self.finding(Effect::Rejects, rule, message);
        let as_on_base =
            |finding| Finding { preexisting: self.on_base.is_some_and(|base| !base.passed), ..finding };
        match fault {
            Fault::Failed(tests) => self.failed(tests),
            Fault::Flaky(tests) => self.flaky(tests),
            Fault::WrongTree(places) => self
                .finding(Effect::Unavailable, Rule::WrongTree, format!("{command} used the project's code from outside the checked commit."))
                .with_detail(first_of(places.iter().cloned(), QUOTED).join("\n"))
                .with_action("Install the project in each worktree with `setup`, and give commands paths from the repository root."),
            Fault::Incomplete(gaps) => self.incomplete(gaps),
            Fault::NoTests => {
                let skipped = self.run.tests.as_ref().map_or(0, |tests| tests.skipped) as usize;
                let skipped = if skipped > 0 { format!(" ({skipped} skipped or deselected)") } else { String::new() };
                as_on_base(rejects(Rule::NoTests, format!("{command} {exit}, but ran no tests{skipped}.")))
                    .with_action(format!("Make {command} find and run tests of this work."))
            }
            Fault::LostReport(runners) => {
                let runners: Vec<_> = runners.iter().map(ToString::to_string).collect();
                let why = match self.count {
                    Count::Uncounted(reason) => format!(": {reason}"),
                    Count::Counted(_) => String::new(),
                };
                rejects(Rule::ReportLost, format!("{command} {exit}, but gave no results from {}, as it did on the base{why}.", list(&runners, 3)))
                    .with_action("Undo the change that keeps the tests from running.")
            }
            Fault::NowSkipped(tests) => Finding {
                tests: self.keys(tests),
                ..rejects(Rule::TestSkipped, format!("{} that ran on the base no longer ran: {}.", count(tests.len(), "test"), names(tests)))
                    .with_detail(quote(tests))
                    .with_action("Take out the skip, the expected-failure mark or the filter, and make the code pass. Only the contract's `may_change_tests` can allow a skip.")
            },
            Fault::Required(patterns) => {
                let tests = self.count.inventory().map_or(&[][..], |inventory| &inventory.tests);
                let state = |text: &&str| {
                    let pattern = TestPattern::new(text);
                    format!("{} {}", code_span(text), if tests.iter().any(|test| pattern.matches(test)) { "did not pass" } else { "is not there" })
                };
                let states = first_of(patterns.iter().map(state), NAMED);
                let message = format!("{} requires tests by name: {}.", self.run.id, states.join(", "));
                Finding { tests: patterns.iter().map(|pattern| pattern.to_string()).collect(), ..as_on_base(rejects(Rule::TestRequired, message)) }
                    .with_action(format!("Make {command} run and pass tests of exactly these names."))
            }
            Fault::Uncountable => self
                .finding(Effect::Unknown, Rule::TestsUncounted, format!("{} requires tests by name, but the exit status of {command} is all we have.", self.run.id))
                .with_action("Have the command write JUnit XML or TAP, and name that with `test_report`."),
        }
    }

    fn incomplete(&self, gaps: &[String]) -> Finding {
        let (command, exit) = (self.command(), &self.run.exit);
        let (history, preexisting) = self.history(&[]);
        let finding = |message| Finding {
            preexisting,
            ..self.finding(Effect::Rejects, Rule::ReportIncomplete, message)
        };
        if gaps.iter().any(|gap| gap == FAILS_ANYWAY) {
            return finding(format!("{command} {exit}, and {FAILS_ANYWAY}.{history}"))
                .with_detail(&self.run.excerpt)
                .with_action("Fix what fails beside the tests.");
        }
        finding(format!("{command} {exit}, but not all its tests are accounted for: {}.", list(gaps, 3))).with_action(
            "Let the tests run to their end and write their report. Look for code that exits the process or stops the runner.",
        )
    }

    fn failed(&self, tests: &[&TestResult]) -> Finding {
        let Job { context, check, .. } = self.job;
        let (run, command) = (self.run, self.command());
        if let Exit::NotStarted(_) = run.exit {
            return self.finding(
                Effect::Unavailable,
                Rule::CheckNotStarted,
                format!("{command} {}.", run.exit),
            );
        }
        let mut how = match run.exit {
            Exit::TimedOut => format!("timed out after {}", context.frozen.settings.limits.check_timeout),
            _ if check.expected_exit != 0 => format!("{}, not {}", run.exit, check.expected_exit),
            _ => run.exit.to_string(),
        };
        let gaps = self.count.inventory().map_or(&[][..], |inventory| &inventory.gaps);
        if !tests.is_empty() {
            let link = if run.exit.is_success() { ", but" } else { ":" };
            how += &format!("{link} {} failed ({})", count(tests.len(), "test"), names(tests));
        } else if !gaps.is_empty() {
            how += &format!(": {}", list(gaps, 3));
        }
        let (history, preexisting) = self.history(tests);
        let mut detail = quote(tests);
        if tests.iter().all(|test| test.message.is_empty()) {
            detail = format!("{detail}\n{}", run.excerpt).trim().to_owned();
        }
        let mut finding = self
            .finding(Effect::Rejects, Rule::CheckFailed, format!("{command} {how}.{history}"))
            .with_detail(detail)
            .with_action(format!(
                "Fix the cause of this failure, then run {command} to confirm.{}",
                shortcut(tests)
            ));
        obstacles::add_cause(&mut finding, run);
        finding.preexisting = preexisting;
        finding.tests = self.keys(tests);
        if tests.is_empty() && !run.excerpt.is_empty() {
            // With no names of tests, the same complaint counts as the same failure. Timings differ in their digits.
            finding.tests = vec![format!(
                "{} {}",
                run.id,
                short_digest(run.excerpt.replace(|c: char| c.is_ascii_digit(), ""))
            )];
        }
        match tests.first().and_then(|test| Some((test.file.as_ref()?, test.line))) {
            Some((file, line)) => finding.at(file, line),
            None => finding,
        }
    }

    /// What the base says of a failure, and whether the change is free of blame for it.
    fn history(&self, tests: &[&TestResult]) -> (String, bool) {
        let broken =
            tests.iter().filter(|test| self.before.is_some_and(|before| before.passed(test))).count();
        let text = match self.on_base {
            None => String::new(),
            Some(base) if base.passed && (broken == tests.len() || broken == 0) => {
                " It passed on the base, so this change broke it.".to_owned()
            }
            Some(_) if broken > 0 => format!(
                " {} passed on the base, so this change broke {}.",
                count(broken, "test"),
                if broken == 1 { "it" } else { "them" }
            ),
            Some(_) if !self.job.check.no_new_failures => {
                " It failed on the base too, and still has to pass.".to_owned()
            }
            Some(_) if self.count.inventory().is_none() => {
                " Its tests or diagnostics cannot be counted, so `no_new_failures` cannot tell old failures from new."
                    .to_owned()
            }
            Some(_) if self.may_be_older => {
                " It failed on the base too, in a way that does not show whether this failure is new.".to_owned()
            }
            Some(_) => " It did not fail this way on the base.".to_owned(),
        };
        let must_pass_anyway =
            !self.job.check.no_new_failures && self.on_base.is_some_and(|base| !base.passed);
        (text, broken == 0 && (must_pass_anyway || self.may_be_older))
    }

    /// A test that passed on the base may always have been flaky. Any other is this work's to make reliable.
    fn flaky(&self, tests: &[&TestResult]) -> Finding {
        let message = format!(
            "{} both failed and passed on the same commit: {}.",
            count(tests.len(), "flaky test"),
            names(tests)
        );
        let finding = if tests.iter().all(|test| self.before.is_some_and(|before| before.passed(test))) {
            self.finding(Effect::Unknown, Rule::Flaky, message).with_action(
                "Run the checks again with `vouchsafe resume`, or accept a second attempt by naming the test in the contract's `allow_flaky`.",
            )
        } else {
            Finding { tests: self.keys(tests), ..self.finding(Effect::Rejects, Rule::Flaky, message) }
                .with_action("Make it pass at the first attempt, every time. A pass at a retry counts only under the contract's `allow_flaky`.")
        };
        finding.with_detail(both_results(tests))
    }
}

fn names(tests: &[&TestResult]) -> String {
    list(&tests.iter().map(|test| code_span(&test.id)).collect::<Vec<_>>(), 3)
}

/// The tests' ids, the first few with their messages.
fn quote(tests: &[&TestResult]) -> String {
    let (mut lines, mut quoted) = (Vec::new(), Vec::new());
    for test in tests.iter().take(NAMED) {
        lines.push(test.id.clone());
        if !test.message.is_empty() && quoted.len() < QUOTED && !quoted.contains(&&test.message) {
            lines.extend(test.message.lines().map(|line| format!("    {line}")));
            quoted.push(&test.message);
        }
    }
    lines.extend((tests.len() > NAMED).then(|| format!("… and {} more", tests.len() - NAMED)));
    lines.join("\n")
}

fn both_results(tests: &[&TestResult]) -> String {
    let results = |test: &&TestResult| {
        let failure: String = test.message.lines().map(|line| format!("\n    {line}")).collect();
        format!("{}\n  passed once, and failed {}:{failure}", test.id, count(test.retries as usize, "time"))
    };
    first_of(tests.iter().map(results), QUOTED).join("\n")
}

/// The first few items, and how many more there are.
fn first_of(items: impl ExactSizeIterator<Item = String>, max: usize) -> Vec<String> {
    let more = (items.len() > max).then(|| format!("… and {} more", items.len() - max));
    items.take(max).chain(more).collect()
}

/// How to run a few failing tests without the rest of the suite. It is empty where that is not known.
fn shortcut(tests: &[&TestResult]) -> String {
    if tests.len() > QUOTED || tests.iter().any(|test| test.outcome != TestOutcome::Failed) {
        return String::new();
    }
    let Some((runner, arguments)) = runners::selection(tests) else { return String::new() };
    let Ok(arguments) = shlex::try_join(arguments.iter().map(String::as_str)) else { return String::new() };
    format!(" To run only what failed, give {runner} {}.", code_span(&arguments))
}
