use jiff::Timestamp;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::{id::CommitId, usage::Usage, verdict::StopReason};

fn task(name: &str, depends_on: &[&str]) -> Task {
    Task {
        name: name.into(),
        path: Some(format!("tasks/0-{name}.md")),
        depends_on: depends_on.iter().map(|name| (*name).to_owned()).collect(),
        providers: vec![format!("provider of {name}")],
        ..Task::default()
    }
}

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(second).unwrap()
}

fn queue(tasks: Vec<Task>, limits: QueueLimits) -> QueueState {
    QueueState::new(QueueSpec { tasks: arrange(tasks).unwrap(), limits, ..QueueSpec::default() }, at(0))
}

fn start(task: &str) -> QueueStep {
    QueueStep::Start { task: task.into() }
}

fn ended(task: &str, is_accepted: bool) -> QueueEvent {
    let end = match is_accepted {
        true => TaskEnd::Accepted { work: Work { base: CommitId::default(), commit: CommitId::new(task) } },
        false => TaskEnd::Blocked { reason: String::new() },
    };
    QueueEvent::TaskEnded { task: task.into(), end }
}

#[test]
fn dependencies_are_found_by_id_or_file_and_come_first() {
    let tasks = vec![task("c", &["0-b", "./tasks/0-a.md"]), task("b", &["a"]), task("a", &[])];
    let arranged = arrange(tasks).unwrap();
    assert_eq!(arranged.iter().map(|task| &task.name).collect::<Vec<_>>(), ["a", "b", "c"]);
    assert_eq!(arranged[2].depends_on, ["a", "b"]);
}

#[test]
fn a_bad_graph_is_refused_by_name() {
    let refusal = |tasks| arrange(tasks).unwrap_err().to_string();
    assert!(refusal(vec![task("x", &["a"]), task("a", &["b"]), task("b", &["a"])]).ends_with(": a → b → a"));
    assert!(refusal(vec![task("a", &["a"])]).ends_with(": a → a"));
    assert!(refusal(vec![task("a", &["ghost"])]).contains("`ghost`"));
    assert!(refusal(vec![task("a", &[]), task("a", &[])]).contains("both named `a`"));
}

#[test]
fn a_pause_holds_only_those_who_share_the_provider() {
    let mut state = queue(vec![task("a", &[]), task("b", &[])], QueueLimits::default());
    let pause = |until| Pause { provider: Some("provider of a".into()), until, reason: String::new() };
    state.apply(at(1), &QueueEvent::Paused(pause(Some(at(9)))));
    assert_eq!(state.next_step(at(2)), start("b"));
    state.apply(at(3), &ended("b", true));
    assert_eq!(state.next_step(at(4)), QueueStep::Wait { until: Some(at(9)) });
    assert_eq!(state.next_step(at(9)), start("a"));
    state.apply(at(10), &QueueEvent::Paused(pause(None)));
    assert_eq!(state.next_step(at(99)), QueueStep::Finish);
    state.apply(at(100), &QueueEvent::Resumed(QueueLimits::default()));
    assert_eq!(state.next_step(at(100)), start("a"));
}

#[test]
fn budgets_hold_for_all_tasks_together_and_survive_a_resume() {
    let limits = QueueLimits { until: Some(at(50)), max_cost: Some(1.0), ..QueueLimits::default() };
    let mut state = queue(vec![task("a", &[]), task("b", &[])], limits.clone());
    assert_eq!(state.next_step(at(50)), QueueStep::Halt(StopReason::Time));
    for task in ["a", "b"] {
        assert_eq!(state.next_step(at(1)), start("a"));
        state.apply(
            at(1),
            &QueueEvent::Used { task: task.into(), usage: Usage { cost_usd: 0.5, ..Usage::default() } },
        );
    }
    state.apply(at(2), &QueueEvent::Resumed(limits));
    assert_eq!(state.next_step(at(3)), QueueStep::Halt(StopReason::Cost));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each task is a bit mask of earlier tasks that it depends on, and whether it is accepted.
    #[test]
    fn exactly_the_tasks_whose_dependencies_are_accepted_start(
        shape in prop::collection::vec((any::<u8>(), prop::bool::weighted(0.8)), 1..9),
        jobs in 1..4_u32,
    ) {
        let needs = |index: usize| { let mask = shape[index].0; (0..index).filter(move |bit| mask >> bit & 1 == 1) };
        let tasks = (0..shape.len()).rev().map(|index| Task {
            name: index.to_string(),
            depends_on: needs(index).map(|bit| bit.to_string()).collect(),
            ..Task::default()
        });
        let mut state = queue(tasks.collect(), QueueLimits { jobs, ..QueueLimits::default() });
        let (mut running, mut started) = (Vec::new(), vec![false; shape.len()]);
        loop {
            match state.next_step(at(1)) {
                QueueStep::Start { task } => {
                    let index: usize = task.parse().unwrap();
                    let dependencies = state.dependency_work(&task);
                    prop_assert!(needs(index).all(|bit| dependencies.iter().any(|(name, _)| *name == bit.to_string())));
                    prop_assert!(!std::mem::replace(&mut started[index], true));
                    running.push(index);
                    prop_assert!(running.len() <= jobs as usize);
                    state.apply(at(1), &QueueEvent::TaskStarted { task });
                }
                QueueStep::Wait { .. } => {
                    let index = running.remove(0);
                    state.apply(at(1), &ended(&index.to_string(), shape[index].1));
                }
                _ => break,
            }
        }
        for index in 0..shape.len() {
            prop_assert_eq!(started[index], needs(index).all(|bit| started[bit] && shape[bit].1));
        }
    }
}

#[test]
fn a_replaced_task_counts_what_each_of_its_runs_used() {
    let mut state = queue(vec![task("a", &[])], QueueLimits::default());
    let opened = |run: &str| QueueEvent::RunOpened { task: "a".into(), run: crate::id::RunId::new(run) };
    let used = |input_tokens| QueueEvent::Used {
        task: "a".into(),
        usage: Usage { input_tokens, ..Usage::default() },
    };
    let edited = QueueEvent::TasksAdded { tasks: vec![Task { providers: Vec::new(), ..task("a", &[]) }] };
    for event in [opened("one"), used(50), used(100), ended("a", false), edited, opened("two"), used(30)] {
        state.apply(at(1), &event);
    }
    assert_eq!(state.usage().tokens(), 130);
}
