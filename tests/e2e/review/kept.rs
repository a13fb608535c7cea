//! A kept verdict stands only for the very same questions and the very same evaluator, and no cap drops a finding.

use std::fs;

use vouchsafe_testkit::model_server::{ModelServer, Step};

use super::*;
use crate::answer::FIX;

fn verify_by(world: &World, evaluator: &str) -> Ran {
    world.vouchsafe(&["verify", "task.md", "--base", "HEAD", "--json", "--evaluator", evaluator])
}

#[test]
fn an_evaluator_never_gets_the_verdict_of_another() {
    let mut world = solved("");
    let (pass, fail) = (approval(quote()), with_defect(json!({})));
    world.agent("lax", &saying(&pass));
    world.agent("strict", &saying(&fail));
    for ending in ["", "@high", ":model@high"] {
        verify_by(&world, &format!("lax{ending}")).exits(0);
        verify_by(&world, &format!("strict{ending}")).exits(1);
        verify_by(&world, &format!("lax{ending}")).exits(0).finds("unchanged-work");
    }

    // The same words now lead to another script, and then to another server.
    world.config("[agents.found]\nkind = 'command'\ncommand = ['judge']");
    for (reply, status) in [(&pass, 0), (&fail, 1)] {
        world.link("judge", &world.script("judge", &saying(reply)));
        verify_by(&world, "found").exits(status);
    }
    let servers = [pass, fail].map(|reply| ModelServer::start([Step::Answer(reply)]));
    for (server, status) in servers.iter().zip([0, 1]) {
        world.set_env("OPENAI_BASE_URL", format!("{}/v1", server.url()));
        verify_by(&world, "openai:model").exits(status);
    }
}

#[test]
fn a_criterion_that_needs_more_evidence_is_another_question() {
    let world = solved("");
    replies(&world, &[approval(quote())]);
    verify(&world).exits(0);
    let contract = fs::read_to_string(world.repo().join("task.md")).unwrap();
    let stricter = world.root().join("stricter.md");
    fs::write(&stricter, contract + "  - evidence: measured\n").unwrap();
    world
        .vouchsafe(&["verify", stricter.to_str().unwrap(), "--base", "HEAD"])
        .exits(3)
        .says("has to be measured");
}

#[test]
fn a_kept_pass_does_not_answer_for_a_defect_that_it_never_looked_at() {
    let world = solved("max_cycles: 2");
    replies(&world, &[approval(quote()), with_defect(json!({"reproducer": "false"})), approval(quote())]);
    verify(&world).exits(0);
    world.git(&["checkout", "answer.txt"]);
    world.generator(&[&format!("{FIX}; echo why > note.txt"), "rm note.txt"]);
    run(&world).exits(1).finds("defect:code-quality:correctness");
    assert_eq!(calls(&world), 3);
}

#[test]
fn a_verdict_that_the_first_release_kept_still_stands() {
    let world = World::new(env!("CARGO_BIN_EXE_vouchsafe"));
    world.write(".vouchsafe/prompts/evaluator.md", "Judge the work.\n");
    world.write(".vouchsafe/rubrics/own.md", "# Own\n\n## Checklist\n- [ ] It is short.\n");
    let criteria = "- A1 `true`\n- A2 The answer is in digits.\n";
    world.write(
        "task.md",
        format!("---\nrubrics: [own]\n---\n# Find the answer\n\n## Acceptance criteria\n{criteria}"),
    );
    world.commit("Start");
    world.write("answer.txt", "42\n");
    world.config("[agents.judge]\nkind = 'command'\ncommand = ['sh', '-c', 'cat $NOTES/reply']");
    // With no reply, this keeps no verdict. It makes the repository's folder.
    verify_by(&world, "judge").exits(3);
    let fixtures = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/verdicts");
    world.sh(&format!("cp -R '{fixtures}' \"$VOUCHSAFE_HOME\"/repositories/*/"));
    for _ in 0..2 {
        verify_by(&world, "judge").exits(1).finds("unchanged-work").says("It should be in words.");
    }
}

#[test]
fn every_defect_of_a_long_reply_is_reported() {
    let world = solved("");
    let defect = |number: usize, severity: &str| {
        let evidence = if number < 40 { json!([]) } else { json!([quote()]) };
        json!({"row": "A2", "severity": severity, "summary": format!("fault {number}."), "evidence": evidence})
    };
    // Only the last two are shown, and both cite the same line.
    let defects: Vec<_> =
        (0..=40).map(|number| defect(number, "CRITICAL")).chain([defect(41, "WARNING")]).collect();
    replies(&world, &[approval_but(&[("/defects", json!(defects))])]);
    verify(&world).exits(1).says("fault 40. Also: fault 41.");
}

#[test]
fn a_plugins_findings_past_the_limit_are_grouped() {
    let world = solved("");
    let finding = |number| json!({"id": format!("L-{number}"), "severity": "high", "kind": "policy_violation", "subject": format!("file-{number}")});
    let result = json!({"schema_version": "1.0", "evaluator": {"id": "lint", "version": "1"}, "phase": "after_implement",
                        "outcome": "iterate", "findings": (1..=45).map(finding).collect::<Vec<_>>()});
    world.config(&format!("[plugins.lint]\ncommand = [{:?}]", world.script("lint", &saying(&result))));
    replies(&world, &[approval(quote())]);
    verify(&world).exits(1).finds("plugin-more:lint").says("15 more findings").says("file-45");
}

#[test]
fn a_plugins_helper_is_frozen_however_many_files_lie_beside_it() {
    let world = unsolved("");
    let result = |outcome: &str| {
        saying(&json!({"schema_version": "1.0", "evaluator": {"id": "lint", "version": "1"},
                       "phase": "after_implement", "outcome": outcome, "findings": []}))
    };
    world.write("tools/lint.sh", ". tools/helper.sh");
    world.write("tools/helper.sh", result("block"));
    (0..600).for_each(|number| world.write(format!("tools/other-{number}.txt"), ""));
    world.commit("Add the tools");
    world.config("[plugins.lint]\ncommand = ['sh', 'tools/lint.sh']");
    replies(&world, &[approval(quote())]);
    fs::write(world.notes().join("helper"), result("pass")).unwrap();
    world.generator(&[&format!("{FIX}; cp $NOTES/helper tools/helper.sh")]);
    run(&world).exits(3).finds("plugin-block:lint");
}
