//! Stored journals of each format version stay readable, and a damaged one never reads as another history.

use std::{
    fs,
    path::{Path, PathBuf},
};

use fastrand::Rng;
use jiff::Timestamp;
use vouchsafe_core::{
    event::{Event, JOURNAL_VERSION},
    queue::{QUEUE_VERSION, QueueRecord, QueueState},
    state::RunState,
    step::{Step, next_step},
    verdict::Verdict,
};
use vouchsafe_host::{files, store::Store};
use vouchsafe_report::Extras;
use vouchsafe_testkit::{World, rounds};

use super::results;
use crate::answer::project;

/// Each folder is what a release left in `VOUCHSAFE_HOME`. Never edit one: add the next.
fn fixture(version: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/fixtures/journals/v{version}"))
}

fn restored(version: u32) -> (World, Store) {
    let world = project();
    files::copy(&fixture(version), &world.state()).unwrap();
    let store = Store::at(world.state());
    (world, store)
}

#[test]
fn journals_of_every_format_version_are_read() {
    for version in 1..=JOURNAL_VERSION.max(QUEUE_VERSION) {
        let (world, _) = restored(version);
        let runs = results(&world.vouchsafe(&["status", "q-", "--json"]).exits(0));
        let mut told = String::new();
        for (task, run) in &runs {
            let facts =
                ["state", "verdict", "stop_reason", "cycles", "overruled", "branch", "landed_on", "messages"];
            told += &format!("{task}: {}\n", facts.map(|fact| run[fact].to_string()).join(" "));
            for format in ["markdown", "text", "html"] {
                world
                    .vouchsafe(&["report", run["run"].as_str().unwrap(), "--format", format])
                    .exits(0)
                    .says(task);
            }
        }
        assert_eq!(told, fs::read_to_string(fixture(version).join("expected.txt")).unwrap());
    }
}

#[test]
fn a_newer_format_asks_for_an_upgrade() {
    let (world, store) = restored(1);
    let run = store.run(&store.all_runs()[0]);
    let text = fs::read_to_string(run.journal()).unwrap();
    fs::write(run.journal(), text.replace("{\"version\":1,", "{\"version\":99,")).unwrap();
    world.vouchsafe(&["status", run.id.as_str()]).exits(2).says("version 99").says("upgrade");
}

fn rearrange<T: Clone>(items: &mut Vec<T>, random: &mut Rng) {
    let (one, other) = (random.usize(..items.len()), random.usize(..items.len()));
    match random.u8(..3) {
        0 => drop(items.remove(one)),
        1 => items.insert(other, items[one].clone()),
        _ => items.swap(one, other),
    }
}

fn damaged(whole: &[u8], random: &mut Rng) -> Vec<u8> {
    let (mut bytes, at) = (whole.to_vec(), random.usize(..whole.len()));
    let mut lines: Vec<_> = whole.split_inclusive(|byte| *byte == b'\n').map(<[u8]>::to_vec).collect();
    match random.u8(..6) {
        0 => bytes[at] ^= 1 << random.u8(..8),
        1 => bytes.truncate(at),
        2 => bytes[at..].iter_mut().take(random.usize(1..4096)).for_each(|byte| *byte = 0),
        3 => rearrange(&mut bytes, random),
        4 => {
            rearrange(&mut lines, random);
            bytes = lines.concat();
        }
        _ => {
            let line = random.choice(&mut lines).unwrap();
            line.truncate(line.len() - 2);
            line.extend(b",\"event\":{\"woken\":{}}}\n");
            bytes = lines.concat();
        }
    }
    bytes
}

fn queue_records(journal: &Path) -> Vec<QueueRecord> {
    fs::read_to_string(journal).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn a_damaged_journal_is_refused_or_reads_as_a_start_of_its_history() {
    let ((_world, store), mut random) = (restored(1), Rng::with_seed(1));
    let mut refused = 0;
    for run in store.all_runs().iter().map(|id| store.run(id)) {
        let (whole, history) = (fs::read(run.journal()).unwrap(), run.records().unwrap());
        for round in 0..rounds(80) {
            fs::write(run.journal(), damaged(&whole, &mut random)).unwrap();
            match run.records() {
                Ok(records) => assert!(history.starts_with(&records), "{} in round {round}", run.id),
                Err(_) => refused += 1,
            }
        }
    }
    let queue = &store.all_queues()[0];
    let (whole, history) = (fs::read(queue.journal()).unwrap(), queue_records(&queue.journal()));
    let past: Vec<_> = (1..=history.len()).flat_map(|length| QueueState::fold(&history[..length])).collect();
    for round in 0..rounds(150) {
        fs::write(queue.journal(), damaged(&whole, &mut random)).unwrap();
        assert!(queue.state().ok().is_none_or(|state| past.contains(&state)), "round {round}");
    }
    assert!(refused > 100);
}

#[test]
fn records_in_any_order_neither_panic_nor_pass_unchecked_work() {
    let ((_world, store), mut random) = (restored(1), Rng::with_seed(2));
    for history in store.all_runs().iter().map(|id| store.run(id).records().unwrap()) {
        for _ in 0..rounds(100) {
            let mut records = history.clone();
            (0..3).for_each(|_| rearrange(&mut records, &mut random));
            records.truncate(random.usize(1..=records.len()));
            let Some(state) = RunState::fold(&records) else { continue };
            if matches!(next_step(&state), Step::Finish(outcome) if outcome.verdict == Some(Verdict::Pass)) {
                let has_passed = |event: &Event| matches!(event, Event::Checked(it) if it.commands.iter().all(|run| run.passed));
                assert!(records.iter().any(|record| has_passed(&record.event)));
            }
            let extras = Extras::default();
            assert!(!vouchsafe_report::markdown(&state, &extras).is_empty());
            assert_eq!(vouchsafe_report::json(&state, &extras)["finished"], state.outcome.is_some());
            assert!(vouchsafe_report::phases(&records).iter().all(|phase| phase.from < phase.to));
        }
    }
    let history = queue_records(&store.all_queues()[0].journal());
    for _ in 0..rounds(300) {
        let mut records = history.clone();
        (0..4).for_each(|_| rearrange(&mut records, &mut random));
        records.truncate(random.usize(1..=records.len()));
        let Some(state) = QueueState::fold(&records) else { continue };
        if let vouchsafe_core::queue::QueueStep::Start { task } = state.next_step(Timestamp::MAX) {
            let needed = &state.spec.tasks.iter().find(|it| it.name == task).unwrap().depends_on;
            assert!(
                needed.iter().all(|name| state.tasks[name].end.as_ref().is_some_and(|end| end.is_accepted()))
            );
        }
    }
}
