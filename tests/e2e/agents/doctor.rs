//! `vouchsafe doctor`

use vouchsafe_testkit::model_server::Step;

use super::{generate_with, project};

#[test]
fn it_says_what_is_missing_and_how_to_get_it() {
    let world = project();
    world.vouchsafe(&["doctor"]).exits(1).says("install Claude Code or Codex").says("vouchsafe init");
    world.vouchsafe(&["doctor", "--generator", "codex"]).exits(1).says("npm install -g @openai/codex");

    world.link("claude", &world.script("claude", "echo '1.0.3 (Claude Code)'"));
    world
        .vouchsafe(&["doctor"])
        .exits(0)
        .says("claude 1.0.3 is older than 2.1.358")
        .says("which the evaluator needs");
    world.config("[project]\nchecks = [\"no-such-runner test\"]");
    assert_eq!(
        world.vouchsafe(&["doctor", "--json"]).exits(1).says("no-such-runner is not on PATH").json()["ready"],
        false
    );
    world.config("generater = 'claude'");
    world.vouchsafe(&["doctor"]).exits(1).says("did you mean `generator`");
}

#[test]
fn it_calls_the_model_once_and_only_on_request() {
    let world = project();
    let model = generate_with(&world, "openai", [Step::say("OK"), Step::Refuse(401)]);
    world.vouchsafe(&["doctor"]).exits(0);
    assert!(model.requests().is_empty());
    world.vouchsafe(&["doctor", "--call"]).exits(0).says("gen answered as mock");
    world.vouchsafe(&["doctor", "--call"]).exits(1).says("401").says("api_key_env");
    assert_eq!(model.requests().len(), 2);
}

/// The call is a planner's turn, so this is also where each program shows that it cannot write as one.
#[test]
#[ignore = "needs Claude Code, Codex and OpenCode: see .ci/install"]
fn it_knows_the_real_programs_whose_planners_cannot_write() {
    for program in ["claude", "codex", "opencode"] {
        let world = project();
        let model = generate_with(
            &world,
            program,
            [Step::shell("touch new && echo WROTE-$((6 * 7))"), Step::say("OK")],
        );
        world.vouchsafe(&["doctor", "--call"]).exits(0).says("(tested with").says("gen answered");
        assert!(!model.requests()[1].text().contains("WROTE-42"), "{program}");
    }
}
