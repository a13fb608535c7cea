//! The one place that decides why a command failed, and whose fault that is. The wording is in `obstacles`.
//!
//! Output only suggests a cause. The base decides: what failed there for the same cause is not the work's doing.

mod denial;
mod paths;
mod variables;

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    command::{CommandRun, Exit, FailureCause},
    contract::ReportSource,
    encoding,
    inventory::{Inventory, Runner},
    pattern,
    text::file_name,
    toolchain::{FileKind, Toolchains},
};
use vouchsafe_formats::dependencies::declared_in;
use vouchsafe_host::{error::Result, files, project_secrets::is_dotenv, site::NotReady};

use super::{counting, execution::Job};
use crate::{
    CheckContext,
    environment::{certain_calls, is_installed_kind, is_promised},
    output::pieces,
    runners::{self, support::runner::Helper},
};

/// A command that failed, with what it left behind.
pub struct Failure<'a> {
    /// It has its excerpt.
    pub run: &'a CommandRun,
    pub inventory: Option<&'a Inventory>,
    /// The service that kept it from starting.
    pub service: Option<&'a NotReady>,
    /// What earlier commands made, and this one did not get.
    pub removed: &'a [PathBuf],
}

/// It may run the command again, so call it last on a site.
pub fn diagnose(job: &Job, failure: &Failure) -> Result<FailureCause> {
    let made_earlier = || {
        let mut paths = failure.removed.iter().map(|path| path.to_string_lossy().into_owned());
        paths.find(|path| failure.run.command.contains(path)).map(FailureCause::MadeEarlier)
    };
    let cause = of_the_machine(job, failure)?.or_else(made_earlier).unwrap_or(FailureCause::Other);
    tracing::debug!(check = job.id, ?cause, "the command failed");
    Ok(cause)
}

/// The causes that need another run of the command come last.
fn of_the_machine(job: &Job, failure: &Failure) -> Result<Option<FailureCause>> {
    let Failure { run, inventory, .. } = *failure;
    let mut cause = not_started(job.context.frozen.toolchains(), failure);
    // Under `no_new_failures`, a test that lacks a tool or a permission is one more old failure.
    let may_be_old = job.check.no_new_failures && run.tests.as_ref().is_some_and(|tests| tests.executed > 0);
    if cause.is_some() || may_be_old {
        return Ok(cause);
    }
    if is_refused_by_shell(job, run) {
        return Ok(Some(FailureCause::Syntax));
    }
    cause =
        missing_program(job.context, run).map(FailureCause::MissingProgram).or_else(|| missing_remote(run));
    if cause.is_none() {
        cause = paths::absent(job.context, run)?;
    }
    if cause.is_none() && has_unreadable_report(job, failure) {
        cause = Some(FailureCause::UnreadableReport);
    }
    if cause.is_none() {
        cause = denial::fatal(job, run, inventory)?;
    }
    if cause.is_none() {
        cause = variables::withheld(job, run, inventory)?;
    }
    Ok(cause)
}

/// Whether the contract speaks of what is missing, so that the work may be to supply it or to do without it.
pub fn may_be_the_task(job: &Job, cause: &FailureCause) -> bool {
    let contract = &job.context.frozen.contract;
    let objective = format!("{}\n{}", contract.title, contract.objective);
    match cause {
        FailureCause::Withheld { names, .. } => names.iter().all(|name| objective.contains(name)),
        // No edit brings back a path that the command itself names.
        FailureCause::OutsidePath(path) => {
            let top = path.split_inclusive('/').take(path.matches("../").count() + 1).collect::<String>();
            let top = top.trim_end_matches('/');
            objective.contains(top) && !job.check.command.contains(top)
        }
        FailureCause::IgnoredPath(path) => objective.contains(file_name(path)),
        FailureCause::UnreadableReport => {
            let asks =
                pattern!(r"(?i:junit|reporter|test report|\b(add|write|create|set up) .*tests?\b)|\bTAP\b");
            let is_named = |source: &ReportSource| matches!(source, ReportSource::Files(glob) if objective.contains(glob));
            asks.is_match(&objective) || job.check.test_report.iter().any(is_named)
        }
        _ => false,
    }
}

/// Whether a command that fails like this on the base would fail whatever the generator did.
pub fn blocks_from_the_start(cause: &FailureCause) -> bool {
    use FailureCause::*;
    match cause {
        MissingProgram(_)
        | Browser
        | Syntax
        | Withheld { .. }
        | OutsidePath(_)
        | Remote(_)
        | UnreadableReport => true,
        Service { is_unwritten, .. } | WebServer { is_unwritten } => !is_unwritten,
        // Any other ignored file may be the output of the very code that is broken.
        IgnoredPath(path) => is_dotenv(Path::new(path)),
        // The work may be what stops the command from touching that path.
        Denied { .. } | MadeEarlier(_) | Other => false,
    }
}

/// Whether the candidate's failure is the machine's fault. `base` is `None` if the command did not run there.
pub fn is_the_machines(run: &CommandRun, base: Option<&CommandRun>, base_tests: Option<&Inventory>) -> bool {
    use FailureCause::*;
    let Some(cause) = &run.cause else { return false };
    let base_had_a_browser = || {
        let mut tests = base_tests.iter().flat_map(|inventory| &inventory.tests);
        tests.any(|test| test.runner == Runner::PLAYWRIGHT && test.outcome.was_executed())
    };
    match (cause, base.and_then(|base| base.cause.as_ref())) {
        (MissingProgram(_), _) if base.is_none() => true,
        (MissingProgram(_) | OutsidePath(_) | IgnoredPath(_), on_base) => on_base == Some(cause),
        (Denied { remedy, is_proven: true }, _) => base.is_some_and(|base| base.excerpt.contains(remedy)),
        (Denied { .. }, on_base) => {
            let names_tests = run.tests.as_ref().is_some_and(|tests| !tests.failures.is_empty());
            on_base == Some(cause) && (names_tests || base.is_some_and(|base| denial::ended_alike(run, base)))
        }
        // The base may have failed for the task's own reason before it got this far.
        (Syntax | Remote(_) | Withheld { .. }, _) => base.is_none_or(|base| !base.passed),
        (UnreadableReport, _) => base_tests.is_some_and(accounts_for_nothing),
        (Service { name, .. }, Some(Service { name: same, is_unwritten })) => name == same && !is_unwritten,
        (WebServer { .. }, Some(WebServer { is_unwritten })) => !is_unwritten,
        (Browser, on_base) => on_base == Some(&Browser) || !base_had_a_browser(),
        (Service { .. } | WebServer { .. } | MadeEarlier(_) | Other, _) => false,
    }
}

/// A service, a browser or a web server that the command needs, and that would not start.
fn not_started(toolchains: &Toolchains, failure: &Failure) -> Option<FailureCause> {
    let root = &failure.run.folder;
    let lacks_file = |log: &Path, command: &str| {
        pieces(log).any(|output| lacks_own_file(toolchains, &output, command, root))
    };
    if let Some(service) = failure.service {
        let is_unwritten = service.lacks_route || lacks_file(&service.log, &service.command);
        return Some(FailureCause::Service { name: service.name.clone(), is_unwritten });
    }
    let mut failed = failure.inventory?.failures();
    Some(match failed.find_map(|test| runners::find(test.runner)?.could_not_start(test))? {
        Helper::Browser => FailureCause::Browser,
        Helper::WebServer => FailureCause::WebServer { is_unwritten: lacks_file(&failure.run.log, "") },
    })
}

/// Whether a server failed for want of one of the project's own files, which may be the very task.
fn lacks_own_file(toolchains: &Toolchains, output: &str, command: &str, root: &Path) -> bool {
    let module = pattern!(r"(?m)No module named '?(\w+)[\w.]*'?$").captures(output);
    let is_own = |name: &str| command.contains(&format!("-m {name}")) && root.join(name).exists();
    if module.is_some_and(|module| is_own(&module[1])) {
        return true;
    }
    let root = format!("{}/", root.display());
    let is_installed = |text: &str| toolchains.is_within(FileKind::Packages, text);
    let is_own_path =
        |word: &&str| word.contains(['.', '/']) && !word.starts_with(['-', '/', '$']) && !is_installed(word);
    let names_own_file = |line: &str| {
        !line.replace(&root, "").split([' ', '\'', '"']).any(|word| word.contains('/') && is_installed(word))
            && (line.contains(&root)
                || command.split(' ').filter(is_own_path).any(|word| line.contains(word)))
    };
    // It matches, for example, `Error: Cannot find module './server.js'`.
    let complaint = pattern!(
        "Cannot find module|can't open file|cannot open|[Nn]o such file|not found|Could not import module"
    );
    output
        .lines()
        .any(|line| line.contains("Missing script") || complaint.is_match(line) && names_own_file(line))
}

/// Anything else that a script cannot find may be the very function or file that the task is to write.
fn missing_program(context: &CheckContext, run: &CommandRun) -> Option<String> {
    // It matches `sh: 1: jest: not found`, `make: go: No such file`, `python3: No module named pytest`,
    // "no such command: `nextest`" and `.venv/bin/activate: No such file`.
    let complaint = pattern!(concat!(
        r"(?m)(?:^|: )([-./0-9A-Z_a-z]+): (?:command )?not found$|^make[^ ]*: ([-0-9A-Z_a-z]+): No such file",
        r"|python[.0-9]*: No module named ([0-9_a-z]+)$|no such command: `([-a-z]+)`|cannot open (\S*env/bin/activate)",
        r"|^bash: (?:line \d+: )?(\S+): No such file",
    ));
    let (toolchains, calls) = (context.frozen.toolchains(), certain_calls(&run.command));
    let is_called = |name: &str| {
        run.exit == Exit::Code(127)
            && calls.iter().any(|words| words[0] == name)
            && is_installed_kind(toolchains, name)
    };
    let is_a_tool =
        |name: &&str| toolchains.is_known_program(name) || is_called(name) || name.ends_with("/activate");
    let names = complaint
        .captures_iter(&run.excerpt)
        .filter_map(|hit| Some(hit.iter().skip(1).flatten().next()?.as_str()));
    let program = names.filter(is_a_tool).find(|name| !is_promised(context, name));
    program.map(str::to_owned).or_else(|| uninstalled_package(context, run))
}

/// In a project with no set-up at all, a package that it declares or keeps under `src/`, and that did not load.
fn uninstalled_package(context: &CheckContext, run: &CommandRun) -> Option<String> {
    if !context.frozen.setup().is_empty() {
        return None;
    }
    // It matches `No module named 'attrs'` and `Cannot find module '@scope/name'`.
    let complaint = pattern!(r"(?:No module named|Cannot find (?:module|package)) '(@[-\w]+/[-\w]+|[-\w]+)'");
    let name = complaint.captures(&run.excerpt)?[1].to_owned();
    let declares = |path: &PathBuf| {
        let manifest = context.frozen.toolchains().manifest(&path.to_string_lossy())?;
        let declared = declared_in(manifest.format, &encoding::decode(&std::fs::read(path).ok()?).text);
        Some(declared.iter().any(|package| package.eq_ignore_ascii_case(&name)))
    };
    let is_own = run.folder.join("src").join(&name).join("__init__.py").exists();
    let is_declared = !context.frozen.contract.objective.contains(&name)
        && files::entries(&run.folder).iter().any(|path| path.is_file() && declares(path) == Some(true));
    (is_own || is_declared).then_some(name)
}

/// The shell cannot parse the command, or lacks something that its text uses.
fn is_refused_by_shell(job: &Job, run: &CommandRun) -> bool {
    // It matches `sh: 1: set: Illegal option -o pipefail`, `sh: 1: [[: not found` and `bash: ${a:h}: bad substitution`.
    let complaint = pattern!(
        r"(?m)^(?:ba)?sh: .*?(?:Illegal option (-o \w+)|(\[\[|source|shopt|declare): not found|(\S+): (?:bad substitution|invalid option))"
    );
    let is_own =
        |hit: regex::Captures| hit.iter().skip(1).flatten().any(|it| run.command.contains(it.as_str()));
    complaint.captures_iter(&run.excerpt).any(is_own)
        || run.exit == Exit::Code(2) && job.site.syntax_error(&run.command, job.context.cancel).is_some()
}

/// A worktree has no remotes, and only those remote branches that the user has fetched.
fn missing_remote(run: &CommandRun) -> Option<FailureCause> {
    let complaint = pattern!(
        r"fatal: (?:(?:ambiguous argument|bad revision|Not a valid object name) )?'?((?:origin|upstream)\b[^\s']*)"
    );
    let name = complaint.captures(&run.excerpt)?[1].to_owned();
    run.command.contains(&name).then_some(FailureCause::Remote(name))
}

/// The command ran to its end or wrote its report, and still no test can be read.
fn has_unreadable_report(job: &Job, failure: &Failure) -> bool {
    let (run, sources) = (failure.run, &job.check.test_report);
    let is_written = |source: &ReportSource| {
        let ReportSource::Files(glob) = source else { return false };
        let reports = counting::matching(glob, &run.folder, job.context.frozen.toolchains());
        reports.iter().any(|report| report.metadata().is_ok_and(|meta| meta.len() > 0))
    };
    (!sources.is_empty() || run.command.contains("VOUCHSAFE_REPORT"))
        && failure.inventory.is_some_and(accounts_for_nothing)
        && (run.exit.is_success() || sources.iter().any(is_written))
}

fn accounts_for_nothing(inventory: &Inventory) -> bool {
    inventory.tests.is_empty() && !inventory.gaps.is_empty()
}

#[cfg(test)]
mod tests {
    use FailureCause::*;

    use super::*;

    #[test]
    fn the_machine_is_blamed_only_for_what_the_base_suffered_too() {
        let missing = |name: &str| MissingProgram(name.into());
        let denied = |remedy: &str| Denied { remedy: remedy.into(), is_proven: false };
        let service = |name: &str, is_unwritten| Service { name: name.into(), is_unwritten };
        for (now, on_base, expected) in [
            (missing("jest"), Some(missing("jest")), true),
            (missing("jest"), Some(missing("tsc")), false),
            (missing("jest"), None, false),
            (denied("a"), Some(denied("a")), true),
            (denied("a"), Some(Other), false),
            (service("app", true), Some(service("app", false)), true),
            (service("app", false), Some(service("app", true)), false),
            (service("app", false), Some(service("db", false)), false),
            (WebServer { is_unwritten: false }, None, false),
            (Browser, None, true),
            (OutsidePath("../a".into()), Some(Other), false),
            (Withheld { names: Vec::new(), file: None }, Some(Other), true),
            (Withheld { names: Vec::new(), file: None }, None, false),
            (UnreadableReport, None, false),
            (Other, Some(Other), false),
        ] {
            let base = CommandRun { passed: on_base.is_none(), cause: on_base, ..CommandRun::default() };
            let run = CommandRun { cause: Some(now), ..CommandRun::default() };
            assert_eq!(
                is_the_machines(&run, Some(&base), None),
                expected,
                "{:?} after {:?}",
                run.cause,
                base.cause
            );
        }
    }
}
