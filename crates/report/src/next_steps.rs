//! Suggests the commands that the user can run next, the likeliest first. Each can be pasted as it is: where one needs
//! the user's own words, it has `-`, and asks for them.

use std::time::Duration;

use vouchsafe_core::{
    finding::Finding,
    forge::Source,
    rule::Rule,
    span::{Span, millis},
    text::{count, one_line},
    usage::Usage,
    verdict::{StopReason, Verdict},
};

use crate::{
    document::{NextStep, code},
    view::View,
};

impl View<'_> {
    pub fn next_steps(self) -> Vec<NextStep> {
        let state = self.state;
        let resume = |purpose: &str| Some(self.next_step(purpose, "resume", ""));
        let hint = || self.another_turn("Give the generator a hint", "--answer -");
        let other = || self.another_turn("Try another generator", "--generator -");
        let afresh = || self.rerun("Change the task and restart", " --fresh");
        let (diff, logs) = (self.best_diff(), Some(self.next_step("Read what happened", "logs", "")));
        let (by_hand, overrule, revise) = (self.by_hand(), self.overrule(), self.revise());
        let next_steps = match state.is_overruled().then_some(StopReason::Passed).or(self.stop_reason()) {
            None if self.extras.running => vec![Some(self.next_step("See where it is", "status", "")), logs],
            None | Some(StopReason::User) => vec![resume("Go on"), diff, logs],
            Some(StopReason::Passed) if state.spec.is_verify() || state.landed_on().is_some() => {
                return Vec::new();
            }
            Some(StopReason::Passed) if state.spec.is_combination() => {
                return vec![self.next_step("Read the change", "diff", "")];
            }
            Some(StopReason::Passed) if self.extras.pull_request.is_some() => {
                let is_open = self.extras.pull_request.as_ref().is_some_and(|it| !it.state.has_ended());
                vec![is_open.then(|| self.next_step("Repair what CI and reviewers find", "follow", ""))]
            }
            Some(StopReason::Passed) => {
                return vec![
                    self.next_step("Read the change", "diff", ""),
                    self.next_step("Check it against your branch, and merge it", "land", ""),
                    self.next_step("Ask for more", "resume", "--feedback -"),
                ];
            }
            Some(StopReason::Rejected) if state.spec.is_verify() => vec![logs, diff],
            Some(StopReason::Rejected) => vec![hint(), diff, by_hand, revise, overrule],
            Some(StopReason::Cycles | StopReason::NoProgress) if self.has_only_gaps() => {
                vec![diff, overrule, hint(), by_hand, revise, afresh()]
            }
            Some(StopReason::Cycles) => {
                vec![self.more_cycles(2), diff, hint(), by_hand, other(), revise, afresh(), overrule]
            }
            Some(StopReason::Time) => vec![self.more_time(), diff, by_hand, logs],
            Some(StopReason::Cost) => vec![self.more_money(), diff, by_hand, logs],
            Some(StopReason::SameFailure) => vec![hint(), revise, diff, by_hand, other(), afresh(), overrule],
            Some(StopReason::NoProgress) => vec![hint(), logs, diff, by_hand, other(), revise, afresh()],
            Some(StopReason::MissingEvidence) => {
                vec![resume("Gather the evidence again"), logs, revise, afresh(), overrule]
            }
            Some(StopReason::GaveUp) => {
                let mut next_steps = vec![
                    self.another_turn("Answer the generator", "--answer -"),
                    self.another_turn("Go on, once the obstacle is gone", ""),
                    afresh(),
                    diff,
                    logs,
                ];
                next_steps.insert(if self.is_contract_disputed() { 0 } else { 2 }, revise);
                next_steps
            }
            Some(StopReason::NeedsDecision) => {
                vec![diff, overrule, hint(), resume("Go on, once it is settled"), revise, afresh()]
            }
            Some(StopReason::Environment) => {
                let again = self.rerun("Start again, after a change to the config or the contract", "");
                let needs_config =
                    |finding: &&Finding| matches!(finding.rule(), Rule::SetupFailed | Rule::SandboxDenied);
                match state.findings().iter().any(needs_config) {
                    true => vec![again, resume("Go on, if the fix lies outside them"), logs],
                    false => vec![resume("Go on, once it is fixed"), again, logs],
                }
            }
        };
        [self.allow_tests(), self.allow_untested()].into_iter().chain(next_steps).flatten().collect()
    }

    pub fn has_only_gaps(self) -> bool {
        self.verdict() == Some(Verdict::NeedsAttention)
    }

    pub fn has_disputed_tests(self) -> bool {
        self.verdict().is_some() && !self.state.disputed_tests().is_empty()
    }

    fn allow_tests(self) -> Option<NextStep> {
        let globs = self.state.disputed_tests().into_iter();
        let flags: Vec<_> = globs.map(|glob| format!("--may-change-tests {}", quoted(glob))).collect();
        self.has_disputed_tests()
            .then(|| self.next_step("Accept the changed tests, and check again", "resume", &flags.join(" ")))
    }

    fn allow_untested(self) -> Option<NextStep> {
        let is_unproven = self.defects().iter().any(|finding| finding.rule() == Rule::Unproven);
        let purpose = "If no test can show this task, as in a refactor";
        (is_unproven && self.verdict().is_some() && !self.state.spec.is_verify())
            .then(|| self.next_step(purpose, "resume", "--allow-untested"))
    }

    fn more_cycles(self, cycles: usize) -> Option<NextStep> {
        let purpose = format!("Allow {}", count(cycles, "more cycle"));
        Some(self.next_step(&purpose, "resume", &format!("--add-cycles {cycles}")))
    }

    /// The command adds the cycle that it needs, if none is left.
    pub fn another_turn(self, purpose: &str, flags: &str) -> Option<NextStep> {
        let cycle =
            if self.state.cycle_number() >= self.state.cycles_allowed() { "--add-cycles 1 " } else { "" };
        (!self.state.spec.is_verify()).then(|| self.next_step(purpose, "resume", &format!("{cycle}{flags}")))
    }

    /// A run without a limit of its own was ended by its queue's.
    fn more_time(self) -> Option<NextStep> {
        let Some(limit) = self.state.spec.limits.max_time else {
            return Some(self.next_step("Go on", "resume", ""));
        };
        let seconds = millis(limit.0).max(self.state.active_ms).div_ceil(1000) * 2;
        let flag = format!("--max-time {}", Span(Duration::from_secs(seconds.next_multiple_of(60))));
        Some(self.next_step("Allow more time", "resume", &flag))
    }

    fn more_money(self) -> Option<NextStep> {
        let limits = &self.state.spec.limits;
        let flags = doubled_budget(limits.max_cost, limits.max_tokens, self.state.usage());
        Some(self.next_step(if flags.is_empty() { "Go on" } else { "Double the budget" }, "resume", &flags))
    }

    fn by_hand(self) -> Option<NextStep> {
        let worktree = self.extras.worktree.as_ref().filter(|_| !self.state.spec.is_verify())?;
        Some(self.next_step(
            &format!("Fix it yourself in {}, then", code(worktree.display())),
            "resume",
            "--edits",
        ))
    }

    fn overrule(self) -> Option<NextStep> {
        self.case().filter(|case| case.checked.files_changed > 0)?;
        Some(self.next_step("Accept it anyway", "resume", "--overrule all --reason -"))
    }

    pub fn next_step(self, purpose: &str, command: &str, flags: &str) -> NextStep {
        let command = format!("vouchsafe {command} {} {flags}", quoted(self.state.spec.id.as_str()));
        NextStep { purpose: purpose.into(), command: command.trim_end().into() }
    }

    fn best_diff(self) -> Option<NextStep> {
        let best = self.state.best_cycle()?;
        let cycle =
            best.checked.as_ref().filter(|checked| checked.files_changed > 0).and(Some(best.number))?;
        Some(match self.state.spec.is_verify() {
            true => self.next_step("See what was judged", "diff", ""),
            false => self.next_step("See the best attempt", "diff", &format!("--cycle {cycle}")),
        })
    }

    fn rerun(self, purpose: &str, flags: &str) -> Option<NextStep> {
        let spec = &self.state.spec;
        let contract = &spec.contract;
        let arguments = match &spec.contract_path {
            _ if spec.is_verify() || spec.is_combination() || contract.is_repair() => return None,
            // The whole path works from any folder.
            Some(path) => quoted(&spec.repository.join(path).to_string_lossy()),
            None => {
                let task = match contract.source() {
                    // As a --task, the issue's words would count as the user's own.
                    Some(Source::Issue { url, .. }) => Some(("--issue", url.as_str())),
                    _ if one_line(&contract.objective, 120) == contract.objective => {
                        Some(("--task", contract.objective.as_str()))
                    }
                    _ => None,
                };
                let mut words = Vec::from_iter(task);
                words.extend(contract.checks().map(|(_, check)| ("--check", check.command.as_str())));
                words.extend(contract.authorized.iter().map(|glob| ("--allow", glob.as_str())));
                words.extend(
                    contract.may_change_tests.iter().map(|glob| ("--may-change-tests", glob.as_str())),
                );
                words.extend(contract.deliverable.iter().map(|path| ("--deliverable", path.as_str())));
                let mut words: Vec<_> =
                    words.iter().map(|(flag, value)| format!("{flag} {}", quoted(value))).collect();
                words.extend(task.is_none().then(|| "-".into()));
                words.extend((!contract.wants_review()).then(|| "--no-review".into()));
                words.extend(
                    contract.checks().any(|(_, c)| c.no_new_failures).then(|| "--no-new-failures".into()),
                );
                words.extend(
                    (contract.require_failing_test == Some(false)).then(|| "--allow-untested".into()),
                );
                words.join(" ")
            }
        };
        Some(NextStep { purpose: purpose.into(), command: format!("vouchsafe run {arguments}{flags}") })
    }
}

/// Returns the flags that double each limit that is set.
pub fn doubled_budget(max_cost: Option<f64>, max_tokens: Option<u64>, used: Usage) -> String {
    let cost = max_cost.map(|limit| format!("--max-cost {:.2}", (limit.max(used.cost_usd) * 2.0).max(0.01)));
    let tokens =
        max_tokens.map(|limit| format!("--max-tokens {}", limit.max(used.tokens()).saturating_mul(2)));
    cost.into_iter().chain(tokens).collect::<Vec<_>>().join(" ")
}

/// Returns `word` as one argument of a shell command.
pub fn quoted(word: &str) -> String {
    let word = crate::document::verbatim(word);
    shlex::try_quote(&word).map(String::from).unwrap_or_default()
}
