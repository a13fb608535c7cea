//! What the mock knows, and how a test changes it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ffi::OsString,
    path::PathBuf,
    process::Command,
    time::SystemTime,
};

use serde_json::{Value, json};

use crate::{Ran, World};

pub const URL: &str = "http://github.localhost/acme/app";
/// The token is this account's.
pub const USER: &str = "user";
pub(super) const TOKEN: &str = "made-up-token";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    BadGateway,
    /// The request takes effect, and then gets a 502.
    BadGatewayAfterwards,
    /// The request takes effect, and gets no answer.
    Silence,
    /// Each lasts this many seconds. A request that comes sooner is an offence.
    PrimaryLimit(u64),
    SecondaryLimit(u64),
    Unauthorized,
}

#[derive(Clone, Default)]
pub struct Issue {
    pub title: String,
    pub body: String,
    pub author: String,
    /// Each is a person with what they did, in order: `edit`, `rename`, or else the label that they added.
    pub history: Vec<(&'static str, &'static str)>,
    pub has_pull_request: bool,
    pub is_closed: bool,
}

#[derive(Clone, Default)]
pub struct Pull {
    pub number: u64,
    /// This is the request that opened it.
    pub request: Value,
    pub is_closed: bool,
    pub is_merged: bool,
    pub reviews: Vec<Value>,
    pub line_comments: Vec<Value>,
    /// It reports this head once more after a push.
    pub(super) head: String,
    /// It has worked out `mergeable` for this head and base.
    pub(super) merged: (String, String),
}

pub(super) struct Job {
    pub id: u64,
    pub name: String,
    pub commit: String,
    /// It is `None` while the job is queued.
    pub result: Option<Ran>,
}

#[derive(Default)]
pub struct State {
    pub issues: BTreeMap<u64, Issue>,
    pub pulls: Vec<Pull>,
    /// Each is a comment in the conversation of the issue or pull request with that number.
    pub conversation: Vec<(u64, Value)>,
    /// Whoever is not here has `read`.
    pub permissions: BTreeMap<&'static str, &'static str>,
    /// Each job of CI has a name and a script, which runs in a checkout of the commit.
    pub workflow: Vec<(&'static str, &'static str)>,
    /// Each hits the next request whose method and path hold that text, and is then removed.
    pub faults: Vec<(&'static str, Fault)>,
    /// Each is a commit whose failed jobs were run again.
    pub reruns: Vec<String>,
    pub(super) jobs: Vec<Job>,
    pub(super) offences: Vec<String>,
    pub(super) limited_until: Option<SystemTime>,
    pub(super) is_closed: bool,
    serial: u64,
    root: PathBuf,
    path: OsString,
}

impl State {
    pub(super) fn new(world: &World) -> Self {
        let permissions = [(USER, "admin"), ("maintainer", "write")].into();
        Self {
            permissions,
            serial: 100,
            root: world.root().into(),
            path: world.var("PATH").clone(),
            ..Self::default()
        }
    }

    pub(super) fn next_id(&mut self) -> u64 {
        self.serial += 1;
        self.serial
    }

    pub(super) fn can_write(&self, login: &str) -> bool {
        matches!(self.permissions.get(login), Some(&("admin" | "write")))
    }

    /// Runs a script in the bare repository.
    pub(super) fn sh(&self, script: &str) -> Ran {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", script]).current_dir(self.root.join("origin")).env_clear();
        command
            .env("PATH", &self.path)
            .env("HOME", self.root.join("home"))
            .env("TMPDIR", self.root.join("tmp"));
        Ran::of(command.env("NOTES", self.root.join("notes")).env("GIT_CONFIG_NOSYSTEM", "1"))
    }

    /// Its `author_association` misleads, as GitHub's can: a private member shows as a contributor, and a member
    /// of the organization may have no access.
    pub(super) fn new_comment(&mut self, login: &str, body: &str) -> Value {
        let (id, kind) = (self.next_id(), if login.ends_with("[bot]") { "Bot" } else { "User" });
        json!({
            "id": id,
            "body": body,
            "user": {"login": login, "type": kind},
            "author_association": if self.can_write(login) { "CONTRIBUTOR" } else { "MEMBER" },
            "html_url": format!("{URL}/pull/1#comment-{id}"),
        })
    }

    pub fn comment(&mut self, number: u64, login: &str, body: &str) {
        let comment = self.new_comment(login, body);
        self.conversation.push((number, comment));
    }

    /// Adds a review to the first pull request. Each comment has a path, a line and a text.
    pub fn review(&mut self, login: &str, state: &str, body: &str, comments: &[(&str, u32, &str)]) {
        let mut review = self.new_comment(login, body);
        review["state"] = state.into();
        for (path, line, body) in comments {
            let mut comment = self.new_comment(login, body);
            (comment["path"], comment["original_line"]) = (json!(path), json!(line));
            comment["pull_request_review_id"] = review["id"].clone();
            self.pulls[0].line_comments.push(comment);
        }
        self.pulls[0].reviews.push(review);
    }

    /// Returns all that the token's account has written on pull requests.
    pub fn replies(&self) -> Vec<String> {
        let in_threads = self.pulls.iter().flat_map(|pull| &pull.line_comments);
        let all = self.conversation.iter().map(|(_, comment)| comment).chain(in_threads);
        all.filter(|it| it["user"]["login"] == USER)
            .map(|it| it["body"].as_str().unwrap().to_owned())
            .collect()
    }

    pub(super) fn labels(issue: &Issue) -> BTreeSet<&'static str> {
        issue
            .history
            .iter()
            .map(|(_, what)| *what)
            .filter(|what| !["edit", "rename"].contains(what))
            .collect()
    }
}
