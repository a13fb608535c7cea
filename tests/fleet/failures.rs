//! Workers die, sleep and leave, and the server restarts.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use vouchsafe_testkit::{World, wait_until};

use crate::setup::{HOLD, let_go, run_of, runs, start, submit, wait_until_held};

const KINDS: [&str; 10] =
    ["late", "late", "late", "easy", "easy", "late", "never", "easy", "quits", "strays"];

/// Writes three rounds of ten tasks. Most build on the one ten before, and some on two.
fn write_contracts(submitter: &World) {
    let name = |number: usize| format!("job{number:02}-{}", KINDS[number % 10]);
    for number in 0..30_usize {
        let needed = match (number / 10, number % 10) {
            (0, _) | (_, 8 | 9) | (1, 6) => vec![],
            (_, 3) => vec![name(number - 10), name(number - 13)],
            _ => vec![name(number - 10)],
        };
        let check: String = needed.iter().map(|earlier| format!("test -f out/{earlier} && ")).collect();
        let front_matter = format!("max_cycles: 2\ndepends_on: {needed:?}");
        submitter.contract(
            &name(number),
            &front_matter,
            &format!("{check}grep -qx right out/{}", name(number)),
        );
    }
}

/// With the note `trap`, it holds in every second cycle.
fn play_generator(machine: &World) {
    machine.generator(&[&format!(
        r#"job=$(grep -o 'Do job[0-9]*-[a-z]*' $NOTES/prompt-$VOUCHSAFE_CYCLE | head -1 | cut -c4-)
echo "$job $VOUCHSAFE_CYCLE" >> $NOTES/jobs
if test -f $NOTES/trap && test $VOUCHSAFE_CYCLE = 2; then {HOLD}; fi
mkdir -p out
case $job-$VOUCHSAFE_CYCLE in
*-late-1 | *-never-*) echo "wrong $VOUCHSAFE_CYCLE" > out/$job ;;
*-quits-*) echo "BLOCKED: it cannot be done"; exit ;;
*-strays-*) echo right > out/$job; mkdir -p .vouchsafe; echo > .vouchsafe/stray ;;
*) echo right > out/$job ;;
esac"#
    )]);
}

fn results(machine: &World, queue: &str) -> BTreeMap<String, Value> {
    let result = |run: Value| {
        let tree =
            run["commit"].as_str().map(|commit| machine.git(&["rev-parse", &format!("{commit}^{{tree}}")]));
        json!([run["verdict"], run["gate"], run["stop_reason"], run["cycles"], tree])
    };
    runs(machine, queue).into_iter().map(|(task, run)| (task, result(run))).collect()
}

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn thirty_contracts_end_once_and_as_they_do_locally_through_a_kill_a_pause_and_a_restart() {
    let (mut fleet, submitter) = start();
    write_contracts(&submitter);
    let machines = [fleet.machine(), fleet.machine(), fleet.machine()];
    for machine in &machines {
        play_generator(machine);
        machine.sh("touch $NOTES/trap");
    }
    let [doomed, sleeper, steady] = &machines;
    let killed = doomed.start_worker("doomed", &[]);
    let (paused, _steady) = (sleeper.start_worker("sleeper", &[]), steady.start_worker("steady", &[]));
    let queue = submit(&submitter, &[]);
    drop(submitter);

    machines.iter().for_each(wait_until_held);
    drop(killed);
    paused.pause();
    let held = |machine: &World| machine.note("jobs").lines().last().unwrap().replace(" 2", "");
    let (orphan, overslept) = (held(doomed), held(sleeper));
    // Its turn ends while it sleeps, so that it wakes with work that would pass.
    let_go(sleeper);
    fleet.kill_server();
    fleet.start_server();
    let_go(steady);

    let onlooker = fleet.machine();
    let overslept = run_of(&onlooker, &queue, &overslept);
    fleet.wait_while_busy("the sleeper's run ends elsewhere", || fleet.ends_of(&queue, &overslept) > 0);
    let record =
        || fleet.git(&["rev-parse", &format!("refs/vouchsafe/fleet/queues/{queue}/runs/{overslept}/state")]);
    let published = record();
    paused.wake();
    paused.wait_for(&format!("run {overslept}: another worker has taken it over"));
    fleet.wait_for_end(&queue);
    assert_eq!(record(), published);

    let ended = runs(&onlooker, &queue);
    for run in ended.values() {
        let id = run["run"].as_str().unwrap();
        let journal =
            std::fs::read_to_string(onlooker.state().join(format!("runs/{id}/journal.jsonl"))).unwrap();
        assert_eq!(
            (fleet.ends_of(&queue, id), journal.matches(r#""event":{"finished""#).count()),
            (1, 1),
            "{run}"
        );
    }
    assert_ne!(ended[&orphan]["worker"], "doomed");
    let turns: String = machines.iter().map(|machine| machine.note("jobs")).collect();
    assert!(turns.matches(&format!("{orphan} 2")).count() >= 2, "{turns}");

    let local = fleet.machine();
    write_contracts(&local);
    play_generator(&local);
    let local_queue = local.vouchsafe(&["run", "tasks", "--json"]).exits(1).field("queue");
    assert_eq!(results(&onlooker, &queue), results(&local, &local_queue));
    let tally = "30 tasks: 21 accepted, 5 NEEDS-REMEDIATION, 3 BLOCKED, 1 held back";
    local.vouchsafe(&["status", &local_queue]).says(tally);
    onlooker.vouchsafe(&["status", &queue]).says(tally);
}

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn a_successor_gets_the_last_snapshot_the_correction_and_the_count() {
    let (fleet, submitter) = start();
    submitter.contract("count", "max_cycles: 3", "grep -q never notes.txt");
    let (first, second) = (fleet.machine(), fleet.machine());
    first.generator(&["echo first > notes.txt", &format!("echo lost >> notes.txt; {HOLD}")]);
    second.generator(&["echo second-$VOUCHSAFE_CYCLE >> notes.txt"]);
    let killed = first.start_worker("first", &[]);
    let queue = submit(&submitter, &[]);
    wait_until_held(&first);
    drop(killed);
    let _worker = second.start_worker("second", &[]);
    fleet.wait_for_end(&queue);

    let run = &runs(&submitter, &queue)["count"];
    assert_eq!((&run["stop_reason"], &run["cycles"]), (&json!("cycles"), &json!(3)));
    assert_eq!(
        submitter.git(&["show", &format!("{}:notes.txt", run["commit"].as_str().unwrap())]),
        "first\nsecond-2\nsecond-3"
    );
    assert!(
        second.prompt(2).contains("Do count") && second.prompt(2).contains("exit"),
        "{}",
        second.prompt(2)
    );
    // The count holds for the next submission too, from whichever clone.
    let other = fleet.machine();
    other.contract("count", "max_cycles: 3", "grep -q never notes.txt");
    other.vouchsafe(&["run", "tasks", "--fleet", "--wait"]).exits(1);
    assert_eq!(second.turns(), 2);
}

#[test]
#[ignore = "needs Temporal: see .ci/install"]
fn a_task_waits_for_a_worker_with_its_agent_and_a_leaving_worker_hands_over_its_edits() {
    let (fleet, submitter) = start();
    submitter.contract("halves", "", "test -f left && test -f right");
    let (unfit, first, second) = (fleet.machine(), fleet.machine(), fleet.machine());
    unfit.generator(&["true"]);
    first.agent("special", &format!("touch left; {HOLD}"));
    second.agent("special", "touch right; echo Done");
    let mut lacking = unfit.start_worker("unfit", &[]);
    let queue = submit(&submitter, &["--generator", "special"]);
    wait_until("status says what is lacking", || {
        submitter.vouchsafe(&["status"]).stderr.contains("unfit gave it back")
    });
    assert_eq!((lacking.terminate(), unfit.turns()), (Some(0), 0));

    let mut leaving = first.start_worker("first", &["--generator", "special"]);
    wait_until_held(&first);
    assert_eq!(leaving.terminate(), Some(0));
    let _worker = second.start_worker("second", &["--generator", "special"]);
    fleet.wait_for_end(&queue);
    let run = &runs(&submitter, &queue)["halves"];
    assert_eq!(
        (&run["verdict"], &run["cycles"], &run["worker"]),
        (&json!("PASS"), &json!(1), &json!("second"))
    );
}
