//! `vouchsafe resume`

use std::path::PathBuf;

use vouchsafe_agents::Disclosure;
use vouchsafe_core::{
    event::{Event, Resumption},
    span::Span,
    text::list,
};
use vouchsafe_host::store::{FleetCopy, RunFolder};
use vouchsafe_supervisor::{
    control, detach,
    request_builder::BudgetLimits,
    resume::{self, Overrule, ResumeRequest, Resumed},
};

use crate::{
    context::Context,
    disclosure, driving,
    exit::Status,
    failure::{Failure, Result},
    fleet,
    options::{dollars, words},
    output::Output,
    queue::{self, flags::QueueFlags},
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
    queue_flags: QueueFlags,
    #[command(flatten)]
    output: Output,
    /// How `--detach` starts its supervisor
    #[arg(long, hide = true)]
    in_background: bool,
}

/// Holds the flags that only a single run can take.
#[derive(clap::Args, Clone, Default, PartialEq)]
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
    fn budget(&self) -> BudgetLimits {
        BudgetLimits { time: self.max_time, cost: self.max_cost, tokens: self.max_tokens }
    }

    fn request(&self) -> ResumeRequest {
        let decision = self.decision.clone();
        ResumeRequest {
            add_cycles: decision.add_cycles,
            message: decision.answer.or(decision.feedback),
            generator: decision.generator,
            config: decision.config,
            edits: decision.edits,
            may_change_tests: decision.may_change_tests,
            overrule: decision.reason.map(|reason| Overrule { findings: decision.overrule, reason }),
            budget: self.budget(),
        }
    }

    fn is_plain(&self) -> bool {
        self.decision == Decision::default()
            && self.budget() == BudgetLimits::default()
            && !self.queue_flags.needs_queue()
    }
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    context.refuse_inside_run()?;
    let _awake = args.in_background.then(detach::enter_background).transpose()?;
    let mut target = Target::find(context, args.run.as_deref())?;
    if args.decision != Decision::default() {
        target = Target::Run(resume::only_run(context, target)?);
    }
    if args.is_plain() && control::wake(context, &target)? {
        terminal::say(
            PLAIN,
            &format!("{} was waiting for its provider, and tries again now.", target.name()),
        );
        return Ok(Status::Success);
    }
    match target {
        Target::Queue(folder) if folder.placement()?.is_some() => {
            fleet::submit::resume(context, &folder, &args.queue_flags, args.budget(), &args.output)
        }
        Target::Queue(folder) if args.in_background => queue::take_over(context, folder, &args.output),
        Target::Queue(folder) => {
            queue::resume(context, folder, &args.queue_flags, args.budget(), &args.output)
        }
        Target::Run(folder) if args.queue_flags.needs_queue() => Err(Failure::input(
            format!("--jobs, --check-jobs and --until are for a queue, and {} is a run", folder.id),
            "--max-time limits one run",
        )),
        Target::Run(folder) => resume_run(context, folder, &args),
    }
}

fn resume_run(context: &Context, folder: RunFolder, args: &Args) -> Result<Status> {
    let (cancel, output) = (context.cancel_on_signals()?, &args.output);
    let run = match resume::run(context, &folder, args.request())? {
        Resumed::Accepted(state) => {
            driving::show_result(context, &folder, &state, output)?;
            return Ok(Status::of(&state));
        }
        Resumed::Concluding(run) => run,
        Resumed::Overruled(run) => {
            let left: Vec<_> = run.state().objections().iter().map(|finding| finding.id.clone()).collect();
            if !left.is_empty() {
                terminal::say(PLAIN, &format!("Recorded. These findings still stand: {}", list(&left, 20)));
            }
            run
        }
        Resumed::Reopened { run, has_edits } => {
            let state = run.state();
            driving::announce(&state);
            let (generator, evaluator) = (state.spec.generator.as_ref(), state.spec.evaluator.as_ref());
            disclosure::show_logins(&Disclosure::of_run(generator, evaluator, run.frozen()));
            if has_edits {
                let note =
                    "Your edits in the worktree are checked as the next attempt. That spends no cycle.";
                terminal::say(PLAIN, note);
            }
            if args.queue_flags.detach {
                drop(run);
                return Ok(queue::detach::show(detach::run(&folder)?, output));
            }
            output.event(&run.state(), &Event::Resumed(Resumption::default()));
            run
        }
    };
    driving::finish(context, *run, &cancel, output)
}
