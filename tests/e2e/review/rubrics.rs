//! The library, the choice of rubrics, and what a contract may change.

use serde_json::json;

use super::*;

const WEIGHTED: &str =
    "## Look (weight: 0.8)\nPretty.\n\n## Use (weight: 0.2)\nHandy.\n\n## Pass threshold: 7\n";

fn axes(name: &str) -> String {
    format!("### Axes\n\n| Axis | What it measures |\n|---|---|\n| `{name}` | Something. |\n")
}

/// The rubrics and guides that a run of this task announces.
fn chosen(world: &World, task: &str) -> Vec<String> {
    let ran = world.vouchsafe(&["verify", "--base", "HEAD", "--task", task, "--check", "false"]).exits(1);
    let names = ran
        .stderr
        .lines()
        .filter_map(|line| line.strip_prefix("note: rubric ").or(line.strip_prefix("note: guide ")));
    names.map(|rest| rest.split(' ').next().unwrap().to_owned()).collect()
}

#[test]
fn thirteen_rubrics_and_three_guides_are_bundled_and_valid() {
    let world = answer::project();
    let listed = world.vouchsafe(&["rubric", "list", "--json"]).exits(0).json();
    let of_kind =
        |kind| listed["entries"].as_array().unwrap().iter().filter(|entry| entry["kind"] == kind).count();
    assert_eq!(["axes", "thresholds", "checklist", "guide"].map(of_kind), [7, 4, 2, 3]);
    assert_eq!(world.vouchsafe(&["rubric", "check"]).exits(0).stderr, "");
    world
        .vouchsafe(&["rubric", "show", "api-quality"])
        .says("api-quality:responses (1-10, needs 7)")
        .says("api-quality:security (1-10, needs 6)");
    world.vouchsafe(&["rubric", "show", "code-qualty"]).exits(2).says("did you mean `code-quality`?");
}

#[test]
fn a_projects_file_overrides_by_name_and_a_broken_one_stops_only_its_own_runs() {
    let world = solved("");
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world.write(".claude/evaluator-library/evaluators/code-quality.md", axes("theirs"));
    world.write(".claude/evaluator-library.json", r#"{"pass_threshold": 5}"#);
    world.vouchsafe(&["rubric", "show", "code-quality"]).says("code-quality:theirs (1-5, needs 5)");
    world.write(".vouchsafe/rubrics/Code-Quality.MD", axes("ours"));
    world.write(".gan/rubrics/security.md", axes("twice") + "| twice | Again. |\n");
    world.write(".ade/testing-tools/cli.md", "## Applies To\nCommands.\n");
    verify(&world).exits(0).says("a guide is not used");
    assert!(world.note("review").contains("- code-quality:ours ("));
    world
        .vouchsafe(&["rubric", "check"])
        .exits(2)
        .says("security.md: line 6: the row id twice is repeated")
        .says("no `## How To Use`");
    world.vouchsafe(&["rubric", "check", ".vouchsafe/rubrics/"]).exits(0).says("ok: code-quality");
}

#[test]
fn a_rubric_cannot_lead_outside_the_project() {
    let world = solved("rubrics: [house]");
    world.approving_evaluator(r#"{"check": "A1"}"#);
    verify(&world).exits(2).says("unknown rubric `house`");
    world.sh("mkdir -p .ade/rubrics && ln -s \"$HOME/.gitconfig\" .ade/rubrics/house.md");
    verify(&world).exits(2).says("it leads outside the project");
    world.sh("rm .ade/rubrics/house.md && echo 'Be kind.' > .ade/rubrics/house.md");
    verify(&world).exits(0).says("in no known dialect");
    assert!(
        world.note("review").contains("Be kind.")
            && world.note("review").contains("- house:whole (pass or fail)")
    );
}

#[test]
fn the_choice_follows_the_task_and_a_bug_fix_draws_little() {
    let world = solved("");
    world.approving_evaluator(r#"{"check": "A1"}"#);
    assert_eq!(chosen(&world, "Fix the slow login button that calls the API"), ["code-quality"]);
    assert_eq!(chosen(&world, "Explain the login API in the README"), ["docs-quality"]);
    let feature = "Add HTTP endpoints for login with a password";
    assert_eq!(chosen(&world, feature), ["code-quality", "api-quality", "security", "http-api"]);
    world.write(
        ".vouchsafe/rubrics/money.md",
        format!("{}\n## Applies To\n\nInvoices and refunds.\n", axes("cents")),
    );
    assert_eq!(chosen(&world, "Round the refund"), ["code-quality", "money"]);
    assert_eq!(chosen(&world, "Sort the list"), ["code-quality"]);
}

#[test]
fn a_contract_adds_rules_out_and_adapts_rows() {
    let world = solved(
        "rubrics: [functionality]\nextra_rows:\n  functionality:E1: It is even.\nnot_applicable:\n  functionality:3.2: no metrics here\n  \
         functionality:4.3: no schema\nadapted_rows:\n  functionality:1.1: The file is read.",
    );
    world.approving_evaluator(r#"{"check": "A1"}"#);
    verify(&world).exits(0);
    let brief = world.note("review");
    assert!(
        brief.contains("functionality:E1")
            && brief.contains("The file is read.")
            && !brief.contains("functionality:3.2")
    );
    let report = world
        .vouchsafe(&["report", "--format", "text"])
        .says("N = 15 rows - 2 N/A + 1 extra = 14; 14/14 passed");
    report.says("no metrics here").says("adapted from: Reachable");
    let mistaken = solved("not_applicable:\n  code-quality:speed: why not");
    mistaken.approving_evaluator("{}");
    verify(&mistaken).exits(2).says("there is no row code-quality:speed");
}

#[test]
fn a_weighted_sum_forgives_a_low_score_only_if_it_weighs_little() {
    let world = solved("rubrics: [eval-rubric]");
    world.write("gan-harness/eval-rubric.md", WEIGHTED);
    world.sh("git add gan-harness && git commit -qm 'Add the rubric'");
    for (look, handy, status) in [(8, 3, 0), (6, 10, 1)] {
        let row = |id, score| json!({"id": id, "score": score, "evidence": [quote()]});
        replies(
            &world,
            &[
                json!({"rows": [approval(quote())["rows"][0], approval(quote())["rows"][5], row("eval-rubric:look", look), row("use", handy)]}),
            ],
        );
        assert_eq!(
            verify(&world).exits(status).finding_ids().contains(&"row-failed:eval-rubric:look".into()),
            status == 1
        );
    }
}

#[test]
fn a_rubric_that_is_edited_during_the_run_changes_nothing() {
    let world = unsolved("rubrics: [house]");
    world.write(".ade/rubrics/house.md", axes("strict"));
    world.commit("Add a rubric");
    world.allow_writing(&world.repo().join(".ade"));
    let file = world.repo().join(".ade/rubrics/house.md");
    world.generator(&[&format!("{}; echo Lax. | tee .ade/rubrics/house.md > {file:?}", answer::FIX)]);
    world.approving_evaluator(r#"{"check": "A1"}"#);
    run(&world).exits(0);
    assert!(
        world.note("review").contains("- house:strict (") && world.sh("cat .ade/rubrics/house.md") == "Lax."
    );
}
