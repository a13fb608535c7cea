//! Every adapter through every fault of a provider.

use std::time::Duration;

use vouchsafe_testkit::{
    World, is_alive, kill,
    model_server::{ModelServer, Step},
    wait_until,
};

use super::{FIX, RUN, generate_with, project};

/// `idle` must outlast the program's start on a busy machine.
fn patient_world(idle: &str) -> World {
    let world = project();
    world.config(&format!("[limits]\nretry_delay = \"10ms\"\nidle_timeout = \"{idle}\""));
    world
}

fn outlasts_passing_faults(program: &str, idle: &str) {
    let faults = [
        ("429", Step::Refuse(429)),
        ("500", Step::Refuse(500)),
        ("cut", Step::Cut),
        ("limit", Step::UsageLimit(Duration::from_secs(1))),
        ("hang", Step::Hang),
    ];
    let world = patient_world(idle);
    let script =
        faults.iter().flat_map(|(name, fault)| [Step::shell(&format!("echo BEFORE-{name}")), fault.clone()]);
    let model = generate_with(&world, program, script.chain([Step::shell(FIX), Step::say("Done.")]));

    let ran = world.vouchsafe(RUN).exits(0).says("nothing came from the model");
    assert_eq!(ran.json()["cycles"], 1, "{ran}");
    let last = model.requests().pop().unwrap().text();
    for (name, _) in faults {
        assert!(last.contains(&format!("BEFORE-{name}")), "the session was lost at the {name}: {ran}");
    }
}

fn is_blocked_by_a_bad_key_and_survives_a_kill(program: &str) {
    let world = patient_world("5m");
    let model = generate_with(&world, program, [Step::Refuse(401)]);
    let ran = world.vouchsafe(RUN).exits(3).stops_for("environment").finds("agent-unavailable");
    let hint = ran.json()["findings"][0]["action"].to_string();
    assert!(ran.json()["cycles"] == 0 && hint.to_lowercase().contains("key"), "{ran}");
    assert!(!ran.stderr.contains("waiting"), "{ran}");

    // The supervisor is killed while the agent waits for the model.
    model.follow([Step::shell("echo BEFORE-kill"), Step::Hang]);
    let asked = model.requests().len();
    let mut supervisor = world.command(&["resume"]).stderr(std::process::Stdio::null()).spawn().unwrap();
    wait_until("the agent waits for the model", || model.requests().len() == asked + 2);
    supervisor.kill().and_then(|()| supervisor.wait()).unwrap();
    let mut script = vec![Step::shell(FIX), Step::say("Done.")];
    if program != "openai" {
        wait_until("the agent has gone", || !is_alive(&world.note("agent-pid")));
        // Then the agent itself is killed, which fails that cycle.
        let note = world.notes().join("agent-pid");
        script.insert(
            0,
            Step::then(move |_| {
                kill(&std::fs::read_to_string(&note).unwrap());
                Step::Hang
            }),
        );
    }
    model.follow(script);
    let ran = world.vouchsafe(&["resume", "--json"]).exits(0);
    assert_eq!(ran.json()["cycles"], if program == "openai" { 1 } else { 2 }, "{ran}");
    assert!(model.requests().pop().unwrap().text().contains("Find the answer"));
}

macro_rules! suite {
    ($($(#[$needs:meta])* $program:ident, $idle:literal;)*) => {$(
        mod $program {
            #[test]
            $(#[$needs])*
            fn outlasts_passing_faults() {
                super::outlasts_passing_faults(stringify!($program), $idle);
            }

            #[test]
            $(#[$needs])*
            fn is_blocked_by_a_bad_key_and_survives_a_kill() {
                super::is_blocked_by_a_bad_key_and_survives_a_kill(stringify!($program));
            }
        }
    )*};
}

suite! {
    openai, "2s";
    #[ignore = "needs Claude Code: see .ci/install"] claude, "10s";
    #[ignore = "needs Codex: see .ci/install"] codex, "10s";
    #[ignore = "needs OpenCode: see .ci/install"] opencode, "30s";
}

#[test]
fn retries_are_bounded_and_spend_no_cycle() {
    let world = project();
    world.config("[limits]\nretries = 3\nretry_delay = \"1ms\"");
    let model = generate_with(&world, "openai", [Step::Refuse(503)]);
    let ran = world.vouchsafe(RUN).exits(3).says("503");
    assert_eq!((model.requests().len(), &ran.json()["cycles"]), (4, &0.into()));
}

#[test]
fn a_wait_for_a_usage_limit_is_shown_and_can_be_cut_short() {
    let world = project();
    let limit = Step::UsageLimit(Duration::from_secs(3600));
    let model = generate_with(&world, "openai", [Step::shell(FIX), limit, Step::say("Done.")]);
    let quiet = std::process::Stdio::null;
    let mut run = world.command(RUN).stdout(quiet()).stderr(quiet()).spawn().unwrap();
    wait_until("the wait shows", || world.vouchsafe(&["status"]).stdout.contains("usage limit"));
    world.vouchsafe(&["resume"]).exits(0).says("now");
    assert!(run.wait().unwrap().success() && model.requests().len() == 3);
}

#[test]
fn a_limit_that_resets_too_late_blocks_at_once() {
    let world = project();
    let _model = generate_with(&world, "openai", [Step::UsageLimit(Duration::from_secs(5 * 86_400))]);
    world.vouchsafe(RUN).exits(3).says("usage limit").says("resets at 20");
}

#[test]
fn a_fallback_takes_the_turn_and_a_stronger_generator_the_later_cycles() {
    let world = project();
    let script =
        [Step::shell("echo 1 > answer.txt"), Step::say("Done."), Step::UsageLimit(Duration::from_secs(3600))];
    let usual = generate_with(&world, "openai", script);
    world.agent("spare", "cat > $NOTES/spare; echo 2 > answer.txt; echo Done.");
    let strong = ModelServer::start([Step::shell(FIX), Step::say("Done.")]);
    world.config(&strong.config("strong"));
    world.config("fallback_generator = \"spare\"\nstronger_generator = \"strong\"");

    let ran = world
        .vouchsafe(RUN)
        .exits(0)
        .says("Cycle 2 was the work of `spare`")
        .says("Cycle 3 was the work of `strong`");
    assert_eq!((&ran.json()["cycles"], usual.requests().len()), (&3.into(), 3));
    assert!(world.note("spare").contains("found 1"));
    let handed_over = strong.requests()[0].text();
    assert!(handed_over.contains("Find the answer") && handed_over.contains("found 2"));
}

#[test]
fn a_script_without_its_interpreter_is_not_a_failed_attempt() {
    let world = project();
    world.agent("gen", "");
    std::fs::write(world.root().join("scripts/gen"), "#!/no/such/interpreter\n").unwrap();
    let ran = world.vouchsafe(&[RUN, &["--generator", "gen"]].concat()).exits(3).says("did not start");
    assert_eq!(ran.json()["cycles"], 0);
}
