//! Words the failures that are not those of tests: something that is missing, denied or would not start.

use vouchsafe_core::{
    command::{CommandRun, Exit, FailureCause},
    finding::{Effect, Finding, Layer, Owner},
    inventory::Inventory,
    rule::Rule,
    text::{code_span, list},
};

use super::web::services::service_log;
use crate::{environment, output::with_excerpt, runners};

const HOW_TO_SERVE: &str = "stay in the foreground, and listen on $PORT at 127.0.0.1";
const IF_IT_IS_THE_TASK: &str = "If the task is to make it or to do without it, name it in the objective.";

/// Tells the user what the machine lacks.
pub fn unavailable(run: &CommandRun, inventory: Option<&Inventory>) -> Option<Finding> {
    let command = code_span(&run.command);
    let blocked = |rule, message: String, action: &str| {
        let finding = Finding::new(Layer::Deterministic, Effect::Unavailable, rule, &run.id, message);
        Some(finding.with_detail(&run.excerpt).with_action(action))
    };
    let action = match run.cause.as_ref()? {
        FailureCause::MissingProgram(program) => {
            return Some(environment::missing(&run.id, program).with_detail(&run.excerpt));
        }
        FailureCause::Denied { remedy, .. } => {
            let message = format!("The sandbox keeps {command} from working, on the base too.");
            let action = format!("To allow that, {remedy}, then start the run again.");
            return blocked(Rule::SandboxDenied, message, &action);
        }
        FailureCause::Syntax => return Some(environment::bad_syntax(&run.id, &run.excerpt)),
        FailureCause::Withheld { names, file } => {
            let message =
                format!("{command} needs {}, which you have and checks do not get.", list(names, 5));
            let action = match file {
                Some(file) => to_copy(file),
                None => format!(
                    "Grant it with `pass_env: [{0}]` in the contract, or in `pass_env` under [sandbox] in your own \
                     config. A made-up value can go in `[project] env`. Then start the run again.",
                    names.join(", ")
                ),
            };
            return blocked(Rule::WithheldVariable, message, &format!("{action} {IF_IT_IS_THE_TASK}"));
        }
        FailureCause::OutsidePath(path) => {
            let message = format!(
                "{command} needs {}, which lies beside your checkout. Checks run elsewhere.",
                code_span(path)
            );
            let action = "Name it by its absolute path, install it in `setup`, or bring it into the repository, \
                as a submodule for example.";
            return blocked(Rule::MissingPath, message, action);
        }
        FailureCause::IgnoredPath(path) => {
            let message = format!(
                "{command} needs {}, which git ignores, so only your checkout has it.",
                code_span(path)
            );
            return blocked(Rule::MissingPath, message, &format!("{} {IF_IT_IS_THE_TASK}", to_copy(path)));
        }
        FailureCause::Remote(name) => {
            let message = format!("{command} needs {}, which the checks' repository lacks.", code_span(name));
            let action = "Checks have your remote branches and no remotes. Fetch in your own checkout, and leave \
                `git fetch` out of the command.";
            return blocked(Rule::MissingRemote, message, action);
        }
        FailureCause::UnreadableReport => {
            let message =
                format!("No test of {command} can be read, on the base too: {}.", list(&inventory?.gaps, 3));
            let action =
                "Have it write JUnit XML or TAP where `test_report` says, or set `test_report: none`.";
            return blocked(Rule::UnreadableReport, message, action);
        }
        FailureCause::Browser => "Install one, with `npx playwright install --with-deps chromium`, \
            or point Playwright's `executablePath` at yours."
            .to_owned(),
        _ => format!(
            "It does not start on the base either. Make its command work in a fresh checkout: it has to {HOW_TO_SERVE}."
        ),
    };
    let Outage { subject, message, output } = outage(run, inventory)?;
    let finding =
        Finding::new(Layer::Deterministic, Effect::Unavailable, Rule::ServiceUnavailable, subject, message);
    Some(finding.with_detail(output).with_action(action))
}

fn to_copy(path: &str) -> String {
    format!(
        "Add `copy = [{path:?}]` under [project] in the config, or make it in `setup`. Then start the run again."
    )
}

/// Adds to a defect what its cause says about the contract, in case the generator cannot help it.
pub fn add_cause(finding: &mut Finding, run: &CommandRun) {
    match &run.cause {
        Some(FailureCause::MadeEarlier(path)) => {
            finding.owner = Owner::Plan;
            finding.message += &format!(
                " An earlier command made {}, but each starts from a clean checkout: the contract has to join the two with `&&`.",
                code_span(path)
            );
        }
        Some(FailureCause::Withheld { names, .. }) => {
            finding.message +=
                &format!(" It needs {}, which checks get only by the contract's `pass_env`.", list(names, 5));
        }
        Some(FailureCause::OutsidePath(path) | FailureCause::IgnoredPath(path)) => {
            finding.message += &format!(" It needs {}, which a clean checkout lacks.", code_span(path));
        }
        _ => {}
    }
}

/// Tells the generator that its work keeps a server or a browser from starting.
pub fn broken(run: &CommandRun, inventory: Option<&Inventory>) -> Option<Finding> {
    let Outage { subject, message, output } = outage(run, inventory)?;
    let finding = Finding::new(Layer::Deterministic, Effect::Rejects, Rule::ServiceBroken, subject, message);
    let action = format!("Make it start from a clean checkout. A service has to {HOW_TO_SERVE}.");
    Some(finding.with_detail(output).with_action(action))
}

/// A crash of the server explains failures that the tests can only report as timeouts.
pub fn ended_early(run: &CommandRun) -> Option<Finding> {
    let name = run.failed_service.as_ref()?;
    let message = format!("The service {name} ended while {} was running.", code_span(&run.command));
    let effect = if run.passed { Effect::Note } else { Effect::Rejects };
    let finding = Finding::new(Layer::Deterministic, effect, Rule::ServiceEnded, name, message);
    Some(finding.with_detail(service_excerpt(run, name)).with_action("Fix what made it stop."))
}

/// Something that a check needs, and that did not start.
struct Outage<'a> {
    subject: &'a str,
    message: String,
    output: String,
}

fn outage<'a>(run: &'a CommandRun, inventory: Option<&Inventory>) -> Option<Outage<'a>> {
    let (subject, message, output) = match (run.cause.as_ref()?, &run.exit) {
        (FailureCause::Service { name, .. }, Exit::NotStarted(reason)) => {
            (name.as_str(), format!("No check could run: {reason}."), service_excerpt(run, name))
        }
        (FailureCause::Browser, _) => {
            let mut failed = inventory?.failures();
            let test = failed
                .find(|test| runners::find(test.runner).and_then(|it| it.could_not_start(test)).is_some())?;
            ("browser", "Playwright could not start a browser.".to_owned(), test.message.clone())
        }
        (FailureCause::WebServer { .. }, _) => {
            ("webServer", "Playwright could not start its `webServer`.".to_owned(), run.excerpt.clone())
        }
        _ => return None,
    };
    Some(Outage { subject, message, output })
}

fn service_excerpt(run: &CommandRun, service: &str) -> String {
    with_excerpt(CommandRun { log: service_log(&run.log, service), passed: false, ..run.clone() }).excerpt
}
