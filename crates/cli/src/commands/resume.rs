//! `vouchsafe resume`

use std::path::PathBuf;

use vouchsafe_core::{
    event::{Event, Resumption},
    settings::Settings,
    span::Span,
    state::RunState,
    text::list,
    turn::Role,
    verdict::StopReason,
};
use vouchsafe_host::store::{Placed, Request, RunFolder};
use vouchsafe_supervisor::{ChosenGenerator, Run};

use super::status;
use crate::{
    config,
    context::Context,
    driving,
    exit::Status,
    failure::{Failure, Result},
    fleet,
    options::{dollars, words},
    output::Output,
    queue::{
        self, detach,
        terms::{Budget, Terms},
    },
    target::Target,
    terminal::{self, PLAIN},
};

#[derive(clap::Args)]
pub struct Args {
    /// The id of a run or a queue, or a unique start of it [default: the latest]
    run: Option<String>,
    #[command(flatten)]
    decision: Decision,
    /// A new limit on the time of the whole run; for a queue, the time from now
    #[arg(long, value_name = "TIME")]
    max_time: Option<Span>,
    /// A new limit in US dollars, what is spent included
    #[arg(long, value_name = "USD", value_parser = dollars)]
    max_cost: Option<f64>,
    /// A new limit on tokens, those spent included
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    max_tokens: Option<u64>,
    #[command(flatten)]
    terms: Terms,
    #[command(flatten)]
    output: Output,
    /// How `--detach` starts its supervisor
    #[arg(long, hide = true)]
    in_background: bool,
}

/// What only one run can take.
#[derive(clap::Args, Default, PartialEq)]
struct Decision {
    /// Allow this many more cycles (1 to 10)
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=10))]
    add_cycles: Option<u32>,
    /// Answer a generator that gave up, or give it a hint. It gets another turn
    #[arg(long, value_name = "TEXT", value_parser = words, allow_hyphen_values = true)]
    answer: Option<String>,
    /// Ask for more, even of a run that passed. The same checks apply
    #[arg(long, value_name = "TEXT", value_parser = words, allow_hyphen_values = true, conflicts_with = "answer")]
    feedback: Option<String>,
    /// Go on with another generator. The counters go on too
    #[arg(long, value_name = "NAME")]
    generator: Option<String>,
    /// A config file that defines that generator
    #[arg(long, value_name = "FILE", requires = "generator")]
    config: Option<PathBuf>,
    /// Check the worktree as it is now, even if a turn was cut short. Other edits of yours are found without this
    #[arg(long, conflicts_with_all = ["answer", "feedback"])]
    edits: bool,
    /// Allow changed expectations in these test files or tests, and check the same commit again
    #[arg(long, value_name = "GLOB")]
    may_change_tests: Vec<String>,
    /// Set aside a finding, by id or subject, or `all`. With none left, the work is accepted by a person, never PASS
    #[arg(long, value_name = "FINDING", requires = "reason",
        conflicts_with_all = ["add_cycles", "answer", "feedback", "generator", "edits", "may_change_tests", "detach"])]
    overrule: Vec<String>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", value_parser = words, allow_hyphen_values = true, requires = "overrule")]
    reason: Option<String>,
}

impl Args {
    fn budget(&self) -> Budget {
        Budget { time: self.max_time, cost: self.max_cost, tokens: self.max_tokens }
    }

    fn is_plain(&self) -> bool {
        self.decision == Decision::default()
            && self.budget() == Budget::default()
            && !self.terms.needs_queue()
    }
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    context.refuse_inside_run()?;
    let _awake = args.in_background.then(detach::settle_in).transpose()?;
    let is_about_one_run = args.decision != Decision::default();
    let target = match Target::find(context, args.run.as_deref())? {
        Target::Queue(queue) if is_about_one_run => {
            let state = queue.state()?;
            match state.tasks.values().map(|task| task.run.as_ref()).collect::<Vec<_>>()[..] {
                [Some(only)] => Target::Run(context.store.run(only)),
                _ => {
                    let message = format!("those options are about one run, and {} is a queue", queue.id);
                    return Err(Failure::input(
                        message,
                        format!("name one of its runs; `vouchsafe status {}` lists them", queue.id),
                    ));
                }
            }
        }
        target => target,
    };
    if args.is_plain() && status::is_waiting(&target)? {
        target.post(context, Request::Wake)?;
        terminal::say(
            PLAIN,
            &format!("{} was waiting for its provider, and tries again now.", target.name()),
        );
        return Ok(Status::Success);
    }
    match target {
        Target::Queue(folder) if folder.placement()?.is_some() => {
            fleet::submit::resume(context, &folder, &args.terms, args.budget(), &args.output)
        }
        Target::Queue(folder) if args.in_background => queue::take_over(context, folder, &args.output),
        Target::Queue(folder) => queue::resume(context, folder, &args.terms, args.budget(), &args.output),
        Target::Run(folder) if args.terms.needs_queue() => Err(Failure::input(
            format!("--jobs, --check-jobs and --until are for a queue, and {} is a run", folder.id),
            "--max-time limits one run",
        )),
        Target::Run(folder) => resume_run(context, folder, &args),
    }
}

fn resume_run(context: &Context, folder: RunFolder, args: &Args) -> Result<Status> {
    let (state, decision, output) = (folder.state()?, &args.decision, &args.output);
    let cancel = context.cancel_on_signals()?;
    if let Some(reason) = &decision.reason {
        let run = Run::open(&context.store, folder.clone())?;
        run.overrule(&decision.overrule, reason)?;
        let left: Vec<_> = run.state().objections().iter().map(|finding| finding.id.clone()).collect();
        if !left.is_empty() {
            terminal::say(PLAIN, &format!("Recorded. These findings still stand: {}", list(&left, 20)));
        }
        return driving::finish(context, run, &cancel, output);
    }
    let message = decision.answer.clone().or(decision.feedback.clone());
    if let Some(outcome) = &state.outcome {
        let is_unreported = !folder.report().exists() && outcome.stop_reason != StopReason::User;
        let stands = outcome.is_accepted() && message.is_none();
        if is_unreported && (args.is_plain() || stands) {
            return driving::finish(context, Run::open(&context.store, folder)?, &cancel, output);
        }
        if stands {
            if !args.is_plain() {
                terminal::warning("the run is accepted already; only --feedback reopens it");
            }
            return driving::show_result(context, &folder, &state, output).map(|()| Status::of(&state));
        }
    }
    check_room_for_turn(&state, decision, message.is_some())?;
    let handover =
        fleet::take_over(context, &folder, decision.generator.as_deref(), decision.config.as_deref())?;
    let generator = decision.generator.as_ref().filter(|_| !folder.is_driven()).map(|name| -> Result<_> {
        let current = config::load(context, Some(&state.spec.repository), decision.config.as_deref())?;
        Ok(ChosenGenerator::new(&folder, name, &current.settings)?)
    });
    let generator = generator.transpose()?;
    let mut run = Run::open(&context.store, folder.clone())?;
    let edits = message.is_none() && run.has_edits(decision.edits)?;
    if decision.edits && !edits {
        let hint = format!("`vouchsafe status {} --json` names the worktree, if there is one", folder.id);
        return Err(Failure::input(format!("run {} has no edits that are not checked", folder.id), hint));
    }
    let resumption = Resumption {
        add_cycles: decision.add_cycles.unwrap_or(0),
        may_change_tests: decision.may_change_tests.clone(),
        message,
        generator: generator.as_ref().map(|chosen| chosen.info.clone()),
        edits,
        max_time: args.max_time,
        max_cost: args.max_cost,
        max_tokens: args.max_tokens,
        handover: handover.map(Box::new),
    };
    check_enforceable(
        &state,
        &resumption,
        generator.as_ref().map_or(&run.frozen().settings, |chosen| &chosen.settings),
    )?;
    if let Some(chosen) = generator {
        run = chosen.install(run)?;
    }
    // Without a message, edits were looked for above.
    if resumption.message.is_some() {
        run.keep_early_edits()?;
    }
    run.reopen(resumption)?;
    driving::announce(&run.state());
    if edits {
        terminal::say(
            PLAIN,
            "Your edits in the worktree are checked as the next attempt. That spends no cycle.",
        );
    }
    if args.terms.detach {
        drop(run);
        return detach::run(&folder, output);
    }
    output.event(&run.state(), &Event::Resumed(Resumption::default()));
    driving::finish(context, run, &cancel, output)
}

fn check_room_for_turn(state: &RunState, decision: &Decision, has_message: bool) -> Result<()> {
    let id = &state.spec.id;
    if state.spec.is_verify() && (has_message || decision.generator.is_some()) {
        return Err(Failure::input(
            format!("run {id} only verified existing work, and has no generator"),
            "`vouchsafe run` has one",
        ));
    }
    let is_spent = state.accepted().is_none() && state.cycle_number() >= state.cycles_allowed();
    if has_message && is_spent && decision.add_cycles.is_none() {
        return Err(Failure::input(
            format!("run {id} has no cycle left for another turn"),
            "add --add-cycles N",
        ));
    }
    if decision.generator.is_some() && is_spent && decision.add_cycles.is_none() {
        terminal::warning("no cycle is left for that generator; --add-cycles N gives it a turn");
    }
    Ok(())
}

/// A limit that an agent cannot be held to is refused, as it is at the start of a run.
fn check_enforceable(state: &RunState, resumption: &Resumption, settings: &Settings) -> Result<()> {
    if resumption.max_cost.is_none() && resumption.max_tokens.is_none() {
        return Ok(());
    }
    let mut settings = settings.clone();
    (settings.limits.max_cost, settings.limits.max_tokens) = (resumption.max_cost, resumption.max_tokens);
    let generator = resumption.generator.as_ref().or(state.spec.generator.as_ref());
    for (role, agent) in [(Role::Generator, generator), (Role::Evaluator, state.spec.evaluator.as_ref())] {
        agent.map(|agent| vouchsafe_agents::open_as(role, &agent.name, &settings)).transpose()?;
    }
    Ok(())
}
