//! `cargo test`, which reports only on its output.

use std::path::Path;

use vouchsafe_core::inventory::{Inventory, Runner, TestResult};
use vouchsafe_formats::test_report::{LineReader, libtest::Libtest};
use vouchsafe_host::{
    error::Result,
    process::{Spec, Stream, Streams},
};

use super::support::{
    probes::Probes,
    reports::without_ending,
    runner::{Listener, TestRunner, function},
    rust,
};

pub struct Cargo;

impl TestRunner for Cargo {
    fn id(&self) -> Runner {
        Runner::CARGO
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        rust::attach(probes);
        Ok(())
    }

    fn intercept(&self, call: &mut Spec, _reports: &Path) -> Option<Box<dyn Listener>> {
        let (at, "test" | "t") = rust::subcommand_of(call, 0)? else { return None };
        rust::name_every_test(&mut call.args, at);
        call.env.insert("CARGO_TERM_QUIET".into(), "false".into());
        Some(Box::<Libtest>::default())
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        ["--"].iter().chain(names).map(ToString::to_string).collect()
    }

    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        function(test)
    }
}

impl Listener for Libtest {
    /// Cargo names a target on stderr and its tests on stdout, so their order matters.
    fn streams(&self) -> Streams {
        Streams::Merged
    }

    fn line(&mut self, _stream: Stream, line: &str, shown: &mut String) {
        LineReader::line(self, without_ending(line));
        shown.push_str(line);
    }

    fn finish(self: Box<Self>) -> Option<Inventory> {
        LineReader::finish(self)
    }
}
