//! The supervisor's peak memory, also while a child floods its output.

use std::{path::Path, process::Stdio, time::Duration};

use vouchsafe_testkit::World;

use crate::{repository, task, verdict};

const LINES: &str = "yes 'a line of output that is of an ordinary length' | head -c 1073741824";
const ONE_LINE: &str = "head -c 1073741824 /dev/zero | tr '\\0' x";

pub fn measure(binary: &Path) {
    println!("| peak memory while | MiB | target | |\n|---|---|---|---|");
    let edit = "echo more >> src/0/0.txt";
    for (name, files, turn, check, target) in [
        ("nothing floods, on 100 files", 100, edit.into(), "true".into(), 20.0),
        ("nothing floods, on 50,000 files", 50_000, edit.into(), "true".into(), 20.0),
        ("the agent prints 1 GiB", 100, format!("{edit}; {LINES}"), "true".into(), 40.0),
        ("the agent prints 1 GiB as one line", 100, format!("{edit}; {ONE_LINE}"), "true".into(), 40.0),
        ("a check prints 1 GiB and fails", 100, edit.into(), format!("{LINES}; false"), 40.0),
        (
            "a check prints 1 GiB as one line and fails",
            100,
            edit.to_owned(),
            format!("{ONE_LINE}; false"),
            40.0,
        ),
    ] {
        let world = repository(binary, files);
        world.generator(&[&turn]);
        let peak = peak_mib(&world, &task(&check, &["--max-cycles", "1"]), i32::from(check != "true"));
        println!("| {name} | {peak:.1} | {target} | {} |", verdict(peak <= target));
    }
}

/// The kernel's high-water mark of the supervisor's own resident memory, as last seen before it exits.
pub fn peak_mib(world: &World, args: &[&str], expected_exit: i32) -> f64 {
    let mut child = world.command(args).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
    let mut peak_kib: f64 = 0.0;
    loop {
        let status = std::fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
        let mark = status
            .lines()
            .find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
        peak_kib = mark.unwrap_or(peak_kib);
        if let Some(exit) = child.try_wait().unwrap() {
            assert_eq!(exit.code(), Some(expected_exit), "vouchsafe {args:?}");
            return peak_kib / 1024.0;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
}
