//! `vouchsafe rubric`

mod calibrate;

use std::{fmt::Write, path::Path};

use serde_json::json;
use vouchsafe_checks::semantic::library::Entry;
use vouchsafe_core::{
    rubric::{Rubric, RubricRow, Rule},
    text::{count, one_line},
};
use vouchsafe_formats::rubric::is_guide;

use crate::{
    context::Context,
    exit::Status,
    failure::Result,
    judging::{ProjectRubrics, columns},
    terminal,
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List the rubrics and testing guides that this project can use
    List {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// Show how a rubric is read: its rule and its rows
    Show {
        /// A name from `rubric list`, or a file
        name: String,
        /// Print the file itself, as a start for your own
        #[arg(long)]
        source: bool,
        /// Print one JSON object
        #[arg(long, conflicts_with = "source")]
        json: bool,
    },
    /// Check rubrics and testing guides for errors
    Check {
        /// Names, files or folders [default: all that this project can use]
        names: Vec<String>,
    },
    /// Measure how often an evaluator passes bad changes and rejects good ones
    Calibrate(calibrate::Args),
}

pub fn run(context: &Context, command: Command) -> Result<Status> {
    let project_rubrics = ProjectRubrics::open(context)?;
    match command {
        Command::List { json } => list(&project_rubrics, json),
        Command::Show { name, source, json } => {
            show(&project_rubrics, &project_rubrics.find(&name)?, source, json)?
        }
        Command::Check { names } => return Ok(check(&project_rubrics, &names)),
        Command::Calibrate(args) => return calibrate::run(context, project_rubrics, args),
    }
    Ok(Status::Success)
}

fn is_a_guide(entry: &Entry) -> bool {
    Path::new(entry.origin()).parent().is_some_and(|folder| folder.ends_with("testing-tools"))
        || entry.text.as_ref().is_ok_and(|text| is_guide(text))
}

fn list(project_rubrics: &ProjectRubrics, as_json: bool) {
    let library = &project_rubrics.library;
    let rubrics = library.rubrics.values().map(|entry| {
        (entry, library.read(entry).map(|read| (read.rubric.rule.dialect(), read.rubric.applies_to)))
    });
    let guides = library
        .guides
        .values()
        .map(|entry| (entry, entry.read_guide().map(|guide| ("guide", guide.applies_to))));
    let rows = rubrics.chain(guides).map(|(entry, read)| {
        let (kind, about) = read.unwrap_or_else(|error| ("INVALID", error.to_string()));
        [entry.name.clone(), kind.to_owned(), entry.origin().to_owned(), about]
    });
    if as_json {
        let entries = rows.map(|[name, kind, source, about]| json!({"name": name, "kind": kind, "source": source, "about": about}));
        return terminal::json(&json!({"schema_version": 1, "entries": entries.collect::<Vec<_>>()}));
    }
    let header = ["NAME", "KIND", "SOURCE", "APPLIES TO"].map(String::from);
    let rows: Vec<_> =
        [header].into_iter().chain(rows.map(|row| row.map(|cell| one_line(&cell, 100)))).collect();
    columns(&rows).iter().for_each(|row| terminal::out(row.join("  ").trim_end()));
}

fn show(project_rubrics: &ProjectRubrics, entry: &Entry, source: bool, as_json: bool) -> Result<()> {
    match (is_a_guide(entry), as_json) {
        (true, true) => terminal::json(&json!({"schema_version": 1, "guide": entry.read_guide()?})),
        (false, true) => {
            terminal::json(&json!({"schema_version": 1, "rubric": project_rubrics.read(entry)?.rubric}))
        }
        (false, false) if !source => terminal::out(&describe(&project_rubrics.read(entry)?.rubric, entry)),
        (_, false) => terminal::out(&entry.text()?),
    }
    Ok(())
}

fn describe(rubric: &Rubric, entry: &Entry) -> String {
    let rule = match rubric.rule {
        Rule::Thresholds => "each row must reach its own threshold".to_owned(),
        Rule::Axes => "every axis must reach the threshold".to_owned(),
        Rule::Checklist { attention_from } => {
            format!("every row must pass; below {:.0}% of them is NEEDS-REMEDIATION", attention_from * 100.0)
        }
        Rule::Weighted { pass_at } => format!("the weighted sum must reach {pass_at}"),
        Rule::Whole => "the evaluator gets the whole file, and passes or fails it".to_owned(),
    };
    let mut text = format!(
        "{} ({}, {})\nRule: {}: {rule}\n",
        rubric.name,
        entry.origin(),
        &rubric.hash[..12],
        size(rubric)
    );
    if !rubric.applies_to.is_empty() {
        let _ = writeln!(text, "Applies to: {}", one_line(&rubric.applies_to, 400));
    }
    for row in &rubric.rows {
        let _ = writeln!(
            text,
            "\n{} ({})\n  {}",
            rubric.row_id(row),
            demand(row),
            row.text.replace('\n', "\n  ")
        );
        if let Some(condition) = &row.moot_if {
            let _ = writeln!(text, "  N/A if {condition}");
        }
    }
    format!("{text}\n{}", rubric.guidance)
}

fn demand(row: &RubricRow) -> String {
    match row.scale {
        None if row.critical => "critical".to_owned(),
        None => "pass or fail".to_owned(),
        Some(scale) => {
            let weight = row.weight.map(|weight| format!(", weight {weight:.2}")).unwrap_or_default();
            let needs = scale.threshold.map(|threshold| format!(", needs {threshold}")).unwrap_or_default();
            format!("{}-{}{weight}{needs}", scale.min, scale.max)
        }
    }
}

fn size(rubric: &Rubric) -> String {
    let critical = rubric.rows.iter().filter(|row| row.critical).count();
    let beside =
        if critical > 0 { format!(" and {}", count(critical, "critical failure")) } else { String::new() };
    format!("{}, {}{beside}", rubric.rule.dialect(), count(rubric.rows.len() - critical, "row"))
}

fn check(project_rubrics: &ProjectRubrics, names: &[String]) -> Status {
    let all = project_rubrics
        .library
        .rubrics
        .values()
        .chain(project_rubrics.library.guides.values())
        .filter(|_| names.is_empty());
    let named = |name: &String| match Entry::all_in(Path::new(name)) {
        files if name.contains('/') && !files.is_empty() => files.into_iter().map(Ok).collect(),
        _ => vec![project_rubrics.find(name)],
    };
    let entries = names.iter().flat_map(named).chain(all.cloned().map(Ok));
    let check_one = |entry: Result<Entry>| -> Result<Status> {
        let entry = entry?;
        let what = if is_a_guide(&entry) {
            entry.read_guide().map(|_| "a testing guide".to_owned())?
        } else {
            size(&project_rubrics.read(&entry)?.rubric)
        };
        terminal::out(&format!("ok: {} ({}): {what}", entry.name, entry.origin()));
        Ok(Status::Success)
    };
    let statuses: Vec<_> = entries.map(|entry| check_one(entry).unwrap_or_else(terminal::failure)).collect();
    Status::of_several(&statuses)
}
