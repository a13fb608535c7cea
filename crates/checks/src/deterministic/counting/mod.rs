//! Runs a command so that the test runners it starts, behind whatever wrappers, report each test.
//!
//! The command's text is never changed. Its environment gains probes, and each runner process leaves a report in a
//! folder that exists for this one execution.

mod left;
mod named;
mod origin;
pub mod relay;

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use vouchsafe_core::{
    command::Exit,
    contract::ReportSource,
    inventory::{Count, Inventory},
    toolchain::Toolchains,
};
use vouchsafe_formats::test_report::{events::Events, merge};
use vouchsafe_host::{
    cancel::Cancel,
    error::Result,
    log::Log,
    outline::Outline,
    process::{self, Spec},
    secrets::Secrets,
};

pub(super) use self::named::matching;
use self::{left::Left, named::Named};
use crate::runners::{
    self,
    support::{
        probes::{ONLY, Probes},
        python,
        reports::{files_in, open, read_lines},
    },
};

pub(super) struct Request<'a> {
    /// The folder and the environment.
    pub surroundings: &'a Spec,
    pub outline: &'a Outline,
    pub command: &'a str,
    /// Where the contract says that the results are. If it is empty, the runners are asked.
    pub reports: &'a [ReportSource],
    /// Folders that hold other copies of the project, the user's checkout first.
    pub other_trees: &'a [PathBuf],
    /// Without them, only a report that the command writes itself is counted.
    pub probes: bool,
    /// The declared names of the tests to run. If it is empty, all are run.
    pub only: &'a [&'a str],
    pub timeout: Duration,
    pub cancel: &'a Cancel,
    pub secrets: &'a Secrets,
    pub toolchains: &'a Toolchains,
}

pub(super) struct Outcome {
    pub exit: Exit,
    pub count: Count,
    /// A probe could be why the command failed, and a run without them would test the same code.
    pub probed: bool,
}

pub(super) fn run(request: &Request, log: &mut Log) -> Result<Outcome> {
    let root =
        request.surroundings.folder.canonicalize().unwrap_or_else(|_| request.surroundings.folder.clone());
    let probes = attach(request, &root)?;
    let mut named = Named::before_the_run(request.reports, &root, request.toolchains);
    let left =
        request.reports.is_empty().then(|| Left::before_the_run(&root, request.toolchains, request.outline));
    let probe_folder = probes.folder().to_string_lossy().into_owned();
    let mut probed = false;
    let own_report = probes.own_report().to_string_lossy().into_owned();
    let exit =
        process::run(&probes.spec.shell(request.command), request.timeout, request.cancel, log, |line| {
            probed = probed || (line.contains(&probe_folder) && !line.contains(&own_report));
            named.read_output(line);
        });
    let mut reports = read_reports(&probes.reports(), &root.to_string_lossy());
    let mut foreign = python::foreign_imports(&probes);
    foreign.extend(origin::foreign_places(&mut reports, request.toolchains, &root, request.other_trees));
    probed |= !reports.is_empty() || probes.took_part();
    probed &= request.probes && foreign.is_empty() && !python::redirected_imports(&probes);

    if let Some(left) = left {
        // The relay may have read one of them already.
        let mut left = left.after_the_run();
        left.retain(|report| !reports.contains(report));
        reports.extend(left);
        reports.extend(named.read_all(&probes.own_report()));
    } else {
        reports = named.after_the_run(&probes.own_report());
    }
    tracing::debug!(%exit, reports = reports.len(), foreign = foreign.len(), probed, "the command ended");
    let count = if !reports.is_empty() || !foreign.is_empty() {
        Count::Counted(merged(reports, foreign, request.secrets))
    } else if request.reports.is_empty() {
        Count::Uncounted("it started no test runner that can be counted".to_owned())
    } else {
        Count::Uncounted("the contract turns counting off".to_owned())
    };
    Ok(Outcome { exit, count, probed })
}

fn attach(request: &Request, root: &Path) -> Result<Probes> {
    let mut probes = Probes::new(request.surroundings)?;
    let variables = request.toolchains.iter().flat_map(|toolchain| &toolchain.check_env);
    probes.spec.env.extend(variables.map(|(name, value)| (name.into(), value.into())));
    if !request.probes {
        return Ok(probes);
    }
    python::attach(&mut probes, request.toolchains, root, request.other_trees)?;
    // Where the contract names reports, the runners keep exactly the reporters that it relies on.
    if request.reports.is_empty() {
        runners::ALL.iter().try_for_each(|runner| runner.attach(&mut probes))?;
    }
    if !request.only.is_empty() {
        let names = probes.write("only.json", serde_json::json!(request.only).to_string())?;
        probes.spec.env.insert(ONLY.into(), names.into());
    }
    probes.finish()?;
    Ok(probes)
}

fn read_reports(folder: &Path, root: &str) -> Vec<Inventory> {
    let read = |path: &PathBuf| match path.extension().and_then(|ending| ending.to_str()) {
        Some("events") => read_lines(open(path)?, Box::new(Events::new(root))),
        Some(relay::EXTENSION) => serde_json::from_reader(open(path)?).ok(),
        _ => runners::ALL.iter().find_map(|runner| runner.read(path, root)),
    };
    files_in(folder).iter().filter_map(read).collect()
}

fn merged(reports: Vec<Inventory>, foreign_imports: Vec<String>, secrets: &Secrets) -> Inventory {
    let mut inventory =
        merge(reports.into_iter().chain([Inventory { foreign_imports, ..Inventory::default() }]));
    for test in &mut inventory.tests {
        secrets.mask_id(&mut test.id);
        secrets.mask(&mut test.message);
    }
    secrets.mask(&mut inventory.gaps);
    inventory
}
