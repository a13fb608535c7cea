//! The events of `go test -json`.

use std::collections::{BTreeMap, HashMap};

use serde::Deserialize;
use vouchsafe_core::inventory::{Inventory, Runner, TestOutcome};

use super::{LineReader, builder::InventoryBuilder, message::Message};

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
pub struct Event {
    action: String,
    package: Option<String>,
    test: Option<String>,
    import_path: Option<String>,
    failed_build: Option<String>,
    /// What `go test -v` would have printed.
    pub output: Option<String>,
}

impl Event {
    pub fn parse(line: &str) -> Option<Self> {
        serde_json::from_str(line).ok()
    }
}

#[derive(Default)]
struct Package {
    running: BTreeMap<String, Message>,
    /// With `-count` above 1 a test ends several times. The worst result stands.
    ended: BTreeMap<String, (TestOutcome, String)>,
    output: Message,
}

#[derive(Default)]
pub struct Go {
    builder: Option<InventoryBuilder>,
    packages: BTreeMap<String, Package>,
    builds: HashMap<String, Message>,
}

impl Go {
    pub fn event(&mut self, event: &Event) {
        let builder = self.builder.get_or_insert_with(|| InventoryBuilder::new(Runner::GO));
        let output = event.output.as_deref().unwrap_or_default();
        let Some(name) = &event.package else {
            if let Some(build) = &event.import_path {
                self.builds.entry(build.clone()).or_default().push(output);
            }
            return;
        };
        let package = self.packages.entry(name.clone()).or_default();
        let outcome = match event.action.as_str() {
            "pass" => Some(TestOutcome::Passed),
            "fail" => Some(TestOutcome::Failed),
            "skip" => Some(TestOutcome::Skipped),
            _ => None,
        };
        match (&event.test, outcome) {
            (Some(test), _) if test.starts_with("Benchmark") => {}
            (Some(test), None) if event.action == "run" => {
                package.running.insert(test.clone(), Message::default());
            }
            (Some(test), None) => match package.running.get_mut(test) {
                Some(message) if !is_frame(output) => message.push(output),
                _ => {}
            },
            (Some(test), Some(outcome)) => {
                let message = package.running.remove(test).filter(|_| outcome != TestOutcome::Passed);
                let result = (outcome, message.map(Message::text).unwrap_or_default());
                if package.ended.get(test).is_none_or(|(earlier, _)| outcome > *earlier) {
                    package.ended.insert(test.clone(), result);
                }
            }
            (None, None) => package.output.push(output),
            (None, Some(outcome)) => {
                let package = self.packages.remove(name).unwrap_or_default();
                let build = event.failed_build.as_ref().and_then(|build| self.builds.remove(build));
                package.close(name, outcome.is_failure(), build, builder);
            }
        }
    }
}

/// Whether `output` only says that a test starts or ends.
fn is_frame(output: &str) -> bool {
    output.starts_with("=== ") || output.trim_start().starts_with("--- ")
}

impl Package {
    fn close(self, name: &str, failed: bool, build: Option<Message>, builder: &mut InventoryBuilder) {
        let explained =
            self.ended.values().any(|(outcome, _)| outcome.is_failure()) || !self.running.is_empty();
        for (test, (outcome, message)) in self.ended {
            // A panic ends the process, so the tests after it never start.
            if outcome.is_failure() && message.lines().any(|line| line.starts_with("panic: ")) {
                builder.gap(format!("stopped at a panic in {name}::{test}"));
            }
            builder.record(format!("{name}::{test}"), outcome, message);
        }
        for (test, message) in self.running {
            builder.gap(format!("stopped during {name}::{test}"));
            if failed {
                builder.record(format!("{name}::{test}"), TestOutcome::Failed, message.text());
            }
        }
        if failed && !explained {
            builder.record(name, TestOutcome::SetupError, build.unwrap_or(self.output).text());
        }
    }
}

impl LineReader for Go {
    fn line(&mut self, line: &str) {
        if let Some(event) = Event::parse(line) {
            self.event(&event);
        }
    }

    fn finish(self: Box<Self>) -> Option<Inventory> {
        let mut builder = self.builder.unwrap_or_else(|| InventoryBuilder::new(Runner::GO));
        for (name, package) in self.packages {
            builder.gap(format!("did not finish the package {name}"));
            package.close(&name, false, None, &mut builder);
        }
        Some(builder.finish())
    }
}
