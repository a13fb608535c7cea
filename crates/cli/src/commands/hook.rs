//! `vouchsafe hook`

use std::io::Read;

use vouchsafe_core::{span::Span, text::code_span};
use vouchsafe_host::sandbox::Enforcement;
use vouchsafe_supervisor::{
    hook::{self, Approval, MAX_TIMEOUT},
    request_builder::{RequestBuilder, RunOptions},
};

use crate::{
    context::Context,
    exit::Status,
    failure::Result,
    terminal::{self, PLAIN, QUIET},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Approve this project's checks, and have them run whenever the agent ends a turn that changed something
    Install {
        client: Client,
        /// A command that must exit 0 [default: the project's checks]
        #[arg(long, value_name = "CMD")]
        check: Vec<String>,
        /// How long all the checks of one stop may take, up to 1h
        #[arg(long, value_name = "TIME", default_value = "10m", value_parser = timeout)]
        timeout: Span,
    },
    /// Take the hooks out again
    Uninstall {
        /// [default: both]
        client: Option<Client>,
    },
    /// Handle one call of a hook, whose JSON is on standard input
    Run,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Client {
    Claude,
    Codex,
}

impl From<Client> for hook::Client {
    fn from(client: Client) -> Self {
        match client {
            Client::Claude => Self::Claude,
            Client::Codex => Self::Codex,
        }
    }
}

fn timeout(text: &str) -> Result<Span, String> {
    let span = text.parse::<Span>().map_err(|error| error.to_string())?;
    if span.0 > MAX_TIMEOUT { Err("the most is 1h".into()) } else { Ok(span) }
}

pub fn run(context: &Context, command: Command) -> Result<Status> {
    match command {
        Command::Install { client, check, timeout } => install(context, client.into(), check, timeout)?,
        Command::Uninstall { client } => {
            let clients = client.map_or(hook::Client::ALL.to_vec(), |client| vec![client.into()]);
            let files = hook::uninstall(context, &clients)?;
            files
                .iter()
                .for_each(|file| terminal::out(&format!("Removed the hooks from {}.", file.display())));
            if files.is_empty() {
                terminal::out("This project's settings have no hooks of ours.");
            }
        }
        Command::Run => {
            let mut input = String::new();
            // Input that is cut short is reported as unreadable.
            let _ = std::io::stdin().read_to_string(&mut input);
            hook::handle(context, &input, &context.cancel_on_signals()?)
                .json()
                .iter()
                .for_each(terminal::json);
        }
    }
    Ok(Status::Success)
}

fn install(context: &Context, client: hook::Client, check: Vec<String>, timeout: Span) -> Result<()> {
    let repo = context.repo()?;
    let options = RunOptions { check, ..RunOptions::default() };
    let mut builder = RequestBuilder::open(context, repo.clone(), repo.root().to_owned(), options)?;
    if let Some(head) = repo.resolve("HEAD")? {
        let (cancel, announce) = (context.cancel_on_signals()?, |what: &str| terminal::say(QUIET, what));
        builder.detect_commands(&head, &cancel, &announce)?;
        builder.detect_set_up(&head, &cancel, &announce)?;
    }
    let approval = Approval::of(&builder, timeout)?;
    let sandbox = Enforcement::of(&approval.sandbox)?.describe(&approval.sandbox);
    let file = hook::install(&builder, client, &approval)?;

    terminal::out(&format!(
        "Added the hooks to {}. After a turn that changed something, they will:",
        file.display()
    ));
    let services = approval.services.values().map(|service| ("start", &service.command));
    let steps = approval.project.setup.iter().map(|command| ("set up with", command)).chain(services);
    for (what, command) in steps.chain(approval.project.checks.iter().map(|command| ("check with", command)))
    {
        terminal::out(&format!("  {what} {}", code_span(command)));
    }
    terminal::labelled("sandbox", QUIET, &sandbox);
    let next = match client {
        hook::Client::Claude => "They apply from your next session of Claude Code.",
        hook::Client::Codex => {
            "Codex runs them only once you trust them: start it here, and review them under /hooks."
        }
    };
    terminal::say(PLAIN, next);
    Ok(())
}
