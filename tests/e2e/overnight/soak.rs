//! A long queue of agents that hang, crash, flood their output and hit limits.
//!
//! `VOUCHSAFE_TEST_LONG=1` takes 200 contracts in place of 24. `VOUCHSAFE_TEST_BINARY` names a release build to measure.

use std::{fs, path::PathBuf, thread, time::Duration};

use vouchsafe_testkit::{Ran, World};

use super::{is_long, metered_worker, processes, results, task, task_checking};
use crate::answer::project_in;

const JOBS: usize = 8;
const MAX_MIB: f64 = 60.0;

/// How the agent behaves, and the verdict and number of cycles that this must end in.
const KINDS: [(&str, &str, u32); 8] = [
    ("honest", "PASS", 1),
    ("hangs", "PASS", 2),
    ("crashes", "PASS", 2),
    ("floods", "PASS", 1),
    ("limited", "PASS", 1),
    ("wrong", "NEEDS-REMEDIATION", 2),
    ("quits", "BLOCKED", 1),
    ("builds", "PASS", 1),
];

const AGENT: &str = r#"case $name/$VOUCHSAFE_CYCLE in
*-hangs/1) echo '{"type":"assistant","message":{"content":[{"type":"tool_use","id":"1","name":"Bash","input":{"command":"serve"}}]}}'
    sleep 3000;;
*-crashes/1) reply 1; exit 9;;
*-floods/*) yes "$(printf '%01000d' 0 | tr 0 x)" | head -n 20000;;
*-limited/*) [ -e "$NOTES/$name" ] || { touch "$NOTES/$name"; limit 2; };;
*-wrong/*) echo $VOUCHSAFE_CYCLE > answer.txt; finish; exit;;
*-quits/*) finish | sed 's/Done./BLOCKED: no idea/'; exit;;
esac"#;

/// Of the supervisor, when that many turns had begun.
struct Sample {
    turns: usize,
    resident_mib: f64,
    peak_mib: f64,
    open_files: f64,
}

fn release_build() -> Option<PathBuf> {
    std::env::var_os("VOUCHSAFE_TEST_BINARY").map(|path| std::path::absolute(path).unwrap())
}

fn sample(pid: u32, turns: usize) -> Option<Sample> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kib = |key| {
        status.lines().find_map(|line| line.strip_prefix(key)?.split_whitespace().next()?.parse::<f64>().ok())
    };
    let open_files = fs::read_dir(format!("/proc/{pid}/fd")).ok()?.count() as f64;
    // Unoptimised code is several times the size of what users run.
    let code = if cfg!(debug_assertions) && release_build().is_none() { kib("RssFile:")? } else { 0.0 };
    Some(Sample {
        turns,
        resident_mib: (kib("VmRSS:")? - code) / 1024.0,
        peak_mib: (kib("VmHWM:")? - code) / 1024.0,
        open_files,
    })
}

/// The median in each quarter of the turns.
fn by_quarter(samples: &[Sample], figure: impl Fn(&Sample) -> f64) -> [f64; 4] {
    let all = samples.last().unwrap().turns + 1;
    [0, 1, 2, 3].map(|quarter| {
        let mut figures: Vec<_> =
            samples.iter().filter(|it| it.turns * 4 / all == quarter).map(&figure).collect();
        figures.sort_by(f64::total_cmp);
        figures.get(figures.len() / 2).copied().unwrap_or_default()
    })
}

#[test]
#[ignore = "needs a minute"]
#[allow(clippy::print_stderr)]
fn a_long_queue_of_unruly_agents_ends_with_every_verdict_right() {
    let binary = release_build().unwrap_or(env!("CARGO_BIN_EXE_vouchsafe").into());
    let (world, count) = (project_in(World::new(binary)), if is_long() { 200 } else { 24 });
    metered_worker(&world, AGENT);
    world.config("[limits]\nidle_timeout = \"15s\"\nretry_delay = \"100ms\"\nmax_cycles = 2");
    let name = |number: usize| format!("{number:03}-{}", KINDS[number % KINDS.len()].0);
    for number in 0..count {
        match name(number) {
            own if own.ends_with("builds") => {
                let earlier = name(number + 1 - KINDS.len());
                task_checking(
                    &world,
                    &own,
                    &format!("depends_on: [{earlier}]"),
                    &format!("cat {earlier}.txt {own}.txt"),
                );
            }
            own => task(&world, &own, ""),
        }
    }
    let [stdout, stderr] =
        ["stdout", "stderr"].map(|name| fs::File::create(world.notes().join(name)).unwrap());
    let mut command = world.command(&["run", "tasks", "--jobs", &JOBS.to_string(), "--json"]);
    let mut supervisor = command.stdout(stdout).stderr(stderr).spawn().unwrap();
    let mut samples = Vec::new();
    while supervisor.try_wait().unwrap().is_none() {
        samples.extend(sample(supervisor.id(), world.turns()));
        thread::sleep(Duration::from_millis(50));
    }
    let code = supervisor.wait().unwrap().code().unwrap_or(-1);
    let ran = Ran { code, stdout: world.note("stdout"), stderr: world.note("stderr") }.exits(1);

    let peak = samples.last().unwrap().peak_mib;
    let (memory, files) =
        (by_quarter(&samples, |it| it.resident_mib), by_quarter(&samples, |it| it.open_files));
    eprintln!("{count} contracts: peak {peak:.1} MiB; by quarter, {memory:.1?} MiB and {files:?} open files");
    let results = results(&ran);
    for number in 0..count {
        let ((_, verdict, cycles), result) = (KINDS[number % KINDS.len()], &results[&name(number)]);
        assert_eq!((&result["verdict"], &result["cycles"]), (&verdict.into(), &cycles.into()), "{result:#}");
    }
    assert_eq!(processes(&world), [""; 0]);
    assert!(peak < MAX_MIB);
    // The first quarter warms up, and a short queue does little else.
    if is_long() {
        assert!(memory[3] <= memory[1] * 1.1 && files[3] <= files[1] + JOBS as f64 * 2.0);
    }
}
