//! Words the failures that are not those of tests: a missing program, a denial, or a server that would not start.

use vouchsafe_core::{
    command::{CommandRun, Exit, FailureCause},
    finding::{Effect, Finding, Layer},
    inventory::Inventory,
    rule::Rule,
    text::code_span,
};

use super::web::services::service_log;
use crate::{environment, output::with_excerpt, runners};

const HOW_TO_SERVE: &str = "stay in the foreground, and listen on $PORT at 127.0.0.1";

/// Tells the user what the machine lacks.
pub fn unavailable(run: &CommandRun, inventory: Option<&Inventory>) -> Option<Finding> {
    let action = match run.cause.as_ref()? {
        FailureCause::MissingProgram(program) => {
            return Some(environment::missing(&run.id, program).with_detail(&run.excerpt));
        }
        FailureCause::Denied { remedy } => {
            let message =
                format!("The sandbox keeps {} from working, on the base too.", code_span(&run.command));
            let finding = Finding::new(
                Layer::Deterministic,
                Effect::Unavailable,
                Rule::SandboxDenied,
                &run.id,
                message,
            );
            let action = format!("To allow that, {remedy}, then start the run again.");
            return Some(finding.with_detail(&run.excerpt).with_action(action));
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
