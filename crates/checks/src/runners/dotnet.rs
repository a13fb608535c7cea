//! `dotnet test`, which is told to write TRX too. It says where it put the report of each project.

use std::{
    fs,
    path::{Path, PathBuf},
};

use vouchsafe_core::{
    inventory::{Inventory, Runner, TestResult},
    pattern,
};
use vouchsafe_formats::test_report::{decoded, merge, trx};
use vouchsafe_host::{
    error::Result,
    process::{Spec, Stream},
};

use super::support::{
    arguments::{has, subcommand},
    probes::{Probes, Relayed, leave_mark},
    reports::{open, root_of, text_of},
    runner::{Listener, TestRunner, function},
};

const RUNNER: Runner = Runner::new("dotnet test");
/// It starts the names of the reports that only we asked for.
const PREFIX: &str = "vouchsafe";

pub struct Dotnet;

impl TestRunner for Dotnet {
    fn id(&self) -> Runner {
        RUNNER
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        probes.relay("dotnet", Relayed { with: &["test"], unless: &["run", "new", "add", "build", "--"] });
        Ok(())
    }

    fn intercept(&self, call: &mut Spec, reports: &Path) -> Option<Box<dyn Listener>> {
        if !Path::new(&call.program).ends_with("dotnet")
            || has(&call.args, &["-t", "--list-tests", "-h", "--help"])
            || uses_testing_platform(&call.folder)
        {
            return None;
        }
        let (at, "test") = subcommand(&call.args, 0, &[])? else { return None };
        // This matches `trx`, `trx;LogFileName=a.trx` and `--logger:trx`.
        let is_trx = |arg: &str| pattern!(r"(?i)^(-[\w-]+[:=])?trx(;|$)").is_match(arg);
        if !call.args.iter().filter_map(|arg| arg.to_str()).any(is_trx) {
            // An assembly to test has to be the first argument, and what follows `--` is for the adapter.
            let end = (at..call.args.len()).find(|at| call.args[*at] == "--").unwrap_or(call.args.len());
            call.args.insert(end, format!("--logger:trx;LogFilePrefix={PREFIX}").into());
            leave_mark(reports);
        }
        Some(Box::new(Run { root: root_of(&call.folder), reports: Vec::new() }))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        let conditions: Vec<_> = names.iter().map(|name| format!("FullyQualifiedName~{name}")).collect();
        vec!["--filter".into(), conditions.join("|")]
    }

    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        function(test)
    }
}

/// Microsoft.Testing.Platform refuses `--logger`.
fn uses_testing_platform(folder: &Path) -> bool {
    let config = folder.ancestors().find_map(|folder| text_of(&folder.join("global.json")));
    config.is_some_and(|config| config.contains("Microsoft.Testing.Platform"))
}

struct Run {
    root: String,
    reports: Vec<Inventory>,
}

impl Listener for Run {
    fn line(&mut self, _stream: Stream, line: &str, shown: &mut String) {
        // The line is `Results File: /a/TestResults/b.trx`, in the user's language.
        let path = pattern!(r"^[^/]*: ?(/.*\.trx)\s*$").captures(line).map(|found| PathBuf::from(&found[1]));
        let Some((report, path)) = path.and_then(|path| Some((open(&path)?, path))) else {
            return shown.push_str(line);
        };
        self.reports.push(trx::read(decoded(report), RUNNER, &self.root));
        if path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(PREFIX.as_bytes())) {
            // The folder goes too, if it held nothing else.
            let _ = fs::remove_file(&path).and_then(|()| fs::remove_dir(path.with_file_name("")));
        } else {
            shown.push_str(line);
        }
    }

    fn finish(self: Box<Self>) -> Option<Inventory> {
        if self.reports.is_empty() { None } else { Some(merge(self.reports)) }
    }
}
