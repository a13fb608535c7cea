//! What each outcome of a plug-in does to a run.

use vouchsafe_core::{
    finding::{Effect, Finding, Layer, Severity},
    rule::{FindingId, Rule},
    text::{count, one_line, printable},
};
use vouchsafe_formats::evaluator_result::{self as theirs, EvaluatorResult, Outcome, Target};

const MAX_FINDINGS: usize = 30;

pub(super) fn invalid(layer: Layer, id: &str, problem: &str) -> Finding {
    let message = format!("the plug-in {id} gave no result: {}", one_line(problem, 400));
    Finding::new(layer, Effect::Unknown, Rule::PluginInvalid, id, message)
        .with_action("fix the plug-in, and run the contract again")
}

/// The outcome decides. The plug-in's own findings say why, and those past a limit are grouped.
pub(super) fn of(layer: Layer, id: &str, result: &EvaluatorResult) -> Vec<Finding> {
    let target = result.next_action.as_ref().and_then(|action| action.target_phase);
    let effect = match result.outcome {
        Outcome::Pass | Outcome::Warn => Effect::Note,
        Outcome::Iterate if target.is_none_or(|target| target == Target::Implement) => Effect::Rejects,
        // A generator cannot revise a spec or a plan.
        Outcome::Iterate | Outcome::Clarify | Outcome::GatherEvidence => Effect::Pauses,
        Outcome::Block => Effect::Unknown,
    };
    let summary = result.summary.as_ref().map(|summary| format!(": {summary}")).unwrap_or_default();
    let message = one_line(&format!("the plug-in {id} says {}{summary}", result.outcome), 600);
    let verdict = Finding::new(layer, effect, rule_of(result.outcome), id, message)
        .with_action(one_line(&result.advice(), 600));
    let mut reasons: Vec<_> = result.findings.iter().collect();
    reasons.sort_by_key(|finding| finding.severity);
    let worst = reasons.first().map(|finding| finding.severity.max(theirs::Severity::Medium));
    let reasons = reasons.into_iter().map(|finding| {
        let must_be_fixed = effect.is_defect() && Some(finding.severity) <= worst;
        translate(layer, id, finding, if must_be_fixed { effect } else { Effect::Note })
    });
    let mut reasons: Vec<_> = reasons.collect();
    let rest = group(id, &reasons.split_off(reasons.len().min(MAX_FINDINGS)));
    (result.outcome != Outcome::Pass).then_some(verdict).into_iter().chain(reasons).chain(rest).collect()
}

fn rule_of(outcome: Outcome) -> Rule {
    match outcome {
        Outcome::Pass => Rule::PluginPass,
        Outcome::Warn => Rule::PluginWarn,
        Outcome::Iterate => Rule::PluginIterate,
        Outcome::Clarify => Rule::PluginClarify,
        Outcome::GatherEvidence => Rule::PluginGatherEvidence,
        Outcome::Block => Rule::PluginBlock,
    }
}

/// Makes one finding of many, which are sorted with the gravest first.
fn group(id: &str, findings: &[Finding]) -> Option<Finding> {
    let gravest = findings.first()?;
    let message = format!("the plug-in {id} has {}", count(findings.len(), "more finding"));
    let lines: Vec<_> = findings.iter().map(|finding| one_line(&finding.message, 200)).collect();
    let group = Finding {
        severity: gravest.severity,
        action: gravest.action.as_ref().map(|_| "fix each of them".to_owned()),
        ..Finding::new(gravest.layer, gravest.effect, Rule::PluginMore, id, message)
    };
    Some(group.with_detail(lines.join("\n")))
}

fn translate(layer: Layer, id: &str, finding: &theirs::Finding, effect: Effect) -> Finding {
    let description = finding.description.clone().unwrap_or_else(|| finding.kind.to_string());
    let subject = one_line(&finding.subject, 200);
    let evidence = finding.evidence_refs.iter().map(|evidence| {
        format!("{} {}", evidence.reference, evidence.description.as_deref().unwrap_or_default())
    });
    let detail = finding.rationale.clone().into_iter().chain(evidence).collect::<Vec<_>>().join("\n");
    let place = finding.place();
    Finding {
        id: FindingId::new(Rule::Plugin, format!("{id}:{}", one_line(&finding.id, 100))),
        severity: match finding.severity {
            theirs::Severity::Critical => Severity::Critical,
            theirs::Severity::High | theirs::Severity::Medium => Severity::Warning,
            theirs::Severity::Low | theirs::Severity::Info => Severity::Suggestion,
        },
        action: effect.is_defect().then(|| format!("fix {subject}")),
        path: place.map(|(path, _)| one_line(path, 400)),
        line: place.and_then(|(_, line)| line),
        ..Finding::new(
            layer,
            effect,
            Rule::Plugin,
            &subject,
            one_line(&format!("{subject}: {description}"), 700),
        )
        .with_detail(vouchsafe_core::text::clip(&printable(&detail), 2000))
    }
}
