//! `bun test`, which is told to write its JUnit report too.

use std::path::{Path, PathBuf};

use vouchsafe_core::inventory::{Inventory, Runner, TestOutcome};
use vouchsafe_formats::test_report::junit;
use vouchsafe_host::{error::Result, process::Spec};

use super::support::{
    arguments::{has, remove, subcommand, value},
    node,
    probes::{Probes, Relayed},
    report_file::ReportFile,
    reports::{from_root, open, text_of},
    runner::{Listener, TestRunner, any_of},
};

const RUNNER: Runner = Runner::new("bun test");

pub struct Bun;

impl TestRunner for Bun {
    fn id(&self) -> Runner {
        RUNNER
    }

    fn attach(&self, probes: &mut Probes) -> Result<()> {
        probes.relay(
            "bun",
            Relayed { with: &["test"], unless: &["run", "x", "build", "add", "--filter", "-F", "--"] },
        );
        Ok(())
    }

    fn intercept(&self, call: &mut Spec, reports: &Path) -> Option<Box<dyn Listener>> {
        if !Path::new(&call.program).ends_with("bun") || has(&call.args, &["-h", "--help"]) {
            return None;
        }
        let (at, "test") = subcommand(&call.args, 0, &[])? else { return None };
        // After these, `test` is the name of a script.
        if has(&call.args[..at], &["--filter", "--workspaces"]) {
            return None;
        }
        let folder = call.folder.join(value(&call.args, "--cwd").unwrap_or_default());
        let own = configured_report(&folder).or_else(|| value(&call.args, "--reporter-outfile"));
        if let Some(own) = own {
            return Some(ReportFile::at(own, &folder, read));
        }
        if value(&call.args, "--reporter").is_some_and(|reporter| reporter == "dots") {
            remove(&mut call.args, "--reporter");
            call.args.insert(at + 1, "--dots".into());
        }
        call.args.insert(at + 1, "--reporter=junit".into());
        Some(ReportFile::at(ReportFile::ask(call, at + 1, "--reporter-outfile", reports), &folder, read))
    }

    fn select(&self, names: &[&str]) -> Vec<String> {
        vec![format!("--test-name-pattern={}", any_of(names))]
    }

    fn linked_packages(&self, root: &Path) -> Vec<PathBuf> {
        node::linked_packages(root)
    }
}

/// It takes the place of one that the arguments name.
fn configured_report(folder: &Path) -> Option<String> {
    let config: toml::Table = text_of(&folder.join("bunfig.toml"))?.parse().ok()?;
    Some(config.get("test")?.get("reporter")?.get("junit")?.as_str()?.to_owned())
}

fn read(report: &Path, folder: &Path, root: &str) -> Option<Inventory> {
    let mut inventory = junit::read_named(open(report)?, RUNNER, root, |place| {
        let file = from_root(&folder.join(place.file), root);
        // The outermost suite is the file.
        let groups = place.suites.iter().skip(1).map(String::as_str);
        let id = match place.name {
            "(unhandled error)" => file.clone(),
            name => [&*file].into_iter().chain(groups).chain([name]).collect::<Vec<_>>().join("::"),
        };
        (Some(file), id)
    });
    for test in inventory.tests.iter_mut().filter(|test| test.file.as_ref() == Some(&test.id)) {
        test.outcome = TestOutcome::SetupError;
    }
    Some(inventory)
}
