//! Words what `follow` tells the user and the reviewers.

use vouchsafe_core::{
    forge::{Comment, Notice, PullRequest},
    id::CommitId,
    state::RunState,
    text::{code_span, count, list, one_line},
};

pub(super) fn notice(record: &PullRequest, notice: &Notice) -> String {
    match notice {
        Notice::Comment(comment) => {
            let why = match comment {
                Comment { is_approval: true, .. } => "an approval",
                Comment { author, .. } if author.is_bot => "from a bot",
                _ => "from someone who is not known to have write access",
            };
            let (login, words) = (&comment.author.login, one_line(&comment.body, 300));
            format!("not acted on, as it is {why}: {login}{}: “{words}” {}", place(comment), comment.url)
        }
        Notice::FailsOnBase(check) => format!("`{check}` fails on the base too, so it is not repaired"),
        Notice::PassedOnRerun(check) => format!("`{check}` failed and then passed on the same commit"),
        Notice::NoLog(check) => format!(
            "`{check}` failed and shows no log, so it is not repaired; a comment of yours with the error starts a repair"
        ),
        Notice::RepairFailed(run) => format!(
            "the repair {run} did not pass, and nothing was pushed; `vouchsafe report {run}` says what it needs"
        ),
        Notice::RepairsSpent => format!(
            "it needs another repair, and has spent its {}: vouchsafe follow {} --add-repairs N",
            count(record.repairs_allowed as usize, "repair"),
            record.id
        ),
    }
}

pub(super) fn off_limits(record: &PullRequest, paths: &[String]) -> String {
    format!(
        "it conflicts with its base in {}, which a repair may not change: merge by hand, or vouchsafe follow {} --allow PATH",
        list(paths, 5),
        record.id
    )
}

/// Returns a text such as " on `src/a.rs:3`", or nothing for a comment on no file.
pub(super) fn place(comment: &Comment) -> String {
    let line = comment.line.map(|line| format!(":{line}")).unwrap_or_default();
    let place = comment.path.as_ref().map(|path| code_span(&format!("{}{line}", one_line(path, 300))));
    place.map(|place| format!(" on {place}")).unwrap_or_default()
}

/// It holds no word of an agent's. `state` is that of the repair that made `commit`.
pub(super) fn reply(commit: Option<&CommitId>, state: Option<&RunState>) -> String {
    let Some(commit) = commit else {
        return "vouchsafe pushed no commit for this, as it has no change that passed its checks.".into();
    };
    let evidence = match state {
        Some(state) if state.is_overruled() => " A person accepted that commit against its verdict.",
        Some(state) if state.spec.contract.wants_review() => {
            " The checks passed, and a model's review found this done."
        }
        Some(_) => " The checks passed. No review checked that this is done.",
        None => "",
    };
    format!("vouchsafe pushed {commit} for this.{evidence}")
}
