//! Answers an agent that wants to end its turn.

use std::time::Instant;

use serde_json::{Value, json};
use vouchsafe_core::{
    finding::Finding,
    hook::{Decision, Judgement, is_about_old_test, is_the_agents},
    text::{clip, code_span, list, one_line},
};
use vouchsafe_formats::template;
use vouchsafe_host::cancel::Cancel;

use super::{approval::Approval, judge::Judge, session::Session, start::Base};
use crate::{assets, context::Context, failure::Result};

/// Claude Code keeps 10,000 characters of a hook's output.
const MAX_FINDINGS: usize = 4;
const MAX_DETAIL: usize = 1500;

pub enum Reply {
    Silent,
    /// The agent gets this correction, and goes on.
    Block(String),
    /// The agent stops, and the user is shown this.
    Tell(String),
}

impl Reply {
    pub(super) fn not_checked(why: &str) -> Self {
        Self::Tell(format!("vouchsafe: NOT CHECKED: {}", one_line(why, 600)))
    }

    /// What both clients expect on stdout.
    pub fn json(&self) -> Option<Value> {
        match self {
            Self::Silent => None,
            Self::Block(reason) => Some(json!({"decision": "block", "reason": reason})),
            Self::Tell(message) => Some(json!({"systemMessage": message})),
        }
    }
}

pub(super) fn handle(context: &Context, session: &mut Session, cancel: &Cancel) -> Result<Reply> {
    let reply = answer(context, session, cancel);
    session.record.is_turn_open = matches!(reply, Ok(Reply::Block(_)));
    // A block that is not counted could trap the session.
    session.save()?;
    reply
}

fn answer(context: &Context, session: &mut Session, cancel: &Cancel) -> Result<Reply> {
    let (now, edits) = session.repo.checkout_state()?;
    if session.record.at_start.as_ref() == Some(&now) && session.record.unchecked_since.is_none() {
        return Ok(Reply::Silent);
    }
    let Some(approval) = Approval::load(context, &session.repo)? else {
        if std::mem::replace(&mut session.record.knows_of_approval, true) {
            return Ok(Reply::Silent);
        }
        return Ok(Reply::not_checked("no checks are approved here; `vouchsafe hook install` does that"));
    };
    let Some(head) = &now.head else { return Ok(Reply::not_checked("the repository has no commit yet")) };
    let Some(start) = session.record.start.clone() else {
        session.begin_turn(Some(&approval))?;
        return Ok(Reply::not_checked("the start of this turn was not noted; the next turn will be checked"));
    };
    let (work, repo) = (&session.working_tree(&approval, (&now, &edits), head)?, session.objects()?);
    let (frozen, has_changed) = approval.inputs(context, &session.repo);
    let deadline = Instant::now() + approval.timeout.0;
    let judge = |session: &Session, bases: &[Base]| {
        let judge = Judge { store: &context.store, session, frozen: &frozen, work, deadline, stop: cancel };
        match judge.findings(bases) {
            Ok(findings) => Ok((Judgement::of(&findings), findings)),
            Err(failure) if cancel.is_cancelled() => Err(failure),
            Err(failure) => {
                let why = [Some(failure.message), failure.hint].into_iter().flatten();
                Ok((Judgement::not_checked(why.collect::<Vec<_>>().join("; ")), Vec::new()))
            }
        }
    };

    session.record.judge_by(&approval);
    let bases = start.bases(&repo, &now, work)?;
    let mut findings = Vec::new();
    let decision = match bases.first().map(|base| [base.tree.clone(), work.clone()]) {
        None => Decision::Silent,
        Some(trees) if let Some(decision) = session.record.stops.again(&trees) => decision,
        Some(trees) => {
            let judgement;
            (judgement, findings) = judge(session, &bases)?;
            session.record.stops.decide(&trees, judgement)
        }
    };
    let mut shown = match decision {
        Decision::Block => return Ok(Reply::Block(correction(session, &findings)?)),
        Decision::Silent => None,
        Decision::Tell(judgement) => Some(judgement),
    };
    // The user may have made some of those edits, so they are shown and never block.
    if let Some(earlier) = session.record.unchecked_since.take().filter(|it| it.tree != start.tree) {
        let bases = earlier.bases(&repo, &now, work)?;
        if !bases.is_empty() {
            shown.get_or_insert_default().add_earlier(judge(session, &bases)?.0);
        }
    }
    if let Some(then) = &mut session.record.at_start {
        for (path, _) in now.submodules.iter().filter(|(path, it)| then.submodules.get(*path) != Some(it)) {
            let gap = format!("The uncommitted work in the submodule {} was left out.", code_span(path));
            shown.get_or_insert_default().gaps.push(gap);
        }
        then.submodules = now.submodules;
    }
    Ok(shown.map_or(Reply::Silent, |judgement| Reply::Tell(news(&judgement, &approval, has_changed))))
}

fn correction(session: &Session, findings: &[Finding]) -> Result<String> {
    let faults: Vec<_> = findings.iter().filter(|finding| is_the_agents(finding)).collect();
    let describe = |finding: &&Finding| {
        let Finding { message, detail, action, .. } = finding;
        let detail = detail.as_ref().map(|detail| clip(detail, MAX_DETAIL));
        json!({"message": message, "detail": detail, "action": action, "is_about_old_test": is_about_old_test(finding)})
    };
    let values = json!({
        "findings": faults.iter().take(MAX_FINDINGS).map(describe).collect::<Vec<_>>(),
        "more": faults.len().saturating_sub(MAX_FINDINGS),
        "logs": session.folder.join("logs"),
    });
    // The project's own prompts are not used, since the agent can edit them.
    Ok(template::render(&assets::load(None)?, "prompts/stop.md", &values)?)
}

fn news(Judgement { faults, gaps, warnings }: &Judgement, approval: &Approval, has_changed: bool) -> String {
    let checks: Vec<_> = approval.project.checks.iter().map(|check| code_span(check)).collect();
    let mut lines = vec![match (faults.is_empty(), gaps.is_empty()) {
        (false, _) => "vouchsafe: NOT DONE. The agent stopped with this open:".to_owned(),
        (true, false) => "vouchsafe: NOT CHECKED:".to_owned(),
        (true, true) => format!("vouchsafe: no new failure in {}.", list(&checks, 5)),
    }];
    let all: Vec<_> = faults.iter().chain(gaps).chain(warnings).collect();
    lines.extend(all.iter().take(10).map(|message| format!("- {}", one_line(message, 600))));
    if all.len() > 10 {
        lines.push(format!("- and {} more", all.len() - 10));
    }
    if has_changed {
        lines.push(
            "The config has changed, and is not used until you run `vouchsafe hook install` again.".into(),
        );
    }
    lines.join("\n")
}
