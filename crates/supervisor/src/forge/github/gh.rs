//! Sends requests to GitHub through `gh api`, which holds the user's login. It follows pages and obeys rate limits.

use std::{cell::Cell, collections::BTreeMap, env, path::PathBuf, time::Duration};

use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use vouchsafe_core::text::one_line;
use vouchsafe_host::{
    cancel::Cancel,
    clock::Instant,
    error::{HostError, IoContext},
    files,
    process::{Child, Output, Spec, Stream, Streams, find_program},
};

use crate::{
    failure::{Failure, Result},
    status::Status,
};

const TIMEOUT: Duration = Duration::from_secs(120);
const ATTEMPTS: u32 = 3;
/// GitHub asks for this pause when a limit names none. A longer one is left to the caller.
const LIMIT_PAUSE: SignedDuration = SignedDuration::from_mins(1);
const MAX_PAGES: usize = 100;
const MAX_RESPONSE_BYTES: usize = 64 << 20;
/// `gh` exits so when it has no login.
const NEEDS_LOGIN: i32 = 4;
/// Since 2.97, `gh` prints no coloured log without this flag. Older ones do not know it.
const RAW_FLAG: &str = "--allow-escape-sequences";
/// These would make `gh` format its output for a terminal.
const TERMINAL_VARIABLES: [&str; 2] = ["GH_FORCE_TTY", "CLICOLOR_FORCE"];

pub(super) struct Gh {
    program: PathBuf,
    host: String,
    cancel: Cancel,
    pub limited_until: Cell<Option<Timestamp>>,
}

pub(super) struct Response {
    pub status: u16,
    /// The names are in lower case.
    headers: BTreeMap<String, String>,
    pub body: String,
}

pub(crate) fn find_gh() -> Result<PathBuf> {
    find_program("gh", env::var_os("PATH").as_deref()).ok_or_else(|| {
        Failure::input(
            "this needs `gh`, which is not on PATH",
            "install GitHub's CLI, and run `gh auth login`",
        )
    })
}

impl Gh {
    pub fn new(host: &str, cancel: &Cancel) -> Result<Self> {
        Ok(Self {
            program: find_gh()?,
            host: host.into(),
            cancel: cancel.clone(),
            limited_until: Cell::default(),
        })
    }

    pub fn get(&self, path: &str) -> Result<Response> {
        self.request(path, None, &[])
    }

    /// It is not sent again after a server's error, since it may have taken effect.
    pub fn post(&self, path: &str, body: &Value) -> Result<Response> {
        self.request(path, Some(body), &[])
    }

    pub fn download(&self, path: &str) -> Result<Response> {
        match self.request(path, None, &[RAW_FLAG]) {
            Err(failure) if failure.message.contains("unknown flag") => self.get(path),
            response => response,
        }
    }

    /// Returns the items of every page. They lie under `key`, or without one are the whole body.
    pub fn list(&self, path: &str, query: &str, key: Option<&str>) -> Result<Vec<Value>> {
        let (mut items, mut query) = (Vec::new(), format!("{query}per_page=100"));
        for _ in 0..MAX_PAGES {
            let response = self.get(&format!("{path}?{query}"))?;
            let page = response.json(path)?;
            let page = key.map_or(&page, |key| &page[key]).as_array();
            items.extend(page.ok_or_else(|| unavailable(format!("{path} is no list")))?.iter().cloned());
            // Only the query is taken, so that no link can lead the user's token elsewhere.
            match response.next_query() {
                Some(next) => query = next,
                None => return Ok(items),
            }
        }
        Err(Failure::input(format!("{path} has more than {MAX_PAGES} pages"), "that is more than we read"))
    }

    fn request(&self, path: &str, body: Option<&Value>, flags: &[&str]) -> Result<Response> {
        let can_repeat = body.is_none() || path == "graphql";
        let mut attempt = 1;
        loop {
            self.limited_until.set(None);
            let answer = self.send(path, body, flags);
            let (now, backoff) = (Timestamp::now(), can_repeat.then(|| Duration::from_millis(500) * attempt));
            let (failure, pause) = match answer {
                Ok(response) => match response.limit_ends(now) {
                    Some(until) => {
                        self.limited_until.set(Some(until));
                        let pause = until.duration_since(now);
                        let pause = (pause <= LIMIT_PAUSE).then(|| pause.unsigned_abs());
                        (unavailable(format!("its rate limit lasts until {until:.0}")), pause)
                    }
                    None if response.status >= 500 => (unavailable(response.complaint(path)), backoff),
                    None => return Ok(response),
                },
                Err(failure) if failure.status == Status::Blocked => (failure, backoff),
                Err(failure) => return Err(failure),
            };
            match pause.filter(|_| attempt < ATTEMPTS) {
                Some(pause) => self.cancel.sleep(pause)?,
                None => return Err(failure),
            }
            attempt += 1;
        }
    }

    fn send(&self, path: &str, body: Option<&Value>, flags: &[&str]) -> Result<Response> {
        let mut spec = Spec { folder: "/".into(), env: env::vars_os().collect(), ..Spec::default() };
        spec.env.retain(|name, _| !TERMINAL_VARIABLES.iter().any(|known| name == known));
        let args = ["api", path, "--include", "--hostname", &self.host];
        let mut spec = spec.running(&self.program, args.iter().chain(flags));
        let input = tempfile::NamedTempFile::new().doing("create a file in", &env::temp_dir())?;
        if let Some(body) = body {
            files::write(input.path(), body.to_string())?;
            spec.args.extend(["--input".into(), input.path().into()]);
        }
        let mut child = Child::spawn(&spec, Streams::Separate).doing("start", &self.program)?;
        child.close_stdin();
        let (deadline, mut stdout, mut stderr) = (Instant::now() + TIMEOUT, String::new(), String::new());
        let code = loop {
            match child.next(deadline, &self.cancel) {
                Output::Lines(_, _) if stdout.len() + stderr.len() > MAX_RESPONSE_BYTES => break 0,
                Output::Lines(Stream::Stdout, text) => stdout += &text,
                Output::Lines(Stream::Stderr, text) => stderr += &text,
                Output::Exited(code) => break code,
                Output::Deadline => return Err(unavailable("`gh` did not finish".into())),
                Output::Cancelled => return Err(HostError::Cancelled.into()),
            }
        };
        let said = format!("`gh` failed: {}", one_line(&stderr, 400));
        match Response::parse(&stdout) {
            // After a status of success, a failure means that the body is not whole. GraphQL's errors come so too.
            Some(response) if code == 0 || response.status >= 300 || path == "graphql" => Ok(response),
            _ if code == NEEDS_LOGIN || stderr.contains("unknown flag") => {
                Err(Failure::input(said, format!("run `gh auth login --hostname {}`", self.host)))
            }
            _ => Err(unavailable(said)),
        }
    }
}

fn unavailable(why: String) -> Failure {
    Failure::new(Status::Blocked, format!("GitHub cannot be used now: {why}"), Some("try again later".into()))
}

impl Response {
    /// Reads the output of `gh api --include`: "HTTP/2.0 200 OK\n", then headers that end in "\r\n", then the body.
    fn parse(output: &str) -> Option<Self> {
        let (head, body) = output.split_once("\r\n\r\n")?;
        let mut lines = head.lines();
        let status = lines.next()?.strip_prefix("HTTP/")?.split(' ').nth(1)?.parse().ok()?;
        let headers = lines.filter_map(|line| line.split_once(':'));
        let headers = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
        Some(Self { status, headers, body: body.to_owned() })
    }

    pub fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }

    /// Returns the body of a success. `what` names the request in a failure.
    pub fn json(&self, what: &str) -> Result<Value> {
        if !self.is_success() {
            let hint = match self.status {
                401 => "run `gh auth login`",
                403 | 404 => "check the name, and that `gh auth status` shows an account that may do this",
                _ => "fix that, and try again",
            };
            return Err(Failure::input(format!("GitHub refused {}", self.complaint(what)), hint));
        }
        serde_json::from_str(&self.body).map_err(|error| unavailable(format!("{what} is not JSON: {error}")))
    }

    /// An error is like `{"message": "Validation Failed", "errors": [{"code": "custom", "message": "…"}]}`.
    fn complaint(&self, what: &str) -> String {
        let body: Value = serde_json::from_str(&self.body).unwrap_or_default();
        let details = body["errors"].as_array().into_iter().flatten();
        let details = details.map(|error| error["message"].as_str().map_or(error.to_string(), str::to_owned));
        let words: Vec<_> = body["message"].as_str().map(str::to_owned).into_iter().chain(details).collect();
        one_line(&format!("{what} (HTTP {}) {}", self.status, words.join(": ")), 500)
    }

    /// A link is like `<https://api.github.com/repositories/1/issues?page=2>; rel="next"`.
    fn next_query(&self) -> Option<String> {
        let (before, _) = self.headers.get("link")?.split_once(r#">; rel="next""#)?;
        Some(before.rsplit('<').next()?.split_once('?')?.1.to_owned())
    }

    /// A limit comes as 403 or 429, and in GraphQL as 200 with an error.
    fn limit_ends(&self, now: Timestamp) -> Option<Timestamp> {
        let number = |name: &str| self.headers.get(name)?.parse::<i64>().ok();
        let is_used_up = number("x-ratelimit-remaining") == Some(0);
        let is_limited = match self.status {
            429 => true,
            403 => is_used_up || number("retry-after").is_some() || self.body.contains("rate limit"),
            200 => is_used_up && self.body.contains(r#""type":"RATE_LIMIT"#),
            _ => false,
        };
        let seconds = match (number("retry-after"), number("x-ratelimit-reset")) {
            (Some(seconds), _) => seconds,
            (None, Some(reset)) if is_used_up => reset.saturating_sub(now.as_second()).saturating_add(1),
            _ => LIMIT_PAUSE.as_secs(),
        };
        is_limited.then(|| now + SignedDuration::from_secs(seconds.clamp(1, 3700)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(status: u16, headers: &str, body: &str) -> Response {
        Response::parse(&format!("HTTP/2.0 {status} Word\nServer: x\r\n{headers}\r\n{body}")).unwrap()
    }

    #[test]
    fn a_limit_is_told_from_a_refusal_and_its_end_is_found() {
        let used_up = "X-Ratelimit-Remaining: 0\r\nX-Ratelimit-Reset: 1600\r\n";
        let plenty = "X-Ratelimit-Remaining: 9\r\nX-Ratelimit-Reset: 1600\r\n";
        for (status, headers, body, seconds) in [
            (403, used_up, "", Some(601)),
            (429, "Retry-After: 7\r\n", "", Some(7)),
            (403, plenty, "You have exceeded a secondary rate limit.", Some(60)),
            (200, used_up, r#"{"errors":[{"type":"RATE_LIMITED"}]}"#, Some(601)),
            (429, "Retry-After: 9223372036854775807\r\n", "", Some(3700)),
            (200, used_up, "[]", None),
            (403, plenty, "Must have push access", None),
        ] {
            let ends = response(status, headers, body).limit_ends(Timestamp::from_second(1000).unwrap());
            assert_eq!(ends.map(|at| at.as_second() - 1000), seconds, "{status} {headers} {body}");
        }
    }

    #[test]
    fn only_the_query_of_the_next_link_is_followed() {
        let links = "Link: <https://a.test/x?page=1>; rel=\"prev\", <https://b.test/y?l=a,b&after=Y3>; rel=\"next\"\r\n";
        assert_eq!(response(200, links, "[]").next_query().as_deref(), Some("l=a,b&after=Y3"));
        assert_eq!(
            response(200, "Link: <https://a.test/x?page=1>; rel=\"first\"\r\n", "").next_query(),
            None
        );
    }
}
