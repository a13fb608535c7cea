//! `cargo nextest run`, whose status lines are read from its stderr.

use std::path::Path;

use vouchsafe_core::inventory::{Inventory, Runner, TestResult};
use vouchsafe_formats::test_report::{LineReader, nextest};
use vouchsafe_host::{
    error::Result,
    process::{Spec, Stream},
};

use super::support::{
    arguments::has,
    probes::Probes,
    reports::without_ending,
    runner::{Listener, TestRunner, function},
    rust,
};

const SHOW_EVERYTHING: [(&str, &str); 3] = [
    ("NEXTEST_STATUS_LEVEL", "all"),
    ("NEXTEST_SUCCESS_OUTPUT", "immediate"),
    ("NEXTEST_FAILURE_OUTPUT", "immediate"),
];

pub struct Nextest;

impl TestRunner for Nextest {
    fn id(&self) -> Runner {
        Runner::NEXTEST
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        rust::attach(probes);
        Ok(())
    }

    fn intercept(&self, call: &mut Spec, _reports: &Path) -> Option<Box<dyn Listener>> {
        let (at, "nextest") = rust::subcommand_of(call, 0)? else { return None };
        let (at, "run" | "r") = rust::subcommand_of(call, at + 1)? else { return None };
        let shows_passes = has(&call.args, &["--success-output"]);
        rust::name_every_test(&mut call.args, at);
        call.env.extend(SHOW_EVERYTHING.map(|(name, value)| (name.into(), value.into())));
        Some(Box::new(Run { reader: Box::default(), shows_passes }))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        names.iter().map(ToString::to_string).collect()
    }

    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        function(test)
    }
}

struct Run {
    reader: Box<nextest::Nextest>,
    /// The command itself asked for the output of passing tests.
    shows_passes: bool,
}

impl Listener for Run {
    fn line(&mut self, stream: Stream, line: &str, shown: &mut String) {
        if stream == Stream::Stderr {
            self.reader.line(without_ending(line));
            if !self.shows_passes && self.reader.is_quoting_a_pass(without_ending(line)) {
                return;
            }
        }
        shown.push_str(line);
    }

    fn finish(self: Box<Self>) -> Option<Inventory> {
        self.reader.finish()
    }
}
