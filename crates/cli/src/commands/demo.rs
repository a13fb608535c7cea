//! `vouchsafe demo` runs the real loop on a small project that needs only git and sh.

use vouchsafe_host::{files, git::Repo};
use vouchsafe_supervisor::request_builder::RequestBuilder;

use super::run;
use crate::{
    assets,
    context::Context,
    exit::Status,
    failure::Result,
    options::Options,
    output::Output,
    terminal::{self, PLAIN},
};

#[derive(clap::Args)]
pub struct Args {
    /// Let a real agent do the work, in place of the script
    #[arg(long, value_name = "NAME")]
    generator: Option<String>,
    /// Let a real agent review it, in place of the script
    #[arg(long, value_name = "NAME")]
    evaluator: Option<String>,
    /// A config file that defines those agents
    #[arg(long, value_name = "FILE")]
    config: Option<std::path::PathBuf>,
    /// Print one JSON object on stdout
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let folder = context.store.home().join("demo").join(format!(
        "{}-{}",
        jiff::Timestamp::now().strftime("%Y%m%d-%H%M%S"),
        std::process::id()
    ));
    for (path, text) in assets::bundled().under("templates/demo") {
        files::write(&folder.join(path), text)?;
    }
    let project = folder.join("bill");
    let repo = Repo::create(&project, "Split a bill between people")?;

    let options = Options {
        generator: Some(args.generator.clone().unwrap_or("scripted-generator".into())),
        evaluator: Some(args.evaluator.clone().unwrap_or("scripted-evaluator".into())),
        config: args.config.map(|path| context.folder.join(path)),
        output: Output { json: args.json, ..Default::default() },
        ..Options::default()
    };
    let context = Context { folder: project.clone(), ..context.clone() };
    let mut builder = RequestBuilder::open(&context, repo, project.clone(), options.run_options())?;
    for role in ["generator", "evaluator"] {
        let command =
            vec!["/bin/sh".into(), folder.join(format!("{role}.sh")).to_string_lossy().into_owned()];
        let agent = vouchsafe_core::settings::AgentSettings { command, ..Default::default() };
        builder.config.settings.agents.insert(format!("scripted-{role}"), agent);
    }
    // The user's settings for their own projects do not fit this one.
    builder.config.settings.project = Default::default();

    let scripted = match (&args.generator, &args.evaluator) {
        (None, None) => "The generator and the evaluator are scripted, not models. Everything else is real.",
        (Some(_), None) => "The evaluator is scripted, not a model; --evaluator NAME uses a real one.",
        (None, Some(_)) => "The generator is scripted, not a model; --generator NAME uses a real one.",
        (Some(_), Some(_)) => "Both agents are real.",
    };
    terminal::say(PLAIN, &format!("A small project with a bug is in {}\n{scripted}\n", project.display()));
    run::with_builder(
        &builder,
        &run::Args { contracts: vec!["contract.md".into()], options, ..run::Args::default() },
    )
}
