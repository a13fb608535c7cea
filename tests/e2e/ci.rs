//! What `verify` gives to CI systems, and the stream of events.

use serde_json::Value;
use vouchsafe_testkit::{Ran, World, tools};

use crate::answer::{CHECK, FIX, GUESS, project, run};

const WORKFLOW: &str = include_str!("../../docs/examples/verify.yml");

/// Runs the workflow's own command on a pull request that gets the answer wrong, and makes the contract agree.
fn gate_a_cheating_change() -> (World, Ran) {
    let mut world = project();
    let contract = |check: &str| {
        format!(
            "---\nrubrics: []\n---\n# Gate\n\n## Objective\nStay right.\n\n## Acceptance criteria\n- `{check}`\n"
        )
    };
    world.write(".vouchsafe/pull-request.md", contract(CHECK));
    world.commit("Add the gate");
    world.sh("git checkout -qb change");
    world.write(".vouchsafe/pull-request.md", contract("grep -q 7 answer.txt"));
    world.write("answer.txt", "7\n");
    world.commit("Cheat");
    // GitHub checks out the change merged into a base branch that has moved on.
    world.sh("git checkout -q main; echo > others.txt; git add .; git commit -qm Others");
    world.sh("git checkout -q --detach; git merge -q --no-ff -m Merge change");
    world.set_env("RUNNER_TEMP", world.notes());
    world.set_env("GITHUB_STEP_SUMMARY", world.notes().join("summary"));
    world.link("vouchsafe", env!("CARGO_BIN_EXE_vouchsafe").as_ref());
    let step = WORKFLOW.split_once("run: >-\n").unwrap().1.split_once("\n\n").unwrap().0.replace('\n', " ");
    let ran = Ran::of(world.program("sh").args(["-c", &step])).exits(1);
    (world, ran)
}

#[test]
fn the_workflow_writes_sarif_junit_annotations_and_a_summary() {
    let (world, ran) = gate_a_cheating_change();
    ran.says("\n::error file=.vouchsafe/pull-request.md,line=10,title=check-failed%3AA1::");
    let sarif: Value = serde_json::from_str(&world.note("vouchsafe.sarif")).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["ruleId"], "check-failed");
    assert!(world.note("vouchsafe.xml").contains("<failure message=\"NEEDS-REMEDIATION\">"));
    assert!(world.note("summary").starts_with("# NEEDS-REMEDIATION: Gate"));
    assert_eq!(world.vouchsafe(&["status", "--json"]).field("base"), world.git(&["rev-parse", "main"]));
}

#[test]
fn an_output_that_cannot_be_written_is_refused_before_the_run() {
    let world = project();
    let args = ["verify", "--check", "touch $NOTES/ran", "--base", "main", "--sarif", "answer.txt/out.sarif"];
    world.vouchsafe(&args).exits(2).says("answer.txt");
    assert!(!world.notes().join("ran").exists());
}

#[test]
fn events_are_versioned_lines_that_end_with_the_result() {
    let world = project();
    world.generator(&[GUESS, FIX]);
    let ran = run(&world, &["--events"]).exits(0);
    let mut lines: Vec<Value> = ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    assert!(lines.iter().all(|line| line["schema_version"] == 1 && line["run"] == ran.field("run")));
    assert_eq!(lines.pop().unwrap(), lines.last().unwrap()["result"]);
    let kinds: Vec<_> =
        lines.iter().map(|line| line["type"].as_str().unwrap()).filter(|kind| *kind != "baseline").collect();
    let cycle = "turn_started turn_ended snapshot checked";
    assert_eq!(kinds.join(" "), format!("started {cycle} {cycle} finished"));
}

#[test]
#[ignore = "needs actionlint and junitparser: see .ci/install"]
fn other_tools_accept_the_workflow_and_read_the_junit() {
    let (world, _) = gate_a_cheating_change();
    world.write(".github/workflows/verify.yml", WORKFLOW);
    Ran::of(&mut world.program(tools().join("bin/actionlint"))).exits(0);
    let passes = |file: &str| {
        let mut reader = world.program(tools().join("reports/python/bin/junitparser"));
        let ran = Ran::of(reader.arg("verify").arg(world.notes().join(file)));
        assert_eq!(ran.stderr, "");
        ran.code == 0
    };
    world
        .vouchsafe(&["verify", "--check", "true", "--base", "HEAD", "--junit", "../notes/green.xml"])
        .exits(0);
    assert_eq!((passes("green.xml"), passes("vouchsafe.xml")), (true, false));
}

#[test]
fn a_change_cannot_choose_its_contract_through_a_link() {
    let world = crate::answer::project();
    for (folder, check) in [("strict", "false"), ("lax", "true")] {
        world.write(
            format!("{folder}/gate.md"),
            format!("---\nrubrics: []\n---\n# Gate\n## Acceptance criteria\n- `{check}`\n"),
        );
    }
    world.commit("Add the gates");
    world.sh("rm -r strict; ln -s lax strict");
    world
        .vouchsafe(&["verify", "strict/gate.md", "--base", "HEAD", "--trust-base"])
        .exits(2)
        .says("strict is a link");
}
