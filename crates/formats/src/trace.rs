//! Reads Playwright's `trace.zip`, which shows what a browser test really did.

use std::io::{BufRead, BufReader, Read, Seek};

use serde_json::Value;
use url::Url;
use vouchsafe_core::{text::one_line, web::Contact};
use zip::ZipArchive;

use crate::error::ReadError;

/// One unpacked entry may be this large.
const MAX_BYTES: u64 = 128 << 20;
const MAX_LISTED: usize = 20;
const INPUTS: &[&str] = &[
    "click",
    "dblclick",
    "tap",
    "fill",
    "type",
    "press",
    "check",
    "uncheck",
    "selectOption",
    "setInputFiles",
    "dragAndDrop",
    "hover",
    "focus",
    "dispatchEvent",
    "keyboardPress",
    "keyboardType",
    "keyboardDown",
    "keyboardInsertText",
    "mouseClick",
    "mouseDown",
    "mouseWheel",
    "touchscreenTap",
];
const READINGS: &[&str] = &[
    "expect",
    "waitForSelector",
    "waitForFunction",
    "textContent",
    "innerText",
    "innerHTML",
    "inputValue",
    "getAttribute",
    "isVisible",
    "isHidden",
    "isChecked",
    "queryCount",
    "content",
    "title",
    "ariaSnapshot",
];

/// Times are in milliseconds, on one clock.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    inputs: Vec<f64>,
    /// Some input was text, so there is something new to keep.
    typed: bool,
    /// These are the times of reloads, and of visits to an address.
    loads: Vec<f64>,
    readings: Vec<f64>,
    /// These are the times of requests to the application, other than reads, that it did not refuse and no mock
    /// answered.
    writes: Vec<f64>,
    /// These are the same, for signing in. They count as the change only if there is no other.
    sign_ins: Vec<f64>,
    /// The hosts that pages were loaded from.
    hosts: Vec<String>,
    /// The application's requests that a route mock answered, as `METHOD /path`.
    pub mocked: Vec<String>,
    /// Console errors and uncaught exceptions.
    pub errors: Vec<String>,
    /// A script ran in the page, or a box was read: numbers about it may be measurements.
    pub measured: bool,
    /// This is the last picture of the page, with its file's extension.
    pub last_frame: Option<(Vec<u8>, String)>,
}

/// Why a test does not show that data persists.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Doubt {
    Mocked,
    NothingSent,
    NeverReloaded,
    NothingReadAfterReload,
}

impl Trace {
    pub fn contact(&self) -> Contact {
        match (self.hosts.is_empty(), self.inputs.is_empty()) {
            (true, _) => Contact::Source,
            (false, true) => Contact::Rendered,
            (false, false) => Contact::Exercised,
        }
    }

    pub fn doubt_of_persistence(&self) -> Option<Doubt> {
        let first =
            |times: &[f64], after: f64| times.iter().copied().filter(|time| *time > after).reduce(f64::min);
        let changed = match first(&self.inputs, -1.0) {
            // A test that only looks has data from elsewhere, which has to outlast its first visit.
            None => first(&self.writes, -1.0).or(first(&self.loads, -1.0)),
            // What was sent before any input only set the scene, as a reset of the database does.
            Some(input) => first(&self.writes, input)
                .or(first(&self.sign_ins, input))
                .or((!self.typed && !self.writes.is_empty()).then_some(input)),
        };
        if !self.mocked.is_empty() {
            return Some(Doubt::Mocked);
        }
        let Some(changed) = changed else { return Some(Doubt::NothingSent) };
        // A request can leave a moment after the reload that follows it was called.
        let cause =
            self.inputs.iter().copied().filter(|time| *time <= changed).reduce(f64::max).unwrap_or(changed);
        let Some(reloaded) = first(&self.loads, cause) else { return Some(Doubt::NeverReloaded) };
        first(&self.readings, reloaded).is_none().then_some(Doubt::NothingReadAfterReload)
    }

    fn take_event(&mut self, event: &Value, last_frame: &mut (f64, String)) {
        let text = |pointer: &str| event.pointer(pointer).and_then(Value::as_str).unwrap_or("");
        let time = event["startTime"].as_f64().or(event["timestamp"].as_f64()).unwrap_or(0.0);
        match (text("/type"), text("/method")) {
            ("before", method) if INPUTS.contains(&method) => {
                self.inputs.push(time);
                self.typed |= ["fill", "type", "keyboardType", "keyboardInsertText"].contains(&method);
            }
            ("before", "reload" | "goto") => self.loads.push(time),
            ("before", method) if READINGS.contains(&method) || text("/apiName").starts_with("expect") => {
                self.readings.push(time)
            }
            ("before", method) if method.starts_with("eval") || method == "boundingBox" => {
                self.measured = true;
                self.readings.push(time);
            }
            // What is sent through a socket is not recorded, so it may be a write.
            ("event", "webSocket") => self.writes.push(event["time"].as_f64().unwrap_or(0.0)),
            ("event", "pageError") => {
                list(&mut self.errors, format!("uncaught: {}", text("/params/error/error/message")))
            }
            ("console", _) if text("/messageType") == "error" => {
                list(&mut self.errors, text("/text").to_owned())
            }
            ("screencast-frame", _) if time >= last_frame.0 => {
                let older_layout = || format!("resources/{}", text("/sha1"));
                *last_frame = (time, event["file"].as_str().map_or_else(older_layout, str::to_owned));
            }
            _ => {}
        }
    }

    fn take_requests(&mut self, requests: &[Request]) {
        let pages = requests
            .iter()
            .filter(|request| request.kind == "document" || request.kind.is_empty() && request.is_html);
        self.hosts = pages.map(|page| page.host.clone()).collect();
        let is_own = |request: &&Request| {
            self.hosts.contains(&request.host)
                || ["127.0.0.1", "localhost", "[::1]"].contains(&&*request.host)
        };
        for request in requests.iter().filter(is_own) {
            let is_asset =
                ["image", "font", "media", "stylesheet", "script"].contains(&request.kind.as_str());
            let is_write =
                request.kind == "websocket" || !["GET", "HEAD", "OPTIONS"].contains(&request.method.as_str());
            if request.is_mocked && !is_asset {
                list(&mut self.mocked, format!("{} {}", request.method, request.path));
            } else if is_write && !request.is_refused {
                let times = if request.is_sign_in() { &mut self.sign_ins } else { &mut self.writes };
                times.push(request.time);
            }
        }
    }
}

fn list(items: &mut Vec<String>, item: String) {
    let item = one_line(&item, 300);
    if items.len() < MAX_LISTED && !items.contains(&item) {
        items.push(item);
    }
}

struct Request {
    time: f64,
    method: String,
    host: String,
    path: String,
    kind: String,
    is_html: bool,
    is_mocked: bool,
    is_refused: bool,
}

impl Request {
    fn is_sign_in(&self) -> bool {
        const WORDS: [&str; 7] = ["login", "signin", "auth", "oauth", "session", "sessions", "token"];
        let path = self.path.to_lowercase().replace(['-', '_'], "");
        path.split(['/', '.']).any(|part| WORDS.contains(&part))
    }

    fn of(entry: &Value) -> Option<Self> {
        let url = Url::parse(entry["request"]["url"].as_str()?).ok()?;
        Some(Self {
            time: entry["_monotonicTime"].as_f64()?,
            method: entry["request"]["method"].as_str()?.to_owned(),
            host: url.host_str()?.to_owned(),
            path: url.path().to_owned(),
            kind: entry["_resourceType"].as_str().unwrap_or("").to_owned(),
            is_html: entry["response"]["content"]["mimeType"]
                .as_str()
                .is_some_and(|kind| kind.contains("html")),
            is_mocked: entry["_wasFulfilled"] == true,
            is_refused: entry["response"]["status"].as_i64().is_some_and(|status| status >= 400),
        })
    }
}

pub fn read(input: impl Read + Seek) -> Result<Trace, ReadError> {
    let unreadable =
        |error: &dyn std::fmt::Display| ReadError::new(format!("the trace cannot be read: {error}"));
    let mut archive = ZipArchive::new(input).map_err(|error| unreadable(&error))?;
    let (mut trace, mut requests, mut last_frame) = (Trace::default(), Vec::new(), (0.0, String::new()));
    for index in 0..archive.len() {
        let entry = archive.by_index(index).map_err(|error| unreadable(&error))?;
        let is_network = entry.name_raw().ends_with(b".network");
        if !is_network && !entry.name_raw().ends_with(b".trace") {
            continue;
        }
        for line in BufReader::new(entry.take(MAX_BYTES)).split(b'\n') {
            let line = line.map_err(|error| unreadable(&error))?;
            // Snapshots of the page are most of a trace, and are of no use here.
            if line.starts_with(br#"{"type":"frame-snapshot""#) {
                continue;
            }
            match serde_json::from_slice::<Value>(&line) {
                Ok(event) if is_network => requests.extend(Request::of(&event["snapshot"])),
                Ok(event) => trace.take_event(&event, &mut last_frame),
                Err(_) => {}
            }
        }
    }
    trace.take_requests(&requests);
    let mut picture = Vec::new();
    if archive
        .by_name(&last_frame.1)
        .is_ok_and(|entry| entry.take(MAX_BYTES).read_to_end(&mut picture).is_ok())
    {
        let ending = ["webp", "png"].into_iter().find(|ending| last_frame.1.ends_with(ending));
        trace.last_frame = Some((picture, ending.unwrap_or("jpeg").to_owned()));
    }
    Ok(trace)
}

#[cfg(test)]
mod tests {
    use std::io::{Cursor, Write};

    use serde_json::json;
    use zip::{ZipWriter, write::SimpleFileOptions};

    use super::*;

    /// Each step is a call's method, or a request: `METHOD URL`, with `!` before it if a mock answered.
    /// A URL that ends in `missing` is answered with 404.
    fn trace(steps: &[&str]) -> Trace {
        let (mut calls, mut network) = (String::new(), String::new());
        for (time, step) in ["goto", "GET http://app.test/"].iter().chain(steps).enumerate() {
            if let Some((method, url)) = step.trim_start_matches('!').split_once(' ') {
                let kind = if url.ends_with('/') { "document" } else { "fetch" };
                let entry = json!({"request": {"method": method, "url": url}, "_monotonicTime": time,
                    "response": {"status": if url.ends_with("missing") { 404 } else { 200 }},
                    "_resourceType": kind, "_wasFulfilled": step.starts_with('!')});
                network += &format!("{}\n", json!({"snapshot": entry}));
            } else {
                calls += &format!("{}\n", json!({"type": "before", "method": step, "startTime": time}));
            }
        }
        let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
        for (name, text) in [("0-trace.trace", calls), ("0-trace.network", network)] {
            archive.start_file(name, SimpleFileOptions::default()).unwrap();
            archive.write_all(text.as_bytes()).unwrap();
        }
        read(archive.finish().unwrap()).unwrap()
    }

    #[test]
    fn persistence_needs_a_real_write_a_reload_and_a_look() {
        const SAVE: &str = "POST http://app.test:81/notes";
        const RESET: &str = "POST http://app.test/reset";
        const SIGN_IN: &str = "POST http://app.test/api/sign-in";
        for (steps, doubt) in [
            (&["click", SAVE, "reload", "expect"][..], None),
            (&["click", "reload", SAVE, "expect"], None),
            (&["click", SAVE, "!POST https://stats.example/hit", "goto", "innerText"], None),
            (&["reload", "expect"], None),
            (&["click", SAVE, "reload", "!GET http://app.test/notes?all", "expect"], Some(Doubt::Mocked)),
            (&[SAVE, "goto", "click", "reload", "expect"], None),
            (&["fill", SIGN_IN, "reload", "expect"], None),
            (&["click", "reload", "expect"], Some(Doubt::NothingSent)),
            (&[RESET, "goto", "fill", "reload", "expect"], Some(Doubt::NothingSent)),
            (&["fill", "POST http://app.test/missing", "reload", "expect"], Some(Doubt::NothingSent)),
            (&[RESET, "goto", "fill", SAVE, "expect"], Some(Doubt::NeverReloaded)),
            (&["fill", SIGN_IN, "goto", "fill", SAVE, "expect"], Some(Doubt::NeverReloaded)),
            (&["reload", "click", SAVE, "expect"], Some(Doubt::NeverReloaded)),
            (&["click", SAVE, "expect", "reload"], Some(Doubt::NothingReadAfterReload)),
        ] {
            assert_eq!(trace(steps).doubt_of_persistence(), doubt, "{steps:?}");
        }
    }

    #[test]
    fn contact_comes_from_what_happened() {
        assert_eq!(
            (trace(&[]).contact(), trace(&["fill"]).contact()),
            (Contact::Rendered, Contact::Exercised)
        );
        assert!(read(Cursor::new(b"no archive")).is_err());
    }
}
