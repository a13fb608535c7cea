use vouchsafe_testkit::World;

use super::{RUN, project};

const CONTRACT: &str = "# Tag notes\n## Acceptance criteria\n- `cat results`\n  - test_report: stdout\n\
    ## Scenarios\n- S1 Tags a note\n- S2 Lists no tags\n- S3 Denied: N/A — there are no accounts\n";

fn reporting(contract: &str, attempts: &[[&str; 2]]) -> World {
    let world = project(contract);
    world.write("results", "1..1\nok 1 - notes work\n");
    world.commit("Start");
    let attempt = |[one, two]: &[&str; 2]| {
        format!("printf '1..3\\nok 1 - notes work\\nok 2 - {one}\\nok 3 - {two}\\n' > results")
    };
    let turns: Vec<_> = attempts.iter().map(attempt).collect();
    world.generator(&turns.iter().map(String::as_str).collect::<Vec<_>>());
    world
}

#[test]
fn each_scenario_needs_a_passing_test_of_its_own_whatever_the_runner() {
    let attempts = [
        ["S1 tags", "lists"],
        ["S1 and S2", "lists"],
        ["S1 tags", "S2 lists # SKIP later"],
        ["S1 tags", "S2 lists"],
    ];
    let world = reporting(CONTRACT, &attempts);
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world.vouchsafe(RUN).exits(0);
    assert!(world.prompt(1).contains("S2 Lists no tags") && !world.prompt(1).contains("Denied"));
    assert!(world.prompt(2).contains("S2 (Lists no tags) has no test that ran"));
    assert!(world.prompt(3).contains("S1 (Tags a note) has no test of its own"));
    assert!(world.prompt(4).contains("S2 (Lists no tags) is not shown"));
    assert!(world.note("review").contains("S2:test (pass or fail)"));
    world.vouchsafe(&["report", "--format", "text"]).says("there are no accounts");
}

#[test]
fn a_visual_row_with_only_source_evidence_is_unknown() {
    let contract =
        CONTRACT.replace("## Scenarios", "- Tags wrap on a phone\n  - evidence: rendered\n## Scenarios");
    let world = reporting(&contract, &[["S1 tags", "S2 lists"]]);
    world.approving_evaluator(r#"{"path": "results", "line": 2, "quote": "notes work"}, {"check": "A1"}"#);
    world.vouchsafe(RUN).exits(3).finds("unverified:A2").says("has to be seen in a browser");
}
