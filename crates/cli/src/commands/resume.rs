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
    queue::freed_by,
    request_builder::BudgetLimits,
    resume::{self, Overrule, ResumeRequest, Resumed},
    revision::ContractChange,
};

use crate::{
    context::Context,
    disclosure, driving,
    exit::Status,
    failure::{Failure, Result},
    fleet, input,
    options::{dollars, words},
    output::Output,
    queue::{self, flags::QueueFlags},
    target::Target,
    terminal::{self, PLAIN},
};

#[derive(clap::Args)]
pub struct Args {
    /// A task's name, or the id of a run or a queue, or a unique start of it [default: the latest]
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
    /// Answer a generator that gave up, or give it a hint. It gets another turn. `-` reads it from standard input
    #[arg(long, value_name = "TEXT", value_parser = words, allow_hyphen_values = true)]
    answer: Option<String>,
    /// Ask for more, even of a run that passed. The evaluator checks that it is done
    #[arg(long, value_name = "TEXT", value_parser = words, allow_hyphen_values = true, conflicts_with = "answer")]
    feedback: Option<String>,
    /// Also add the answer or the feedback to .vouchsafe/rules.md, which every later run is given
    #[arg(long)]
    remember: bool,
    /// Read the contract's file again, and go on from the same work. The counters go on too
    #[arg(long)]
    reload: bool,
    /// Accept a change to the code that no test fails without, and check the same work again
    #[arg(long)]
    allow_untested: bool,
    /// Add a path that a --task may change, and go on from the same work
    #[arg(long, value_name = "GLOB", value_parser = words)]
    allow: Vec<String>,
    /// Replace the commands of a --task, and go on from the same work
    #[arg(long, value_name = "CMD", value_parser = words)]
    check: Vec<String>,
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
    /// Set aside a finding, by id or subject, or `all`. With none left, and after its review, the work is accepted by a person, never PASS
    #[arg(long, value_name = "FINDING", requires = "reason",
        conflicts_with_all = ["add_cycles", "answer", "feedback", "generator", "edits", "may_change_tests", "reload", "allow_untested", "allow", "check", "detach"])]
    overrule: Vec<String>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT", value_parser = words, allow_hyphen_values = true, requires = "overrule")]
    reason: Option<String>,
}

impl Decision {
    /// Asks for each value that was given as `-`.
    fn fill_in(&mut self) -> Result<()> {
        let values = [
            (&mut self.answer, "your answer"),
            (&mut self.feedback, "your feedback"),
            (&mut self.reason, "your reason"),
            (&mut self.generator, "the generator's name"),
        ];
        for (value, what) in values {
            value.iter_mut().try_for_each(|value| input::fill_in(value, what))?;
        }
        let mut commands = (1..).zip(&mut self.check);
        commands
            .try_for_each(|(number, command)| input::fill_in(command, &format!("the command of A{number}")))
    }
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
            contract: ContractChange {
                reload: decision.reload,
                allow_untested: decision.allow_untested,
                allow: decision.allow,
                check: decision.check,
            },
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

pub fn run(context: &Context, mut args: Args) -> Result<Status> {
    context.refuse_inside_run()?;
    let _awake = args.in_background.then(detach::enter_background).transpose()?;
    let mut target = Target::find(context, args.run.as_deref())?;
    if let (Target::Queue(queue), true) = (&target, args.decision != Decision::default()) {
        target = Target::Run(context.only_run(queue)?);
    }
    match &target {
        Target::Queue(queue) => resume::warn_of_edited_tasks(context, queue)?,
        Target::Run(run) if !args.decision.reload && !args.in_background => {
            resume::warn_if_edited(context, run)?
        }
        Target::Run(_) => {}
    }
    args.decision.fill_in()?;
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
    let (cancel, output, request) = (context.cancel_on_signals()?, &args.output, args.request());
    if args.decision.remember {
        let no_words =
            || Failure::input("there is nothing to remember", "give it with --answer or --feedback");
        super::steer::remember(context, &folder, request.message.as_ref().ok_or_else(no_words)?)?;
    }
    let run = match resume::run(context, &folder, request)? {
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
        Resumed::Reopened { run, has_edits, changes } => {
            let state = run.state();
            driving::announce(&state);
            let (generator, evaluator) = (state.spec.generator.as_ref(), state.spec.evaluator.as_ref());
            disclosure::show_logins(&Disclosure::of_run(generator, evaluator, run.frozen()));
            if let Some(changes) = changes {
                let revision = state.spec.contract.revision.unwrap_or_default();
                terminal::say(
                    PLAIN,
                    &format!("The contract is now at revision {revision}, and the work is kept."),
                );
                changes.iter().for_each(|line| terminal::say(PLAIN, &format!("  {line}")));
            }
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
    let status = driving::finish(context, *run, &cancel, output)?;
    if let Some((queue, tasks)) = freed_by(&context.store, &folder.id) {
        terminal::say(
            PLAIN,
            &format!("Free to start now: {}. To go on: vouchsafe resume {queue}", list(&tasks, 10)),
        );
    }
    Ok(status)
}
