//! Keeps what is left of an evaluator's replies once their evidence has been checked.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::{
    command::CommandRun,
    finding::{Finding, Severity},
    review::{Confidence, Defect},
    row::{Evidence, Row, Score, Status},
};
use vouchsafe_formats::reply::{Answer, Citation, Reply};
use vouchsafe_host::error::Result;

use super::{
    browser,
    citation::Checker,
    defects::{identify, merge},
    inputs::ReviewInputs,
    items::{self, Item},
    reproducer::{self, Outcome},
};

/// Each costs a fresh checkout, and may run until the check timeout.
const MAX_REPRODUCERS: usize = 8;

#[derive(Default)]
pub(super) struct Answers {
    pub evaluator: String,
    /// The key is the row's id. A row that is not here was never answered.
    pub rows: BTreeMap<String, Row>,
    /// Only defects that were confirmed are here.
    pub defects: Vec<Defect>,
    pub assumed: Vec<String>,
    pub faulty_reproducers: BTreeSet<String>,
    pub reproducers: Vec<CommandRun>,
    pub ran: Vec<String>,
    /// The evaluator's own browser recorded these.
    pub captures: Vec<vouchsafe_core::web::Capture>,
    pub observed_model: Option<String>,
    pub findings: Vec<Finding>,
    /// This says why the last reply could not be used at all.
    pub unusable: Option<String>,
    /// This says why the evaluator could not go on.
    pub halt: Option<Finding>,
    /// These rows have serious defects that were not confirmed, and have not been asked about again.
    pub doubted: BTreeSet<String>,
}

impl Answers {
    pub fn new(evaluator: &str) -> Self {
        Self { evaluator: evaluator.to_owned(), ..Self::default() }
    }

    /// Keeps what holds in `reply`. Leaves in `asked` the rows to ask about again, and returns the reasons.
    pub fn take<'a>(
        &mut self,
        inputs: &'a ReviewInputs,
        checker: &Checker,
        reply: Reply,
        request: &str,
        asked: &mut Vec<&'a Item>,
    ) -> Result<Vec<String>> {
        let is_first = self.rows.is_empty() && self.unusable.is_none();
        self.unusable = None;
        self.doubted.clear();
        self.assumed.extend(reply.worries);
        self.faulty_reproducers.extend(reply.faulty_reproducers);
        for item in asked.iter() {
            let is_for_it = |answer: &&Answer| {
                items::find(&inputs.items, &answer.id).is_some_and(|found| found.id == item.id)
            };
            let answers =
                reply.rows.iter().filter(is_for_it).map(|answer| checked_row(item, answer, checker));
            // A failure that was shown is not taken back, and a row that was settled is not lost.
            let earlier = self.rows.remove(&item.id).filter(|row| row.status != Status::Unknown);
            let row = answers.chain(earlier).min_by(worse_first);
            let row = row.unwrap_or_else(|| item.row("the reply left this row out"));
            self.rows.insert(item.id.clone(), row);
        }

        let (mut problems, mut reported) = (Vec::new(), BTreeSet::new());
        for (defect, citations) in reply.defects {
            let (defect, problem) = self.confirm(inputs, checker, defect, &citations, request)?;
            let claim = format!("{} \"{}\" was not shown", defect.severity, defect.summary);
            let Some(problem) = problem else {
                self.assumed.retain(|worry| !worry.starts_with(&claim));
                let is_first_with_id = reported.insert(defect.id.clone());
                match self.defects.iter_mut().find(|earlier| earlier.id == defect.id) {
                    Some(earlier) if is_first_with_id => *earlier = defect,
                    Some(earlier) => merge(earlier, defect),
                    None => self.defects.push(defect),
                }
                continue;
            };
            let claim = format!("{claim}: {problem}");
            let is_serious = defect.is_blocking() && defect.confidence != Confidence::Low;
            // A critical defect that is cited, and insisted on, is not passed over for a poor reproducer.
            if is_serious && (is_first || defect.severity == Severity::Critical && defect.is_confirmed()) {
                problems.push(claim.clone());
                self.doubted.extend(defect.row.or_else(|| inputs.items.first().map(|item| item.id.clone())));
            }
            self.assumed.push(claim);
        }

        let is_unknown =
            |item: &Item| self.rows.get(&item.id).is_none_or(|row| row.status == Status::Unknown);
        let has_defect = |item: &Item| self.defects.iter().any(|defect| defect.breaks(&item.id));
        asked.retain(|item| (is_unknown(item) && !has_defect(item)) || self.doubted.contains(&item.id));
        let unknown = asked.iter().filter(|item| is_unknown(item)).filter_map(|item| self.rows.get(&item.id));
        problems.extend(unknown.map(|row| format!("{}: {}", row.id, row.reason)));
        Ok(problems)
    }

    /// Returns the defect with its checked evidence, and what keeps it from being confirmed.
    fn confirm(
        &mut self,
        inputs: &ReviewInputs,
        checker: &Checker,
        mut defect: Defect,
        citations: &[Citation],
        request: &str,
    ) -> Result<(Defect, Option<String>)> {
        let earlier = inputs.open.iter().find(|open| open.id == defect.id);
        let named = [defect.row.as_ref(), earlier.and_then(|open| open.row.as_ref()), Some(&defect.id)];
        let row = named.into_iter().flatten().find_map(|id| items::find(&inputs.items, id));
        defect.row = row.map(|item| item.id.clone());
        for id in std::mem::take(&mut defect.also_fails) {
            if let Some(item) = items::find(&inputs.items, &id) {
                defect.add_row(&item.id);
            }
        }

        let checked_citations = checker.check_all(citations, true);
        let failed_row =
            row.and_then(|item| self.rows.get(&item.id)).filter(|row| row.status == Status::Fail);
        let mut problem = checked_citations.problem;
        defect.evidence = checked_citations.evidence;
        if let Some(row) = failed_row.filter(|_| citations.is_empty()) {
            (defect.evidence, problem) = (row.evidence.clone(), None);
        }
        defect.older &= !checker.is_new_code(&defect.evidence);
        defect.id = earlier.map_or_else(|| identify(&defect), |open| open.id.clone());
        if defect.confidence == Confidence::Low && defect.severity == Severity::Warning {
            problem = problem.or(Some("the evaluator's own confidence is low".to_owned()));
        }

        let may_run = defect.is_blocking() && self.reproducers.len() < MAX_REPRODUCERS;
        if let Some(command) = defect.reproducer.take().filter(|_| may_run) {
            let log = inputs.logs.join(format!("{request}-reproducer-{}.log", self.reproducers.len() + 1));
            let (run, outcome) = reproducer::run(inputs.artifact, &defect.id, &command, &log)?;
            self.reproducers.push(run);
            match outcome {
                Outcome::Fails(output) => {
                    defect.evidence.push(Evidence::observed_check(&defect.id));
                    (defect.reproducer, defect.reproduced, problem) = (Some(command), Some(output), None);
                }
                Outcome::Passes => problem = Some("its reproducer exited 0, so it shows no fault".to_owned()),
                Outcome::Inconclusive => {}
            }
        }
        Ok((defect, problem))
    }
}

/// A failure that was shown outranks not knowing, which outranks a pass.
pub(super) fn worse_first(one: &Row, other: &Row) -> std::cmp::Ordering {
    let rank = |row: &Row| match row.status {
        Status::Fail => 0,
        Status::Unknown | Status::NotApplicable => 1,
        Status::Pass => 2,
    };
    let score = |row: &Row| row.score.map_or(0.0, |score| score.value);
    rank(one).cmp(&rank(other)).then(score(one).total_cmp(&score(other)))
}

/// Returns the row that `answer` amounts to. It is UNKNOWN unless it is on the scale and its evidence holds.
fn checked_row(item: &Item, answer: &Answer, checker: &Checker) -> Row {
    let checked_citations = checker.check_all(&answer.citations, false);
    let row = Row { evidence: checked_citations.evidence, ..item.row(&answer.reason) };
    let said =
        if answer.reason.is_empty() { String::new() } else { format!(" (it said: {})", answer.reason) };
    // The source can show that a page is wrong, but not that it is right.
    let lacks_browser_evidence = |status| {
        browser::shortfall(
            item.needs.filter(|_| status == Status::Pass)?,
            &row.evidence,
            checker.seen,
            checker.ran,
        )
    };
    match grade(item, answer).and_then(|graded| {
        checked_citations.problem.or_else(|| lacks_browser_evidence(graded.0)).map_or(Ok(graded), Err)
    }) {
        Ok((status, score)) => Row { status, score, ..row },
        Err(problem) => Row { reason: format!("{problem}{said}"), ..row },
    }
}

fn grade(item: &Item, answer: &Answer) -> Result<(Status, Option<Score>), String> {
    match (item.scale, answer.status, answer.score) {
        (_, Some(Status::Unknown), _) => Err("the evaluator could not tell".to_owned()),
        (None, Some(status @ (Status::Pass | Status::Fail)), _) => Ok((status, None)),
        // N stays as it was set, so a row whose own condition makes it moot counts as met.
        (None, Some(Status::NotApplicable), _) if item.moot_if.is_some() => Ok((Status::Pass, None)),
        (_, Some(Status::NotApplicable), _) => Err("only the contract can rule a row N/A".to_owned()),
        (None, None, _) => Err("it has no status of pass or fail".to_owned()),
        (Some(scale), status, Some(value))
            if scale.holds(value) && answer.out_of.is_none_or(|top| top == f64::from(scale.max)) =>
        {
            let falls_short = scale.threshold.is_some_and(|threshold| value < threshold);
            let status =
                if falls_short || status == Some(Status::Fail) { Status::Fail } else { Status::Pass };
            Ok((status, Some(Score { value, max: scale.max.into(), threshold: scale.threshold })))
        }
        (Some(_), Some(Status::Fail), None) => Ok((Status::Fail, None)),
        (Some(scale), ..) => Err(format!("it has no score from {} to {}", scale.min, scale.max)),
    }
}
