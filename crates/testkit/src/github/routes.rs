//! Answers the requests of GitHub's REST and GraphQL APIs that we make. Any other is an offence.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use serde_json::{Value, json};

use super::{
    http::{Request, Response},
    state::{Fault, Pull, State, TOKEN, URL, USER},
};

const API: &str = "http://api.github.localhost/";
const LOGS: &str = "http://logs.localhost/";
/// A server may give fewer items than were asked for.
const PAGE: usize = 2;
const MAX_BODY_CHARS: usize = 65_536;

pub fn answer(state: &mut State, request: &Request) -> Response {
    let Some(path) = request.url.strip_prefix(API).and_then(|rest| rest.split('?').next()) else {
        return match request.url.strip_prefix(LOGS) {
            Some(job) if request.header("authorization").is_none() => state.log(job),
            _ => offence(state, request),
        };
    };
    if state.limited_until.is_some_and(|until| SystemTime::now() < until) {
        return offence(state, request);
    }
    let line = format!("{} {path}", request.method);
    let fault =
        state.faults.iter().position(|(text, _)| line.contains(text)).map(|at| state.faults.remove(at).1);
    match fault {
        _ if fault == Some(Fault::Unauthorized)
            || request.header("authorization") != Some(&format!("token {TOKEN}")) =>
        {
            Response::error(401, "Bad credentials")
        }
        Some(Fault::PrimaryLimit(seconds)) => {
            let reset = SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + seconds;
            state.limited_until = Some(UNIX_EPOCH + Duration::from_secs(reset));
            Response::error(403, "API rate limit exceeded for user ID 1.")
                .with("X-Ratelimit-Remaining: 0".into())
                .with(format!("X-Ratelimit-Reset: {reset}"))
        }
        Some(Fault::SecondaryLimit(seconds)) => {
            state.limited_until = Some(SystemTime::now() + Duration::from_secs(seconds));
            Response::error(429, "You have exceeded a secondary rate limit.")
                .with(format!("Retry-After: {seconds}"))
        }
        Some(Fault::BadGateway) => Response::text(502, "<html>Unicorn!</html>"),
        Some(Fault::BadGatewayAfterwards) => {
            route(state, request, path);
            Response::error(502, "Server Error")
        }
        _ => Response { hangs: fault == Some(Fault::Silence), ..route(state, request, path) }
            .with("X-Ratelimit-Remaining: 4000".into()),
    }
}

fn offence(state: &mut State, request: &Request) -> Response {
    state.offences.push(format!("{} {}", request.method, request.url));
    Response::error(403, "Forbidden")
}

fn route(state: &mut State, request: &Request, path: &str) -> Response {
    if path == "graphql" {
        return Response::json(200, &graphql(state, &request.body));
    }
    let Some(rest) = path.strip_prefix("repos/acme/app") else { return Response::error(404, "Not Found") };
    let parts: Vec<_> = rest.split('/').skip(1).collect();
    let number = parts.get(1).and_then(|part| part.parse::<u64>().ok()).unwrap_or(0);
    let pull = state.pulls.iter().position(|pull| pull.number == number);
    let (may_push, text) = (state.can_write(USER), request.body["body"].as_str().unwrap_or_default());
    match (request.method.as_str(), &parts[..], pull) {
        ("GET", [], _) => Response::json(
            200,
            &json!({"name": "app", "owner": {"login": "acme"}, "default_branch": "main", "permissions": {"push": may_push}}),
        ),
        ("GET", ["collaborators", _, "permission"], _) if !may_push => {
            Response::error(403, "Must have push access to view collaborator permission.")
        }
        ("GET", ["collaborators", login, "permission"], _) => {
            Response::json(200, &json!({"permission": state.permissions.get(*login).unwrap_or(&"read")}))
        }
        ("GET", ["issues"], _) => {
            let label = request.parameter("labels").unwrap_or_default();
            let issues = state
                .issues
                .iter()
                .filter(|(_, it)| !it.is_closed && State::labels(it).contains(label.as_str()));
            let pulls = state.pulls.iter().map(|pull| json!({"number": pull.number, "pull_request": {}}));
            page(request, issues.map(|(number, _)| json!({"number": number})).chain(pulls).collect(), None)
        }
        ("GET", ["issues", _, "comments"], _) => {
            let comments = state.conversation.iter().filter(|(on, _)| *on == number);
            page(request, comments.map(|(_, comment)| comment.clone()).collect(), None)
        }
        ("POST", ["issues", _, "comments"], Some(_)) => {
            state.comment(number, USER, text);
            Response::json(201, &json!({}))
        }
        ("POST", ["pulls"], _) => open_pull(state, &request.body),
        ("GET", ["pulls"], _) => {
            let is_meant =
                |index: &usize| is_open_from(&state.pulls[*index], &json!(request.parameter("head")));
            let found: Vec<_> = (0..state.pulls.len()).filter(is_meant).collect();
            page(request, found.into_iter().map(|index| show_pull(state, index)).collect(), None)
        }
        ("GET", ["pulls", _], Some(index)) => Response::json(200, &show_pull(state, index)),
        ("GET", ["pulls", _], None) => Response::error(404, "Not Found"),
        ("GET", ["pulls", _, "reviews"], Some(index)) => {
            page(request, state.pulls[index].reviews.clone(), None)
        }
        ("GET", ["pulls", _, "comments"], Some(index)) => {
            page(request, state.pulls[index].line_comments.clone(), None)
        }
        ("POST", ["pulls", _, "comments", thread, "replies"], Some(index)) => {
            let thread = json!(thread.parse::<u64>().ok());
            if !state.pulls[index]
                .line_comments
                .iter()
                .any(|it| it["id"] == thread && it["in_reply_to_id"].is_null())
            {
                return Response::error(404, "Parent comment not found");
            }
            let mut reply = state.new_comment(USER, text);
            reply["in_reply_to_id"] = thread;
            state.pulls[index].line_comments.push(reply.clone());
            Response::json(201, &reply)
        }
        ("GET", ["commits", commit, "check-runs"], _) => {
            page(request, state.check_runs(commit), Some("check_runs"))
        }
        // With no status at all, GitHub calls the commit pending.
        ("GET", ["commits", _, "status"], _) => {
            Response::json(200, &json!({"state": "pending", "statuses": []}))
        }
        ("POST", ["actions", "runs", _, "rerun-failed-jobs"], _) if !may_push => {
            Response::error(403, "Must have admin rights to Repository.")
        }
        ("POST", ["actions", "runs", run, "rerun-failed-jobs"], _) => state.rerun(run),
        ("GET", ["actions", "jobs", job, "logs"], _) if request.header("user-agent") == Some("stand-in") => {
            state.log(job)
        }
        ("GET", ["actions", "jobs", job, "logs"], _) => {
            Response::text(302, "").with(format!("Location: {LOGS}{job}"))
        }
        _ => offence(state, request),
    }
}

fn page(request: &Request, items: Vec<Value>, key: Option<&str>) -> Response {
    let number: usize = request.parameter("page").and_then(|page| page.parse().ok()).unwrap_or(1);
    let shown = json!(items.chunks(PAGE).nth(number - 1).unwrap_or_default());
    let response = Response::json(
        200,
        &key.map_or(shown.clone(), |key| json!({"total_count": items.len(), key: shown})),
    );
    let url = request.url.replace("repos/acme/app", "repositories/1");
    let link = |page: usize, name: &str| {
        format!("<{}&page={page}>; rel=\"{name}\"", url.split("&page=").next().unwrap())
    };
    let before = (number > 1).then(|| link(number - 1, "prev"));
    let after = (number * PAGE < items.len()).then(|| link(number + 1, "next"));
    let links: Vec<_> = before.into_iter().chain(after).collect();
    if links.is_empty() { response } else { response.with(format!("Link: {}", links.join(", "))) }
}

fn is_open_from(pull: &Pull, head: &Value) -> bool {
    !pull.is_closed && pull.request["head"] == *head
}

/// A fork is the bare repository `fork`. As on GitHub, its commits can be read through the project.
fn tip(state: &State, head: &Value) -> String {
    let (owner, branch) = head.as_str().and_then(|head| head.split_once(':')).unwrap_or_default();
    let source = if owner == "acme" { "." } else { "../fork" };
    state
        .sh(&format!("git fetch -q {source} '{branch}' && git rev-parse FETCH_HEAD"))
        .stdout
        .trim()
        .to_owned()
}

fn open_pull(state: &mut State, request: &Value) -> Response {
    let error = if tip(state, &request["head"]).is_empty() {
        json!({"resource": "PullRequest", "field": "head", "code": "invalid"})
    } else if state.pulls.iter().any(|pull| is_open_from(pull, &request["head"])) {
        json!({"resource": "PullRequest", "code": "custom", "message": "A pull request already exists."})
    } else if request["body"].as_str().unwrap_or_default().chars().count() > MAX_BODY_CHARS {
        json!({"resource": "Issue", "code": "custom", "message": "body is too long"})
    } else {
        state.pulls.push(Pull {
            number: state.pulls.len() as u64 + 1,
            request: request.clone(),
            ..Pull::default()
        });
        return Response::json(201, &show_pull(state, state.pulls.len() - 1));
    };
    Response::json(422, &json!({"message": "Validation Failed", "errors": [error]}))
}

/// It lags one request behind a push, and one more in working out `mergeable`.
fn show_pull(state: &mut State, index: usize) -> Value {
    let request = state.pulls[index].request.clone();
    let base = request["base"].as_str().unwrap_or_default();
    let (now, base_tip) = (tip(state, &request["head"]), tip(state, &json!(format!("acme:{base}"))));
    let before = std::mem::replace(&mut state.pulls[index].head, now.clone());
    let head = if before.is_empty() { now } else { before };
    let pair = (head.clone(), base_tip.clone());
    let is_known = std::mem::replace(&mut state.pulls[index].merged, pair.clone()) == pair;
    let merge =
        format!("git merge-tree $(git merge-base {head} {base_tip}) {head} {base_tip} | grep -q '^+<<<<<<<'");
    let pull = &state.pulls[index];
    json!({
        "number": pull.number,
        "html_url": format!("{URL}/pull/{}", pull.number),
        "user": {"login": USER},
        "state": if pull.is_closed { "closed" } else { "open" },
        "merged_at": pull.is_merged.then_some("2030-01-31T07:00:00Z"),
        "base": {"ref": base},
        "head": {"sha": head},
        "mergeable": is_known.then(|| state.sh(&merge).code != 0),
    })
}

fn graphql(state: &State, request: &Value) -> Value {
    let number = request["variables"]["number"].as_u64().unwrap_or_default();
    let found = |it: Value| json!({"data": {"repository": {"it": it}}});
    if request["query"].as_str().is_some_and(|query| query.contains("pullRequest(number")) {
        let reviews = state.pulls.iter().filter(|pull| pull.number == number).flat_map(|pull| &pull.reviews);
        let nodes = reviews.map(|review| {
            let login = review["user"]["login"].as_str().unwrap_or_default();
            json!({"author": {"login": login}, "authorCanPushToRepository": state.can_write(login)})
        });
        return found(json!({"reviews": {"nodes": nodes.collect::<Vec<_>>()}}));
    }
    let Some(issue) = state.issues.get(&number) else {
        let message = format!("Could not resolve to an Issue with the number of {number}.");
        return json!({"data": {"repository": {"it": null}}, "errors": [{"type": "NOT_FOUND", "message": message}]});
    };
    let (mut edits, mut timeline) = (Vec::new(), Vec::new());
    for (minute, (who, what)) in issue.history.iter().enumerate() {
        let (at, who) =
            (format!("2030-01-31T07:{minute:02}:00Z"), json!({"login": who, "__typename": "User"}));
        match *what {
            "edit" => edits.insert(0, json!({"editedAt": at, "editor": who})),
            "rename" => timeline.push(json!({"createdAt": at, "actor": who})),
            label => timeline.push(json!({"createdAt": at, "actor": who, "label": {"name": label}})),
        }
    }
    let pulls = Vec::from_iter(issue.has_pull_request.then(|| json!({"url": format!("{URL}/pull/9")})));
    found(json!({
        "url": format!("{URL}/issues/{number}"),
        "title": issue.title,
        "body": issue.body,
        "state": if issue.is_closed { "CLOSED" } else { "OPEN" },
        "author": {"login": issue.author, "__typename": "User"},
        "userContentEdits": {"totalCount": edits.len(), "nodes": edits},
        "timelineItems": {"nodes": timeline},
        "closedByPullRequestsReferences": {"nodes": pulls},
    }))
}
