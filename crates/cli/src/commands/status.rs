//! `vouchsafe status`

use vouchsafe_core::{
    state::RunState,
    step::{Step, next_step},
    text::one_line,
};
use vouchsafe_host::store::RunFolder;
use vouchsafe_supervisor::extras;

use crate::{context::Context, exit::Status, failure::Result, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The run's id, or a unique start or end of it [default: the latest]
    run: Option<String>,
    /// List every run, of every repository
    #[arg(long, conflicts_with = "run")]
    all: bool,
    /// Print one JSON object per run
    #[arg(long)]
    json: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let folders = match args.all {
        true => context
            .store
            .all_runs()
            .iter()
            .map(|id| context.store.run(id))
            .filter(RunFolder::exists)
            .collect(),
        false => vec![context.run(args.run.as_deref())?],
    };
    for folder in folders {
        let state = match folder.state() {
            Err(error) if args.all => {
                terminal::warning(&error.to_string());
                continue;
            }
            state => state?,
        };
        let extras = extras(&context.store, &folder, &state);
        if args.json {
            terminal::json(&vouchsafe_report::json(&state, &extras));
            continue;
        }
        terminal::out(&format!(
            "{}  {:<17}  {}",
            folder.id,
            standing(&state, extras.running),
            one_line(&state.spec.contract.title, 72)
        ));
        if !args.all {
            terminal::out(&vouchsafe_report::summary(&state, &extras));
        }
    }
    Ok(Status::Success)
}

fn standing(state: &RunState, is_driven: bool) -> String {
    match (&state.outcome, next_step(state)) {
        (Some(outcome), _) => outcome.verdict.map_or("stopped".into(), |verdict| verdict.to_string()),
        _ if !is_driven => "dead".into(),
        _ if state.waiting.is_some() => "waiting".into(),
        (_, Step::Generate { cycle }) => format!("running: turn {cycle}"),
        (_, Step::Snapshot | Step::Check) => "running: checks".into(),
        (_, Step::Review) => "running: review".into(),
        _ => "running".into(),
    }
}
