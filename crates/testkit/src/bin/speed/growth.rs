//! How time and memory grow with the number of stored runs, changed files and tests.

use std::path::Path;

use vouchsafe_testkit::World;

use crate::{median, memory::peak_mib, repository, task, timed, verdict};

pub fn of_status(binary: &Path) {
    let world = repository(binary, 10);
    let [few, many] = [10, 990].map(|more_runs| {
        (0..more_runs)
            .for_each(|_| drop(world.vouchsafe(&["verify", "--base", "HEAD", "--check", "true"]).exits(0)));
        median((0..41).map(|_| timed(|| drop(world.vouchsafe(&["status"]).exits(0)))).collect())
    });
    println!("| `status` with 10 runs, ms | with 1,000 | ratio | target | |\n|---|---|---|---|---|");
    println!("| {few:.1} | {many:.1} | {:.2} | 3 | {} |", many / few, verdict(many <= 3.0 * few));
}

pub fn of_input(binary: &Path) {
    println!("| ten times the input | ms | time ratio | MiB | memory ratio | |\n|---|---|---|---|---|---|");
    compare("a diff of 1,000 and 10,000 files", 1_000, |files| {
        let world = repository(binary, files);
        world.generator(&["for file in src/*/*; do echo more >> $file; done"]);
        cost(&world, &task("true", &[]))
    });
    compare("a suite of 10,000 and 100,000 tests", 10_000, |tests| {
        let world = repository(binary, 10);
        world.generator(&["echo more >> src/0/0.txt"]);
        let suite = format!("{{ echo 1..{tests}; seq {tests} | sed 's/.*/ok & - case &/'; }} > results.tap");
        world.write("task.md", format!("---\nrubrics: []\n---\n# Edit\n## Acceptance criteria\n- A1 `{suite}`\n  - test_report: results.tap\n"));
        let cost = cost(&world, &["run", "task.md", "--fresh"]);
        world.vouchsafe(&["report", "--format", "text"]).says(&tests.to_string());
        cost
    });
}

fn compare(name: &str, small: usize, cost_at: impl Fn(usize) -> (f64, f64)) {
    let ((ms, mib), (more_ms, more_mib)) = (cost_at(small), cost_at(small * 10));
    let (time, memory) = (more_ms / ms, more_mib / mib);
    println!(
        "| {name} | {ms:.0}, {more_ms:.0} | {time:.1} | {mib:.1}, {more_mib:.1} | {memory:.1} | {} |",
        verdict(time.max(memory) <= 10.0)
    );
}

fn cost(world: &World, args: &[&str]) -> (f64, f64) {
    let mut peak = 0.0;
    (median((0..3).map(|_| timed(|| peak = peak_mib(world, args, 0))).collect()), peak)
}
