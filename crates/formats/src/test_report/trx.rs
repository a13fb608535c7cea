//! TRX, the report of `dotnet test`. Its results come before the definitions that say whose they are.

use std::{collections::HashMap, io::BufRead};

use vouchsafe_core::inventory::{Inventory, Runner, TestOutcome};

use super::{
    builder::{InventoryBuilder, MAX_TESTS},
    message::Message,
    xml::{self, Attributes, Piece},
};

struct Entry {
    definition: String,
    name: String,
    outcome: TestOutcome,
    message: String,
}

#[derive(Default)]
struct Reader {
    entries: Vec<Entry>,
    /// The class and the method of each definition, by its id.
    methods: HashMap<String, (String, String)>,
    definition: String,
    /// The text of the error that is being read.
    error: Option<String>,
    is_aborted: bool,
    is_trx: bool,
}

pub fn read(input: impl BufRead, runner: Runner, root: &str) -> Inventory {
    let (mut builder, mut reader) = (InventoryBuilder::new(runner), Reader::default());
    match xml::walk(input, |piece| reader.visit(piece, root)) {
        Err(what) => builder.gap(what),
        Ok(()) if !reader.is_trx => builder.gap("report holds no test run"),
        Ok(()) if reader.is_aborted => builder.gap("report says that the run broke off"),
        Ok(()) => {}
    }
    for entry in reader.entries {
        if entry.name.is_empty() {
            builder.gap("report holds a test without a name");
        } else {
            builder.record(
                id(&entry.name, reader.methods.get(&entry.definition)),
                entry.outcome,
                entry.message,
            );
        }
    }
    builder.finish()
}

impl Reader {
    fn visit(&mut self, piece: Piece, root: &str) {
        match piece {
            Piece::Start(name, attributes) => self.start(name, attributes),
            Piece::Text(text) => self.error.iter_mut().for_each(|error| xml::gather(error, text)),
            Piece::End("Message") => self.error.iter_mut().for_each(|error| error.push('\n')),
            Piece::End("ErrorInfo") => {
                if let Some((error, entry)) = self.error.take().zip(self.entries.last_mut()) {
                    entry.message = Message::of(&error.replace(&format!("{root}/"), ""));
                }
            }
            // xUnit repeats each failure here, in a line such as `[xUnit.net 00:00:00.31] Adds [FAIL]`.
            Piece::End("RunInfo") => {
                self.is_aborted |= self.error.take().is_some_and(|error| !error.contains("[FAIL]"));
            }
            Piece::End(_) => {}
        }
    }

    fn start(&mut self, name: &str, attributes: Attributes) {
        let get = |key| attributes.get(key).unwrap_or_default();
        match name {
            "TestRun" => self.is_trx = true,
            // One more than the builder takes makes it say that there are too many.
            "UnitTestResult" if self.entries.len() <= MAX_TESTS => {
                let outcome = match get("outcome").as_str() {
                    "Passed" | "Warning" => TestOutcome::Passed,
                    "NotExecuted" | "Inconclusive" | "Pending" => TestOutcome::Skipped,
                    _ => TestOutcome::Failed,
                };
                let (definition, name) = (get("testId"), get("testName"));
                self.entries.push(Entry { definition, name, outcome, message: String::new() });
            }
            "UnitTest" => self.definition = get("id"),
            "TestMethod" if self.methods.len() <= MAX_TESTS => {
                self.methods.insert(self.definition.clone(), (get("className"), get("name")));
            }
            "ErrorInfo" => self.error = Some(String::new()),
            "RunInfo" if get("outcome") == "Error" => self.error = Some(String::new()),
            "ResultSummary" => self.is_aborted |= ["Aborted", "Timeout"].contains(&get("outcome").as_str()),
            _ => {}
        }
    }
}

/// xUnit shows a test as `Shop.BillTests.Splits(total: 5)`, NUnit as `Splits(5)`, and any of them may show a title.
fn id(shown: &str, method: Option<&(String, String)>) -> String {
    let Some((class, method)) = method else { return shown.to_owned() };
    // Old versions of MSTest add the assembly, as in `Shop.BillTests, Shop, Version=1.0`.
    let class =
        if class.contains('(') { class.as_str() } else { class.split(',').next().unwrap_or_default() };
    let name = shown.strip_prefix(&format!("{class}.")).unwrap_or(shown);
    if name.starts_with(method.as_str()) {
        format!("{class}::{name}")
    } else {
        format!("{class}::{method} [{name}]")
    }
}
