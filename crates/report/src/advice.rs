//! Why a run stands as it does, the one decision that it needs, and the commands for each way forward.

use vouchsafe_core::{
    finding::{Finding, Owner},
    row::Status,
    span::elapsed,
    step::CORRECTIONS_PER_TEST,
    text::{count, list, one_line},
    verdict::StopReason,
};

use crate::{
    document::{Way, code},
    view::View,
};

const MAX_QUOTED_CHARS: usize = 300;

pub struct Advice {
    pub why: String,
    /// `None` when nothing waits for a person.
    pub decision: Option<String>,
    /// The likeliest first.
    pub ways: Vec<Way>,
}

impl<'a> View<'a> {
    pub fn advice(self) -> Advice {
        if let Some((verdict, ruling)) = self
            .verdict()
            .zip(self.state.interventions.overrulings.last())
            .filter(|_| self.state.is_overruled())
        {
            let why = format!(
                "It was accepted by a person, against the verdict {verdict}: “{}”",
                one_line(&ruling.reason, MAX_QUOTED_CHARS)
            );
            return Advice { why, decision: None, ways: self.ways() };
        }
        let blames_plan = !self.passed()
            && self.state.outcome.is_some()
            && !self
                .findings(|f| f.owner == Owner::Plan && (f.effect.is_defect() || f.effect.lacks_evidence()))
                .is_empty();
        let mut advice =
            Advice { why: self.why(), decision: self.decision().map(str::to_owned), ways: self.ways() };
        if blames_plan {
            advice.decision =
                Some("A finding lays the fault on the plan, not on the code. Should the plan change?".into());
            advice.ways.insert(0, self.way("Revise the plan", "plan --revise", ""));
        }
        advice
    }

    fn why(self) -> String {
        let state = self.state;
        let Some(reason) = self.stop_reason() else { return self.progress() };
        let cause = match reason {
            StopReason::Passed => return self.grounds(),
            StopReason::Rejected => "The work does not meet the contract.".into(),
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
                let words = state.cycles.last().and_then(|cycle| cycle.gave_up()).unwrap_or_default();
                return format!("The generator gave up: “{}”", one_line(words, MAX_QUOTED_CHARS));
            }
            StopReason::NeedsDecision => "Only a person can settle this.".into(),
            StopReason::Environment => "Something that the run needs is not available.".into(),
            StopReason::User => return "You stopped the run. Its work so far is kept.".into(),
        };
        match self.obstacle() {
            Some(obstacle) => format!("{cause} {obstacle}"),
            None => cause,
        }
    }

    /// The finding that best explains the stop.
    pub fn chief_finding(self) -> Option<&'a Finding> {
        let mut defects = self.defects();
        defects.sort_by_key(|finding| std::cmp::Reverse(self.lasted(finding)));
        let (defect, blocker) = (defects.first().copied(), self.blockers().first().copied());
        match self.stop_reason() {
            Some(StopReason::Environment | StopReason::MissingEvidence | StopReason::NeedsDecision) => {
                blocker.or(defect)
            }
            _ => defect.or(blocker),
        }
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
        grounds.push(
            if contract.wants_review() { "an independent review passed" } else { "review was off" }.into(),
        );
        let cycle = match self.state.cycle_number() {
            _ if self.state.spec.is_verify() => String::new(),
            number => format!(" in cycle {number}"),
        };
        format!("Accepted{cycle}: {}.", grounds.join(", and "))
    }

    fn progress(self) -> String {
        let state = self.state;
        match (&state.waiting, self.extras.running) {
            (_, false) => {
                "The run has not finished, and no supervisor is at work on it. Its work so far is kept."
                    .into()
            }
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
            StopReason::Rejected => "Mend the findings, or change the contract if they are not faults.",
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
            StopReason::GaveUp => {
                "Can you remove the obstacle that the generator names, or should the task change?"
            }
            StopReason::NeedsDecision => "Is what the finding describes what you wanted?",
            StopReason::Environment => {
                "Put right what is missing, then resume. It is not held against the work."
            }
            StopReason::User => "Should the run go on from where it was?",
        })
    }

    fn ways(self) -> Vec<Way> {
        let resume = |purpose: &str| Some(self.way(purpose, "resume", ""));
        let more_cycles = |cycles: usize| {
            let purpose = format!("Allow {}", count(cycles, "more cycle"));
            Some(self.way(&purpose, "resume", &format!("--add-cycles {cycles}")))
        };
        let go_on = |purpose: &str| {
            let is_spent =
                !self.state.spec.is_verify() && self.state.cycle_number() >= self.state.cycles_allowed();
            if is_spent { more_cycles(1) } else { resume(purpose) }
        };
        let afresh = || self.rerun("Change the task and restart", " --fresh");
        let logs = Some(self.way("Read what happened", "logs", ""));
        let answer = |purpose: &str| {
            let is_spent = self.state.cycle_number() >= self.state.cycles_allowed();
            Some(self.way(
                purpose,
                "resume",
                if is_spent { "--add-cycles 1 --answer TEXT" } else { "--answer TEXT" },
            ))
        };
        let overrule =
            Some(self.way("Accept it as it is, on your own word", "resume", "--overrule all --reason TEXT"));
        let ways = match self.state.is_overruled().then_some(StopReason::Passed).or(self.stop_reason()) {
            None if self.extras.running => vec![Some(self.way("See where it is", "status", "")), logs],
            None | Some(StopReason::User) => vec![resume("Go on"), self.best_diff(), logs],
            Some(StopReason::Passed) if self.state.spec.is_verify() || self.state.landed_on().is_some() => {
                Vec::new()
            }
            Some(StopReason::Passed) => vec![
                Some(self.way("Read the change", "diff", "")),
                Some(self.way("Check it against your branch, and merge it", "land", "")),
            ],
            Some(StopReason::Rejected) => vec![logs, Some(self.way("See what was judged", "diff", ""))],
            Some(StopReason::Cycles) => vec![more_cycles(2), self.best_diff(), afresh(), logs, overrule],
            Some(StopReason::Time) => {
                vec![
                    self.best_diff(),
                    self.rerun("Raise `max_time` under `[limits]`, and run again", ""),
                    logs,
                ]
            }
            Some(StopReason::Cost) => {
                let purpose = "Raise `max_cost` or `max_tokens` under `[limits]`, and run again";
                vec![self.best_diff(), self.rerun(purpose, ""), logs]
            }
            Some(StopReason::SameFailure) => {
                vec![self.best_diff(), afresh(), more_cycles(1), answer("Give the generator a hint"), logs]
            }
            Some(StopReason::NoProgress) => vec![
                logs,
                afresh(),
                go_on("Try once more"),
                answer("Give the generator a hint"),
                self.best_diff(),
            ],
            Some(StopReason::MissingEvidence) => vec![resume("Gather the evidence again"), logs, afresh()],
            Some(StopReason::GaveUp) => {
                vec![
                    go_on("Go on, once the obstacle is gone"),
                    answer("Answer the generator"),
                    afresh(),
                    self.best_diff(),
                    logs,
                ]
            }
            Some(StopReason::NeedsDecision) => {
                vec![self.best_diff(), resume("Go on, once it is settled"), overrule, afresh()]
            }
            Some(StopReason::Environment) => vec![resume("Go on, once it is put right"), logs],
        };
        let disputed = self.state.disputed_tests().into_iter().filter(|_| self.stop_reason().is_some());
        let flags: Vec<_> = disputed.map(|glob| format!("--may-change-tests {}", quoted(glob))).collect();
        let allow = (!flags.is_empty())
            .then(|| self.way("Accept the changed tests, and check again", "resume", &flags.join(" ")));
        allow.into_iter().chain(ways.into_iter().flatten()).collect()
    }

    fn way(self, purpose: &str, command: &str, flags: &str) -> Way {
        let command = format!("vouchsafe {command} {} {flags}", quoted(self.state.spec.id.as_str()));
        Way { purpose: purpose.into(), command: command.trim_end().into() }
    }

    fn best_diff(self) -> Option<Way> {
        let cycle = self.state.best_cycle()?.number;
        Some(match self.state.spec.is_verify() {
            true => self.way("See what was judged", "diff", ""),
            false => self.way("See the best attempt", "diff", &format!("--cycle {cycle}")),
        })
    }

    fn rerun(self, purpose: &str, flags: &str) -> Option<Way> {
        let spec = &self.state.spec;
        let contract = &spec.contract;
        let arguments = match &spec.contract_path {
            _ if spec.is_verify() => return None,
            Some(path) if path.starts_with('-') => quoted(&format!("./{path}")),
            Some(path) => quoted(path),
            None => {
                let is_short = one_line(&contract.objective, 120) == contract.objective;
                let mut words =
                    vec![("--task", if is_short { contract.objective.as_str() } else { "YOUR TASK" })];
                words.extend(contract.checks().map(|(_, check)| ("--check", check.command.as_str())));
                words.extend(contract.authorized.iter().map(|glob| ("--allow", glob.as_str())));
                words.extend(
                    contract.may_change_tests.iter().map(|glob| ("--may-change-tests", glob.as_str())),
                );
                words.extend(contract.deliverable.iter().map(|path| ("--deliverable", path.as_str())));
                let mut words: Vec<_> =
                    words.iter().map(|(flag, value)| format!("{flag} {}", quoted(value))).collect();
                words.extend((!contract.wants_review()).then(|| "--no-review".into()));
                words.extend(
                    contract.checks().any(|(_, c)| c.no_new_failures).then(|| "--no-new-failures".into()),
                );
                words.join(" ")
            }
        };
        Some(Way { purpose: purpose.into(), command: format!("vouchsafe run {arguments}{flags}") })
    }

    /// Where the attempt that came closest is kept.
    pub fn best_commit(self) -> Option<String> {
        let cycle = self.state.best_cycle().filter(|_| !self.passed() && !self.state.spec.is_verify())?;
        let name = self.state.spec.id.git_ref(&format!("cycle-{}", cycle.number));
        let commit = code(cycle.snapshot.as_ref()?.commit.short());
        Some(format!("The best attempt is cycle {}: commit {commit}, kept at {}.", cycle.number, code(name)))
    }
}

fn quoted(word: &str) -> String {
    let word = crate::document::verbatim(word);
    shlex::try_quote(&word).map(String::from).unwrap_or_default()
}

/// `text` with a full stop, unless it ends in one.
pub fn sentence(text: &str) -> String {
    let text = text.trim();
    if text.ends_with(['.', '!', '?', '…']) { text.to_owned() } else { format!("{text}.") }
}
