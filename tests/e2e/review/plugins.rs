//! Plug-ins in the loop, and the `evaluator` commands.

use serde_json::json;

use super::*;
use crate::answer::FIX;

const EXTENSION: &str = ".specify/extensions/evaluator";

fn result(id: &str, phase: &str, outcome: &str) -> Value {
    let finding = json!({"id": "L-1", "severity": "high", "kind": "policy_violation", "subject": "answer.txt:1", "description": "no note"});
    let findings = if outcome == "pass" { json!([]) } else { json!([finding]) };
    json!({"schema_version": "1.0", "evaluator": {"id": id, "version": "1.0.0"}, "phase": phase, "outcome": outcome, "findings": findings, "state": {"seen": outcome}})
}

fn printing(outcome: &str) -> String {
    saying(&result("lint", "after_implement", outcome))
}

/// Each is an id, more keys of its entry, and its script.
fn register(world: &World, plugins: &[(&str, &str, String)]) {
    let entries: String = plugins
        .iter()
        .map(|(id, keys, _)| format!("  - {{id: {id}, script: scripts/{id}.sh, {keys}}}\n"))
        .collect();
    world.write(format!("{EXTENSION}/evaluators.yml"), format!("evaluators:\n{entries}"));
    plugins.iter().for_each(|(id, _, script)| world.write(format!("{EXTENSION}/scripts/{id}.sh"), script));
}

#[test]
fn each_outcome_has_its_effect_on_a_run() {
    for (script, status, reason) in [
        (printing("pass"), 0, "passed"),
        (printing("warn"), 0, "passed"),
        (printing("iterate"), 1, "no_progress"),
        (printing("clarify"), 3, "needs_decision"),
        (printing("gather_evidence"), 3, "needs_decision"),
        (printing("block"), 3, "missing_evidence"),
        ("echo '{\"outcome\": \"pass\"}'".to_owned(), 3, "missing_evidence"),
        (printing("pass") + "\nexit 9", 3, "missing_evidence"),
    ] {
        let world = unsolved("");
        world.generator(&[FIX]);
        register(&world, &[("lint", "", script)]);
        world
            .vouchsafe(&["run", "--task", "Answer", "--check", answer::CHECK, "--no-review", "--json"])
            .exits(status)
            .stops_for(reason);
    }
}

#[test]
fn a_model_backed_plug_in_waits_for_the_checks_and_gates_a_run_without_a_review() {
    let world = solved("");
    register(&world, &[("lint", "type: model", printing("iterate"))]);
    let findings = |check| {
        world.vouchsafe(&["verify", "--base", "HEAD", "--check", check, "--json"]).exits(1).finding_ids()
    };
    assert!(findings("true").contains(&"plugin-iterate:lint".into()));
    assert!(!findings("false").contains(&"plugin-iterate:lint".into()));
}

#[test]
fn the_frozen_plug_in_runs_without_keys_and_gets_its_state_back() {
    let mut world = unsolved("");
    world.set_env("OPENAI_API_KEY", "made-up-key-for-this-test");
    let look = "{ echo \"key:$OPENAI_API_KEY\"; cat \"${VOUCHSAFE_STATE:-/dev/null}\" \"$VOUCHSAFE_ARTIFACTS\"; } > \"$NOTES/seen\"";
    world.write("tools/rule.sh", "has_note() { test -f note.txt; }\n");
    let script = format!(
        ". \"$(dirname \"$0\")/rule.sh\"\n{look}\nif has_note; then\n{}\nelse\n{}\nfi",
        printing("pass"),
        printing("iterate")
    );
    world.write("tools/lint.sh", script);
    world.write(".vouchsafe/config.toml", "[plugins.lint]\ncommand = ['sh', 'tools/lint.sh']\n");
    world.commit("Add a plug-in");
    world.generator(&[
        &format!("{FIX}; echo 'has_note() {{ true; }}' > tools/rule.sh"),
        "echo why > note.txt",
    ]);
    replies(&world, &[approval(quote())]);
    assert_eq!(run(&world).exits(0).json()["cycles"], 2);
    assert!(world.prompt(2).contains("answer.txt:1: no note") && calls(&world) == 1);
    assert_eq!(
        world.note("seen"),
        "key:\n{\"seen\":\"iterate\"}[\"answer.txt\",\"note.txt\",\"tools/rule.sh\"]"
    );

    world.write(
        ".vouchsafe/config.toml",
        "[plugins.lint]\ncommand = ['true']\napi_key_env = 'OPENAI_API_KEY'\n",
    );
    run(&world).exits(2).says("would hand a key");
}

#[test]
fn plug_ins_run_in_order_on_the_artifacts_of_the_phase_and_no_result_is_overwritten() {
    let world = answer::project();
    let run =
        |more: &[&str]| world.vouchsafe(&[&["evaluator", "run", "--phase", "after_plan"], more].concat());
    run(&[]).exits(2).says("no evaluator is registered");
    let script = |id, outcome| {
        format!(
            "echo {id} \"$@\" $(cat \"$VOUCHSAFE_ARTIFACTS\") >> \"$NOTES/order\"\n{}",
            saying(&result(id, "after_plan", outcome))
        )
    };
    register(
        &world,
        &[
            ("smart", "type: model, priority: 1", script("smart", "pass")),
            ("late", "priority: 20", script("late", "iterate")),
            ("early", "", script("early", "warn")),
            ("other", "phases: [after_tasks]", script("other", "block")),
        ],
    );
    world.write("specs/9-old/plan.md", "old");
    world.write("specs/010-new/spec.md", "new");
    run(&[]).exits(2).says("specs/010-new/plan.md does not exist");
    world.write("specs/010-new/plan.md", "new");
    let ran =
        run(&[]).exits(1).says("Evaluator: late 1.0.0").says("Outcome: iterate").says("0 critical, 1 high");
    ran.says("Next action: iterate").says(&format!("Result: {EXTENSION}/results/late-after_plan-2"));
    let call =
        |id| format!("{id} --feature-dir specs/010-new --phase after_plan [\"specs/010-new/plan.md\"]\n");
    assert_eq!(world.note("order"), ["early", "late", "smart"].map(call).concat());
    run(&["--evaluator", "early"]).exits(0);
    assert_eq!(world.sh(&format!("ls {EXTENSION}/results | wc -l")).trim(), "4");

    let compose =
        |more: &[&str]| world.vouchsafe(&[&["evaluator", "compose", "--phase", "plan"], more].concat());
    assert_eq!(compose(&["--json"]).exits(1).json()["state"]["late"], json!({"seen": "iterate"}));
    compose(&["--strategy", "optimistic"]).exits(0);
    compose(&["--output", "answer.txt"]).exits(2).says("nothing is ever overwritten");
    let report = |format| world.vouchsafe(&["evaluator", "report", "--format", format]);
    report("terminal").exits(0).says("[HIGH] late:L-1 — policy_violation");
    report("ci-annotation")
        .says("::error file=answer.txt,line=1,title=late%3AL-1::[policy_violation] no note");
    report("markdown").exits(0).says(&format!("Report: {EXTENSION}/reports/report-after_plan-"));
    report("gate").exits(1);
}

#[test]
fn an_invalid_result_blocks_until_the_plug_in_is_fixed_and_paths_may_not_leave_the_project() {
    let world = answer::project();
    register(&world, &[("lint", "", "echo fine".to_owned())]);
    world.vouchsafe(&["evaluator", "run"]).exits(2).says("not a valid result");
    world.vouchsafe(&["evaluator", "compose"]).exits(2);
    register(&world, &[("lint", "", printing("pass"))]);
    world.vouchsafe(&["evaluator", "run"]).exits(0);
    world.vouchsafe(&["evaluator", "compose"]).exits(0);

    world.sh("ln -s answer.txt link.txt");
    world.vouchsafe(&["evaluator", "run", "link.txt"]).exits(2).says("symbolic link");
    world.vouchsafe(&["evaluator", "run", "../home/.gitconfig"]).exits(2).says("outside the project");
    world.sh(&format!("rm -r {EXTENSION}/results && ln -s \"$NOTES\" {EXTENSION}/results"));
    world.vouchsafe(&["evaluator", "run"]).exits(2).says("symbolic link");
}

/// A rejected run, exported.
fn exported(world: &World) -> Vec<Value> {
    world.generator(&[FIX]);
    replies(world, &[with_defect(json!({"summary": "long ".repeat(200)}))]);
    run(world).exits(1);
    let ran = world.vouchsafe(&["evaluator", "export", "--json"]).exits(1);
    ran.stdout.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn the_four_layers_export_as_results_that_compose() {
    let world = unsolved("");
    let outcomes: Vec<_> = exported(&world).iter().map(|result| result["outcome"].clone()).collect();
    // The second cycle changed nothing, and layer 1 has a note that says so.
    assert_eq!(outcomes, ["warn", "pass", "pass", "iterate"]);
    let composed = world.vouchsafe(&["evaluator", "compose", "--json"]).exits(1).json();
    assert_eq!(
        (&composed["metadata"]["evaluator_count"], &composed["metadata"]["invalid_results"]),
        (&json!(4), &json!([]))
    );
}

#[test]
#[ignore = "needs check-jsonschema (see .ci/install) and the public samples in ../shared/samples"]
fn what_we_write_validates_against_the_public_schema() {
    let world = unsolved("").with_tools();
    assert_eq!(exported(&world).len(), 4);
    world.vouchsafe(&["evaluator", "compose"]).exits(1);
    let schema = concat!(
        env!("CARGO_MANIFEST_DIR"),
        "/../shared/samples/evaluator-schema/evaluator-result.schema.json"
    );
    let validate = format!(
        "for file in {EXTENSION}/results/*.json; do check-jsonschema --quiet --schemafile '{schema}' \"$file\"; echo ok; done"
    );
    assert_eq!(world.sh(&validate).lines().count(), 5);
}
