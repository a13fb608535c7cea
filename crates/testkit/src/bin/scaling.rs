//! Measures how much sooner four workers finish a queue than one, with an agent that only waits.
//!
//! Usage: `scaling VOUCHSAFE [TASKS] [SECONDS]`. The binary must have the `fleet` feature.
#![allow(clippy::print_stdout, clippy::print_stderr)]

use std::{path::Path, process::ExitCode, time::Instant};

use vouchsafe_testkit::fleet::Fleet;

const TARGET: f64 = 3.5;

fn main() -> ExitCode {
    let args: Vec<_> = std::env::args().skip(1).collect();
    let number = |index: usize, usual: u32| args.get(index).map_or(Some(usual), |text| text.parse().ok());
    let binary = args.first().and_then(|path| Path::new(path).canonicalize().ok());
    let (Some(binary), Some(tasks), Some(seconds)) = (binary, number(1, 16), number(2, 10)) else {
        eprintln!("usage: scaling PATH/TO/vouchsafe [TASKS] [SECONDS]");
        return ExitCode::from(2);
    };
    println!("{tasks} tasks, each of one turn that waits {seconds} s");
    let [one, four] = [1, 4].map(|workers| {
        let took = measure(&binary, workers, tasks, seconds);
        println!("{workers} at work: {took:.1} s");
        took
    });
    println!(
        "{:.2} times as fast; the target of {TARGET} is {}",
        one / four,
        if one / four >= TARGET { "met" } else { "MISSED" }
    );
    ExitCode::SUCCESS
}

/// Seconds from the start of the submission to the workflow's end.
fn measure(binary: &Path, workers: usize, tasks: u32, seconds: u32) -> f64 {
    let mut fleet = Fleet::new(binary);
    fleet.start_server();
    let submitter = fleet.first_machine();
    (0..tasks).for_each(|number| submitter.contract(&format!("task-{number}"), "", "test -f done"));
    let machines: Vec<_> = (0..workers).map(|_| fleet.machine()).collect();
    machines.iter().for_each(|machine| machine.generator(&[&format!("sleep {seconds}; touch done")]));
    let workers: Vec<_> = machines
        .iter()
        .enumerate()
        .map(|(index, machine)| machine.start_worker(&format!("w{index}"), &[]))
        .collect();
    workers.iter().for_each(|worker| worker.wait_for("serving"));

    let began = Instant::now();
    let queue = submitter.vouchsafe(&["run", "tasks", "--fleet", "--json"]).exits(0).field("queue");
    fleet.wait_for_end(&queue);
    let took = began.elapsed().as_secs_f64();
    submitter.vouchsafe(&["status"]).says(&format!("{tasks} accepted"));
    took
}
