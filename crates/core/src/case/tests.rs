//! Property tests of the verdict rules, over random rows, rubrics and findings.

use proptest::prelude::*;

use crate::{
    assessment::Checked,
    case::Case,
    contract::{Contract, Criterion},
    finding::{Effect, Finding, Layer},
    review::Review,
    row::{Evidence, EvidenceKind, Row, Score, Status},
    rubric::{Change, Rubric, RubricRow, Rule, Scale},
    verdict::{Gate, Judgement, Verdict},
};

#[derive(Clone, Debug)]
struct Answer {
    /// It is `None` if the row was left out.
    status: Option<Status>,
    evidence: EvidenceKind,
    score: u32,
}

#[derive(Clone, Debug)]
struct Line {
    answer: Answer,
    critical: bool,
    change: Option<Change>,
}

#[derive(Clone, Debug)]
struct Trial {
    criteria: Vec<Answer>,
    rubrics: Vec<(Rule, Vec<Line>)>,
    effects: Vec<Effect>,
}

const PERFECT: Answer = Answer { status: Some(Status::Pass), evidence: EvidenceKind::Observed, score: 10 };

/// Most answers are good, or hardly any case would pass.
fn answer() -> impl Strategy<Value = Answer> {
    use EvidenceKind::*;
    let status =
        prop::sample::select(&[Some(Status::Pass), Some(Status::Fail), Some(Status::Unknown), None][..]);
    let evidence = prop::sample::select(&[Observed, Inferred, Asserted, Contradicted, Unsupported][..]);
    let any = (status, evidence, 0..=11u32).prop_map(|(status, evidence, score)| Answer {
        status,
        evidence,
        score,
    });
    prop_oneof![5 => Just(PERFECT), 1 => any]
}

fn trial() -> impl Strategy<Value = Trial> {
    use Effect::*;
    let change = prop_oneof![6 => Just(None), 1 => Just(Some(Change::Added)), 1 => Just(Some(Change::NotApplicable { reason: "moot".into() }))];
    let line = (answer(), prop::bool::weighted(0.15), change).prop_map(|(answer, critical, change)| Line {
        answer,
        critical,
        change,
    });
    let rules = [
        Rule::Thresholds,
        Rule::Axes,
        Rule::Checklist { attention_from: 0.8 },
        Rule::Weighted { pass_at: 7.0 },
        Rule::Whole,
    ];
    let rubric = (prop::sample::select(rules.to_vec()), prop::collection::vec(line, 0..7));
    let effect = prop_oneof![
        Just(Note),
        prop::sample::select(&[Rejects, Attention, Unknown, Unavailable, Pauses][..])
    ];
    (
        prop::collection::vec(answer(), 0..3),
        prop::collection::vec(rubric, 0..3),
        prop::collection::vec(effect, 0..2),
    )
        .prop_map(|(criteria, rubrics, effects)| Trial { criteria, rubrics, effects })
}

impl Answer {
    fn row(&self, id: String, rubric: Option<String>) -> Option<Row> {
        let evidence = vec![Evidence { kind: self.evidence, ..Evidence::default() }];
        let score = Some(Score { value: self.score.into(), max: 10.0, threshold: None });
        Some(Row { id, rubric, status: self.status?, evidence, score, ..Row::default() })
    }

    fn is_shown_to_pass(&self) -> bool {
        self.status == Some(Status::Pass) && self.evidence.is_verified()
    }
}

impl Line {
    fn applies(&self) -> bool {
        !matches!(self.change, Some(Change::NotApplicable { .. }))
    }

    fn is_scaled(&self, rule: Rule) -> bool {
        !self.critical
            && self.change != Some(Change::Added)
            && !matches!(rule, Rule::Checklist { .. } | Rule::Whole)
    }
}

fn rubric(name: &str, rule: Rule, lines: &[Line]) -> (Rubric, Vec<Row>) {
    let is_weighted = matches!(rule, Rule::Weighted { .. });
    let row = |(index, line): (usize, &Line)| RubricRow {
        id: index.to_string(),
        scale: line.is_scaled(rule).then_some(Scale {
            min: 1,
            max: 10,
            threshold: (!is_weighted).then_some(7.0),
        }),
        weight: (is_weighted && line.is_scaled(rule)).then_some(0.1),
        critical: line.critical,
        change: line.change.clone(),
        ..RubricRow::default()
    };
    let rubric = Rubric {
        name: name.into(),
        rule,
        rows: lines.iter().enumerate().map(row).collect(),
        ..Rubric::default()
    };
    let applicable = lines.iter().enumerate().filter(|(_, line)| line.applies());
    (
        rubric,
        applicable
            .filter_map(|(index, line)| line.answer.row(format!("{name}:{index}"), Some(name.into())))
            .collect(),
    )
}

impl Trial {
    fn judge(&self) -> Judgement {
        let ids = || (0..self.criteria.len()).map(|index| format!("A{index}"));
        let contract = Contract {
            criteria: ids().map(|id| Criterion { id, ..Criterion::default() }).collect(),
            ..Contract::default()
        };
        let mut review = Review {
            rows: ids().zip(&self.criteria).filter_map(|(id, answer)| answer.row(id, None)).collect(),
            findings: self
                .effects
                .iter()
                .map(|effect| Finding::new(Layer::Semantic, *effect, crate::rule::Rule::Defect, "it", ""))
                .collect(),
            ..Review::default()
        };
        for (index, (rule, lines)) in self.rubrics.iter().enumerate() {
            let (rubric, rows) = rubric(&format!("r{index}"), *rule, lines);
            review.rubrics.push(rubric.score(&rows));
            review.rows.extend(rows);
        }
        Case { contract: &contract, checked: &Checked::default(), review: Some(&review), gave_up: false }
            .judge()
    }

    fn lines(&self) -> impl Iterator<Item = &Line> {
        self.rubrics.iter().flat_map(|(_, lines)| lines).filter(|line| line.applies())
    }

    /// States the rule for PASS, apart from the code that applies it.
    fn deserves_to_pass(&self) -> bool {
        let meets = |(rule, lines): &(Rule, Vec<Line>)| {
            let scaled = lines.iter().filter(|line| line.applies() && line.is_scaled(*rule));
            let scores: Vec<_> = scaled.map(|line| line.answer.score).collect();
            scores.iter().all(|score| (1..=10).contains(score))
                && match rule {
                    Rule::Weighted { .. } => scores.iter().sum::<u32>() as usize >= 7 * scores.len(),
                    _ => scores.iter().all(|score| *score >= 7),
                }
        };
        let answers: Vec<_> = self.criteria.iter().chain(self.lines().map(|line| &line.answer)).collect();
        !answers.is_empty()
            && answers.iter().all(|answer| answer.is_shown_to_pass())
            && self.rubrics.iter().all(meets)
            && self.effects.iter().all(|effect| *effect == Effect::Note)
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(5), ..ProptestConfig::default() })]

    #[test]
    fn it_passes_exactly_when_every_mandatory_row_passed_on_evidence(trial in trial()) {
        let Judgement { verdict, gate } = trial.judge();
        prop_assert_eq!(verdict == Verdict::Pass, trial.deserves_to_pass());
        prop_assert!(verdict != Verdict::Pass || gate == Gate::Complete);
        prop_assert!(verdict != Verdict::Blocked || gate == Gate::Incomplete);
    }

    #[test]
    fn nothing_outweighs_a_critical_failure_or_a_failed_criterion(trial in trial()) {
        let failed = |answer: &Answer| answer.status == Some(Status::Fail);
        if trial.criteria.iter().any(failed)
            || trial.lines().any(|line| line.critical && failed(&line.answer))
            || trial.effects.contains(&Effect::Rejects)
        {
            prop_assert_eq!(trial.judge().verdict, Verdict::NeedsRemediation);
        }
    }

    #[test]
    fn not_knowing_blocks_a_pass_and_leaves_a_defect_its_verdict(mut trial in trial()) {
        let before = trial.judge().verdict;
        trial.criteria.push(Answer { status: Some(Status::Unknown), ..PERFECT });
        prop_assert_eq!(trial.judge(), Judgement { verdict: before.max(Verdict::Blocked), gate: Gate::Incomplete });
    }

    #[test]
    fn a_row_that_is_left_out_makes_the_gate_incomplete(trial in trial()) {
        if trial.criteria.iter().chain(trial.lines().map(|line| &line.answer)).any(|answer| answer.status.is_none()) {
            prop_assert_eq!(trial.judge().gate, Gate::Incomplete);
        }
    }

    #[test]
    fn of_several_rubrics_the_worst_wins(trial in trial()) {
        let with = |rubrics: &[_]| Trial { criteria: vec![PERFECT], rubrics: rubrics.to_vec(), effects: Vec::new() }.judge().verdict;
        prop_assert_eq!(with(&trial.rubrics), trial.rubrics.chunks(1).map(with).max().unwrap_or(Verdict::Pass));
    }

    #[test]
    fn unknown_rows_stay_in_n_and_withhold_the_score(trial in trial()) {
        for (_, lines) in &trial.rubrics {
            let (rubric, rows) = rubric("r", Rule::Checklist { attention_from: 0.8 }, lines);
            let score = rubric.score(&rows);
            let applicable = || lines.iter().filter(|line| line.applies());
            let is_failed = |line: &&Line| line.answer.status == Some(Status::Fail);
            let n = applicable().filter(|line| !line.critical).count();
            let x = n - applicable().filter(|line| !line.critical).filter(is_failed).count();
            let all_known = applicable().all(|line| is_failed(&line) || line.answer.is_shown_to_pass());
            prop_assert!(score.arithmetic.contains(&format!("= {n};")), "{}", score.arithmetic);
            prop_assert_eq!(score.arithmetic.contains(&format!("{x}/{n} passed")), all_known && n > 0);
            prop_assert!(n > 0 || score.verdict != Some(Verdict::Pass));
            if x < n && !applicable().any(|line| line.critical && is_failed(&line)) {
                prop_assert_eq!(score.verdict, Some(if 5 * x >= 4 * n { Verdict::NeedsAttention } else { Verdict::NeedsRemediation }));
            }
        }
    }
}
