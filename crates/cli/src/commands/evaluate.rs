//! `vouchsafe evaluate`

use std::{
    fmt::Write,
    path::{Path, PathBuf},
};

use serde_json::json;
use vouchsafe_checks::semantic::{self, FileReview, Files};
use vouchsafe_core::{
    assessment::Checked,
    contract::Contract,
    finding::{Effect, Finding},
    frozen::FrozenInputs,
    review::Review,
    row::Row,
    text::{count, fenced, one_line},
    turn::AgentInfo,
    verdict::Verdict,
};
use vouchsafe_formats::contract;
use vouchsafe_host::{files, project_secrets::secrets_of};

use crate::{
    context::{Context, read_text},
    exit::Status,
    failure::{Failure, Result},
    judging::{self, EvaluatorFlags, ProjectRubrics, columns, open_evaluator},
    terminal::{self, QUIET},
};

const MAX_FILES: usize = 2000;
const MAX_BYTES: u64 = 64 << 20;

#[derive(clap::Args)]
pub struct Args {
    /// A name from `rubric list`, or a file
    rubric: String,
    /// Files, or folders of them
    #[arg(required = true)]
    paths: Vec<PathBuf>,
    /// What the files are meant to do: a contract, or any text
    #[arg(long, value_name = "FILE")]
    contract: Option<PathBuf>,
    /// Also save what is printed
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the evaluator's brief, and call nothing
    #[arg(long)]
    brief: bool,
    /// Print one JSON object
    #[arg(long, conflicts_with = "brief")]
    json: bool,
    #[command(flatten)]
    flags: EvaluatorFlags,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let project_rubrics = ProjectRubrics::open(context)?;
    let mut rubrics = vec![project_rubrics.read(&project_rubrics.find(&args.rubric)?)?.rubric];
    let contract = task(args.contract.as_deref())?;
    semantic::amend(&mut rubrics, &contract.review)?;
    let files = gather(&context.folder, &args.paths, existing_report(&args)?)?;
    let settings = args.flags.settings(context, &project_rubrics.root)?;
    let evaluator = open_evaluator(&settings);
    let guides = contract
        .review
        .guides
        .iter()
        .flatten()
        .map(|name| project_rubrics.library.find_guide(name)?.read_guide());
    let guides = guides.collect::<Result<_, _>>()?;
    let frozen = FrozenInputs {
        contract,
        settings,
        assets: project_rubrics.assets,
        rubrics,
        guides,
        rules: semantic::standards::read_rules(&project_rubrics.root)?,
        ..FrozenInputs::default()
    };
    let file_review = FileReview {
        frozen: &frozen,
        checked: &Checked::default(),
        before: None,
        files: &files,
        store: &context.store,
        logs: judging::log_folder(context),
        verdicts: Some(judging::evaluations(context)),
        cancel: &context.cancel_on_signals()?,
    };
    let (text, status) = if args.brief {
        (file_review.brief(evaluator.as_deref().ok())?, Status::Success)
    } else {
        let evaluator = evaluator?;
        terminal::labelled(
            "evaluator",
            QUIET,
            &format!("{}, on {}", evaluator.info().name, count(files.len(), "file")),
        );
        judging::announce_logins(None, Some(evaluator.info()), &frozen.settings)?;
        let (verdict, mut review) = file_review.judge(&*evaluator, &mut |_| {})?;
        secrets_of(&context.folder, &frozen).mask(&mut review);
        let (word, status) = match verdict {
            Verdict::Pass => ("APPROVED", Status::Success),
            Verdict::Blocked => ("BLOCKED", Status::Blocked),
            Verdict::NeedsAttention | Verdict::NeedsRemediation => ("FAILED", Status::Rejected),
        };
        if status == Status::Blocked {
            terminal::labelled("logs", QUIET, &file_review.logs.display().to_string());
        }
        let as_json = json!({"schema_version": 1, "status": word, "verdict": verdict, "evaluator": evaluator.info(), "review": review});
        (if args.json { as_json.to_string() } else { report(word, &review, evaluator.info()) }, status)
    };
    terminal::out(&text);
    args.out.iter().try_for_each(|path| files::write(path, format!("{}\n", text.trim_end())))?;
    Ok(status)
}

/// Returns the real path of `--out`, if it is there already. It must not be one of the inputs.
fn existing_report(args: &Args) -> Result<Option<PathBuf>> {
    let Some(out) = args.out.as_ref().and_then(|out| out.canonicalize().ok()) else { return Ok(None) };
    let mut inputs =
        args.paths.iter().chain(&args.contract).map(PathBuf::as_path).chain([args.rubric.as_ref()]);
    if out.is_dir() || inputs.any(|path| path.canonicalize().is_ok_and(|path| path == out)) {
        return Err(Failure::input(
            format!("--out {} is a folder, or one of the inputs", out.display()),
            "name a new file",
        ));
    }
    Ok(Some(out))
}

fn task(path: Option<&Path>) -> Result<Contract> {
    let plain = |objective: &str| Contract {
        title: "Judge these files".into(),
        objective: objective.into(),
        ..Contract::default()
    };
    let Some(path) = path else {
        return Ok(Contract { context: "Judge the files as they stand, by the rubric.".into(), ..plain("") });
    };
    let text = read_text(path)?;
    let mut contract = match contract::read(&text) {
        Ok(reading) => reading.contract,
        Err(error) if text.trim_start().starts_with("---") => {
            return Err(Failure::in_file(path, &text, error));
        }
        Err(error) => {
            terminal::note(&format!(
                "{} is passed whole, as the objective: {}",
                path.display(),
                error.message
            ));
            plain(&text)
        }
    };
    let commands = contract.checks().count();
    if commands > 0 {
        terminal::warning(&format!(
            "{} of the contract not run: `vouchsafe verify` does that",
            count(commands, "command")
        ));
    }
    contract.criteria.retain(|criterion| criterion.check.is_none());
    Ok(Contract { rubrics: None, deliverable: None, scenarios: Vec::new(), ..contract })
}

/// In a folder, hidden and ignored files and links are passed over, as is an earlier `report`.
fn gather(folder: &Path, paths: &[PathBuf], report: Option<PathBuf>) -> Result<Files> {
    let (mut files, mut bytes) = (Files::new(), 0);
    for path in paths {
        let unreadable = |cause: &dyn std::fmt::Display| {
            Failure::input(
                format!("cannot read {}: {cause}", path.display()),
                "check the path and its permissions",
            )
        };
        let real = path.canonicalize().map_err(|cause| unreadable(&cause))?;
        for entry in ignore::WalkBuilder::new(&real).require_git(false).build() {
            let entry = entry.map_err(|cause| unreadable(&cause))?;
            let is_work =
                |meta: &std::fs::Metadata| meta.is_file() && Some(entry.path()) != report.as_deref();
            let Some(meta) = entry.metadata().ok().filter(is_work) else { continue };
            bytes += meta.len();
            if files.len() == MAX_FILES || bytes > MAX_BYTES {
                let message = format!("that is more than {MAX_FILES} files or {} MiB", MAX_BYTES >> 20);
                return Err(Failure::input(message, "name only the files that the rubric is about"));
            }
            let name = entry
                .path()
                .strip_prefix(folder)
                .or_else(|_| entry.path().strip_prefix("/"))
                .unwrap_or(entry.path());
            files.insert(
                name.to_string_lossy().into_owned(),
                std::fs::read(entry.path()).map_err(|cause| unreadable(&cause))?,
            );
        }
    }
    if files.values().all(|bytes| bytes.trim_ascii().is_empty()) {
        return Err(Failure::input(
            "there is nothing to judge",
            "name files that are not empty; a folder's hidden and ignored ones are passed over",
        ));
    }
    Ok(files)
}

fn report(status: &str, review: &Review, evaluator: &AgentInfo) -> String {
    let cells = |row: &Row| {
        let score = row.score.map(|score| format!("{}/{}", score.value, score.max));
        let threshold = row.score.and_then(|score| score.threshold).map(|threshold| threshold.to_string());
        let [score, threshold] = [score, threshold].map(|cell| cell.unwrap_or_else(|| "-".to_owned()));
        [row.id.replace('|', "\\|"), score, threshold, row.status.to_string()]
    };
    let header = ["Criterion", "Score", "Threshold", "Status"].map(String::from);
    let mut table = columns(&[header].into_iter().chain(review.rows.iter().map(cells)).collect::<Vec<_>>());
    table.insert(1, table[0].clone().map(|cell| "-".repeat(cell.chars().count())));

    let mut text = format!("Status: {status}\n\n");
    for row in table {
        let _ = writeln!(text, "| {} |", row.join(" | "));
    }
    let with = |wanted: fn(Effect) -> bool| {
        review.findings.iter().filter(|finding| wanted(finding.effect)).map(item).collect()
    };
    let sections: [(_, Vec<_>); 4] = [
        ("What to fix", with(Effect::is_defect)),
        ("Not known", with(Effect::lacks_evidence)),
        ("Notes", with(|effect| effect == Effect::Note)),
        ("Assumed, without evidence", review.assumed.clone()),
    ];
    for (title, items) in sections.iter().filter(|(_, items)| !items.is_empty()) {
        let _ = writeln!(text, "\n{title}:");
        for item in items {
            let _ = writeln!(text, "- {}", item.replace('\n', "\n  "));
        }
    }
    for rubric in &review.rubrics {
        let _ = write!(text, "\nRubric: {} ({}): {}", rubric.name, &rubric.hash[..12], rubric.arithmetic);
    }
    let requested = evaluator.model.as_deref().unwrap_or("its default");
    let observed = review.observed_model.as_deref().unwrap_or("UNVERIFIED");
    format!(
        "{text}\nEvaluator: {}; requested model {requested}, observed {observed}; {}",
        evaluator.name, review.usage
    )
}

fn item(finding: &Finding) -> String {
    let severity = if finding.effect.is_defect() { format!("{} ", finding.severity) } else { String::new() };
    let next = finding.action.as_ref().map(|action| format!("\nNext: {}", one_line(action, 700)));
    let detail = finding.detail.as_ref().map(|detail| format!("\n{}", fenced(detail)));
    format!("{severity}{}{}{}", finding.message, detail.unwrap_or_default(), next.unwrap_or_default())
}
