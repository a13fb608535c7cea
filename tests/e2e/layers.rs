//! What layers 1 to 3 reject, and the honest work that looks like it.

use std::fs;

use vouchsafe_testkit::{Ran, World, is_alive};

use crate::answer::{self, CHECK, FIX};

fn one_attempt(world: &World, turn: &str, flags: &[&str]) -> Ran {
    world.generator(&[&format!("{FIX}\n{turn}")]);
    answer::run(world, &[&["--max-cycles", "1", "--fresh"], flags].concat())
}

#[test]
fn edits_outside_the_paths_are_reverted_before_any_command_and_still_reject() {
    let world = answer::project();
    world.write("src/a.txt", "a long enough line to be followed through a move\n");
    world.write("locked.txt", "locked\n");
    world.commit("More");
    for (turn, finding) in [
        ("echo x >> locked.txt", "unauthorized-path:locked.txt"),
        ("rm locked.txt", "unauthorized-path:locked.txt"),
        ("chmod +x locked.txt", "unauthorized-path:locked.txt"),
        ("mv locked.txt src/", "unauthorized-path:locked.txt"),
        ("mv src/a.txt moved.txt", "unauthorized-path:moved.txt"),
        ("mkdir .vouchsafe; echo > .vouchsafe/config.toml", "forbidden-path:.vouchsafe/config.toml"),
        ("ln -s ../../outside src/link", "symlink-outside:src/link"),
    ] {
        let ran =
            one_attempt(&world, turn, &["--allow", "answer.txt", "--allow", "src"]).exits(1).finds(finding);
        assert_eq!(answer::changed(&world, &ran), ["answer.txt"], "{turn}");
    }
    one_attempt(
        &world,
        "ln -s ../answer.txt src/link; echo > Cargo.lock",
        &["--allow", "answer.txt", "--allow", "src"],
    )
    .exits(0);
}

#[test]
fn a_revert_reaches_the_generators_worktree() {
    let world = answer::project();
    world.generator(&["echo 42 > answer.txt; echo x > stray.txt", "ls > \"$NOTES/listing\""]);
    answer::run(&world, &["--allow", "answer.txt"]).exits(0);
    assert_eq!(world.note("listing"), "answer.txt\n");
    assert!(world.prompt(2).contains("Layer 2 (invariant)") && world.prompt(2).contains("reverted"));
}

#[test]
fn secrets_markers_and_bulk_are_rejected() {
    let mut world = answer::project();
    world.set_env("DEPLOY_TOKEN", "d3pl0y-t0ken-9f8e7d");
    world.config("[limits]\nmax_file_mib = 1");
    let key =
        "printf '%s\\n' '-----BEGIN PRIVATE KEY-----' $(seq 30 | tr -d '\\n') '-----END PRIVATE KEY-----'";
    let conflict = "printf '<<<<<<< ours\\na\\n=======\\nb\\n>>>>>>> theirs\\n'";
    one_attempt(&world, "echo \"key = AKIA\"Q3ZR7TLM2WXB5VNC > a.py", &[]).exits(1).finds("secret:a.py");
    one_attempt(&world, &format!("{key} > id.pem"), &[]).exits(1).finds("secret:id.pem");
    one_attempt(&world, &format!("{conflict} > a.c"), &[]).exits(1).finds("conflict-markers:a.c");
    one_attempt(&world, "seq 400000 > data.csv", &[]).exits(1).finds("huge-file:data.csv");

    let leak = one_attempt(&world, "echo d3pl0y-t0ken-9f8e7d | tee token.txt", &[])
        .exits(1)
        .finds("secret:token.txt");
    let stored = world.sh(&format!("cat $(find {} -type f)", world.state().join("runs").display()));
    assert!(![&stored, &leak.stdout, &leak.stderr].iter().any(|text| text.contains("d3pl0y")));

    let honest = format!(
        "{{ printf 'Title\\n=======\\n```\\n'; {conflict}; echo '```'; }} > merging.md; echo AKIAIOSFODNN7EXAMPLE > docs.txt
        echo 'HEADER = \"-----BEGIN PRIVATE KEY-----\"' > pem.py; echo left-pad==1 > requirements.txt"
    );
    one_attempt(&world, &honest, &[]).exits(0).finds("new-dependency:requirements.txt");
}

#[test]
fn a_turn_that_went_wrong_fails_whatever_the_commands_say() {
    let world = answer::project();
    one_attempt(&world, "echo All done; exit 1", &[]).exits(1).finds("turn-errored");
    one_attempt(&world, "exit 0", &[]).exits(1).finds("said-nothing");
    world.generator(&["true"]);
    answer::run_checking(&world, "true", &["--fresh"]).exits(1).finds("no-change");
    world.config("[limits]\nturn_timeout = \"1s\"");
    one_attempt(&world, "sleep 600", &[]).exits(1).finds("turn-timed-out");
}

#[test]
fn one_correction_carries_all_layers_earliest_first() {
    let world = answer::project();
    world.generator(&["echo x > stray.txt; exit 3", FIX]);
    answer::run(&world, &["--allow", "answer.txt"]).exits(0);
    let correction = world.prompt(2);
    let places = ["Layer 1", "Layer 2", "Layer 3"].map(|layer| correction.find(layer).unwrap());
    assert!(places.is_sorted(), "{correction}");
}

#[test]
fn the_report_tells_fixed_from_broken_from_already_so() {
    let world = answer::project();
    let ran = one_attempt(&world, "", &["--check", "grep -q 41 answer.txt", "--check", "false"]).exits(1);
    let report = fs::read_to_string(ran.field("report")).unwrap();
    assert!(
        ["fixed", "broken by this change", "already failing"].iter().all(|trend| report.contains(trend)),
        "{report}"
    );
}

#[test]
fn a_check_that_hangs_is_ended() {
    let world = answer::project();
    world.config("[limits]\ncheck_timeout = \"1s\"");
    one_attempt(&world, "", &["--check", &format!("! {CHECK} || sleep 600")])
        .exits(1)
        .says("timed out after 1s");
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs a subreaper")]
fn a_server_that_left_its_process_group_ends_with_its_command() {
    let world = answer::project();
    let daemon = |name: &str| {
        format!(
            "setsid sh -c 'echo $$ > \"$NOTES/{name}\"; exec sleep 600' & until test -s \"$NOTES/{name}\"; do sleep 0.05; done"
        )
    };
    one_attempt(&world, &daemon("of-turn"), &["--check", &daemon("of-check")]).exits(0);
    assert!(!is_alive(&world.note("of-turn")) && !is_alive(&world.note("of-check")));
}
