//! A service or a browser that would not start. If it would not on the base either, the work is not to blame.

use std::{
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use vouchsafe_core::{
    command::{CommandRun, Exit},
    finding::{Effect, Finding, Layer},
    inventory::{Inventory, Runner},
    text::code_span,
};
use vouchsafe_host::{
    error::Result,
    site::{NO_SUCH_ROUTE, NotReady},
};

use crate::{
    deterministic::{Job, inventory_of, trial::Trial},
    output::with_excerpt,
    syntax::pattern,
};

const NO_BROWSER: [&str; 5] = [
    "Executable doesn't exist",
    "executable doesn't exist",
    "Host system is missing dependencies",
    "error while loading shared libraries",
    "is not found at",
];

/// What the logs of a check's services start with.
pub fn service_logs(check_log: &Path) -> PathBuf {
    check_log.with_extension("service")
}

pub fn service_log(check_log: &Path, name: &str) -> PathBuf {
    format!("{}-{name}.log", service_logs(check_log).display()).into()
}

/// How a check ends when its service is not there.
pub fn exit_without(service: &NotReady) -> Exit {
    let how = if service.exit == Exit::TimedOut {
        "never became ready".to_owned()
    } else {
        service.exit.to_string()
    };
    Exit::NotStarted(format!("the service {}, {}, {how}", service.name, code_span(&service.command)))
}

/// Something that a check needs and did not get.
struct Outage {
    subject: String,
    message: String,
    output: String,
    /// It fails for want of one of the project's own files, which may be the very task.
    is_unwritten: bool,
}

pub fn on_base(job: &Job, mut trial: Trial) -> Result<Trial> {
    if let Some(outage) = outage(job, &trial.run)? {
        trial.findings = (!outage.is_unwritten).then(|| unavailable(&outage)).into_iter().collect();
    }
    Ok(trial)
}

pub fn on_candidate(job: &Job, on_base: Option<&CommandRun>, mut trial: Trial) -> Result<Trial> {
    let Some(now) = outage(job, &trial.run)? else {
        trial.findings.extend(ended_early(&trial.run).filter(|_| job.check.held_out.is_none()));
        return Ok(trial);
    };
    let before = on_base.map(|run| outage(job, run)).transpose()?.flatten();
    let base_tests = on_base.map(inventory_of).transpose()?.flatten().unwrap_or_default();
    let base_had_a_browser =
        base_tests.tests.iter().any(|test| test.runner == Runner::Playwright && test.outcome.was_executed());
    let is_the_machines = match before {
        Some(before) if before.subject == now.subject => !before.is_unwritten,
        _ => now.subject == "browser" && !base_had_a_browser,
    };
    trial.findings = vec![if is_the_machines {
        unavailable(&now)
    } else {
        Finding::new(Layer::Deterministic, Effect::Rejects, "service-broken", &now.subject, &now.message)
            .with_detail(&now.output)
            .with_action("Make it start from a clean checkout. A service has to stay in the foreground, and listen on $PORT at 127.0.0.1.")
    }];
    Ok(trial)
}

fn unavailable(outage: &Outage) -> Finding {
    let action = match outage.subject.as_str() {
        "browser" => {
            "Install one, with `npx playwright install --with-deps chromium`, or point Playwright's `executablePath` at yours."
        }
        _ => {
            "It does not start on the base either. Make its command work in a fresh checkout: it has to stay in the foreground, and listen on $PORT at 127.0.0.1."
        }
    };
    Finding::new(
        Layer::Deterministic,
        Effect::Unavailable,
        "service-unavailable",
        &outage.subject,
        &outage.message,
    )
    .with_detail(&outage.output)
    .with_action(action)
}

fn outage(job: &Job, run: &CommandRun) -> Result<Option<Outage>> {
    if let (Some(name), Exit::NotStarted(reason)) = (&run.failed_service, &run.exit) {
        let mut output = Vec::new();
        let _ = File::open(service_log(&run.log, name))
            .and_then(|log| log.take(64 << 10).read_to_end(&mut output));
        let command = job.context.frozen.services().remove(name).unwrap_or_default().command;
        return Ok(Some(Outage {
            subject: name.clone(),
            message: format!("No check could run: {reason}."),
            output: excerpt_of(run, name),
            is_unwritten: reason.contains(NO_SUCH_ROUTE)
                || lacks_own_file(&String::from_utf8_lossy(&output), &command, &run.folder),
        }));
    }
    let inventory: Inventory = if run.passed { None } else { inventory_of(run)? }.unwrap_or_default();
    let mut messages =
        inventory.failures().filter(|test| test.runner == Runner::Playwright).map(|test| &test.message);
    Ok(messages.find_map(|output| {
        let (subject, what) = match output {
            _ if output.contains("browserType.launch")
                && NO_BROWSER.iter().any(|words| output.contains(words)) =>
            {
                ("browser", "a browser")
            }
            _ if output.contains("config.webServer") => ("webServer", "its `webServer`"),
            _ => return None,
        };
        let log = std::fs::read_to_string(&run.log).unwrap_or_default();
        Some(Outage {
            subject: subject.to_owned(),
            message: format!("Playwright could not start {what}."),
            output: if subject == "browser" { output.clone() } else { run.excerpt.clone() },
            is_unwritten: subject != "browser" && lacks_own_file(&log, "", &run.folder),
        })
    }))
}

fn lacks_own_file(output: &str, command: &str, root: &Path) -> bool {
    const COMPLAINTS: [&str; 7] = [
        "Cannot find module",
        "can't open file",
        "cannot open",
        "No such file",
        "no such file",
        "not found",
        "Could not import module",
    ];
    let module = pattern!(r"(?m)No module named '?(\w+)[\w.]*'?$").captures(output);
    let is_own = |name: &str| command.contains(&format!("-m {name}")) && root.join(name).exists();
    if module.is_some_and(|module| is_own(&module[1])) {
        return true;
    }
    let root = format!("{}/", root.display());
    let is_own_path = |word: &&str| {
        word.contains(['.', '/']) && !word.starts_with(['-', '/', '$']) && !word.contains(".venv/")
    };
    let names_own_file = |line: &str| {
        !line.contains("node_modules")
            && (line.contains(&root)
                || command.split(' ').filter(is_own_path).any(|word| line.contains(word)))
    };
    let complains = |line: &str| COMPLAINTS.iter().any(|words| line.contains(words)) && names_own_file(line);
    output.lines().any(|line| line.contains("Missing script") || complains(line))
}

fn excerpt_of(run: &CommandRun, service: &str) -> String {
    with_excerpt(CommandRun { log: service_log(&run.log, service), passed: false, ..run.clone() }).excerpt
}

/// A crash of the server explains failures that the tests can only report as timeouts.
fn ended_early(run: &CommandRun) -> Option<Finding> {
    let name = run.failed_service.as_ref()?;
    let message = format!("The service {name} ended while {} was running.", code_span(&run.command));
    let finding = Finding::new(
        Layer::Deterministic,
        if run.passed { Effect::Note } else { Effect::Rejects },
        "service-ended",
        name,
        message,
    );
    Some(finding.with_detail(excerpt_of(run, name)).with_action("Fix what made it stop."))
}
