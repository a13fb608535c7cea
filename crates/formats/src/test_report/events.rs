//! The lines of JSON that our probes write from inside Python and Node runners, one file to a process.

use serde::Deserialize;
use vouchsafe_core::inventory::{Inventory, Runner, TestOutcome, TestResult};

use super::{LineReader, builder::InventoryBuilder, message::Message, relative};

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Event {
    Start(Runner),
    /// Names the test that a report which stops here was waiting for.
    Running(String),
    Test(Test),
    Gap(String),
    End {},
}

#[derive(Deserialize)]
struct Test {
    /// The path is absolute.
    file: Option<String>,
    /// Its name within the file. It is empty for an entry that stands for all of it.
    name: String,
    line: Option<u32>,
    outcome: TestOutcome,
    #[serde(default)]
    message: String,
    #[serde(default)]
    retries: u32,
}

pub struct Events {
    root: String,
    builder: Option<InventoryBuilder>,
    running: Option<String>,
    ended: bool,
}

impl Events {
    /// `root` is the checkout's path, which differs between executions and so stays out of ids.
    pub fn new(root: &str) -> Self {
        Self { root: root.to_owned(), builder: None, running: None, ended: false }
    }
}

impl LineReader for Events {
    fn line(&mut self, line: &str) {
        match (serde_json::from_str(line), &mut self.builder) {
            (Ok(Event::Start(runner)), None) => self.builder = Some(InventoryBuilder::new(runner)),
            (_, None) => {}
            (Ok(Event::Running(name)), _) => self.running = Some(name),
            (Ok(Event::End {}), _) => self.ended = true,
            (Ok(Event::Gap(what)), Some(builder)) => {
                builder.gap(what.replace(&format!("{}/", self.root), ""))
            }
            (Ok(Event::Test(test)), Some(builder)) => {
                self.running = None;
                builder.add(test.result(builder.runner, &self.root));
            }
            (Ok(Event::Start(_)) | Err(_), Some(builder)) => builder.gap("left a damaged report"),
        }
    }

    fn finish(self: Box<Self>) -> Option<Inventory> {
        let mut builder = self.builder?;
        if !self.ended {
            let during = self.running.map(|test| format!(", during {test}")).unwrap_or_default();
            builder.gap(format!("stopped before the end of its run{during}"));
        }
        Some(builder.finish())
    }
}

impl Test {
    fn result(self, runner: Runner, root: &str) -> TestResult {
        let prefix = format!("{root}/");
        let file = self.file.as_deref().map(|file| relative(file, root).to_owned());
        let name = self.name.replace(&prefix, "");
        let id = match &file {
            Some(file) if name.is_empty() => file.clone(),
            Some(file) => format!("{file}::{name}"),
            None => name,
        };
        let message =
            Message::of(&self.message.replace(&format!("file://{prefix}"), "").replace(&prefix, ""));
        TestResult {
            id,
            runner,
            outcome: self.outcome,
            file,
            line: self.line,
            message,
            retries: self.retries,
            attachments: Vec::new(),
        }
    }
}
