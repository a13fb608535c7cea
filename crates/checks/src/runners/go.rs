//! `go test`, which is run with `-json`. The command still sees the output that it asked for.

use std::{env, ffi::OsString, path::Path};

use vouchsafe_core::inventory::{Inventory, Runner, TestResult};
use vouchsafe_formats::test_report::{LineReader, go};
use vouchsafe_host::{
    error::Result,
    process::{Spec, Stream},
};

use super::support::{
    arguments::{has, subcommand},
    probes::{Probes, Relayed, STOP_EARLY},
    reports::without_ending,
    runner::{Listener, TestRunner, any_of, function},
};

/// The starts of the lines that only `-v` shows.
const VERBOSE_LINES: [&str; 4] = ["=== ", "--- PASS", "--- SKIP", "PASS\n"];

pub struct Go;

impl TestRunner for Go {
    fn id(&self) -> Runner {
        Runner::GO
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        probes.relay("go", Relayed { with: &["test"], unless: &["run", "build", "install", "--"] });
        Ok(())
    }

    fn intercept(&self, call: &mut Spec, _reports: &Path) -> Option<Box<dyn Listener>> {
        if !Path::new(&call.program).ends_with("go") {
            return None;
        }
        let args = &mut call.args;
        let (at, "test") = subcommand(args, 0, &["-C"])? else { return None };
        let only_builds =
            args.iter().filter_map(|arg| arg.to_str()).any(|arg| arg == "^$" || arg.ends_with("-run=^$"));
        if only_builds || has(args, &["-c", "-n", "-list", "-fuzz", "-h", "-help", "--help"]) {
            return None;
        }
        let flags: Vec<OsString> =
            env::var("GOFLAGS").unwrap_or_default().split(' ').map(Into::into).chain(args.clone()).collect();
        // `-C` has to come first. `-count` turns the cache of results off, and the command's own count follows it.
        let after_folder = match args.get(at + 1).and_then(|arg| arg.to_str()) {
            Some("-C") => args.len().min(at + 3),
            Some(arg) if arg.starts_with("-C=") => at + 2,
            _ => at + 1,
        };
        args.splice(after_folder..after_folder, ["-json".into(), "-count=1".into()]);
        if env::var_os(STOP_EARLY).is_some() {
            args.insert(after_folder, "-failfast".into());
        }
        Some(Box::new(Run {
            reader: Box::default(),
            runs_benchmarks: has(args, &["-bench", "--bench"]),
            wants_json: has(&flags, &["-json", "--json"]),
            is_verbose: has(&flags, &["-v", "--v", "-test.v"]),
        }))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec!["-run".into(), format!("^({})$", any_of(names))]
    }

    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        function(test)
    }
}

struct Run {
    reader: Box<go::Go>,
    /// A run of benchmarks needs no tests.
    runs_benchmarks: bool,
    wants_json: bool,
    is_verbose: bool,
}

impl Listener for Run {
    fn line(&mut self, stream: Stream, line: &str, shown: &mut String) {
        let event = if stream == Stream::Stdout { go::Event::parse(without_ending(line)) } else { None };
        let Some(event) = event else { return shown.push_str(line) };
        self.reader.event(&event);
        let output = event.output.unwrap_or_default();
        if self.wants_json {
            shown.push_str(line);
        } else if self.is_verbose || !VERBOSE_LINES.iter().any(|start| output.trim_start().starts_with(start))
        {
            shown.push_str(&output);
        }
    }

    fn finish(self: Box<Self>) -> Option<Inventory> {
        let report = self.reader.finish()?;
        let ran_only_benchmarks = self.runs_benchmarks && report.tests.is_empty() && report.is_complete();
        (!ran_only_benchmarks).then_some(report)
    }
}
