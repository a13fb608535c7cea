//! Works out the facts about a run that several formats show.

use vouchsafe_core::{
    case::Case,
    command::{CommandRun, TestCounts, Trend},
    finding::{Effect, Finding, Layer},
    id::CommitId,
    row::{Row, Status},
    rule::Rule,
    span::elapsed,
    state::{Cycle, RunState},
    text::{count, one_line},
    turn::AgentInfo,
    verdict::{Gate, StopReason, Verdict},
};

use crate::Extras;

#[derive(Clone, Copy)]
pub struct View<'a> {
    pub state: &'a RunState,
    pub extras: &'a Extras,
}

impl<'a> View<'a> {
    pub fn verdict(self) -> Option<Verdict> {
        self.state.outcome.as_ref()?.verdict
    }

    pub fn passed(self) -> bool {
        self.verdict() == Some(Verdict::Pass)
    }

    pub fn gate(self) -> Gate {
        self.state.outcome.as_ref().map_or(Gate::Incomplete, |outcome| outcome.gate)
    }

    pub fn stop_reason(self) -> Option<StopReason> {
        Some(self.state.outcome.as_ref()?.stop_reason)
    }

    pub fn commit(self) -> Option<&'a CommitId> {
        self.state.outcome.as_ref()?.commit.as_ref()
    }

    pub fn branch(self) -> Option<&'a str> {
        self.state.outcome.as_ref()?.branch.as_deref()
    }

    /// Returns the verdict, or why there is none.
    pub fn label(self) -> String {
        match (self.verdict(), &self.state.outcome) {
            _ if self.state.is_overruled() => "ACCEPTED BY A PERSON".into(),
            (Some(verdict), _) => verdict.to_string(),
            (None, Some(_)) => "STOPPED".into(),
            (None, None) if !self.extras.running => "INTERRUPTED".into(),
            (None, None) if self.state.waiting.is_some() => "WAITING".into(),
            (None, None) => "RUNNING".into(),
        }
    }

    pub fn title(self) -> String {
        let contract = &self.state.spec.contract;
        let names = [&contract.title, &contract.objective].map(|name| one_line(name, 120));
        names.into_iter().find(|name| !name.is_empty()).unwrap_or_else(|| self.state.spec.id.to_string())
    }

    /// Returns the latest cycle that was checked.
    pub fn case(self) -> Option<Case<'a>> {
        self.state.cases().next_back().map(|(_, case)| case)
    }

    /// Returns the line that says what tells the change from the base.
    pub fn strength(self) -> Option<String> {
        Some(self.case()?.checked.strength?.to_string())
    }

    pub fn commands(self) -> &'a [CommandRun] {
        self.case().map_or(&[], |case| &case.checked.commands)
    }

    /// Returns every row, with the criteria that nothing has settled as UNKNOWN.
    pub fn rows(self) -> Vec<Row> {
        let mut settled: Vec<Row> = self.case().into_iter().flat_map(|case| case.rows().cloned()).collect();
        let mut rows = Vec::new();
        for criterion in &self.state.spec.contract.criteria {
            rows.push(match settled.iter().position(|row| row.id == criterion.id) {
                Some(index) => settled.remove(index),
                None => Row {
                    id: criterion.id.clone(),
                    text: criterion.text.clone(),
                    reason: if criterion.check.is_some() { "not run" } else { "not reviewed" }.into(),
                    ..Row::default()
                },
            });
        }
        rows.extend(settled);
        rows
    }

    pub fn findings(self, wanted: impl Fn(&Finding) -> bool) -> Vec<&'a Finding> {
        self.state.findings().into_iter().filter(|finding| wanted(finding)).collect()
    }

    /// Returns what fails nothing, but belongs beside the verdict: stray files, and what the evaluator could not show.
    pub fn cautions(self) -> Vec<String> {
        const MAX_WORRIES: usize = 3;
        let stray = self.findings(|finding| matches!(finding.rule(), Rule::LeftOut | Rule::Leftover));
        let mut lines: Vec<_> = stray.iter().map(|finding| one_line(&finding.message, 2000)).collect();
        let worries = self.worries();
        let shown = worries.iter().take(MAX_WORRIES);
        lines.extend(shown.map(|worry| format!("The evaluator worries: {}", one_line(worry, 300))));
        if worries.len() > MAX_WORRIES {
            lines.push(format!("The report has all {} worries.", worries.len()));
        }
        lines
    }

    pub fn worries(self) -> &'a [String] {
        self.case().and_then(|case| case.review).map_or(&[], |review| &review.assumed)
    }

    pub fn defects(self) -> Vec<&'a Finding> {
        self.findings(|finding| finding.effect.is_defect())
    }

    pub fn blockers(self) -> Vec<&'a Finding> {
        self.findings(|finding| finding.effect.lacks_evidence())
    }

    /// Counts the cycles in a row, up to the latest, that had this finding.
    pub fn lasted(self, finding: &Finding) -> usize {
        let has_it = |case: &Case| case.findings().iter().any(|other| other.id == finding.id);
        self.state.cases().rev().take_while(|(_, case)| has_it(case)).count()
    }

    pub fn trend(self, run: &CommandRun) -> Option<Trend> {
        Some(Trend::between(self.state.baseline.as_ref()?.of(&run.id)?, run))
    }

    pub fn latest_layer(self, layer: Layer) -> Option<Status> {
        self.layer(self.state.cases().next_back()?.0, layer)
    }

    /// Returns what one layer made of a cycle, if it ran.
    pub fn layer(self, cycle: &Cycle, layer: Layer) -> Option<Status> {
        let case = self.state.case(cycle)?;
        let rows = match (layer, case.review) {
            (Layer::Trajectory, _) if cycle.turn.is_none() => return Some(Status::NotApplicable),
            (Layer::Semantic, None) if !case.contract.wants_review() => return Some(Status::NotApplicable),
            (Layer::Semantic, None) => return None,
            (Layer::Deterministic, _) if case.contract.all_checks().next().is_none() => None,
            (Layer::Deterministic, _) => Some(&case.checked.rows[..]),
            (Layer::Semantic, Some(review)) => Some(&review.rows[..]),
            (Layer::Invariant | Layer::Trajectory, _) => Some(&[][..]),
        };
        let findings = case.findings();
        let has = |wanted: fn(Effect) -> bool| findings.iter().any(|f| f.layer == layer && wanted(f.effect));
        let statuses = || rows.into_iter().flatten().map(|row| (row.settled_status(), row.rubric.is_some()));
        let rubrics =
            case.review.filter(|_| layer == Layer::Semantic).map_or(&[][..], |review| &review.rubrics);
        if has(Effect::is_defect)
            || statuses().any(|status| status == (Status::Fail, false))
            || rubrics.iter().any(|rubric| rubric.verdict > Some(Verdict::Blocked))
        {
            Some(Status::Fail)
        } else if has(Effect::lacks_evidence) || statuses().any(|(status, _)| status == Status::Unknown) {
            Some(Status::Unknown)
        } else if rows.is_none() {
            Some(Status::NotApplicable)
        } else {
            Some(Status::Pass)
        }
    }

    pub fn budget(self) -> String {
        let state = self.state;
        let mut spent = format!("{}, {}", elapsed(state.active_ms), state.usage());
        let (generator, evaluator) = (state.generator_usage, state.evaluator_usage);
        if generator != state.usage() && evaluator != state.usage() && state.usage().tokens() > 0 {
            spent += &format!(" (generator: {generator}; evaluator: {evaluator})");
        }
        if state.spec.is_verify() {
            return spent;
        }
        let earlier = match state.spec.carried.cycles_spent {
            0 => String::new(),
            carried => format!(" ({carried} in earlier runs)"),
        };
        let allowed = count(state.cycles_allowed() as usize, "cycle");
        format!("{} of {allowed}{earlier}, {spent}", state.cycle_number())
    }

    fn generator_model(self) -> Option<&'a str> {
        self.state.cycles.iter().rev().find_map(|cycle| cycle.turn.as_ref()?.observed_model.as_deref())
    }

    /// The evaluator of the latest review, which may have taken over from the run's own.
    pub fn evaluator(self) -> Option<&'a AgentInfo> {
        let review = self.state.cycles.iter().rev().find_map(|cycle| cycle.review.as_ref());
        review.and_then(|review| review.stand_in.as_ref()).or(self.state.spec.evaluator.as_ref())
    }

    fn evaluator_model(self) -> Option<&'a str> {
        self.state.cycles.iter().rev().find_map(|cycle| cycle.review.as_ref()?.observed_model.as_deref())
    }

    /// Returns the agents that had a part, each with its role, what was asked for, and the model that answered.
    pub fn agents(self) -> Vec<(&'static str, &'a AgentInfo, Option<&'a str>)> {
        let spec = &self.state.spec;
        let generator = spec.generator.iter().map(|agent| ("generator", agent, self.generator_model()));
        generator.chain(self.evaluator().map(|agent| ("evaluator", agent, self.evaluator_model()))).collect()
    }
}

/// A test's expectation changed, which a reader must know whatever the verdict.
pub fn is_expectation(finding: &Finding) -> bool {
    matches!(finding.rule(), Rule::ExpectationChanged | Rule::ExpectationAccepted)
}

/// Adds up the commands whose tests were counted.
pub fn tests_of(commands: &[CommandRun]) -> Option<TestCounts> {
    commands.iter().filter_map(|run| run.tests.clone()).reduce(|sum, tests| TestCounts {
        passed: sum.passed.saturating_add(tests.passed),
        failed: sum.failed.saturating_add(tests.failed),
        skipped: sum.skipped.saturating_add(tests.skipped),
        retries: sum.retries.saturating_add(tests.retries),
        setup_errors: sum.setup_errors.saturating_add(tests.setup_errors),
        ..TestCounts::default()
    })
}
