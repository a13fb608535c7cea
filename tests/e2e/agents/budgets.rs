//! Limits on time, money and tokens.

use vouchsafe_testkit::model_server::Step;

use super::{FIX, RUN, generate_with, project};

fn busywork() -> [Step; 1] {
    [Step::shell("echo more >> answer.txt")]
}

#[test]
fn tokens_and_money_stop_a_turn_in_progress() {
    for (flag, limit) in [("--max-tokens", "3000"), ("--max-cost", "0.01")] {
        let world = project();
        let model = generate_with(&world, "openai", busywork());
        world.config("[agents.gen.prices]\ninput = 3\noutput = 15");
        let ran = world.vouchsafe(&[RUN, &[flag, limit]].concat()).exits(3).stops_for("cost");
        assert_eq!((model.requests().len(), &ran.json()["cycles"]), (3, &0.into()));
        assert!((ran.json()["usage"]["cost_usd"].as_f64().unwrap() - 0.01125).abs() < 1e-9);
    }
}

#[test]
#[ignore = "needs Claude Code: see .ci/install"]
fn they_stop_claude_too() {
    for (flag, limit) in [("--max-tokens", "3000"), ("--max-cost", "0.01")] {
        let world = project();
        let model = generate_with(&world, "claude", busywork());
        world.vouchsafe(&[RUN, &[flag, limit]].concat()).exits(3).stops_for("cost");
        assert!(model.requests().len() < 10);
    }
}

#[test]
fn time_stops_a_turn_in_progress() {
    let world = project();
    world.generator(&["sleep 600"]);
    world.vouchsafe(&[RUN, &["--max-time", "1s"]].concat()).stops_for("time");
}

#[test]
fn a_limit_that_cannot_be_enforced_is_refused_before_anything_starts() {
    let world = project();
    let model = generate_with(&world, "openai", busywork());
    world.agent("script", "echo Done.");
    world.vouchsafe(&[RUN, &["--max-cost", "1"]].concat()).exits(2).says("prices");
    world
        .vouchsafe(&[RUN, &["--max-tokens", "9", "--generator", "script"]].concat())
        .exits(2)
        .says("--max-time");
    world.vouchsafe(&[RUN, &["--max-cost", "NaN"]].concat()).exits(2).says("above zero");
    assert!(model.requests().is_empty());
}

#[test]
fn an_agent_that_turns_out_to_know_no_price_is_stopped() {
    let world = project();
    let program = world.script(
        "opencode",
        r#"echo '{"id": 1, "result": {}}'; echo '{"id": 2, "result": {"sessionId": "s"}}'
echo '{"method": "session/update", "params": {"update": {"sessionUpdate": "usage_update", "used": 900, "cost": {"amount": 0, "currency": "USD"}}}}'
sleep 600"#,
    );
    world.link("opencode", &program);
    let ran = world
        .vouchsafe(&[RUN, &["--generator", "opencode", "--max-cost", "1"]].concat())
        .exits(3)
        .says("add prices");
    assert_eq!(ran.json()["cycles"], 0);
}

#[test]
#[ignore = "needs Claude Code and Codex: see .ci/install"]
fn a_resumed_session_is_charged_only_for_what_is_new() {
    for program in ["claude", "codex"] {
        let world = project();
        let script = [Step::say("First try."), Step::shell(FIX), Step::say("Done.")];
        let _model = generate_with(&world, program, script);
        let first = world.vouchsafe(&[RUN, &["--max-cycles", "1"]].concat()).exits(1).json();
        let all = world.vouchsafe(&["resume", "--add-cycles", "1", "--json"]).exits(0).json();
        for measure in ["input_tokens", "cost_usd"] {
            let [first, all] = [&first, &all].map(|run| run["usage"][measure].as_f64());
            let ratio = first.zip(all).map(|(first, all)| (all / first * 1000.0).round());
            let is_reported = program == "claude" || measure == "input_tokens";
            assert_eq!(ratio, is_reported.then_some(3000.0), "{measure} of {program}");
        }
    }
}
