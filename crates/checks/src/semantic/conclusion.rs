//! Turns the evaluators' checked answers into a review. The worst confirmed result wins.

use vouchsafe_core::{
    finding::{Effect, Finding, Layer, Severity},
    review::{Defect, Review},
    row::{Evidence, Row, Status},
    rubric::Rubric,
    rule::{FindingId, Rule},
    text::{count, list, one_line},
    verdict::Verdict,
};

use super::{
    answers::{Answers, worse_first},
    defects,
    inputs::ReviewInputs,
    items::Item,
};

const ASK_AGAIN: &str = "run `vouchsafe resume` to ask again, or use another evaluator";
const KEEP_REPRODUCER: &str =
    "Keep the reproducer as a test of the project, if its tests can hold such a case.";

pub(super) fn conclude(inputs: &ReviewInputs, panel: Vec<Answers>) -> Review {
    let rubrics = &inputs.frozen.rubrics;
    let mut review = Review::default();
    review.rows = inputs.items.iter().map(|item| combined_row(item, &panel, &mut review.findings)).collect();
    review.rows.extend(ruled_out(rubrics));
    review.defects = panel.iter().flat_map(|member| member.defects.clone()).collect();
    carry_reproduced(inputs, &panel, &mut review);
    for defect in std::mem::take(&mut review.defects) {
        defects::add(&mut review.defects, defect);
    }
    fail_rows(inputs, &mut review);
    review.rubrics = rubrics.iter().map(|rubric| rubric.score(&review.rows)).collect();
    review.defects.sort_by_key(|defect| (!defect.is_blocking(), defect.severity));
    for defect in review.defects.clone() {
        let effect = effect_of(&defect, &mut review);
        review.findings.push(finding_of(&defect, effect, &review.rows));
    }
    carry_unsettled(inputs, &mut review);
    for member in &panel {
        review.findings.extend(gaps(member, &review.rows));
    }

    let models: Vec<_> = panel.iter().filter_map(|member| member.observed_model.as_deref()).collect();
    review.observed_model = (!models.is_empty()).then(|| models.join(", "));
    for member in panel {
        review.findings.extend(member.findings);
        review.assumed.extend(member.assumed);
        review.captures.extend(member.captures);
        review.commands.extend(member.reproducers);
        review.evaluator_commands.extend(member.ran.iter().map(|command| one_line(command, 300)));
    }
    drop_repeats(&mut review.findings, |finding| finding.id.to_string());
    drop_repeats(&mut review.assumed, Clone::clone);
    review
}

fn drop_repeats<T>(items: &mut Vec<T>, key: impl Fn(&T) -> String) {
    let mut seen = std::collections::BTreeSet::new();
    items.retain(|item| seen.insert(key(item)));
}

fn note(rule: Rule, subject: &str, message: String) -> Finding {
    Finding::new(Layer::Semantic, Effect::Note, rule, subject, message)
}

fn combined_row(item: &Item, panel: &[Answers], findings: &mut Vec<Finding>) -> Row {
    let row_of = |member: &Answers| match member.rows.get(&item.id) {
        Some(row) if row.status == Status::Pass && member.doubted.contains(&item.id) => item
            .row("the evaluator reported a defect here, and gave no usable answer when asked for evidence"),
        Some(row) => row.clone(),
        None => item.row("the evaluator gave no usable answer"),
    };
    let rows: Vec<_> = panel.iter().map(row_of).collect();
    let status_of = |(member, row): (&Answers, &Row)| {
        if member.defects.iter().any(|defect| defect.breaks(&item.id)) { Status::Fail } else { row.status }
    };
    let statuses: Vec<_> = panel.iter().zip(&rows).map(status_of).collect();
    if statuses.contains(&Status::Pass) && statuses.contains(&Status::Fail) {
        let votes: Vec<_> = panel
            .iter()
            .zip(&statuses)
            .map(|(member, status)| format!("{} {status}", member.evaluator))
            .collect();
        findings.push(note(
            Rule::Disagreement,
            &item.id,
            format!("the panel disagrees on {}: {}", item.id, votes.join(", ")),
        ));
    }
    rows.into_iter().min_by(worse_first).unwrap_or_else(|| item.row("the evaluator was not asked"))
}

fn ruled_out(rubrics: &[Rubric]) -> impl Iterator<Item = Row> {
    rubrics.iter().flat_map(|rubric| {
        let row = |row| Some(Item::of(rubric, row).row(row.ruled_out()?));
        rubric.rows.iter().filter_map(row).map(|row| Row { status: Status::NotApplicable, ..row })
    })
}

/// A reproducer that still fails outweighs any score, unless every evaluator shows that the fault is in the reproducer.
fn carry_reproduced(inputs: &ReviewInputs, panel: &[Answers], review: &mut Review) {
    for defect in inputs.open.iter().filter(|defect| defect.reproduced.is_some()) {
        let row_passes = review.rows.iter().any(|row| defect.breaks(&row.id) && row.status == Status::Pass);
        if row_passes && panel.iter().all(|member| member.faulty_reproducers.contains(&defect.id)) {
            let message = format!(
                "the evaluator withdrew a reproducer that still fails, as faulty: {}",
                defect.summary
            );
            review
                .findings
                .push(note(Rule::FaultyReproducer, &defect.id, message).with_detail(detail(defect)));
        } else {
            review.defects.retain(|reported| reported.id != defect.id);
            review
                .defects
                .push(Defect { evidence: vec![Evidence::observed_check(&defect.id)], ..defect.clone() });
        }
    }
}

/// An earlier defect whose row is UNKNOWN now stays open. It may be fixed, so the generator is not told again.
fn carry_unsettled(inputs: &ReviewInputs, review: &mut Review) {
    for defect in &inputs.open {
        let is_unknown =
            review.rows.iter().any(|row| defect.breaks(&row.id) && row.status == Status::Unknown);
        if is_unknown && review.defects.iter().all(|known| known.id != defect.id) {
            let message = format!("not known to be fixed: {}", defect.summary);
            review.findings.push(Finding { message, ..finding_of(defect, Effect::Note, &[]) });
            review.defects.push(defect.clone());
        }
    }
}

/// A confirmed defect fails its row whatever the score, and a row that fails gets a defect.
fn fail_rows(inputs: &ReviewInputs, review: &mut Review) {
    let rubrics = &inputs.frozen.rubrics;
    let dragging: Vec<_> = rubrics.iter().flat_map(|rubric| rubric.dragging_rows(&review.rows)).collect();
    for row in &mut review.rows {
        match review.defects.iter().find(|defect| defect.breaks(&row.id)) {
            Some(defect) if row.status != Status::Fail => {
                row.status = Status::Fail;
                row.reason = format!("{} defect: {}", defect.severity, defect.summary);
                row.evidence.splice(..0, defect.evidence.clone());
            }
            None if row.status == Status::Fail || dragging.contains(&row.id) => {
                row.status = Status::Fail;
                let defect = Defect {
                    id: FindingId::new(Rule::RowFailed, &row.id).into(),
                    row: Some(row.id.clone()),
                    severity: if row.rubric.is_some() { Severity::Warning } else { Severity::Critical },
                    summary: if row.reason.is_empty() {
                        "the evaluator failed it".to_owned()
                    } else {
                        row.reason.clone()
                    },
                    evidence: row.evidence.clone(),
                    ..Defect::default()
                };
                // A question of an earlier layer keeps a finding of its own, by which a person can settle it.
                let is_question =
                    |id: &String| inputs.checked.questions.iter().any(|question| question.id == *id);
                let is_same = |known: &&mut Defect| {
                    !known.rows().chain([&row.id]).any(is_question) && defects::are_one_fault(known, &defect)
                };
                match review.defects.iter_mut().find(is_same) {
                    Some(known) => defects::absorb(known, defect),
                    None => review.defects.push(defect),
                }
            }
            _ => {}
        }
    }
}

/// Returns what a defect does to the verdict: the worst that any of its rows calls for. A critical one also puts their
/// rubrics in the lowest band.
fn effect_of(defect: &Defect, review: &mut Review) -> Effect {
    if !defect.is_blocking() {
        return Effect::Note;
    }
    let is_critical = defect.severity == Severity::Critical;
    let mut rejects = is_critical;
    for row in review.rows.iter().filter(|row| defect.breaks(&row.id)) {
        match review.rubrics.iter_mut().find(|rubric| row.rubric.as_ref() == Some(&rubric.name)) {
            Some(rubric) if is_critical => rubric.verdict = Some(Verdict::NeedsRemediation),
            Some(rubric) => rejects |= rubric.verdict == Some(Verdict::NeedsRemediation),
            None => rejects = true,
        }
    }
    if rejects { Effect::Rejects } else { Effect::Attention }
}

fn finding_of(defect: &Defect, effect: Effect, rows: &[Row]) -> Finding {
    let row = rows.iter().find(|row| defect.is_blocking() && defect.row.as_ref() == Some(&row.id));
    let place = defect.evidence.iter().find(|cited| cited.kind.is_verified() && cited.path.is_some());
    let path = place.and_then(|cited| cited.path.clone());
    let subject = defect.row.clone().or(path.clone()).unwrap_or_else(|| "change".to_owned());
    let shortfall = row.and_then(|row| row.score).and_then(|score| match score.threshold {
        Some(needed) => {
            (score.value < needed).then(|| format!(" (scored {}/{}, needs {needed})", score.value, score.max))
        }
        None => Some(format!(" (scored {}/{})", score.value, score.max)),
    });
    let age = if defect.older { "older than this change: " } else { "" };
    let action = match (defect.fix.as_str(), row) {
        ("", Some(row)) => {
            Some(format!("change the work so that it meets {}: {}", row.id, one_line(&row.text, 300)))
        }
        ("", None) => defect.is_blocking().then(|| "fix this defect, and nothing else".to_owned()),
        (fix, _) => Some(fix.to_owned()),
    };
    let action = match (action, &defect.reproduced) {
        (Some(action), Some(_)) => Some(format!("{}. {KEEP_REPRODUCER}", action.trim_end_matches('.'))),
        (action, _) => action,
    };
    let mut message = format!("{subject}{}: {age}{}", shortfall.unwrap_or_default(), defect.summary);
    if defect.is_blocking() && !defect.also_fails.is_empty() {
        message += &format!(" (this also fails {})", defect.also_fails.join(", "));
    }
    let finding = Finding {
        id: defect.id.clone().into(),
        layer: Layer::Semantic,
        severity: defect.severity,
        effect,
        subject,
        message,
        action,
        path,
        line: place.and_then(|cited| cited.line),
        owner: defect.owner,
        preexisting: defect.older,
        ..Finding::default()
    };
    finding.with_detail(detail(defect))
}

fn detail(defect: &Defect) -> String {
    let fields = [
        ("Trigger", &defect.trigger),
        ("Expected", &defect.expected),
        ("Actual", &defect.actual),
        ("Impact", &defect.impact),
    ];
    let fields =
        fields.into_iter().filter(|(_, text)| !text.is_empty()).map(|(name, text)| format!("{name}: {text}"));
    let quotes = defect.evidence.iter().filter(|cited| cited.kind.is_verified()).filter_map(|cited| {
        let line = cited.line.map(|line| format!(":{line}")).unwrap_or_default();
        let path = cited.path.as_ref()?;
        Some(match cited.absent.as_deref() {
            Some("") => format!("{path} is missing"),
            Some(text) => format!("{path} lacks: {text}"),
            None => format!("{path}{line}: {}", cited.quote.as_ref()?),
        })
    });
    let run = defect.reproducer.as_ref().zip(defect.reproduced.as_ref());
    let run = run.map(|(command, output)| format!("Reproducer:\n$ {command}\n{output}"));
    fields.chain(quotes.take(3)).chain(run).collect::<Vec<_>>().join("\n")
}

/// Returns findings for what one evaluator left unknown.
fn gaps(member: &Answers, rows: &[Row]) -> Vec<Finding> {
    let unknown = |rule, subject: &str, message| {
        Finding::new(Layer::Semantic, Effect::Unknown, rule, subject, message).with_action(ASK_AGAIN)
    };
    let is_unsettled = |row: &&Row| {
        row.status == Status::Unknown
            && (member.doubted.contains(&row.id)
                || member.rows.get(&row.id).is_none_or(|own| own.status == Status::Unknown))
    };
    let unsettled: Vec<_> = rows.iter().filter(is_unsettled).collect();
    match (&member.halt, &member.unusable, &unsettled[..]) {
        (_, _, []) => Vec::new(),
        (Some(halt), ..) => vec![halt.clone()],
        (None, Some(problem), _) => {
            let message = format!(
                "the evaluator {} was asked twice and gave no usable reply: {problem}",
                member.evaluator
            );
            vec![unknown(Rule::UnusableReply, "evaluator", message)]
        }
        (None, None, [row]) => {
            vec![unknown(Rule::Unverified, &row.id, format!("{} is UNKNOWN: {}", row.id, row.reason))]
        }
        (None, None, _) => {
            let ids: Vec<_> = unsettled.iter().map(|row| &row.id).collect();
            let message = format!(
                "{} UNKNOWN after asking {} twice: {}",
                count(ids.len(), "row"),
                member.evaluator,
                list(&ids, 5)
            );
            let reasons: Vec<_> =
                unsettled.iter().map(|row| format!("{}: {}", row.id, one_line(&row.reason, 200))).collect();
            vec![unknown(Rule::Unverified, "rows", message).with_detail(reasons.join("\n"))]
        }
    }
}
