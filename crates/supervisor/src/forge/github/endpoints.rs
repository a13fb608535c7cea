//! Does what a forge does with GitHub's endpoints.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde_json::{Value, json};
use vouchsafe_core::{
    forge::{Action, Author, CiCheck, Comment, Issue, Pull, Repository},
    id::CommitId,
    text::one_line,
};
use vouchsafe_host::cancel::Cancel;

use super::{
    gh::Gh,
    objects::{author, check_run, comment, failed_step, nodes, pull_of, status, text, time},
};
use crate::{
    failure::{Failure, Result},
    forge::api::{Description, Forge, NewPull},
};

/// Only GraphQL tells who edited an issue. One query gets the text with its history, so no edit can come between.
const ISSUE: &str = "issue(number: $number) {
  url title body state author { login __typename }
  userContentEdits(first: 100) { totalCount nodes { editedAt editor { login __typename } } }
  timelineItems(last: 100, itemTypes: [LABELED_EVENT, RENAMED_TITLE_EVENT]) { nodes {
    ... on LabeledEvent { createdAt actor { login __typename } label { name } }
    ... on RenamedTitleEvent { createdAt actor { login __typename } } } }
  closedByPullRequestsReferences(first: 1) { nodes { url } } }";
const REVIEWERS: &str = "pullRequest(number: $number) { reviews(last: 100) { nodes { author { login } authorCanPushToRepository } } }";

pub(crate) struct GitHub {
    gh: Gh,
    repository: Repository,
}

impl GitHub {
    pub fn open(repository: &Repository, cancel: &Cancel) -> Result<Self> {
        Ok(Self { gh: Gh::new(&repository.host, cancel)?, repository: repository.clone() })
    }

    fn path(&self, rest: &str) -> String {
        format!("repos/{}/{rest}", self.repository)
    }

    fn query(&self, fields: &str, number: u64) -> Result<Value> {
        let query = format!(
            "query($owner: String!, $name: String!, $number: Int!) {{ repository(owner: $owner, name: $name) {{ it: {fields} }} }}"
        );
        let variables =
            json!({"owner": self.repository.owner, "name": self.repository.name, "number": number});
        let what = format!("{}#{number}", self.repository);
        let mut answer =
            self.gh.post("graphql", &json!({"query": query, "variables": variables}))?.json(&what)?;
        match answer["errors"][0]["message"].as_str() {
            Some(error) => Err(Failure::input(
                format!("cannot read {what}: {}", one_line(error, 300)),
                "check the number, and that `gh auth status` shows an account that may read it",
            )),
            None => Ok(answer["data"]["repository"]["it"].take()),
        }
    }

    /// GitHub shows permissions only to those who may push. Others can still learn them of the owner and of reviewers.
    fn visible_writers(&self, pull: Option<u64>) -> Result<Vec<String>> {
        let reviews = pull.map(|number| self.query(REVIEWERS, number)).transpose()?.unwrap_or_default();
        let pushers = nodes(&reviews["reviews"]).filter(|review| review["authorCanPushToRepository"] == true);
        Ok(pushers
            .map(|review| text(&review["author"]["login"]))
            .chain([self.repository.owner.clone()])
            .collect())
    }

    fn find_pull(&self, head: &str, source: &Repository) -> Result<Option<Pull>> {
        let open = self.gh.list(&self.path("pulls"), &format!("state=open&head={}&", encoded(head)), None)?;
        let Some(pull) = open.first().map(pull_of) else { return Ok(None) };
        // Anyone can open a pull request from our branch, and its author's comments would start repairs.
        let author = Author { login: pull.author.clone(), is_bot: pull.author.ends_with("[bot]") };
        let is_trusted = author.is_bot
            || author.login == source.owner
            || !self.writers(&BTreeSet::from([&author]), None)?.is_empty();
        Ok(is_trusted.then_some(pull))
    }
}

impl Forge for GitHub {
    fn describe(&self) -> Result<Description> {
        let it = self.gh.get(&format!("repos/{}", self.repository))?.json(&self.repository.to_string())?;
        let (owner, name) = (text(&it["owner"]["login"]), text(&it["name"]));
        Ok(Description {
            repository: Repository { owner, name, host: self.repository.host.clone() },
            default_branch: text(&it["default_branch"]),
            may_push: it["permissions"]["push"] != false,
        })
    }

    fn issue(&self, number: u64) -> Result<Issue> {
        let it = self.query(ISSUE, number)?;
        let action =
            |by: &Value, at: &Value| Action { by: author(by), at: time(at).unwrap_or(Timestamp::MAX) };
        let mut issue = Issue {
            number,
            url: text(&it["url"]),
            title: text(&it["title"]),
            body: text(&it["body"]),
            author: author(&it["author"]),
            is_open: it["state"] == "OPEN",
            labellings: Vec::new(),
            edits: nodes(&it["userContentEdits"])
                .map(|edit| action(&edit["editor"], &edit["editedAt"]))
                .collect(),
            pull_request: nodes(&it["closedByPullRequestsReferences"]).next().map(|pull| text(&pull["url"])),
        };
        // The edits that we did not get count as an unknown person's, made last.
        if it["userContentEdits"]["totalCount"].as_u64() > Some(issue.edits.len() as u64) {
            issue.edits.push(action(&Value::Null, &Value::Null));
        }
        for event in nodes(&it["timelineItems"]) {
            let action = action(&event["actor"], &event["createdAt"]);
            match event["label"]["name"].as_str() {
                Some(label) => issue.labellings.push((label.to_owned(), action)),
                None => issue.edits.push(action),
            }
        }
        Ok(issue)
    }

    fn labelled(&self, label: &str) -> Result<Vec<u64>> {
        let query = format!("state=open&direction=asc&labels={}&", encoded(label));
        // The list holds pull requests too.
        let issues = self.gh.list(&self.path("issues"), &query, None)?;
        let issues = issues.iter().filter(|issue| issue["pull_request"].is_null());
        Ok(issues.filter_map(|issue| issue["number"].as_u64()).collect::<BTreeSet<_>>().into_iter().collect())
    }

    fn conversation(&self, number: u64) -> Result<Vec<Comment>> {
        let comments = self.gh.list(&self.path(&format!("issues/{number}/comments")), "", None)?;
        Ok(comments.iter().map(|it| comment("comment", it)).collect())
    }

    /// `author_association` will not do: a MEMBER may have no access, and a private member shows as CONTRIBUTOR.
    fn writers(&self, authors: &BTreeSet<&Author>, pull: Option<u64>) -> Result<BTreeSet<String>> {
        let people = authors.iter().filter(|author| !author.is_bot && !author.login.is_empty());
        let mut writers = BTreeSet::new();
        for Author { login, .. } in people.clone() {
            let response =
                self.gh.get(&self.path(&format!("collaborators/{}/permission", encoded(login))))?;
            match response.status {
                403 => {
                    let known = self.visible_writers(pull)?;
                    return Ok(people
                        .map(|it| it.login.clone())
                        .filter(|login| known.contains(login))
                        .collect());
                }
                404 => {}
                _ if matches!(response.json(login)?["permission"].as_str(), Some("admin" | "write")) => {
                    writers.insert(login.clone());
                }
                _ => {}
            }
        }
        Ok(writers)
    }

    fn open_pull(&self, new: &NewPull) -> Result<Pull> {
        let head = format!("{}:{}", new.head_repository.owner, new.branch);
        let mut request = json!({"title": new.title, "body": new.body, "base": new.base, "head": head, "draft": new.is_draft});
        // The owner does not tell a fork from its parent when both are one organization's.
        if new.head_repository.owner == self.repository.owner && !new.head_repository.is(&self.repository) {
            (request["head_repo"], request["head"]) =
                (json!(new.head_repository.to_string()), json!(new.branch));
        }
        match self
            .gh
            .post(&self.path("pulls"), &request)
            .and_then(|response| response.json("the pull request"))
        {
            Ok(opened) => Ok(pull_of(&opened)),
            Err(failure) if self.limited_until().is_some() => Err(failure),
            // It was there already, or the error came after it was made.
            Err(failure) => self.find_pull(&head, new.head_repository)?.ok_or(failure),
        }
    }

    fn pull(&self, number: u64) -> Result<Pull> {
        let path = self.path(&format!("pulls/{number}"));
        Ok(pull_of(&self.gh.get(&path)?.json(&path)?))
    }

    fn comments(&self, number: u64) -> Result<Vec<Comment>> {
        let reviews = self.gh.list(&self.path(&format!("pulls/{number}/reviews")), "", None)?;
        let stands = |review: &&Value| review["state"] != "PENDING" && review["state"] != "DISMISSED";
        let mut comments = self.conversation(number)?;
        for review in reviews.iter().filter(stands) {
            comments
                .push(Comment { is_approval: review["state"] == "APPROVED", ..comment("review", review) });
        }
        for it in self.gh.list(&self.path(&format!("pulls/{number}/comments")), "", None)? {
            // A comment whose review is still a draft, or came after the list above, waits for the next look.
            let review = &it["pull_request_review_id"];
            if review.is_null() || reviews.iter().any(|own| own["id"] == *review && own["state"] != "PENDING")
            {
                comments.push(Comment {
                    path: it["path"].as_str().map(str::to_owned),
                    // A comment on a line that has since changed has only the original one.
                    line: it["line"]
                        .as_u64()
                        .or(it["original_line"].as_u64())
                        .and_then(|n| n.try_into().ok()),
                    thread: it["in_reply_to_id"].as_u64().or(it["id"].as_u64()),
                    ..comment("line", &it)
                });
            }
        }
        // A page can repeat an item when the list changes while it is read.
        let mut keys = BTreeSet::new();
        comments.retain(|comment| !comment.body.trim().is_empty() && keys.insert(comment.key.clone()));
        Ok(comments)
    }

    fn reply(&self, number: u64, to: &Comment, key: &str, text: &str) -> Result<bool> {
        let (path, text) = match to.thread {
            Some(thread) => (format!("pulls/{number}/comments/{thread}/replies"), text.to_owned()),
            None => (format!("issues/{number}/comments"), format!("In reply to {}\n\n{text}", to.url)),
        };
        let body = json!({"body": format!("<!-- vouchsafe reply {key} -->\n{text}")});
        let response = self.gh.post(&self.path(&path), &body)?;
        if matches!(response.status, 403 | 404 | 410 | 422) {
            Ok(false)
        } else {
            response.json(&path).map(|_| true)
        }
    }

    fn checks(&self, commit: &CommitId) -> Result<Vec<CiCheck>> {
        let list =
            |kind: &str, key| self.gh.list(&self.path(&format!("commits/{commit}/{kind}")), "", Some(key));
        let (runs, statuses) = (list("check-runs", "check_runs")?, list("status", "statuses")?);
        Ok(runs.iter().map(check_run).chain(statuses.iter().map(status)).collect())
    }

    fn log(&self, check: &CiCheck) -> Result<Option<String>> {
        let response = self.gh.download(&self.path(&format!("actions/jobs/{}/logs", check.id)))?;
        Ok(response.is_success().then(|| failed_step(&response.body)).filter(|log| !log.trim().is_empty()))
    }

    fn rerun(&self, group: u64) -> Result<bool> {
        let response =
            self.gh.post(&self.path(&format!("actions/runs/{group}/rerun-failed-jobs")), &json!({}))?;
        Ok(response.is_success() || response.body.contains("already running"))
    }

    fn limited_until(&self) -> Option<Timestamp> {
        self.gh.limited_until.get()
    }
}

fn encoded(text: &str) -> String {
    url::form_urlencoded::byte_serialize(text.as_bytes()).collect()
}
