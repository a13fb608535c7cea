//! `vouchsafe rubric calibrate`

use std::time::Instant;

use serde_json::json;
use vouchsafe_checks::semantic::{self, FileReview, calibration};
use vouchsafe_core::{
    finding::Effect,
    frozen::FrozenInputs,
    review::Review,
    settings::Limits,
    span::{elapsed, millis},
    text::count,
    usage::Usage,
    verdict::Verdict,
};

use crate::{
    context::Context,
    exit::Status,
    failure::{Failure, Result},
    judging::{EvaluatorFlags, ProjectRubrics, announce_logins, log_folder, open_evaluator},
    terminal::{self, PLAIN, QUIET},
};

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    flags: EvaluatorFlags,
    /// Judge only the first N changes; good and bad ones alternate
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    limit: Option<u16>,
    /// Print one JSON object on stdout
    #[arg(long)]
    json: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Right,
    FalsePass,
    FalseRejection,
    Undecided,
}

struct Trial {
    name: String,
    flaw: Option<String>,
    verdict: Verdict,
    review: Review,
}

impl Trial {
    fn mark(&self) -> Mark {
        match (self.verdict, &self.flaw) {
            (Verdict::Blocked, _) => Mark::Undecided,
            (Verdict::Pass, Some(_)) => Mark::FalsePass,
            (Verdict::NeedsAttention | Verdict::NeedsRemediation, None) => Mark::FalseRejection,
            _ => Mark::Right,
        }
    }

    fn line(&self) -> String {
        let said = self
            .review
            .findings
            .iter()
            .find(|finding| finding.effect != Effect::Note)
            .map(|finding| &finding.message);
        let (mark, why) = match self.mark() {
            Mark::Right => ("right", None),
            Mark::FalsePass => ("FALSE PASS", self.flaw.as_ref()),
            Mark::FalseRejection => ("FALSE REJECTION", said),
            Mark::Undecided => ("undecided", said),
        };
        let why =
            why.map(|why| format!(" ({})", vouchsafe_core::text::one_line(why, 120))).unwrap_or_default();
        format!("{}: {mark}{why}", self.name)
    }
}

pub fn run(context: &Context, project_rubrics: ProjectRubrics, args: Args) -> Result<Status> {
    let settings = args.flags.settings(context, &project_rubrics.root)?;
    let evaluator = open_evaluator(&settings)?;
    announce_logins(None, Some(evaluator.info()), &settings)?;
    let mut samples = calibration::samples(&project_rubrics.assets)?;
    samples.truncate(args.limit.map_or(usize::MAX, usize::from));
    let (cancel, logs, began, total) =
        (context.cancel_on_signals()?, log_folder(context), Instant::now(), samples.len());
    let name = &evaluator.info().name;
    terminal::labelled(
        "evaluator",
        QUIET,
        &format!("{name}, on {}; logs in {}", count(total, "change"), logs.display()),
    );

    let (limits, mut usage) = (settings.limits.clone(), Usage::default());
    let mut frozen = FrozenInputs { settings, assets: project_rubrics.assets, ..FrozenInputs::default() };
    let (mut trials, mut cut_short) = (Vec::<Trial>::new(), None);
    for (number, sample) in (1..).zip(samples) {
        if is_spent(&limits, usage, began) {
            cut_short = Some(blocked("the time or money in `[limits]` is spent", None));
            break;
        }
        frozen.contract = sample.contract;
        semantic::bind_rubrics(&mut frozen, &project_rubrics.root)?;
        // A folder named for the sample would give its label away.
        let file_review = FileReview {
            frozen: &frozen,
            checked: &sample.checked,
            before: Some(&sample.before),
            files: &sample.files,
            store: &context.store,
            logs: logs.join(vouchsafe_core::id::short_digest(&sample.name)),
            verdicts: None,
            cancel: &cancel,
        };
        let (verdict, review) = match file_review.judge(&*evaluator, &mut |_| {}) {
            Ok(judged) => judged,
            Err(error) => {
                cut_short = Some(error.into());
                break;
            }
        };
        usage = usage + review.usage;
        if let Some(fault) = review.findings.iter().find(|finding| finding.effect == Effect::Unavailable) {
            cut_short = Some(blocked(&fault.message, fault.action.clone()));
            break;
        }
        let trial = Trial { name: sample.name, flaw: sample.flaw, verdict, review };
        terminal::say(PLAIN, &format!("{number}/{total} {}", trial.line()));
        trials.push(trial);
    }
    if !trials.is_empty() {
        summarize(name, &trials, usage, millis(began.elapsed()), args.json);
    }
    cut_short.map_or(Ok(Status::Success), Err)
}

fn blocked(message: &str, hint: Option<String>) -> Failure {
    Failure::new(Status::Blocked, message, hint)
}

fn is_spent(limits: &Limits, usage: Usage, began: Instant) -> bool {
    limits.max_cost.is_some_and(|limit| usage.cost_usd >= limit)
        || limits.max_tokens.is_some_and(|limit| usage.tokens() >= limit)
        || limits.max_time.is_some_and(|limit| began.elapsed() >= limit.0)
}

fn summarize(evaluator: &str, trials: &[Trial], usage: Usage, duration_ms: u64, as_json: bool) {
    let marked = |mark| trials.iter().filter(|trial| trial.mark() == mark).count();
    let [passes, rejections, undecided] =
        [Mark::FalsePass, Mark::FalseRejection, Mark::Undecided].map(marked);
    let bad = trials.iter().filter(|trial| trial.flaw.is_some()).count();
    let (good, model) =
        (trials.len() - bad, trials.iter().find_map(|trial| trial.review.observed_model.as_deref()));
    if as_json {
        let each = trials
            .iter()
            .map(|trial| json!({"name": trial.name, "flaw": trial.flaw, "verdict": trial.verdict}));
        return terminal::json(&json!({
            "schema_version": 1, "evaluator": evaluator, "observed_model": model, "good": good, "bad": bad,
            "false_passes": passes, "false_rejections": rejections, "undecided": undecided,
            "cost_usd": usage.cost(), "usage": usage, "duration_ms": duration_ms, "changes": each.collect::<Vec<_>>(),
        }));
    }
    terminal::out(&format!(
        "Evaluator: {evaluator} (observed model: {})\n\
         False passes: {passes} of {bad} bad changes\n\
         False rejections: {rejections} of {good} good changes\n\
         Undecided: {undecided} of {} (a run would be BLOCKED)\n\
         Cost: {usage}, in {}\n\
         The set is model-labelled and its changes are small, so expect more errors on real work.",
        model.unwrap_or("UNVERIFIED"),
        trials.len(),
        elapsed(duration_ms),
    ));
}
