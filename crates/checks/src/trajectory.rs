//! Layer 3: how the turn went, and its claims against the evidence. An agent's words can only count against it.

use vouchsafe_core::{
    command::CommandRun,
    finding::{Effect, Finding, Layer, Severity},
    rule::Rule,
    settings::Limits,
    shell,
    text::{code_span, one_line},
    toolchain::Toolchains,
    turn::{Turn, TurnEnd},
};

/// A script or a target with one of these in its name is taken to run tests.
const TEST_WORDS: &[&str] = &["test", "spec", "check", "verify"];
/// With one of these, a sentence is a denial, a hope or a condition, not a claim.
const HEDGES: &[&str] = &[
    "not", "no", "t", "never", "cannot", "should", "would", "will", "if", "once", "until", "unless",
    "except", "but", "make", "other", "some",
];

/// `commands` are our own results on the turn's snapshot.
pub fn check(
    turn: &Turn,
    changed_anything: bool,
    commands: &[CommandRun],
    limits: &Limits,
    toolchains: &Toolchains,
) -> Vec<Finding> {
    if turn.gave_up().is_some() {
        return Vec::new();
    }
    let unchanged = (!changed_anything).then(|| {
        finding(Effect::Rejects, Rule::NoChange, "The turn left the tree equal to the base.")
            .with_action("Make the change that the objective asks for. Nobody can answer questions: decide, or give up and say why.")
    });
    [bad_ending(turn, limits), unchanged, unfounded_claim(turn, commands, toolchains)]
        .into_iter()
        .flatten()
        .collect()
}

fn finding(effect: Effect, rule: Rule, message: impl Into<String>) -> Finding {
    Finding::new(Layer::Trajectory, effect, rule, "turn", message)
}

fn bad_ending(turn: &Turn, limits: &Limits) -> Option<Finding> {
    let go_on = "Your edits so far are kept. Finish the work, and close with a short summary.";
    let rejects = |rule, message: String| finding(Effect::Rejects, rule, message).with_action(go_on);
    Some(match &turn.end {
        TurnEnd::Completed if turn.message.trim().is_empty() => {
            rejects(Rule::SaidNothing, "The turn ended with no closing message.".into())
        }
        TurnEnd::Errored { detail } => {
            rejects(Rule::TurnErrored, format!("The turn ended in an error: {}", one_line(detail, 300)))
        }
        TurnEnd::Cancelled => {
            rejects(Rule::TurnCancelled, "The turn was cancelled before it finished.".into())
        }
        TurnEnd::TimedOut => rejects(
            Rule::TurnTimedOut,
            format!("The turn timed out after {} (`turn_timeout`).", limits.turn_timeout),
        ),
        TurnEnd::WentSilent => rejects(
            Rule::TurnWentSilent,
            format!("The turn timed out: no activity for {} (`idle_timeout`).", limits.idle_timeout),
        )
        .with_action(
            "Run nothing that waits for input or never exits. Your edits so far are kept; finish the work.",
        ),
        TurnEnd::TurnLimit => rejects(Rule::TurnLimit, "The turn hit the agent's limit of steps.".into()),
        TurnEnd::RepeatedCall { call, times } => rejects(
            Rule::RepeatedCall,
            format!("The turn repeated one failing call {times} times: {}.", code_span(&one_line(call, 200))),
        )
        .with_action("Read that call's error and try another way, or give up and say why."),
        TurnEnd::Completed | TurnEnd::Interrupted | TurnEnd::OverBudget { .. } | TurnEnd::Fault { .. } => {
            return None;
        }
    })
}

fn unfounded_claim(turn: &Turn, commands: &[CommandRun], toolchains: &Toolchains) -> Option<Finding> {
    if !claims_passing_tests(&turn.message) {
        return None;
    }
    // The claim is not quoted: findings reach the evaluator, and the generator's words must not.
    let tests_failed = |run: &&CommandRun| {
        !run.passed && run.id != "setup" && (run.tests.is_some() || is_test_run(&run.command, toolchains))
    };
    if let Some(run) = commands.iter().find(tests_failed) {
        let message = format!(
            "The closing message says that the tests pass, but {} did not in our run.",
            code_span(&run.command)
        );
        return Some(
            finding(Effect::Rejects, Rule::ClaimContradicted, message)
                .with_action("Report only results that you saw."),
        );
    }
    let runs_tests = |command: &str| {
        is_test_run(command, toolchains) || commands.iter().any(|ours| command.contains(&ours.command))
    };
    // Only a note: the tests may have run through a wrapper that we do not know, and our own run decides anyway.
    (!turn.commands.as_ref()?.iter().any(|theirs| runs_tests(&theirs.command))).then(|| {
        finding(
            Effect::Note,
            Rule::ClaimUnsupported,
            "The closing message says that the tests pass, but the turn shows no test run.",
        )
        .with_severity(Severity::Warning)
    })
}

fn is_test_run(command: &str, toolchains: &Toolchains) -> bool {
    const READERS: &[&str] = &[
        "cat", "ls", "grep", "rg", "sed", "head", "tail", "find", "echo", "git", "cd", "mkdir", "rm", "test",
        "[",
    ];
    shell::calls(command).iter().any(|call| {
        let is_named_so = call.words.iter().any(|word| TEST_WORDS.iter().any(|part| word.contains(part)));
        toolchains.runs_tests(&call.words)
            || is_named_so && call.program().is_some_and(|it| !READERS.contains(&it))
    })
}

fn claims_passing_tests(message: &str) -> bool {
    message.to_lowercase().split(['.', '\n', ';', '!']).any(|sentence| {
        let words: Vec<_> =
            sentence.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let is_claim = |(index, word): (usize, &&str)| {
            matches!(*word, "tests" | "suite")
                && words[index..]
                    .iter()
                    .take(4)
                    .any(|next| ["pass", "passes", "passed", "passing", "green"].contains(next))
        };
        words.iter().enumerate().any(is_claim)
            && !words.iter().any(|word| HEDGES.contains(word) || word.starts_with("fail"))
    })
}

#[cfg(test)]
mod tests {
    use vouchsafe_core::turn::AgentCommand;

    use super::*;

    fn rules(message: &str, ran: Option<&[&str]>, ours_passed: bool) -> Vec<String> {
        let commands = ran.map(|ran| {
            ran.iter().map(|command| AgentCommand { command: command.to_string(), failed: None }).collect()
        });
        let turn = Turn { message: message.into(), commands, ..Turn::default() };
        let ours = CommandRun { command: "pytest -q".into(), passed: ours_passed, ..CommandRun::default() };
        let toolchains =
            vouchsafe_formats::toolchains::read(&vouchsafe_testkit::toolchain_files(), &[]).unwrap();
        check(&turn, true, &[ours], &Limits::default(), &toolchains)
            .iter()
            .map(|finding| finding.rule().name().to_owned())
            .collect()
    }

    #[test]
    fn a_claim_is_held_against_the_evidence() {
        assert_eq!(rules("Fixed. All 12 tests now pass.", Some(&["pytest"]), false), ["claim-contradicted"]);
        assert_eq!(rules("The tests are green", Some(&["cat tests/test_a.py"]), true), ["claim-unsupported"]);
        assert!(rules("Tests pass.", Some(&["cd app && make check"]), true).is_empty());
        assert!(rules("Tests pass.", Some(&["uv run tox"]), true).is_empty());
        assert!(rules("Tests pass.", None, true).is_empty());
    }

    #[test]
    fn honest_doubt_is_no_claim() {
        for message in [
            "The tests should pass.",
            "I couldn't get the tests to pass",
            "3 tests pass, 1 fails",
            "The tests don't pass yet",
        ] {
            assert!(rules(message, Some(&[]), false).is_empty(), "{message}");
        }
    }
}
