//! Measures the supervisor beside the bare git commands for the same work, with an instant scripted agent.
//!
//! Usage: `speed VOUCHSAFE [PART...]`, where a part is `git`, `memory`, `status`, `growth`, `reuse` or `stops`. Linux only.
#![allow(clippy::print_stdout, clippy::print_stderr)]

mod beside_git;
mod growth;
mod memory;
mod reuse;
mod stops;

use std::{path::Path, process::ExitCode, time::Instant};

use vouchsafe_testkit::World;

type Part = fn(&Path);
const PARTS: [(&str, Part); 6] = [
    ("git", beside_git::measure),
    ("memory", memory::measure),
    ("status", growth::of_status),
    ("growth", growth::of_input),
    ("reuse", reuse::measure),
    ("stops", stops::measure),
];

fn main() -> ExitCode {
    let mut args = std::env::args().skip(1);
    let (binary, wanted) =
        (args.next().and_then(|path| Path::new(&path).canonicalize().ok()), args.collect::<Vec<_>>());
    let Some(binary) =
        binary.filter(|_| wanted.iter().all(|name| PARTS.iter().any(|(part, _)| part == name)))
    else {
        eprintln!("usage: speed PATH/TO/vouchsafe [git] [memory] [status] [growth] [reuse] [stops]");
        return ExitCode::from(2);
    };
    for (_, measure) in
        PARTS.iter().filter(|(part, _)| wanted.is_empty() || wanted.iter().any(|name| name == part))
    {
        measure(&binary);
        println!();
    }
    ExitCode::SUCCESS
}

/// A packed repository of `files` small files, a hundred to a folder.
fn repository(binary: &Path, files: usize) -> World {
    let world = World::new(binary);
    for number in 0..files {
        world.write(format!("src/{}/{number}.txt", number / 100), format!("file {number}\n").repeat(20));
    }
    world.commit("Start");
    world.git(&["gc", "-q"]);
    world
}

fn task<'a>(check: &'a str, flags: &[&'a str]) -> Vec<&'a str> {
    [&["run", "--task", "Edit", "--check", check, "--no-review", "--fresh", "--json"], flags].concat()
}

/// In milliseconds.
fn timed(work: impl FnOnce()) -> f64 {
    let start = Instant::now();
    work();
    start.elapsed().as_secs_f64() * 1e3
}

fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

fn verdict(is_met: bool) -> &'static str {
    if is_met { "met" } else { "MISSED" }
}
