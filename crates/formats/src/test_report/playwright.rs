//! Playwright's JSON report.

use std::io::Read;

use serde::Deserialize;
use vouchsafe_core::inventory::{Inventory, Runner, TestOutcome, TestResult};

use super::{builder::InventoryBuilder, message::Message, relative};

#[derive(Deserialize)]
struct Report {
    config: Config,
    suites: Vec<Suite>,
    /// Files that did not load show nowhere else.
    #[serde(default)]
    errors: Vec<Error>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Config {
    root_dir: String,
    #[serde(default)]
    update_snapshots: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Suite {
    title: String,
    specs: Vec<Spec>,
    suites: Vec<Suite>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    title: String,
    file: String,
    line: Option<u32>,
    tests: Vec<Test>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Test {
    project_name: String,
    expected_status: String,
    status: String,
    results: Vec<Attempt>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Attempt {
    status: String,
    error: Option<Error>,
    attachments: Vec<Attachment>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Attachment {
    name: String,
    content_type: String,
    path: Option<std::path::PathBuf>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Error {
    message: String,
    location: Option<Location>,
}

#[derive(Deserialize)]
struct Location {
    file: String,
}

pub fn read(input: impl Read, root: &str) -> Inventory {
    let mut builder = InventoryBuilder::new(Runner::PLAYWRIGHT);
    match serde_json::from_reader::<_, Report>(input) {
        Ok(report) => {
            let folder = format!("{}/", report.config.root_dir);
            for file in &report.suites {
                let path = format!("{folder}{}", file.title);
                read_suite(
                    file,
                    relative(&path, root),
                    &|file| relative(&format!("{folder}{file}"), root).to_owned(),
                    &mut builder,
                );
            }
            if matches!(report.config.update_snapshots.as_str(), "all" | "changed") {
                builder.gap("was told to rewrite its snapshot baselines, so it compared nothing with them");
            }
            // An empty suite is no test that fails.
            for error in
                report.errors.iter().filter(|error| !error.message.starts_with("Error: No tests found"))
            {
                let id = error.location.as_ref().map_or("(run)", |location| relative(&location.file, root));
                builder.record(
                    id,
                    TestOutcome::SetupError,
                    Message::of(&error.message.replace(&format!("{root}/"), "")),
                );
            }
        }
        Err(_) => builder.gap("stopped before the end of its run"),
    }
    builder.finish()
}

fn read_suite(suite: &Suite, prefix: &str, locate: &dyn Fn(&str) -> String, builder: &mut InventoryBuilder) {
    for (spec, test) in suite.specs.iter().flat_map(|spec| spec.tests.iter().map(move |test| (spec, test))) {
        let project =
            if test.project_name.is_empty() { String::new() } else { format!(" [{}]", test.project_name) };
        let id = format!("{prefix}::{}{project}", spec.title);
        let error = test.results.iter().find_map(|attempt| attempt.error.as_ref());
        let mut message = error.map(|error| Message::of(&error.message)).unwrap_or_default();
        let outcome = match (test.status.as_str(), test.expected_status.as_str()) {
            ("expected" | "flaky", "passed") => TestOutcome::Passed,
            ("expected" | "flaky", _) => {
                message = "expected to fail".to_owned();
                TestOutcome::Skipped
            }
            ("skipped", _) => TestOutcome::Skipped,
            _ => TestOutcome::Failed,
        };
        if test.results.iter().any(|attempt| attempt.status == "interrupted") {
            builder.gap(format!("stopped during {id}"));
        }
        let retries = u32::try_from(test.results.len().saturating_sub(1)).unwrap_or(u32::MAX);
        let attached = test.results.last().into_iter().flat_map(|attempt| &attempt.attachments);
        let attached = attached.filter(|file| {
            file.name == "trace" || ["image/png", "image/jpeg"].contains(&&*file.content_type)
        });
        let attachments = attached.filter_map(|file| file.path.clone()).collect();
        let result = TestResult { attachments, ..TestResult::new(Runner::PLAYWRIGHT, id, outcome) };
        builder.add(TestResult {
            file: Some(locate(&spec.file)),
            line: spec.line,
            message,
            retries,
            ..result
        });
    }
    for inner in &suite.suites {
        read_suite(inner, &format!("{prefix}::{}", inner.title), locate, builder);
    }
}
