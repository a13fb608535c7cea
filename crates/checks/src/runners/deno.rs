//! `deno test`, which is told to write its JUnit report too.

use std::{ffi::OsString, path::Path};

use vouchsafe_core::{
    inventory::{Inventory, Runner, TestResult, without_number},
    shell,
    text::plain_json,
};
use vouchsafe_formats::test_report::junit;
use vouchsafe_host::{error::Result, process::Spec};

use super::support::{
    arguments::{has, subcommand, value},
    probes::{Probes, Relayed},
    report_file::ReportFile,
    reports::{from_root, open, text_of},
    runner::{Listener, TestRunner, any_of},
};

const RUNNER: Runner = Runner::new("deno test");

pub struct Deno;

impl TestRunner for Deno {
    fn id(&self) -> Runner {
        RUNNER
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        probes.relay("deno", Relayed { with: &["test", "task"], unless: &["run", "--"] });
        Ok(())
    }

    fn intercept(&self, call: &mut Spec, reports: &Path) -> Option<Box<dyn Listener>> {
        if !Path::new(&call.program).ends_with("deno") {
            return None;
        }
        let start = call.folder.clone();
        let (at, folder, args) = match subcommand(&call.args, 0, &[])? {
            (at, "test") => (at, &*start, call.args.clone()),
            (at, "task") => {
                // A task's `deno` is not looked up on PATH, but its last command gets the arguments after its name.
                let (folder, mut args) = last_command(&start, call.args.get(at + 1)?.to_str()?)?;
                if args.first()? != "deno" || args.get(1)? != "test" || has(&args, &["--"]) {
                    return None;
                }
                args.extend_from_slice(&call.args[at + 2..]);
                (at + 1, folder, args)
            }
            _ => return None,
        };
        if has(&args, &["--no-run", "-h", "--help"]) {
            return None;
        }
        let report = match value(&args, "--junit-path") {
            Some(own) => own.into(),
            None => ReportFile::ask(call, at + 1, "--junit-path", reports),
        };
        Some(ReportFile::at(report, folder, read))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec![format!("--filter=/{}/", any_of(names))]
    }

    /// A step cannot be run without its test.
    fn declared_name<'t>(&self, test: &'t TestResult) -> &'t str {
        without_number(&test.id).split("::").nth(usize::from(test.file.is_some())).unwrap_or_default()
    }
}

/// The folder in which a task runs, and the words of its last command. `None` if the task changes its folder.
fn last_command<'a>(start: &'a Path, task: &str) -> Option<(&'a Path, Vec<OsString>)> {
    let config_in =
        |folder: &Path| ["deno.json", "deno.jsonc"].iter().find_map(|name| text_of(&folder.join(name)));
    let (folder, config) = start.ancestors().find_map(|folder| Some((folder, config_in(folder)?)))?;
    let config: serde_json::Value = serde_json::from_str(&plain_json(&config)).ok()?;
    let task = config.get("tasks")?.get(task)?;
    let mut calls = shell::calls(task.get("command").unwrap_or(task).as_str()?);
    if calls.iter().any(|call| call.program() == Some("cd")) {
        return None;
    }
    Some((folder, calls.pop()?.words.into_iter().map(OsString::from).collect()))
}

fn read(report: &Path, folder: &Path, root: &str) -> Option<Inventory> {
    Some(junit::read_named(open(report)?, RUNNER, root, |place| {
        // A step that a library declares has the library's address, with its version, in place of a file.
        let name = place.name.replace(" > ", "::");
        if !place.class.starts_with('.') {
            return (None, name);
        }
        let file = from_root(&folder.join(place.class), root);
        (Some(file.clone()), format!("{file}::{name}"))
    }))
}
