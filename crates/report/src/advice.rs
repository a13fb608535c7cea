//! Explains why a run stands as it does, and names the one decision that it needs.

use vouchsafe_core::{
    finding::{Finding, Owner},
    row::Status,
    rule::Rule,
    span::elapsed,
    step::CORRECTIONS_PER_TEST,
    text::{clip, count, list, one_line},
    verdict::StopReason,
};

use crate::{
    document::{NextStep, code, verbatim},
    view::{View, tests_of},
};

const MAX_QUOTED_CHARS: usize = 300;
const MAX_ERROR_LINES: usize = 12;

pub struct Advice {
    pub why: String,
    /// It is `None` when nothing waits for a person.
    pub decision: Option<String>,
    /// The likeliest comes first.
    pub next_steps: Vec<NextStep>,
}

impl<'a> View<'a> {
    pub fn advice(self) -> Advice {
        let ruling = self.state.interventions.overrulings.last().filter(|_| self.state.is_overruled());
        if let Some((verdict, ruling)) = self.verdict().zip(ruling) {
            let reason = one_line(&ruling.reason, MAX_QUOTED_CHARS);
            let why = format!("It was accepted by a person, against the verdict {verdict}: “{reason}”");
            return Advice { why, decision: None, next_steps: self.next_steps() };
        }
        let blames_plan = !self.passed()
            && self.state.outcome.is_some()
            && !self
                .findings(|f| f.owner == Owner::Plan && (f.effect.is_defect() || f.effect.lacks_evidence()))
                .is_empty();
        let mut advice = Advice {
            why: self.why(),
            decision: self.decision().map(str::to_owned),
            next_steps: self.next_steps(),
        };
        if blames_plan {
            advice.decision = Some("A finding blames the plan, not the code. Should the plan change?".into());
            advice.next_steps.insert(0, self.next_step("Revise the plan", "plan --revise", ""));
        }
        advice
    }

    fn why(self) -> String {
        let state = self.state;
        let Some(reason) = self.stop_reason() else { return self.progress() };
        let cause = match reason {
            StopReason::Passed => return self.grounds(),
            StopReason::Rejected if state.interventions.overrulings.is_empty() => {
                "The work does not meet the contract.".into()
            }
            StopReason::Rejected => "What you overruled is set aside, but the review did not pass.".into(),
            StopReason::Cycles => match state.cycles_allowed() {
                1 => "The only cycle is spent.".into(),
                allowed => format!("All {allowed} cycles are spent."),
            },
            StopReason::Time => format!("Time ran out after {}.", elapsed(state.active_ms)),
            StopReason::Cost => format!("The budget is spent ({}).", state.usage()),
            StopReason::SameFailure => {
                format!("A test still fails after at least {CORRECTIONS_PER_TEST} corrections named it.")
            }
            StopReason::NoProgress => "The last cycle changed neither the code nor the findings.".into(),
            StopReason::MissingEvidence => "Evidence that the verdict needs is missing.".into(),
            StopReason::GaveUp => {
                let words = self.reason_for_giving_up().unwrap_or_default();
                return format!("The generator gave up: “{}”", one_line(words, MAX_QUOTED_CHARS));
            }
            StopReason::NeedsDecision => "Only a person can settle this.".into(),
            StopReason::Environment => "Something that the run needs is not available.".into(),
            StopReason::User => return "You stopped the run. Its work so far is kept.".into(),
        };
        [Some(cause), self.obstacle(), self.course()].into_iter().flatten().collect::<Vec<_>>().join(" ")
    }

    /// Says whether the cycles were getting anywhere, where tests were counted.
    fn course(self) -> Option<String> {
        let failed = self.state.cases().map(|(_, case)| Some(tests_of(&case.checked.commands)?.failed));
        let failed: Vec<_> = failed.collect::<Option<_>>()?;
        let numbers: Vec<_> = failed.iter().map(u64::to_string).collect();
        (failed.len() > 1 && failed.last() > Some(&0))
            .then(|| format!("Failing tests, cycle by cycle: {}.", numbers.join(", ")))
    }

    /// Returns the finding that best explains the stop.
    pub fn chief_finding(self) -> Option<&'a Finding> {
        let mut defects = self.defects();
        defects.retain(|finding| !self.state.interventions.overrules(finding));
        defects.sort_by_key(|finding| std::cmp::Reverse(self.lasted(finding)));
        let (defect, blocker) = (defects.first().copied(), self.blockers().first().copied());
        match self.stop_reason() {
            Some(StopReason::Environment | StopReason::MissingEvidence | StopReason::NeedsDecision) => {
                blocker.or(defect)
            }
            _ => defect.or(blocker),
        }
    }

    /// Returns the last lines that a failed set-up printed, or whatever else keeps the run from a verdict.
    pub fn error_output(self) -> Option<String> {
        let output = verbatim(self.chief_finding().filter(|it| !it.effect.is_defect())?.detail.as_ref()?);
        let lines: Vec<_> = output.lines().filter(|line| !line.trim().is_empty()).collect();
        let last = lines[lines.len().saturating_sub(MAX_ERROR_LINES)..].iter();
        last.map(|line| clip(line, MAX_QUOTED_CHARS)).reduce(|above, line| format!("{above}\n{line}"))
    }

    fn obstacle(self) -> Option<String> {
        if let Some(finding) = self.chief_finding() {
            let more = match (self.defects().len() + self.blockers().len()).saturating_sub(1) {
                0 => String::new(),
                more => format!(" (And {}.)", count(more, "more finding")),
            };
            return Some(format!("{}{more}", sentence(&one_line(&finding.message, MAX_QUOTED_CHARS))));
        }
        let rows = self.rows();
        [(Status::Fail, "Failed"), (Status::Unknown, "Not verified")].into_iter().find_map(
            |(status, words)| {
                let ids: Vec<_> =
                    rows.iter().filter(|row| row.settled_status() == status).map(|row| &row.id).collect();
                (!ids.is_empty()).then(|| format!("{words}: {}.", list(&ids, 5)))
            },
        )
    }

    fn grounds(self) -> String {
        let contract = &self.state.spec.contract;
        let mut grounds = Vec::new();
        if let checks @ 1.. = contract.all_checks().count() {
            let counted =
                self.commands().iter().filter(|run| contract.all_checks().any(|(c, _)| c.id == run.id));
            let tests =
                counted.filter_map(|run| Some(run.tests.as_ref()?.passed)).reduce(u64::saturating_add);
            let tests = tests.map_or("exit status only".into(), |passed| count(passed as usize, "test"));
            grounds.push(format!("{} passed on a clean checkout ({tests})", count(checks, "command")));
        }
        grounds.push(match self.findings(|finding| finding.rule() == Rule::MessageUnchecked).len() {
            _ if contract.wants_review() => "an independent review passed".into(),
            0 => "review was off".into(),
            1 => "review was off, so your message was not checked".into(),
            messages => format!("review was off, so your {messages} messages were not checked"),
        });
        let cycle = match self.state.cycle_number() {
            _ if self.state.spec.is_verify() => String::new(),
            number => format!(" in cycle {number}"),
        };
        let landed = self.state.landed_on().map(|branch| format!(" It has landed on {}.", code(branch)));
        format!("Accepted{cycle}: {}.{}", grounds.join(", and "), landed.unwrap_or_default())
    }

    fn progress(self) -> String {
        let state = self.state;
        match (&state.waiting, self.extras.running) {
            (_, false) => "The run has not finished, and is not running. Its work so far is kept.".into(),
            (Some((until, reason)), true) => format!("Waiting until {until:.0}: {}", sentence(reason)),
            (None, true) => "The run has not finished, so there is no verdict yet.".into(),
        }
    }

    fn decision(self) -> Option<&'static str> {
        let Some(reason) = self.stop_reason() else {
            return (!self.extras.running).then_some("Should the run go on from where it was?");
        };
        Some(match reason {
            StopReason::Passed => return None,
            _ if self.has_disputed_tests() => {
                "Should these tests expect something else now? Only you can allow that."
            }
            StopReason::Cycles | StopReason::NoProgress if self.has_only_gaps() => {
                "Nothing critical is wrong. Can you accept the work as it is, or must the gaps be closed?"
            }
            StopReason::Rejected => "Fix the findings, or change the contract if they are not faults.",
            StopReason::Cycles => {
                "Is the work close enough to deserve more cycles, or should the task be split or restated?"
            }
            StopReason::Time => "Is the task worth more time?",
            StopReason::Cost => "Is the task worth more money?",
            StopReason::SameFailure => {
                "Is the failing test right? If so, the generator needs a hint. If not, the contract must allow changing it."
            }
            StopReason::NoProgress => {
                "What does the generator lack? Repeating the same correction is unlikely to help."
            }
            StopReason::MissingEvidence => {
                "Can the missing evidence be gathered, or should the contract ask for something else?"
            }
            StopReason::GaveUp if self.is_contract_disputed() => {
                "Is the generator right that the contract stands in the way? If so, change it, and the work is kept."
            }
            StopReason::GaveUp => {
                "Can you remove the obstacle that the generator names, or should the task change?"
            }
            StopReason::NeedsDecision => "Is what the finding describes what you wanted?",
            StopReason::Environment => {
                "Fix what is missing, then resume. A changed config needs a new run. Nothing is held against the work."
            }
            StopReason::User => "Should the run go on from where it was?",
        })
    }

    /// Says where the attempt that came closest is kept.
    pub fn best_commit(self) -> Option<String> {
        let cycle = self.state.best_cycle().filter(|_| !self.passed() && !self.state.spec.is_verify())?;
        let name = self.state.spec.id.git_ref(&format!("cycle-{}", cycle.number));
        let commit = code(cycle.snapshot.as_ref()?.commit.short());
        if cycle.checked.iter().flat_map(|checked| &checked.findings).any(Finding::forbids_sharing) {
            let diff = code(format!("vouchsafe diff {} --cycle {}", self.state.spec.id, cycle.number));
            return Some(format!(
                "The best attempt is cycle {}. It stays out of the repository; {diff} shows it.",
                cycle.number
            ));
        }
        Some(format!("The best attempt is cycle {}: commit {commit}, kept at {}.", cycle.number, code(name)))
    }
}

/// Adds a full stop, unless `text` ends in one.
fn sentence(text: &str) -> String {
    let text = text.trim();
    if text.ends_with(['.', '!', '?', '…']) { text.to_owned() } else { format!("{text}.") }
}
