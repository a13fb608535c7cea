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

use super::{
    BackgroundCall, await_note,
    conflicts::{APPEND, appending},
    is_long, journals, processes, results, task, task_checking, turns, worker,
};
use crate::answer::project;

/// Each turn leaves a file of its own and a process in another session. The first strays, and so is rejected.
const TURN: &str = r#"echo "$name$(grep -c '^## Earlier work' "$TMPDIR/prompt") $VOUCHSAFE_CYCLE" >> "$NOTES/paid"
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
    /// The user's edit passes, and so their message gets a turn of its own.
    Steered,
    /// A revised contract allows the edit that was undone, and asks for another cycle.
    Reloaded,
    /// A failed check is overruled, and the review runs.
    Overruled,
    /// A queue combines two dependencies that conflict.
    Combined,
    /// `land` sends back the second of two tasks that conflict, and lands the result.
    SentBack,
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
        let appends = matches!(self, Self::Combined | Self::SentBack);
        worker(&world, &format!("{TURN}\n{}", if appends { APPEND } else { "" }));
        let args: &[&str] = match self {
            Self::Reviewed => {
                reviewed(&world, "test -f reviewed.txt", "## Forbidden paths\n- answer.txt\n");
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
            Self::Steered => {
                task_checking(&world, "a", "max_cycles: 1", "test -f mine");
                let worktree = world.vouchsafe(&["run", "tasks/a.md", "--json"]).exits(1).field("worktree");
                world.vouchsafe(&["steer", "Once more"]).exits(0);
                fs::write(format!("{worktree}/mine"), "").unwrap();
                &["resume", "--json"]
            }
            Self::Reloaded => {
                reviewed(&world, "false", "## Forbidden paths\n- answer.txt\n");
                world.vouchsafe(&["run", "task.md", "--max-cycles", "1"]).exits(1);
                reviewed(&world, "grep 0 answer.txt && cat reviewed-2.txt", "");
                &["resume", "--reload", "--add-cycles", "1", "--json"]
            }
            Self::Overruled => {
                reviewed(&world, "false", "");
                world.vouchsafe(&["run", "task.md", "--max-cycles", "1"]).exits(1);
                &["resume", "--overrule", "all", "--reason", "It is stale", "--json"]
            }
            Self::Combined => {
                ["a", "b"].iter().for_each(|name| appending(&world, name, ""));
                appending(&world, "c", "depends_on: [a, b]");
                &["run", "tasks", "--json"]
            }
            Self::SentBack => {
                ["a", "b"].iter().for_each(|name| appending(&world, name, ""));
                world.vouchsafe(&["run", "tasks"]).exits(0);
                &["land", "--passed", "--send-back"]
            }
        };
        (world, args)
    }

    /// The user gives a decision again, since they cannot know whether it was recorded.
    fn recover(self, world: &World, args: &[&str]) -> Ran {
        let resume: &[&str] = &["resume", "--json"];
        let (first, second) = if args[0] == "run" { (resume, args) } else { (args, resume) };
        let ran = world.vouchsafe(first);
        if ran.code != 2 {
            return ran;
        }
        assert!(args[0] != "run" || world.turns() == 0, "a run of {self:?} that began was lost\n{ran}");
        world.vouchsafe(second)
    }

    fn undisturbed(self) -> Reference {
        let ((world, args), began) = (self.stage(), Instant::now());
        let (before, fails) =
            (records(&world).len(), matches!(self, Self::Spent | Self::Queue | Self::Overruled));
        let ran = world.vouchsafe(args).exits(fails.into());
        let (took, boundaries) = (began.elapsed(), 2 * (records(&world).len() - before));
        Reference { scene: self, ending: self.ending(&world, &ran), took, boundaries }
    }

    /// All that must not depend on a crash.
    fn ending(self, world: &World, ran: &Ran) -> Value {
        if matches!(self, Self::SentBack) {
            return json!({"exit": ran.code, "main": world.git(&["log", "--format=%T %s", "main"])});
        }
        let of_run = |run: &Value| {
            let tree =
                run["commit"].as_str().map(|commit| world.git(&["rev-parse", &format!("{commit}^{{tree}}")]));
            let has_report = fs::exists(run["report"].as_str().unwrap()).unwrap();
            json!([run["verdict"], run["stop_reason"], run["cycles"], run["branch"], tree, has_report])
        };
        let runs: BTreeMap<_, _> =
            results(ran).iter().map(|(task, run)| (task.clone(), of_run(run))).collect();
        let receipts = world.git(&["notes", "--ref", "vouchsafe", "list"]).lines().count();
        // A combination's branch is named after commits, which differ from world to world.
        let branches = world.sh("git branch | sed 's/combine-.*/combine/'");
        json!({"exit": ran.code, "runs": runs, "branches": branches, "receipts": receipts})
    }
}

fn reviewed(world: &World, check: &str, paths: &str) {
    let criteria = format!("## Acceptance criteria\n- A1 `{check}`\n- A2 It is short.\n");
    world.write(
        "task.md",
        format!("---\nrubrics: [code-quality]\n---\n# Make reviewed.txt\n{paths}{criteria}"),
    );
    world.approving_evaluator(r#"{"path": "reviewed.txt", "line": 1, "quote": "reviewed"}"#);
}

/// The lines of every run's and every queue's journal.
fn records(world: &World) -> Vec<String> {
    let queues = fs::read_dir(world.state().join("queues")).into_iter().flatten().flatten();
    let all = journals(world).into_iter().chain(queues.map(|queue| queue.path().join("journal.jsonl")));
    let text: String = all.map(|journal| fs::read_to_string(journal).unwrap_or_default()).collect();
    text.lines().map(str::to_owned).collect()
}

/// The turns, as the note `paid` names them, and the number of reviews that the journals show as finished.
fn finished(world: &World) -> (Vec<String>, usize) {
    let (mut turns, mut reviews) = (Vec::new(), 0);
    for journal in journals(world) {
        let text = fs::read_to_string(journal).unwrap_or_default();
        let records: Vec<Value> = text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect();
        for event in records.iter().map(|record| &record["event"]) {
            let spec = &records[0]["event"]["started"];
            let file = spec["contract"]["title"].as_str().unwrap().rsplit(' ').next().unwrap();
            let name =
                format!("{}{}", file.trim_end_matches(".txt"), u8::from(spec["earlier_work"].is_object()));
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

        let ran = self.scene.recover(&world, args);
        assert_eq!(self.scene.ending(&world, &ran), self.ending, "{context}\n{struck}\n{ran}");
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
fn runs_and_queues_survive_kills_at_journal_boundaries() {
    survive_boundaries(&[(Scene::Reviewed, 1), (Scene::Spent, 7), (Scene::Queue, 7)]);
}

#[test]
#[ignore = "needs half a minute"]
fn messages_revisions_and_overrulings_survive_kills_at_journal_boundaries() {
    survive_boundaries(&[(Scene::Steered, 7), (Scene::Reloaded, 9), (Scene::Overruled, 5)]);
}

#[test]
#[ignore = "needs half a minute"]
fn the_settling_of_conflicts_survives_kills_at_journal_boundaries() {
    survive_boundaries(&[(Scene::Combined, 29), (Scene::SentBack, 7)]);
}

#[test]
#[ignore = "needs ten seconds"]
fn a_task_that_joins_a_queue_survives_a_kill_before_and_after_its_record() {
    let start = |crash_at: usize| {
        let mut world = project();
        worker(&world, "[ -e \"$NOTES/begun\" ] || { touch \"$NOTES/begun\"; await never; }");
        task(&world, "a", "");
        world.set_env("VOUCHSAFE_CRASH_AT", crash_at.to_string());
        let going = BackgroundCall::start(&world, &["run", "tasks"]);
        world.set_env("VOUCHSAFE_CRASH_AT", usize::MAX.to_string());
        await_note(&world, "begun");
        wait_until("the base is checked", || records(&world).iter().any(|line| line.contains("baselined")));
        task(&world, "b", "depends_on: [a]");
        (world, going)
    };
    let (world, going) = start(usize::MAX);
    let boundaries = 2 * records(&world).len();
    world.vouchsafe(&["run", "tasks"]).exits(0).says("Added b");
    going.kill();
    world.vouchsafe(&["resume"]).exits(0).says("2 accepted");
    for crash_at in [boundaries + 1, boundaries + 2] {
        let (world, going) = start(crash_at);
        world.vouchsafe(&["run", "tasks"]).exits(0).says("2 accepted");
        assert_eq!((going.finish().code, turns(&world)), (-1, "a a b".into()));
    }
}

/// The short form takes every `stride`th boundary of each scene.
#[allow(clippy::print_stderr)]
fn survive_boundaries(scenes: &[(Scene, usize)]) {
    let mut random = seeded();
    for &(scene, stride) in scenes {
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
