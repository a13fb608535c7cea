//! What `follow` does next, as a pure function of the record and of what the forge says. Every bound is here.

use jiff::{SignedDuration, Timestamp};

use super::{
    facts::{CheckState, CiCheck, Comment, Observed, PullState, RepairState},
    record::{PullRequest, RepairEnd, RepairTask, RerunState, Standing},
};
use crate::id::{CommitId, RunId};

/// A failure waits this long for other checks, so that one repair can take them all, and for its rerun to show.
const PATIENCE: SignedDuration = SignedDuration::from_mins(30);
/// A log can come a little after its check has ended.
const LOOKS_FOR_A_LOG: u32 = 3;

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Create a run for the task, and count it.
    Repair(RepairTask),
    /// Take the latest repair's run to its outcome.
    Drive,
    Push,
    Settle(RepairEnd),
    /// Without a commit, the repair did not pass.
    Reply {
        key: String,
        to: Comment,
        commit: Option<CommitId>,
    },
    Rerun {
        group: u64,
    },
    Tell {
        key: String,
        notice: Notice,
    },
    /// There is nothing to do until the forge says something new.
    Rest(Standing),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Notice {
    /// It is an approval, or from a bot or from someone without write access.
    Comment(Comment),
    FailsOnBase(String),
    PassedOnRerun(String),
    NoLog(String),
    RepairFailed(RunId),
    RepairsSpent,
}

/// Says whose a failed check is.
#[derive(Clone, Copy, PartialEq)]
enum Blame {
    NotKnownYet,
    NeedsRerun(u64),
    Base,
    /// Nothing says why it failed, so a repair would be a guess.
    Unexplained,
    Change,
}

pub fn next_step(record: &PullRequest, seen: &Observed) -> Step {
    if let Some(step) = step_of_repair(record, seen).or_else(|| reply(record, seen)) {
        return step;
    }
    match seen.pull.state {
        PullState::Merged => return Step::Rest(Standing::Merged),
        PullState::Closed => return Step::Rest(Standing::Closed),
        // What the forge says is about an earlier commit.
        PullState::Open if seen.pull.head != seen.head => return Step::Rest(Standing::Checking),
        PullState::Open => {}
    }
    let failed = seen.checks.iter().filter(|check| check.state == CheckState::Failed);
    let failures: Vec<_> = failed.map(|check| (check, blame(record, seen, check))).collect();
    let task = open_task(record, seen, &failures);
    let is_wanted = task != RepairTask::default();
    let is_spent = record.repairs.len() >= record.repairs_allowed as usize;
    let spent =
        (is_wanted && is_spent).then(|| (format!("spent:{}", record.repairs_allowed), Notice::RepairsSpent));
    let mut notices = notices(record, seen, &failures).into_iter().chain(spent);
    if let Some((key, notice)) = notices.find(|(key, _)| !record.said.contains(key)) {
        return Step::Tell { key, notice };
    }
    if is_wanted && !is_spent {
        return Step::Repair(task);
    }
    for (_, blame) in &failures {
        if let Blame::NeedsRerun(group) = *blame {
            return Step::Rerun { group };
        }
    }
    Step::Rest(if is_wanted { Standing::NeedsPerson } else { standing(record, seen, &failures) })
}

fn step_of_repair(record: &PullRequest, seen: &Observed) -> Option<Step> {
    let repair = record.repairs.last()?;
    let is_current = seen.pull.state == PullState::Open && repair.head == seen.head;
    match (repair.end, seen.repair) {
        (Some(RepairEnd::Pushed), _) => None,
        (_, RepairState::Pushed) => Some(Step::Settle(RepairEnd::Pushed)),
        // A person may have taken a failed repair further with `resume`.
        (None | Some(RepairEnd::Failed), RepairState::Passed) if is_current => Some(Step::Push),
        (Some(_), _) => None,
        (None, RepairState::Failed) => Some(Step::Settle(RepairEnd::Failed)),
        (None, _) if is_current => Some(Step::Drive),
        (None, _) => Some(Step::Settle(RepairEnd::Overtaken)),
    }
}

/// A reply carries its key, so one that was posted just before a crash is found on the forge.
fn reply(record: &PullRequest, seen: &Observed) -> Option<Step> {
    for repair in &record.repairs {
        let commit = match repair.end {
            Some(RepairEnd::Pushed) => repair.commit.as_ref(),
            Some(RepairEnd::Failed) => None,
            Some(RepairEnd::Overtaken) | None => continue,
        };
        for comment in seen.comments.iter().filter(|comment| repair.task.comments.contains(&comment.key)) {
            let key = format!("{}:{}", comment.key, commit.map_or("none", CommitId::short));
            let is_the_reply =
                |other: &Comment| is_ours(seen, other) && other.reply_key.as_ref() == Some(&key);
            if !record.said.contains(&key) && !seen.comments.iter().any(is_the_reply) {
                return Some(Step::Reply { key, to: comment.clone(), commit: commit.cloned() });
            }
        }
    }
    None
}

fn is_ours(seen: &Observed, comment: &Comment) -> bool {
    comment.reply_key.is_some() && (comment.author.is_bot || seen.writers.contains(&comment.author.login))
}

fn is_feedback(seen: &Observed, comment: &Comment) -> bool {
    !comment.author.is_bot && !comment.is_approval && seen.writers.contains(&comment.author.login)
}

fn new_comments<'a>(record: &PullRequest, seen: &'a Observed) -> impl Iterator<Item = &'a Comment> {
    seen.comments.iter().filter(|comment| !is_ours(seen, comment) && !record.knows_comment(&comment.key))
}

fn blame(record: &PullRequest, seen: &Observed, check: &CiCheck) -> Blame {
    let is_recent = |at: Timestamp| seen.now.duration_since(at) < PATIENCE;
    let on_base = || seen.base_checks.iter().filter(|other| other.name == check.name);
    if on_base().any(|other| other.state == CheckState::Failed) {
        return Blame::Base;
    }
    if is_recent(check.ended_at) && on_base().chain(&seen.checks).any(|it| it.state == CheckState::Pending) {
        return Blame::NotKnownYet;
    }
    let Some(group) = check.group else {
        return if check.output.trim().is_empty() { Blame::Unexplained } else { Blame::Change };
    };
    let mut failed_with_it =
        seen.checks.iter().filter(|it| it.group == check.group && it.state == check.state);
    let Some(rerun) = failed_with_it.find_map(|other| record.rerun_of(&seen.head, other)) else {
        return Blame::NeedsRerun(group);
    };
    let is_same_attempt = rerun.attempts.get(&check.name) == Some(&check.id);
    match rerun.state {
        RerunState::Intended if is_same_attempt => Blame::NeedsRerun(group),
        RerunState::Started(at) if is_same_attempt && is_recent(at) => Blame::NotKnownYet,
        _ if record.missing_logs.get(&check.id).is_some_and(|looks| *looks >= LOOKS_FOR_A_LOG) => {
            Blame::Unexplained
        }
        _ => Blame::Change,
    }
}

/// A conflict comes first and alone. What a repair of this very head has tried is not tried again.
fn open_task(record: &PullRequest, seen: &Observed, failures: &[(&CiCheck, Blame)]) -> RepairTask {
    let repairs =
        record.repairs.iter().filter(|it| it.head == seen.head && it.end != Some(RepairEnd::Overtaken));
    let tried: Vec<_> = repairs.map(|repair| &repair.task).collect();
    if seen.conflict.is_some() && tried.iter().all(|task| task.merge.is_none()) {
        return RepairTask { merge: seen.conflict.clone(), ..RepairTask::default() };
    }
    let feedback = new_comments(record, seen).filter(|comment| is_feedback(seen, comment));
    let comments: Vec<_> = feedback.map(|comment| comment.key.clone()).collect();
    if comments.is_empty() && failures.iter().any(|(_, blame)| is_open(*blame)) {
        return RepairTask::default();
    }
    let checks = failures.iter().filter(|(_, blame)| *blame == Blame::Change).map(|(check, _)| &check.name);
    let checks = checks.filter(|name| tried.iter().all(|task| !task.checks.contains(*name)));
    RepairTask { merge: None, checks: checks.cloned().collect(), comments }
}

fn is_open(blame: Blame) -> bool {
    matches!(blame, Blame::NotKnownYet | Blame::NeedsRerun(_))
}

fn notices(record: &PullRequest, seen: &Observed, failures: &[(&CiCheck, Blame)]) -> Vec<(String, Notice)> {
    let mut notices = Vec::new();
    for comment in new_comments(record, seen).filter(|comment| !is_feedback(seen, comment)) {
        notices.push((comment.key.clone(), Notice::Comment(comment.clone())));
    }
    for repair in record.repairs.iter().filter(|repair| repair.end == Some(RepairEnd::Failed)) {
        notices.push((format!("failed:{}", repair.run), Notice::RepairFailed(repair.run.clone())));
    }
    let key = |kind: &str, check: &CiCheck| format!("{kind}:{}:{}", seen.head.short(), check.name);
    for (check, blame) in failures {
        match blame {
            Blame::Base => notices.push((key("base", check), Notice::FailsOnBase(check.name.clone()))),
            Blame::Unexplained => notices.push((key("log", check), Notice::NoLog(check.name.clone()))),
            Blame::NotKnownYet | Blame::NeedsRerun(_) | Blame::Change => {}
        }
    }
    for check in seen.checks.iter().filter(|check| check.state == CheckState::Passed) {
        if record.rerun_of(&seen.head, check).is_some() {
            notices.push((key("flaky", check), Notice::PassedOnRerun(check.name.clone())));
        }
    }
    notices
}

fn standing(record: &PullRequest, seen: &Observed, failures: &[(&CiCheck, Blame)]) -> Standing {
    let has = |state| seen.checks.iter().any(|check| check.state == state);
    let has_failed_repair =
        record.repairs.iter().any(|repair| repair.head == seen.head && repair.end == Some(RepairEnd::Failed));
    if has_failed_repair || seen.conflict.is_some() {
        Standing::NeedsPerson
    } else if has(CheckState::Pending) || failures.iter().any(|(_, blame)| is_open(*blame)) {
        Standing::Checking
    } else if has(CheckState::Failed) || has(CheckState::Undecided) {
        Standing::NeedsPerson
    } else if has(CheckState::Passed) {
        Standing::Green
    } else {
        Standing::Open
    }
}
