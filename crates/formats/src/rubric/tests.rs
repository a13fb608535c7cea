use std::{fs, path::Path};

use proptest::prelude::*;

use super::*;

const THRESHOLDS: &str = "# Demo Rubric\n\n## Applies To\n\nParsers.\n\n## Criteria\n\n\
    ### Speed & Size (weight: high)\n\nThreshold: 7/10\n\nIt is quick.\n\n\
    ### Errors (weight: low)\n\n**Threshold:** 5/10\n\nThey name the line.\n\n## Scoring Guide\n\n- 9-10: flawless\n";

const CHECKLIST: &str = "# List\n\n## 1. Code\n\n| # | Criterion | Pass if |\n|---|---|---|\n\
    | 1.1 | Quiet | `grep 'a\\|b' \\| wc` is 0 |\n| 1.2 | Routes | They work. N/A if there are none |\n\n\
    ## Scoring\n\nTotal criteria: 2\n\n| Score | Verdict |\n|---|---|\n| 2 / 2 | PASS |\n\
    | 1 | NEEDS-ATTENTION — fix it |\n\n## Critical failures (always)\n\n- Data is lost\n";

fn rubric(source: &str) -> Rubric {
    read("demo", source, DEFAULT_AXIS_THRESHOLD).unwrap().rubric
}

fn refusal(source: &str) -> String {
    read("demo", source, DEFAULT_AXIS_THRESHOLD).unwrap_err().to_string()
}

fn ids(rubric: &Rubric) -> Vec<&str> {
    rubric.rows.iter().map(|row| row.id.as_str()).collect()
}

#[test]
fn each_criterion_keeps_its_own_threshold() {
    let read = rubric(THRESHOLDS);
    assert_eq!((read.rule, ids(&read)), (Rule::Thresholds, vec!["speed-size", "errors"]));
    let thresholds: Vec<_> = read.rows.iter().map(|row| row.scale.unwrap().threshold.unwrap()).collect();
    assert_eq!(thresholds, [7.0, 5.0]);
    assert_eq!(
        (read.applies_to.as_str(), read.guidance.as_str()),
        ("Parsers.", "## Scoring Guide\n\n- 9-10: flawless")
    );
    assert_eq!(rubric(&THRESHOLDS.replace('\n', "\r\n")), read);
}

#[test]
fn a_missing_or_odd_threshold_is_refused_with_its_line() {
    assert_eq!(
        refusal(&THRESHOLDS.replace("Threshold: 7/10", "")),
        "line 9: the criterion Speed & Size has no threshold"
    );
    for odd in ["11/10", "4/5", "7/100", "high"] {
        assert!(
            refusal(&THRESHOLDS.replace("7/10", odd)).starts_with("line 11: the threshold of Speed"),
            "{odd}"
        );
    }
}

#[test]
fn a_checklist_keeps_commands_conditions_bands_and_critical_failures() {
    let read = rubric(CHECKLIST);
    assert_eq!(
        (read.rule, ids(&read)),
        (Rule::Checklist { attention_from: 0.5 }, vec!["1.1", "1.2", "critical-1"])
    );
    assert_eq!(read.rows[0].text, "Quiet: `grep 'a\\|b' \\| wc` is 0");
    assert_eq!(read.rows[1].moot_if.as_deref(), Some("there are none"));
    assert!(read.rows[2].critical && read.guidance.is_empty());
}

#[test]
fn a_checklist_that_disagrees_with_itself_is_refused() {
    assert_eq!(
        refusal(&CHECKLIST.replace("criteria: 2", "criteria: 3")),
        "line 12: it declares a total of 3 criteria, but has 2 rows"
    );
    assert_eq!(refusal(&CHECKLIST.replace("| 1.2", "| 1.1")), "line 8: the row id 1.1 is repeated");
}

#[test]
fn weights_are_found_in_headings_and_tables() {
    for (source, pass_at) in [
        ("## 1. Look (weight: 0.75)\nx\n## 2. Use (weight 0.25) — note\ny\n## Pass Threshold: 7.5", 7.5),
        ("### Look（外观，权重 0.75）\nx\n### Use（功能，权重 0.25）\ny\n\n**Pass threshold: 8점**", 8.0),
        ("| Axis | Weight |\n|-|-|\n| Look | 75% |\n| Use | 25% |\n| Total | 100% |\n\n## Look\nx\n", 7.0),
        ("## Look (75%)\nx\n## Use (25%)\ny\n## Pass threshold\n\nAt least 6,5.", 6.5),
    ] {
        let read = rubric(source);
        assert_eq!((read.rule, ids(&read)), (Rule::Weighted { pass_at }, vec!["look", "use"]), "{source}");
        assert_eq!((read.rows[0].weight, read.rows[0].text.as_str()), (Some(0.75), "Look. x"), "{source}");
    }
}

const TWO_WEIGHTS: &str =
    "## Look — 75%\nIt loads in 0-5 s, with total coverage >= 80%.\n## Use (0.25)\ny\n## End\n";

#[test]
fn the_scale_is_not_taken_for_the_pass_mark() {
    for sentence in [
        "Pass threshold (weighted, 1-10 scale): 7.5",
        "**Pass threshold** for sprint 1: 7.5",
        "## Pass Threshold\nEach axis is scored 1-10; the weighted sum must reach 7.5.",
        "The work passes at 7.5.",
    ] {
        let text =
            format!("# Bar\n{sentence}\n\n## Look (weight: 0.5)\nPretty.\n\n## Use (weight: 0.5)\nHandy.\n");
        assert_eq!(
            super::read("bar", &text, 4.0).unwrap().rubric.rule,
            Rule::Weighted { pass_at: 7.5 },
            "{sentence}"
        );
    }
}

#[test]
fn a_pass_mark_and_floors_are_found_in_sentences() {
    for (terms, pass_at, top, floors) in [
        ("The weighted total must reach **7.5** to pass.", 7.5, 10, [None; 2]),
        (
            "Passing requires:\n- an overall score of at least 8.5;\n- no category below 6;",
            8.5,
            10,
            [Some(6.0); 2],
        ),
        ("- `pass`：weighted_total ≥ 8.0 且 use ≥ 9", 8.0, 10, [None, Some(9.0)]),
        ("> Seuil de succès : **6,5 / 10**", 6.5, 10, [None; 2]),
        ("Pass threshold: 85/100", 8.5, 10, [None; 2]),
        ("Score each from 1 to 5. Passing score: 80%", 4.0, 5, [None; 2]),
        ("Score each from 1 to 5.", 3.5, 5, [None; 2]),
        ("Follow steps 1-5.", 7.0, 10, [None; 2]),
    ] {
        let read = rubric(&format!("{}{terms}", TWO_WEIGHTS.replace("0.25", "25%")));
        let scales: Vec<_> =
            read.rows.iter().map(|row| row.scale.map(|scale| (scale.max, scale.threshold))).collect();
        assert_eq!(
            (read.rule, scales),
            (Rule::Weighted { pass_at }, floors.map(|floor| Some((top, floor))).into()),
            "{terms}"
        );
    }
    assert_eq!(ids(&rubric(TWO_WEIGHTS)), ["look", "use"]);
    assert!(
        refusal(&format!("{TWO_WEIGHTS}Pass threshold: 28")).starts_with("line 6: the pass threshold 28")
    );
}

#[test]
fn axes_keep_their_own_threshold_and_are_not_forced_onto_another_scale() {
    let axes = "| Axis | What it measures |\n|-|-|\n| `speed` | Is it quick? |\n";
    let own = rubric(&format!("---\npass_threshold: 5\n---\n{axes}"));
    assert_eq!(own.rows[0].scale.unwrap().threshold, Some(5.0));
    assert!(refusal(&format!("pass_threshold: 7\n\n{axes}")).contains("not from 1 to 5"));
    assert_eq!(rubric(&format!("{axes}\n### Score anchors (each axis 1-10)\n")).rule, Rule::Whole);
}

#[test]
fn an_empty_line_in_a_table_loses_no_row() {
    assert_eq!(rubric(&CHECKLIST.replace("| 1.2", "\n| 1.2")).rows, rubric(CHECKLIST).rows);
}

#[test]
fn colour_codes_from_a_terminal_hide_no_section() {
    assert_eq!(rubric(&CHECKLIST.replace("## Critical", "\x1b[1m## Critical\x1b[0m")), rubric(CHECKLIST));
}

#[test]
fn a_rubric_of_endless_headings_is_refused() {
    assert!(refusal(&format!("{CHECKLIST}{}", "# a\n".repeat(50_000))).contains("more than 2000 headings"));
}

#[test]
fn any_other_markdown_is_one_row_with_a_warning() {
    let reading = read("house", "Be kind.\n\n```\n| Axis | x |\n|-|-|\n| a | b |\n```", 4.0).unwrap();
    assert_eq!(ids(&reading.rubric), ["whole"]);
    assert!(
        reading.rubric.guidance.starts_with("Be kind.") && reading.warnings[0].contains("no known dialect")
    );
}

#[test]
fn a_guide_needs_three_sections() {
    let guide = "## Applies To\nAll.\n## How to use\n```sh\n# run\nmake\n```\n## What To Check\n- exit 0\n";
    assert_eq!(read_guide("g", guide).unwrap().how_to_use, "```sh\n# run\nmake\n```");
    assert!(read_guide("g", &guide.replace("- exit 0", "")).unwrap_err().message.contains("What To Check"));
}

#[test]
#[ignore = "needs the public samples in ../shared/samples"]
fn public_samples_read_correctly() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples");
    let files = |folder: &str| {
        let mut paths: Vec<_> =
            fs::read_dir(samples.join(folder)).unwrap().map(|entry| entry.unwrap().path()).collect();
        paths.sort();
        paths.into_iter().map(|path| fs::read_to_string(path).unwrap()).collect::<Vec<_>>()
    };
    let shape = |source: &String| {
        let read = rubric(source);
        let critical = read.rows.iter().filter(|row| row.critical).count();
        (read.rule, read.rows.len() - critical, critical)
    };
    assert_eq!(files("rubric-ade").iter().map(shape).collect::<Vec<_>>(), [(Rule::Thresholds, 4, 0); 4]);
    assert_eq!(files("rubric-catalyst").iter().map(shape).collect::<Vec<_>>(), [(Rule::Axes, 4, 0); 6]);
    assert_eq!(
        files("rubric-ecc-weighted").iter().map(shape).collect::<Vec<_>>(),
        [(Rule::Weighted { pass_at: 7.0 }, 4, 7), (Rule::Weighted { pass_at: 7.5 }, 4, 0)]
    );
    let gan = files("rubric-gan");
    assert_eq!(shape(&gan[0]), (Rule::Checklist { attention_from: 13.0 / 15.0 }, 15, 5));
    assert_eq!(shape(&gan[1]), (Rule::Checklist { attention_from: 0.8 }, 15, 5));
    assert!(refusal(&gan[2]).contains("a total of 17 criteria, but has 21 rows"));
    assert_eq!(shape(&gan[3]), (Rule::Checklist { attention_from: 0.8 }, 21, 5));
    let moot: Vec<_> =
        rubric(&gan[3]).rows.into_iter().filter(|row| row.moot_if.is_some()).map(|row| row.id).collect();
    assert_eq!(moot, ["1.5", "4.4"]);
    assert!(files("ade-testing-tool").iter().all(|guide| is_guide(guide) && read_guide("g", guide).is_ok()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn shuffled_and_damaged_rubrics_are_refused_or_have_rows(picks in prop::collection::vec((0..60usize, 0..40usize), 0..40)) {
        let pool = format!("{THRESHOLDS}{CHECKLIST}## Ä (weight: 0.5)\n| Axis | Weight |\n|-|-|\n| é | 1 |\n||\n---\n```");
        let pool: Vec<_> = pool.lines().collect();
        let lines = picks.iter().map(|(line, keep)| pool[line % pool.len()].chars().take(keep * 3).collect::<String>());
        if let Ok(reading) = read("demo", &lines.collect::<Vec<_>>().join("\n"), 4.0) {
            prop_assert!(reading.rubric.rows.iter().any(|row| !row.critical));
        }
    }
}
