//! Drives a run in the foreground, and shows how it ended.

use vouchsafe_core::{event::Event, state::RunState, text::count};
use vouchsafe_host::{cancel::Cancel, store::RunFolder};
use vouchsafe_supervisor::{
    NewRun, Run, RunRequest, create_run, extras, request_builder::RequestBuilder, start::cycles_are_spent,
};

use crate::{
    context::Context,
    disclosure,
    exit::Status,
    failure::{Failure, Result},
    output::Output,
    progress::Live,
    terminal::{self, PLAIN},
};

pub fn start(builder: &RequestBuilder, request: RunRequest, output: &Output) -> Result<Status> {
    let (context, cancel) = (builder.context, &builder.context.cancel_on_signals()?);
    match create_run(&context.store, request.clone())? {
        NewRun::Started(run) => {
            announce(&run.state());
            output.event(&run.state(), &Event::Started(Box::new(run.state().spec)));
            disclosure::show_choices(builder, &request);
            disclosure::show_reach(builder, &[&request])?;
            finish(context, *run, cancel, output)
        }
        NewRun::Spent(earlier) => refuse_spent(context, &earlier, output.json),
    }
}

pub fn announce(state: &RunState) {
    let spec = &state.spec;
    terminal::say(PLAIN.bold(), &format!("run {}: {}", spec.id, spec.contract.title));
    if spec.carried.cycles_spent > 0 {
        let spent = count(spec.carried.cycles_spent as usize, "cycle");
        terminal::note(&format!("earlier runs of this contract spent {spent}; --fresh resets that"));
    }
}

pub fn finish(context: &Context, run: Run, cancel: &Cancel, output: &Output) -> Result<Status> {
    let folder = run.folder().clone();
    let live = Live::start(&run.state(), output);
    let driven = run.drive(cancel, &live);
    drop(live);
    let state = driven.map_err(|error| {
        let failure = Failure::from(error);
        let way_on =
            format!("the work is kept; once that is fixed, `vouchsafe resume {}` goes on", folder.id);
        let hint = failure.hint.into_iter().chain([way_on]).collect::<Vec<_>>().join("; ");
        Failure::new(Status::Fault, failure.message, Some(hint))
    })?;
    show_result(context, &folder, &state, output)?;
    Ok(Status::of(&state))
}

pub fn show_result(context: &Context, folder: &RunFolder, state: &RunState, output: &Output) -> Result<()> {
    output.result(state, &extras(&context.store, folder, state))
}

fn refuse_spent(context: &Context, earlier: &RunFolder, json: bool) -> Result<Status> {
    let state = earlier.state()?;
    if json {
        let mut result = vouchsafe_report::json(&state, &extras(&context.store, earlier, &state));
        result["stop_reason"] = "cycles".into();
        terminal::json(&result);
    }
    Err(cycles_are_spent(earlier))
}
