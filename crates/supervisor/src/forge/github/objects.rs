//! Reads GitHub's objects, and the logs of its jobs.

use jiff::Timestamp;
use serde_json::Value;
use vouchsafe_core::{
    forge::{Author, CheckState, CiCheck, Comment, Pull, PullState},
    id::CommitId,
    pattern,
    text::one_line,
};

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

pub(super) fn time(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

pub(super) fn nodes(connection: &Value) -> impl Iterator<Item = &Value> {
    connection["nodes"].as_array().into_iter().flatten()
}

/// A deleted account is null.
pub(super) fn author(user: &Value) -> Author {
    Author { login: text(&user["login"]), is_bot: user["type"] == "Bot" || user["__typename"] == "Bot" }
}

pub(super) fn pull_of(it: &Value) -> Pull {
    Pull {
        number: it["number"].as_u64().unwrap_or_default(),
        url: text(&it["html_url"]),
        author: text(&it["user"]["login"]),
        state: match it["state"].as_str() {
            _ if it["merged_at"].is_string() => PullState::Merged,
            Some("closed") => PullState::Closed,
            _ => PullState::Open,
        },
        base: text(&it["base"]["ref"]),
        head: CommitId::new(text(&it["head"]["sha"])),
        is_mergeable: it["mergeable"].as_bool(),
    }
}

pub(super) fn comment(kind: &str, it: &Value) -> Comment {
    let body = text(&it["body"]);
    // Someone who quotes our reply does not start with its mark.
    let reply_key =
        pattern!(r"^<!-- vouchsafe reply (\S+) -->").captures(&body).map(|mark| mark[1].to_owned());
    let (key, author, url) = (format!("{kind}-{}", it["id"]), author(&it["user"]), text(&it["html_url"]));
    Comment { key, author, body, url, reply_key, ..Comment::default() }
}

pub(super) fn check_run(it: &Value) -> CiCheck {
    let url =
        it["details_url"].as_str().filter(|_| it["app"]["slug"] == "github-actions").unwrap_or_default();
    let output = ["title", "summary", "text"].into_iter().filter_map(|part| it["output"][part].as_str());
    CiCheck {
        id: it["id"].as_u64().unwrap_or_default(),
        name: one_line(&text(&it["name"]), 200),
        state: match it["conclusion"].as_str() {
            None => CheckState::Pending,
            Some("success" | "neutral" | "skipped") => CheckState::Passed,
            Some("failure" | "timed_out") => CheckState::Failed,
            Some(_) => CheckState::Undecided,
        },
        ended_at: time(&it["completed_at"]).unwrap_or_default(),
        group: pattern!(r"/actions/runs/(\d+)/job").captures(url).and_then(|run| run[1].parse().ok()),
        output: output.collect::<Vec<_>>().join("\n"),
    }
}

/// A commit status has one line such as "Your tests failed", which is no log.
pub(super) fn status(it: &Value) -> CiCheck {
    CiCheck {
        id: it["id"].as_u64().unwrap_or_default(),
        name: one_line(&text(&it["context"]), 200),
        state: match it["state"].as_str() {
            Some("success") => CheckState::Passed,
            Some("failure" | "error") => CheckState::Failed,
            _ => CheckState::Pending,
        },
        ended_at: time(&it["updated_at"]).unwrap_or_default(),
        ..CiCheck::default()
    }
}

/// A line is like "2030-01-31T07:00:00.1234567Z ##[group]Run make". The steps that clean up follow the one that failed.
pub(super) fn failed_step(log: &str) -> String {
    let log = pattern!(r"(?m)^\x{feff}?\d{4}-\S+Z ?").replace_all(log, "");
    let last_error = log.rfind("##[error]Process completed").or(log.rfind("##[error]")).unwrap_or(log.len());
    let start = log[..last_error].rfind("##[group]Run ").unwrap_or(0);
    let end = log[last_error..].find('\n').map_or(log.len(), |length| last_error + length);
    pattern!(r"##\[(end)?group\]").replace_all(&log[start..end], "").replace("##[error]", "error: ")
}
