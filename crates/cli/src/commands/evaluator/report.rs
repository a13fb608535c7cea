//! `vouchsafe evaluator report`

use std::{collections::BTreeMap, path::PathBuf};

use vouchsafe_checks::plugins::project;
use vouchsafe_core::plugin::Phase;
use vouchsafe_formats::evaluator_result::{
    self, EvaluatorResult, Outcome, Severity,
    compose::{Strategy, compose},
    registry::EXTENSION,
    report,
};

use super::{Flags, Results, phase, unwritten, word};
use crate::{
    context::Context,
    failure::{Failure, Result},
    terminal,
};

#[derive(clap::Args)]
pub struct Args {
    /// Result files [default: the saved results of the phase, composed strictly]
    files: Vec<PathBuf>,
    /// [default: that of the newest result]
    #[arg(long, value_parser = phase)]
    phase: Option<Phase>,
    #[arg(long, value_enum, default_value = "terminal", conflicts_with = "json")]
    format: Format,
    /// Hide findings below this: critical, high, medium, low or info. They still count
    #[arg(long, value_name = "SEVERITY", value_parser = word::<Severity>, default_value = "low")]
    min_severity: Severity,
    /// A new file for the report [default for markdown: one in .specify/extensions/evaluator/reports]
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    flags: Flags,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Terminal,
    Markdown,
    Json,
    CiAnnotation,
    /// One line, and the outcome's exit status. The other formats exit 0
    Gate,
}

pub(super) fn run(context: &Context, args: Args) -> Result<Outcome> {
    let results = Results::open(context, &args.flags)?;
    let result = load(&results, &args)?;
    let (format, floor) = (if results.json { Format::Json } else { args.format }, args.min_severity);
    let text = match format {
        Format::Terminal => report::terminal(&result, floor),
        Format::Markdown => report::markdown(&result, floor),
        Format::Json => format!("{}\n", serde_json::json!(result)),
        Format::CiAnnotation => report::annotations(&result, floor),
        Format::Gate => format!("{}: {} ({})\n", result.phase, result.outcome, result.counts()),
    };
    let saved = match &args.output {
        Some(path) => {
            let file = results.place(path)?;
            Some(project::create(&file, &text).map_err(|cause| unwritten(path, &cause)).map(|()| file)?)
        }
        None if format == Format::Markdown => {
            let folder = results.place(&results.root.join(EXTENSION).join("reports"))?;
            let stem = format!("report-{}", result.phase);
            Some(project::save(&folder, &stem, "md", &text).map_err(|cause| unwritten(&folder, &cause))?)
        }
        None => None,
    };
    terminal::raw(vouchsafe_core::text::printable(&text).as_bytes());
    saved.iter().for_each(|file| terminal::say(terminal::PLAIN, &format!("Report: {}", results.name(file))));
    let is_empty = result.metadata.contains_key("no_results");
    Ok(if format == Format::Gate || is_empty { result.outcome } else { Outcome::Pass })
}

fn load(results: &Results, args: &Args) -> Result<EvaluatorResult> {
    if args.files.is_empty() {
        let phase = args.phase.or_else(|| project::latest_phase(&results.folder)).unwrap_or_default();
        return Ok(compose(phase, Strategy::Strict, &project::results(&results.folder, phase)));
    }
    let mut named = BTreeMap::new();
    for path in &args.files {
        let place = results.place(path)?;
        let bytes = project::read_plain(&place).map_err(|cause| {
            Failure::input(format!("cannot read {}: {cause}", path.display()), "name a result file")
        })?;
        let result = evaluator_result::read(&bytes).map_err(|error| Failure::in_file(path, "", error))?;
        if args.files.len() == 1 {
            return Ok(result);
        }
        named.insert(results.name(&place), result);
    }
    let phase = args.phase.or(named.values().next().map(|result| result.phase)).unwrap_or_default();
    let of_phase = |(name, result): (String, EvaluatorResult)| {
        (name, result.of_phase(phase).map_err(|error| error.message))
    };
    Ok(compose(phase, Strategy::Strict, &named.into_iter().map(of_phase).collect()))
}
