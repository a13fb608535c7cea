//! The time to the first agent call, and the overhead of a cycle.

use std::{fs, path::Path, time::SystemTime};

use vouchsafe_testkit::{Ran, World};

use crate::{median, repository, task, timed, verdict};

const CYCLES: usize = 10;
/// Edits ten files with the shell's builtins alone, and marks when it was called.
const AGENT: &str = ": > \"$NOTES/called-$VOUCHSAFE_CYCLE\"
for n in 0 1 2 3 4 5 6 7 8 9; do echo $VOUCHSAFE_CYCLE >> src/0/$n.txt; done; echo Done.";

#[derive(Default)]
struct Samples {
    starts: Vec<f64>,
    cycles: Vec<f64>,
}

pub fn measure(binary: &Path) {
    println!(
        "| files | measure | bare git, ms | vouchsafe, ms | ratio | target, ms | |\n|---|---|---|---|---|---|---|"
    );
    for (files, rounds) in [(100, 9), (5_000, 5), (50_000, 3)] {
        let world = repository(binary, files);
        world.agent("instant", AGENT);
        let (mut floor, mut ours) = (Samples::default(), Samples::default());
        // They take turns, so that a busy moment of the machine hits both. Nothing is deleted meanwhile.
        for round in 0..rounds {
            rustix::fs::sync();
            bare_git(&world, round, &mut floor);
            rustix::fs::sync();
            supervised(&world, &mut ours);
        }
        for (name, floor, ours, factor, slack) in [
            ("start to first agent call", floor.starts, ours.starts, 1.25, 40.0),
            ("one cycle", floor.cycles, ours.cycles, 1.5, 15.0),
        ] {
            let (floor, ours) = (median(floor), median(ours));
            let target = factor * floor + slack;
            println!(
                "| {files} | {name} | {floor:.0} | {ours:.0} | {:.2} | {target:.0} | {} |",
                ours / floor,
                verdict(ours <= target)
            );
        }
    }
}

fn bare_git(world: &World, round: usize, samples: &mut Samples) {
    let [work, check] =
        ["work", "check"].map(|name| world.root().join(format!("{name}-{round}")).display().to_string());
    samples.starts.push(timed(|| drop(world.git(&["worktree", "add", "-q", "--detach", &work]))));
    world.git(&["worktree", "add", "-q", "--detach", &check]);
    for cycle in 1..CYCLES {
        let mut agent = world.program(world.root().join("scripts/instant"));
        agent.current_dir(&work).env("VOUCHSAFE_CYCLE", cycle.to_string());
        samples.cycles.push(timed(|| {
            Ran::of(&mut agent).exits(0);
            world.git(&["-C", &work, "add", "-A"]);
            let tree = world.git(&["-C", &work, "write-tree"]);
            let commit = world.git(&["-C", &work, "commit-tree", "-p", "HEAD", "-m", "Snapshot", &tree]);
            world.git(&["update-ref", &format!("refs/floor/{cycle}"), &commit]);
            world.git(&["-C", &check, "checkout", "-q", "--force", &commit]);
        }));
    }
}

/// The check always fails, so each call of the agent comes one whole cycle after the one before.
fn supervised(world: &World, samples: &mut Samples) {
    let marks: Vec<_> = (1..=CYCLES).map(|cycle| world.notes().join(format!("called-{cycle}"))).collect();
    marks.iter().for_each(|mark| _ = fs::remove_file(mark));
    let start = SystemTime::now();
    world
        .vouchsafe(&task("false", &["--generator", "instant", "--max-cycles", &CYCLES.to_string()]))
        .exits(1)
        .stops_for("cycles");
    let since_start = |mark: &Path| {
        mark.metadata().unwrap().modified().unwrap().duration_since(start).unwrap().as_secs_f64() * 1e3
    };
    let calls: Vec<_> = marks.iter().map(|mark| since_start(mark)).collect();
    samples.starts.push(calls[0]);
    samples.cycles.extend(calls.windows(2).map(|pair| pair[1] - pair[0]));
}
