//! The one place that decides why a command failed, and whose fault that is. The wording is in `obstacles`.
//!
//! Output only suggests a cause. The base decides: what failed there for the same cause is not the work's doing.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
    path::{Path, PathBuf},
};

use vouchsafe_core::{
    command::{CommandRun, Exit, FailureCause},
    encoding,
    inventory::{Inventory, Runner},
    pattern,
    toolchain::{FileKind, Toolchains},
};
use vouchsafe_formats::dependencies::declared_in;
use vouchsafe_host::{files, site::NotReady};

use super::execution::Job;
use crate::{
    CheckContext,
    environment::{certain_calls, is_installed_kind, is_promised},
    runners::{self, support::runner::Helper},
};

/// A log is searched in pieces of about this size.
const PIECE_BYTES: u64 = 64 << 10;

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

pub fn diagnose(job: &Job, failure: &Failure) -> FailureCause {
    let run = failure.run;
    // Under `no_new_failures`, a test that lacks a tool or a permission is one more old failure.
    let may_be_old = job.check.no_new_failures && run.tests.as_ref().is_some_and(|tests| tests.executed > 0);
    let of_the_machine = || {
        if may_be_old {
            return None;
        }
        missing_program(job.context, run).map(FailureCause::MissingProgram).or_else(|| denial(job, run))
    };
    let made_earlier = || {
        let mut paths = failure.removed.iter().map(|path| path.to_string_lossy().into_owned());
        paths.find(|path| run.command.contains(path)).map(FailureCause::MadeEarlier)
    };
    let cause = not_started(job.context.frozen.toolchains(), failure)
        .or_else(of_the_machine)
        .or_else(made_earlier)
        .unwrap_or(FailureCause::Other);
    tracing::debug!(check = job.id, ?cause, "the command failed");
    cause
}

/// Whether a command that fails like this on the base would fail whatever the generator did.
pub fn blocks_from_the_start(cause: &FailureCause) -> bool {
    match cause {
        FailureCause::MissingProgram(_) | FailureCause::Browser => true,
        FailureCause::Service { is_unwritten, .. } | FailureCause::WebServer { is_unwritten } => {
            !is_unwritten
        }
        // The work may be what stops the command from touching that path.
        FailureCause::Denied { .. } | FailureCause::MadeEarlier(_) | FailureCause::Other => false,
    }
}

/// Whether the candidate's failure is the machine's fault. `base` is `None` if the command did not run there.
pub fn is_the_machines(
    cause: &FailureCause,
    base: Option<&CommandRun>,
    base_tests: Option<&Inventory>,
) -> bool {
    use FailureCause::*;
    let base_had_a_browser = || {
        let mut tests = base_tests.iter().flat_map(|inventory| &inventory.tests);
        tests.any(|test| test.runner == Runner::PLAYWRIGHT && test.outcome.was_executed())
    };
    match (cause, base.and_then(|base| base.cause.as_ref())) {
        (MissingProgram(_), _) if base.is_none() => true,
        (MissingProgram(_) | Denied { .. }, on_base) => on_base == Some(cause),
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
    // "no such command: `nextest`" and `cannot open .venv/bin/activate`.
    let complaint = pattern!(concat!(
        r"(?m)(?:^|: )([-./0-9A-Z_a-z]+): (?:command )?not found$|^make[^ ]*: ([-0-9A-Z_a-z]+): No such file",
        r"|python[.0-9]*: No module named ([0-9_a-z]+)$|no such command: `([-a-z]+)`|cannot open (\S*env/bin/activate)",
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

fn denial(job: &Job, run: &CommandRun) -> Option<FailureCause> {
    if !matches!(run.exit, Exit::Code(code) if code != 0) {
        return None;
    }
    let confinement = job.site.surroundings().confinement;
    let denial = pieces(&run.log).filter_map(|output| confinement.denial(&output)).last()?;
    Some(FailureCause::Denied { remedy: denial.remedy() })
}

/// A log in pieces that end with a line, so that it is never held whole.
fn pieces(log: &Path) -> impl Iterator<Item = String> + use<> {
    let mut log = File::open(log).ok().map(BufReader::new);
    std::iter::from_fn(move || {
        let (log, mut piece) = (log.as_mut()?, Vec::new());
        log.take(PIECE_BYTES).read_to_end(&mut piece).ok()?;
        log.take(PIECE_BYTES).read_until(b'\n', &mut piece).ok()?;
        (!piece.is_empty()).then(|| String::from_utf8_lossy(&piece).into_owned())
    })
}

#[cfg(test)]
mod tests {
    use FailureCause::*;

    use super::*;

    #[test]
    fn the_machine_is_blamed_only_for_what_the_base_suffered_too() {
        let missing = |name: &str| MissingProgram(name.into());
        let denied = |remedy: &str| Denied { remedy: remedy.into() };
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
            (Other, Some(Other), false),
        ] {
            let base = CommandRun { cause: on_base, ..CommandRun::default() };
            assert_eq!(is_the_machines(&now, Some(&base), None), expected, "{now:?} after {:?}", base.cause);
        }
    }
}
