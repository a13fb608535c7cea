//! Kills the supervisor at journal boundaries and at random moments. Each resumed run must end as an undisturbed one.
//!
//! `VOUCHSAFE_TEST_LONG=1` takes every boundary of every scene, and 200 moments. `VOUCHSAFE_TEST_SEED` picks others.
#![cfg(debug_assertions)]

use std::{
    collections::BTreeMap,
    fs, thread,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use vouchsafe_testkit::{Ran, World, wait_until};

use super::{BackgroundCall, is_long, journals, processes, results, task, task_checking, worker};
use crate::answer::project;

/// Each turn leaves a file of its own and a process in another session. The first strays, and so is rejected.
const TURN: &str = r#"echo "$name $VOUCHSAFE_CYCLE" >> "$NOTES/paid"
echo $VOUCHSAFE_CYCLE > $name-$VOUCHSAFE_CYCLE.txt
setsid sleep 300 > /dev/null 2>&1 &
[ $name$VOUCHSAFE_CYCLE != reviewed1 ] || echo 0 > answer.txt"#;

#[derive(Clone, Copy, Debug)]
enum Scene {
    /// A rejected cycle, then one that passes its review.
    Reviewed,
    /// Two rejected cycles, which are all that it has.
    Spent,
    /// A task on the work of another, beside one that fails and holds back a fourth.
    Queue,
}

#[derive(Clone, Copy, Debug)]
enum Disruption {
    /// There is one before each record, and one after it.
    AtBoundary(usize),
    After(Duration),
}

/// The undisturbed run.
struct Reference {
    scene: Scene,
    ending: Value,
    took: Duration,
    boundaries: usize,
}

impl Scene {
    fn stage(self) -> (World, &'static [&'static str]) {
        let world = project();
        worker(&world, TURN);
        let args: &[&str] = match self {
            Self::Reviewed => {
                let criteria = "## Acceptance criteria\n- A1 `test -f reviewed.txt`\n- A2 It is short.\n";
                let paths = "## Forbidden paths\n- answer.txt\n";
                world.write(
                    "task.md",
                    format!("---\nrubrics: [code-quality]\n---\n# Make reviewed.txt\n{paths}{criteria}"),
                );
                world.approving_evaluator(r#"{"path": "reviewed.txt", "line": 1, "quote": "reviewed"}"#);
                &["run", "task.md", "--json"]
            }
            Self::Spent => {
                task_checking(&world, "a", "max_cycles: 2", "false");
                &["run", "tasks/a.md", "--json"]
            }
            Self::Queue => {
                task(&world, "a", "");
                task_checking(&world, "b", "depends_on: [a]", "cat a.txt b.txt");
                task_checking(&world, "c", "max_cycles: 1", "false");
                task(&world, "d", "depends_on: [c]");
                &["run", "tasks", "--jobs", "2", "--json"]
            }
        };
        (world, args)
    }

    fn undisturbed(self) -> Reference {
        let ((world, args), began) = (self.stage(), Instant::now());
        let ran = world.vouchsafe(args).exits(if matches!(self, Self::Reviewed) { 0 } else { 1 });
        let took = began.elapsed();
        let queues = fs::read_dir(world.state().join("queues")).into_iter().flatten().flatten();
        let all = journals(&world).into_iter().chain(queues.map(|queue| queue.path().join("journal.jsonl")));
        let records: usize = all.map(|journal| fs::read_to_string(journal).unwrap().lines().count()).sum();
        Reference { scene: self, ending: ending(&world, &ran), took, boundaries: 2 * records }
    }
}

/// All that must not depend on a crash.
fn ending(world: &World, ran: &Ran) -> Value {
    let of_run = |run: &Value| {
        let tree =
            run["commit"].as_str().map(|commit| world.git(&["rev-parse", &format!("{commit}^{{tree}}")]));
        let has_report = fs::exists(run["report"].as_str().unwrap()).unwrap();
        json!([run["verdict"], run["stop_reason"], run["cycles"], run["branch"], tree, has_report])
    };
    let runs: BTreeMap<_, _> = results(ran).iter().map(|(task, run)| (task.clone(), of_run(run))).collect();
    let receipts = world.git(&["notes", "--ref", "vouchsafe", "list"]).lines().count();
    json!({"exit": ran.code, "runs": runs, "branches": world.git(&["branch"]), "receipts": receipts})
}

/// The turns, as the note `paid` names them, and the number of reviews that the journals show as finished.
fn finished(world: &World) -> (Vec<String>, usize) {
    let (mut turns, mut reviews) = (Vec::new(), 0);
    for journal in journals(world) {
        let text = fs::read_to_string(journal).unwrap_or_default();
        let records: Vec<Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        for event in records.iter().map(|record| &record["event"]) {
            let title = records[0]["event"]["started"]["contract"]["title"].as_str().unwrap();
            let name = title.trim_start_matches("Make ").trim_end_matches(".txt");
            turns.extend(event.get("turn_ended").map(|turn| format!("{name} {}", turn["cycle"])));
            reviews += usize::from(event.get("reviewed").is_some());
        }
    }
    (turns, reviews)
}

impl Reference {
    /// Returns false if the run was over before the blow came.
    fn survives(&self, disruption: Disruption) -> bool {
        let (world, args) = self.scene.stage();
        let struck = match disruption {
            Disruption::AtBoundary(number) => {
                Ran::of(world.command(args).env("VOUCHSAFE_CRASH_AT", number.to_string()))
            }
            Disruption::After(delay) => {
                let mut going = BackgroundCall::start(&world, args);
                thread::sleep(delay);
                going.0.as_mut().unwrap().kill().unwrap();
                going.finish()
            }
        };
        if struck.code != -1 {
            return false;
        }
        let context = format!("{:?} killed {disruption:?}", self.scene);
        let (turns, reviews) = finished(&world);
        let paid = || -> Vec<_> {
            let of_turns =
                turns.iter().map(|turn| world.note("paid").lines().filter(|line| line == turn).count());
            of_turns.chain((reviews > 0).then(|| world.note("reviews").len())).collect()
        };
        let paid_before = paid();

        let mut ran = world.vouchsafe(&["resume", "--json"]);
        if ran.code == 2 && ran.stderr.contains("no runs here") {
            assert_eq!(world.turns(), 0, "{context}: a run that began was lost");
            ran = world.vouchsafe(args);
        }
        assert_eq!(ending(&world, &ran), self.ending, "{context}\n{struck}\n{ran}");
        assert_eq!(paid(), paid_before, "{context}: finished work was paid for again");
        wait_until(&format!("no process is left of {context}"), || processes(&world).is_empty());
        assert_eq!(world.sh("find .git -name '*.lock'"), "", "{context}");
        if matches!(self.scene, Scene::Spent) {
            world.vouchsafe(args).exits(1).says("nothing was started");
        }
        true
    }

    fn survives_boundaries(&self, numbers: impl IntoIterator<Item = usize>) {
        for number in numbers {
            assert!(
                self.survives(Disruption::AtBoundary(number)),
                "{:?} has no boundary {number}",
                self.scene
            );
        }
    }

    fn survives_moments(&self, count: usize, random: &mut fastrand::Rng) {
        let blows = std::iter::repeat_with(|| Disruption::After(self.took.mul_f64(random.f64())));
        assert_eq!(
            blows.take(count * 50).filter(|disruption| self.survives(*disruption)).take(count).count(),
            count
        );
    }
}

fn seeded() -> fastrand::Rng {
    fastrand::Rng::with_seed(std::env::var("VOUCHSAFE_TEST_SEED").map_or(7, |seed| seed.parse().unwrap()))
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_run_survives_a_kill_at_its_first_and_last_boundaries() {
    let reference = Scene::Spent.undisturbed();
    reference.survives_boundaries([1, 2, reference.boundaries - 1, reference.boundaries]);
}

#[test]
#[ignore = "needs a minute"]
#[allow(clippy::print_stderr)]
fn runs_and_queues_survive_kills_at_journal_boundaries() {
    let mut random = seeded();
    for (scene, stride) in [(Scene::Reviewed, 1), (Scene::Spent, 7), (Scene::Queue, 7)] {
        let (reference, stride) = (scene.undisturbed(), if is_long() { 1 } else { stride });
        let numbers = (random.usize(1..=stride)..=reference.boundaries).step_by(stride);
        reference.survives_boundaries(numbers.clone());
        eprintln!("{scene:?}: {} of {} boundaries", numbers.count(), reference.boundaries);
    }
}

#[test]
#[ignore = "needs a minute"]
fn runs_and_queues_survive_kills_at_random_moments() {
    let mut random = seeded();
    for (scene, short, long) in [(Scene::Queue, 4, 60), (Scene::Reviewed, 4, 100), (Scene::Spent, 2, 40)] {
        scene.undisturbed().survives_moments(if is_long() { long } else { short }, &mut random);
    }
}
