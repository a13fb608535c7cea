use std::collections::BTreeMap;

use jiff::SignedDuration;
use proptest::{prelude::*, test_runner::RngSeed};

use super::*;
use crate::id::{CommitId, RunId};

/// Plays the forge and the follower. Each step makes its changes in the order in which the real one does.
#[derive(Default)]
struct Simulation {
    record: PullRequest,
    seen: Observed,
    serial: u64,
    do_repairs_pass: bool,
    runs_driven: Vec<RunId>,
    reruns: BTreeMap<(CommitId, String), u32>,
    notices: Vec<Notice>,
}

impl Simulation {
    fn new() -> Self {
        let mut simulation = Self { do_repairs_pass: true, ..Self::default() };
        simulation.record.repairs_allowed = 5;
        simulation.seen.writers.insert("writer".into());
        simulation.push();
        simulation
    }

    fn next_id(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    fn push(&mut self) {
        let head = CommitId::new(self.next_id().to_string());
        (self.seen.pull.head, self.seen.head) = (head.clone(), head);
        self.seen.checks.clear();
    }

    fn check(&self, name: &str, state: CheckState) -> CiCheck {
        let (id, ended_at) = (self.serial, self.seen.now);
        CiCheck { id, name: name.into(), state, ended_at, group: Some(1), output: String::new() }
    }

    fn ci(&mut self, name: &str, state: CheckState) {
        self.next_id();
        self.seen.checks.retain(|check| check.name != name);
        self.seen.checks.push(self.check(name, state));
    }

    fn comment(&mut self, login: &str, reply_key: Option<String>) {
        let author = Author { login: login.into(), is_bot: login == "bot" };
        let key = format!("comment-{}", self.next_id());
        self.seen.comments.push(Comment { key, author, reply_key, ..Comment::default() });
    }

    /// With `is_killed`, the step loses its last change. Returns the standing once nothing is left to do.
    fn step(&mut self, is_killed: bool) -> Option<Standing> {
        let step = next_step(&self.record, &self.seen);
        let mut record = self.record.clone();
        match step {
            Step::Rest(standing) => return Some(standing),
            Step::Repair(_) | Step::Drive if is_killed => {}
            Step::Repair(task) => {
                record.begin_repair(RunId::new(self.next_id().to_string()), self.seen.head.clone(), task);
                self.seen.repair = RepairState::Unfinished;
            }
            Step::Drive => {
                self.runs_driven.push(record.repairs.last().unwrap().run.clone());
                self.seen.repair =
                    if self.do_repairs_pass { RepairState::Passed } else { RepairState::Failed };
            }
            Step::Push => {
                assert_eq!(self.seen.repair, RepairState::Passed);
                assert_eq!(record.repairs.last().unwrap().head, self.seen.head);
                self.push();
                (self.seen.repair, self.seen.conflict) = (RepairState::Pushed, None);
                record.amend_repair(|repair| repair.commit = Some(self.seen.head.clone()));
                self.record = record.clone();
            }
            Step::Settle(end) => record.amend_repair(|repair| repair.end = Some(end)),
            Step::Reply { key, .. } => {
                self.comment("writer", Some(key.clone()));
                record.said.insert(key);
            }
            Step::Rerun { group } => {
                self.record.note_rerun(&self.seen, group, RerunState::Intended);
                record.note_rerun(&self.seen, group, RerunState::Started(self.seen.now));
                for check in self.seen.checks.clone().iter().filter(|it| it.state == CheckState::Failed) {
                    *self.reruns.entry((self.seen.head.clone(), check.name.clone())).or_default() += 1;
                    self.ci(&check.name, CheckState::Pending);
                }
            }
            Step::Tell { key, notice } => {
                self.notices.push(notice);
                record.said.insert(key);
            }
        }
        if !is_killed {
            self.record = serde_json::from_value(serde_json::json!(record)).unwrap();
        }
        None
    }

    fn rest(&mut self) -> Standing {
        (0..500).find_map(|_| self.step(false)).expect("it comes to rest")
    }

    fn fail_twice(&mut self, name: &str) -> Standing {
        self.ci(name, CheckState::Failed);
        assert_eq!(self.rest(), Standing::Checking);
        self.ci(name, CheckState::Failed);
        self.rest()
    }
}

#[test]
fn a_failure_is_the_generators_only_after_a_rerun_and_if_the_base_does_not_share_it() {
    let mut it = Simulation::new();
    it.ci("test", CheckState::Failed);
    it.rest();
    it.ci("test", CheckState::Passed);
    assert_eq!(it.rest(), Standing::Green);
    it.seen.base_checks.push(it.check("lint", CheckState::Failed));
    it.ci("lint", CheckState::Failed);
    assert_eq!(it.rest(), Standing::NeedsPerson);
    assert_eq!(it.notices, [Notice::PassedOnRerun("test".into()), Notice::FailsOnBase("lint".into())]);
    assert!(it.record.repairs.is_empty());

    it.push();
    it.fail_twice("test");
    assert_eq!(it.record.repairs[0].task.checks, ["test".to_owned()].into());
}

#[test]
fn a_check_that_never_ends_delays_a_repair_and_one_without_a_log_gets_none() {
    let mut it = Simulation::new();
    it.ci("stuck", CheckState::Pending);
    for (name, output) in [("silent", ""), ("lint", "line 3: unused name")] {
        it.seen.checks.push(CiCheck {
            group: None,
            output: output.into(),
            ..it.check(name, CheckState::Failed)
        });
    }
    assert_eq!((it.rest(), it.record.repairs.len()), (Standing::Checking, 0));
    it.seen.now += SignedDuration::from_hours(1);
    it.rest();
    assert_eq!(it.record.repairs[0].task.checks, ["lint".to_owned()].into());
    assert_eq!(it.notices, [Notice::NoLog("silent".into())]);
}

#[test]
fn what_the_forge_says_of_an_earlier_head_starts_nothing() {
    let mut it = Simulation::new();
    it.ci("test", CheckState::Failed);
    it.seen.head = CommitId::new("newer");
    assert_eq!((it.rest(), it.reruns.len()), (Standing::Checking, 0));
}

#[test]
fn spent_repairs_are_told_once_and_only_a_person_adds_to_them() {
    let mut it = Simulation::new();
    for _ in 0..5 {
        it.fail_twice("test");
    }
    assert_eq!(it.fail_twice("test"), Standing::NeedsPerson);
    it.comment("writer", None);
    it.rest();
    assert_eq!((it.record.repairs.len(), &it.notices[..]), (5, &[Notice::RepairsSpent][..]));
    it.record.repairs_allowed += 1;
    it.rest();
    assert_eq!(it.record.repairs[5].task.comments.len(), 1);
}

#[test]
fn a_failed_repair_is_not_tried_again_but_is_pushed_once_a_person_has_finished_it() {
    let mut it = Simulation { do_repairs_pass: false, ..Simulation::new() };
    assert_eq!((it.fail_twice("test"), it.record.repairs.len()), (Standing::NeedsPerson, 1));
    it.seen.repair = RepairState::Passed;
    it.rest();
    assert_eq!(it.record.repairs[0].end, Some(RepairEnd::Pushed));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_bounds_hold_whatever_happens_and_wherever_it_is_killed(
        allowed in 0..12u32,
        events in prop::collection::vec((0..24u8, any::<bool>()), 0..150),
    ) {
        let mut it = Simulation::new();
        it.record.repairs_allowed = allowed;
        for (event, coin) in events {
            match event {
                0..=2 => it.ci(if coin { "test" } else { "lint" }, CheckState::Failed),
                3 => it.ci(if coin { "test" } else { "lint" }, CheckState::Passed),
                4 => it.comment("writer", None),
                5 => it.comment(if coin { "bot" } else { "outsider" }, None),
                6 => it.push(),
                7 => it.seen.conflict = coin.then(|| CommitId::new("base")),
                8 => it.do_repairs_pass = coin,
                9 => it.seen.now += SignedDuration::from_mins(20),
                _ => _ = it.step(coin),
            }
        }
        it.rest();
        let repairs = &it.record.repairs;
        prop_assert!(repairs.len() <= allowed as usize && it.runs_driven.len() <= repairs.len());
        prop_assert!(it.reruns.values().all(|count| *count == 1), "{:?}", it.reruns);
        for comment in &it.seen.comments {
            let has_it = |repair: &&Repair| repair.task.comments.contains(&comment.key);
            let taken = repairs.iter().filter(has_it).filter(|it| it.end != Some(RepairEnd::Overtaken)).count();
            let to_it = format!("{}:", comment.key);
            let keys = it.seen.comments.iter().filter_map(|other| other.reply_key.as_ref());
            prop_assert_eq!(keys.filter(|key| key.starts_with(&to_it)).count(), taken);
            match (comment.author.login.as_str(), &comment.reply_key) {
                ("writer", None) => {
                    prop_assert!(taken == 1 || (taken == 0 && it.notices.contains(&Notice::RepairsSpent)));
                }
                ("writer", Some(_)) => prop_assert_eq!(taken, 0),
                _ => prop_assert!(taken == 0 && it.notices.contains(&Notice::Comment(comment.clone()))),
            }
        }
    }
}
