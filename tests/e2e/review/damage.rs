//! The readers on damaged files. `PROPTEST_CASES` makes the search longer.

use std::{collections::BTreeMap, panic::catch_unwind};

use fastrand::Rng;
use serde_json::json;
use vouchsafe_core::{plugin::Phase, verdict::Verdict};
use vouchsafe_formats::{
    evaluator_result::{
        self, Severity,
        compose::{Strategy, compose},
        registry, report,
    },
    reply, rubric,
};

use super::with_defect;

/// What the readers give a meaning to, and what trips byte offsets.
#[rustfmt::skip]
const SCRAPS: &[&str] = &[
    "\n", "\n\n", "\r", "\t", "|", "\\|", "`", "```\n", "# ", "\n### ", "> ", "- ", "---\n", "<!--", "**", "(", ")", "%", ":", "/0",
    "{", "}", "[", "]", "\"", ",", "null", "-1", "0", "1e999", "99999999999999999999", "&a ", "*a", "../", "é", "İ", "权重", "٣", "😀", "\0",
    "\u{feff}", "(weight: 0)", "Pass threshold: ", "Threshold: ", "N/A if", "\n|-|-|\n", "| Axis | Weight |",
];

fn damaged(rng: &mut Rng, seed: &str) -> String {
    let mut chars: Vec<_> = seed.chars().collect();
    for _ in 0..rng.usize(1..6) {
        let start = rng.usize(..=chars.len());
        let reach = if rng.u8(..4) == 0 { 200 } else { 6 };
        let end = chars.len().min(start + rng.usize(..reach));
        let (span, with) = match rng.u8(..4) {
            0 => (start..end, Vec::new()),
            1 => (start..end, rng.choice(SCRAPS).unwrap().chars().collect()),
            2 => (start..start, rng.choice(SCRAPS).unwrap().chars().collect()),
            _ => {
                let at = rng.usize(..=chars.len());
                (at..at, chars[start..end].to_vec())
            }
        };
        chars.splice(span, with);
    }
    chars.into_iter().collect()
}

/// `holds` returns whether the input was accepted. Some must be and some not, or the search is too blunt.
fn search(seeds: &[&str], holds: fn(&str) -> bool) {
    let rounds = vouchsafe_testkit::rounds(400);
    let mut rng = Rng::with_seed(4);
    let inputs = seeds.iter().cycle().take(rounds).map(|seed| damaged(&mut rng, seed));
    let accepted = inputs
        .filter(|input| catch_unwind(|| holds(input)).unwrap_or_else(|_| panic!("on {input:?}")))
        .count();
    assert!((1..rounds).contains(&accepted), "{accepted} of {rounds} were accepted");
}

#[test]
fn a_damaged_rubric_is_refused_with_a_hint_or_can_be_met_and_never_passes_unanswered() {
    let seeds = [
        include_str!("../../../rubrics/code-quality.md"),
        include_str!("../../../rubrics/api-quality.md"),
        include_str!("../../../rubrics/functionality.md"),
        "## Look (weight: 0.7)\nx\n## Use — 30%\ny\n## Scoring\nScore 0-10. Pass threshold: 7.5/10, look >= 8, no axis below 5\n",
        "| # | Axis | Weight |\n|-|-|-|\n| 1 | Look | 0.5 |\n| 2 | Use | 0.5 |\n\n## Look\nx\n## Hard gate\n- [ ] y\n",
    ];
    search(&seeds, |input| {
        let read = rubric::read("r", input, rubric::DEFAULT_AXIS_THRESHOLD);
        let Ok(reading) = read.inspect_err(|error| assert!(error.hint.is_some())) else { return false };
        assert_eq!(reading.rubric.score(&[]).verdict, Some(Verdict::Blocked));
        for row in &reading.rubric.rows {
            assert!(row.weight.is_none_or(|weight| (0.0..=1.0).contains(&weight)));
            assert!(
                row.scale.is_none_or(|scale| scale.threshold.is_none_or(|needed| needed <= scale.max.into()))
            );
        }
        true
    });
}

#[test]
fn a_damaged_guide_is_refused_or_says_how_to_use_it() {
    search(&[include_str!("../../../rubrics/guides/http-api.md")], |input| {
        rubric::read_guide("g", input).inspect(|guide| assert!(!guide.how_to_use.is_empty())).is_ok()
    });
}

#[test]
fn a_damaged_registry_names_no_script_outside_its_folder() {
    let seed = "evaluators:\n  - id: lint\n    version: 1.0.0\n    type: model\n    script: scripts/a.py\n    priority: 3\n    \
                phases:\n      - after_plan\n    description: >-\n      Some text.\n  - {id: b, script: b.sh}\n";
    search(&[seed], |input| {
        let Ok(plugins) = registry::read(input, Phase::AfterPlan) else { return false };
        for script in plugins.iter().map(|plugin| &plugin.settings.command[0]) {
            assert!(script.starts_with(registry::EXTENSION) && !script.contains("/../"));
        }
        true
    });
}

#[test]
fn a_damaged_result_is_refused_or_composes_into_a_valid_one() {
    let finding = json!({"id": "F", "severity": "high", "kind": "other", "subject": "a/b.md:3", "description": "d",
        "evidence_refs": [{"ref": "c.md#L2", "kind": "observed"}]});
    let seed = json!({"schema_version": "1.0", "evaluator": {"id": "a", "version": "1"}, "phase": "after_plan",
        "outcome": "iterate", "findings": [finding], "next_action": {"kind": "iterate", "target_phase": "plan"},
        "model_routing": {"estimated_cost_usd": 0.5}, "metadata": {"duration_ms": 3, "lanes": {}}, "state": {"k": [1]}});
    search(&[&format!("{seed:#}")], |input| {
        let read = evaluator_result::read(input.as_bytes()).map_err(|error| error.message);
        let composed =
            compose(Phase::AfterPlan, Strategy::Strict, &BTreeMap::from([("a.json".into(), read.clone())]));
        assert_eq!(evaluator_result::read(composed.to_json().as_bytes()).unwrap().outcome, composed.outcome);
        assert_eq!(report::annotations(&composed, Severity::Info).lines().count(), composed.findings.len());
        read.is_ok()
    });
}

#[test]
fn a_damaged_reply_is_unusable_or_keeps_its_defect() {
    let seed = with_defect(json!({"reproducer": "false", "location": "a.py:4"}));
    search(&[&seed.to_string(), &format!("Here it is:\n```json\n{seed:#}\n```")], |input| {
        let Ok(reply) = reply::read(input) else { return false };
        let is_listed = input.replace([' ', '\n'], "").contains(r#""defects":[{"#);
        assert!(!is_listed || !reply.defects.is_empty());
        true
    });
}
