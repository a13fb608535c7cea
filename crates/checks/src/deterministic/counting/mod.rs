//! Runs a command so that the test runners it starts, behind whatever wrappers, report each test.
//!
//! The command's text is never changed. Its environment gains [`probes`], and each runner process leaves a
//! report in a folder that exists for this one execution.

mod collect;
mod named;
mod origin;
mod probes;
pub mod relay;

use std::{path::PathBuf, time::Duration};

use vouchsafe_core::{command::Exit, contract::ReportSource, inventory::Count};
use vouchsafe_host::{
    cancel::Cancel,
    error::Result,
    log::Log,
    process::{self, Spec},
    secrets::Secrets,
};

use self::{named::Named, probes::Probes};

pub(super) struct Request<'a> {
    /// The folder and the environment.
    pub surroundings: &'a Spec,
    pub command: &'a str,
    /// Where the contract says that the results are. Empty: wherever a known runner puts them.
    pub reports: &'a [ReportSource],
    /// Folders that hold other copies of the project, the user's checkout first.
    pub other_trees: &'a [PathBuf],
    /// Without them, only a report that the command writes itself is counted.
    pub probes: bool,
    pub timeout: Duration,
    pub cancel: &'a Cancel,
    pub secrets: &'a Secrets,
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
    let probes = Probes::lay_out(request, &root)?;
    let mut named = Named::before_the_run(request.reports, &root);
    let probe_folder = probes.folder().to_string_lossy().into_owned();
    let mut probed = false;
    let own_report = probes.own_report().to_string_lossy().into_owned();
    let exit =
        process::run(&probes.spec.shell(request.command), request.timeout, request.cancel, log, |line| {
            probed = probed || (line.contains(&probe_folder) && !line.contains(&own_report));
            named.hear(line);
        });
    let mut reports = collect::reports(&probes.reports(), &root);
    let mut foreign = collect::foreign_imports(&probes.reports());
    foreign.extend(origin::strays(&mut reports, &root, request.other_trees));
    probed |= !reports.is_empty() || probes.took_part();
    probed &= request.probes && foreign.is_empty() && !probes.mended_imports();

    if request.reports.is_empty() {
        reports.extend(named::read_all(&probes.own_report(), &root));
    } else {
        reports = named.after_the_run(&probes.own_report());
    }
    let count = if !reports.is_empty() || !foreign.is_empty() {
        Count::Counted(collect::merged(reports, foreign, request.secrets))
    } else if request.reports.is_empty() {
        Count::Uncounted("it started no test runner that can be counted".to_owned())
    } else {
        Count::Uncounted("the contract turns counting off".to_owned())
    };
    Ok(Outcome { exit, count, probed })
}
