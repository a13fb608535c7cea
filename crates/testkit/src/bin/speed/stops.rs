//! How long an agent waits for the stop hook, beside `git status` and the bare check.

use std::{fs, path::Path};

use vouchsafe_testkit::{Ran, World};

use crate::{median, repository, timed, verdict};

const CHECK: &str = "sleep 1";

pub fn measure(binary: &Path) {
    println!(
        "| files | stop | floor | floor, ms | vouchsafe, ms | target, ms | |\n|---|---|---|---|---|---|---|"
    );
    for files in [100, 5_000, 50_000] {
        let world = repository(binary, files);
        world.vouchsafe(&["hook", "install", "claude", "--check", CHECK]).exits(0);
        let show = |stop: &str, floor_name: &str, samples: Vec<(f64, f64)>, factor: f64, slack: f64| {
            let (floor, ours) = samples.into_iter().unzip();
            let (floor, ours) = (median(floor), median(ours));
            let target = factor * floor + slack;
            let met = verdict(ours <= target);
            println!("| {files} | {stop} | {floor_name} | {floor:.0} | {ours:.0} | {target:.0} | {met} |");
        };
        // The first turn makes the worktree, and is not among the samples.
        let warm: Vec<_> = (0..8).map(|turn| after_an_edit(&world, turn)).skip(1).collect();
        rustix::fs::sync();
        show("nothing changed", "`git status`", (0..21).map(|_| unchanged(&world)).collect(), 1.5, 10.0);
        show("warm, after a one-line edit", "the bare check", warm, 1.1, 150.0);
    }
}

fn unchanged(world: &World) -> (f64, f64) {
    call(world, "UserPromptSubmit");
    (timed(|| drop(world.git(&["status"]))), timed(|| assert_eq!(call(world, "Stop"), "")))
}

fn after_an_edit(world: &World, turn: u32) -> (f64, f64) {
    call(world, "UserPromptSubmit");
    world.write("src/0/0.txt", format!("turn {turn}\n"));
    (timed(|| drop(world.sh(CHECK))), timed(|| assert!(call(world, "Stop").contains("no new failure"))))
}

fn call(world: &World, event: &str) -> String {
    let input = world.notes().join("input");
    fs::write(&input, format!(r#"{{"hook_event_name": "{event}", "session_id": "speed"}}"#)).unwrap();
    Ran::of(world.command(&["hook", "run"]).stdin(fs::File::open(input).unwrap())).exits(0).stdout
}
