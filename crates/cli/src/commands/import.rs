//! `vouchsafe import`

use std::path::{Path, PathBuf};

use vouchsafe_core::text::{count, slug};
use vouchsafe_formats::import::{Import, Imported, import};

use crate::{
    config,
    context::{Context, read_text},
    contracts,
    exit::Status,
    failure::{Failure, Result},
    terminal,
};

#[derive(clap::Args)]
pub struct Args {
    /// A GAN or ADE plan, a sprint contract, Spec Kit's tasks.md, Ralph's prd.json, or a checklist
    #[arg(value_name = "FILE")]
    file: PathBuf,
    /// The folder to write the contracts in [default: .vouchsafe/contracts, with a folder for several]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// A command to add to every contract [default: `checks` in the config]
    #[arg(long, value_name = "CMD")]
    check: Vec<String>,
    /// Replace contracts that are already there
    #[arg(long)]
    force: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let root = context.project_root();
    let configured = config::load(context, Some(&root), None)?.settings.project.checks;
    let checks = if args.check.is_empty() { &configured } else { &args.check };
    let (text, name) = (read_text(&args.file)?, name_of(&context.folder.join(&args.file)));
    let Import { format, contracts: imported, notes } =
        import(&text, &name, checks).map_err(|mut error| {
            error.hint = error.hint.map(|hint| {
                hint.replace("FILE", &contracts::argument(context, &context.folder.join(&args.file)))
            });
            Failure::in_file(&args.file, &text, error)
        })?;
    let folder = match &args.out {
        Some(out) => context.folder.join(out),
        None if imported.len() > 1 => root.join(contracts::FOLDER).join(slug(&name)),
        None => root.join(contracts::FOLDER),
    };
    write(context, &folder, &imported, &args)?;

    let (source, several) = (args.file.display().to_string(), count(imported.len(), "contract"));
    terminal::out(&format!(
        "Read {source} as {format}, and wrote {several} in {}:",
        contracts::shown(context, &folder)
    ));
    imported.iter().for_each(|imported| show(imported, checks));
    notes.iter().for_each(|note| contracts::warn(&source, &text, note));
    let to_run: Vec<_> = imported.iter().filter(|imported| !imported.reading.contract.done).collect();
    for Imported { file_name, text, reading, blocking_questions } in &to_run {
        let warnings = reading.warnings.iter().filter(|warning| warning.line.is_some());
        warnings.chain(blocking_questions).for_each(|warning| contracts::warn(file_name, text, warning));
    }
    let unchecked =
        to_run.iter().filter(|imported| imported.reading.contract.all_checks().next().is_none()).count();
    if unchecked > 0 {
        terminal::warning(&format!(
            "{} would be decided by a model's reading alone, with no command",
            count(unchecked, "contract")
        ));
        terminal::hint("import again with --force --check \"YOUR TEST COMMAND\"");
    }
    let target = contracts::argument(
        context,
        &if imported.len() > 1 { folder } else { folder.join(&imported[0].file_name) },
    );
    terminal::out(&match to_run.len() {
        0 => "\nAll of it is already done. Remove `done: true` from a contract to run it.".to_owned(),
        _ => format!("\nRead and edit, then:\n  vouchsafe run {target}"),
    });
    Ok(Status::Success)
}

/// Workflows give every plan the same file name, in a folder that is named after the feature.
fn name_of(file: &Path) -> String {
    let name = |path: &Path| Some(path.file_name()?.to_string_lossy().split('.').next()?.to_owned());
    let in_feature_folder =
        file.ends_with("tasks.md") && file.ancestors().nth(2).is_some_and(|folder| folder.ends_with("specs"));
    name(file.parent().filter(|_| in_feature_folder).unwrap_or(file))
        .filter(|name| !slug(name).is_empty())
        .unwrap_or_else(|| "plan".into())
}

/// Writes all the files or none, since the user may have edited what an earlier import wrote.
fn write(context: &Context, folder: &Path, imported: &[Imported], args: &Args) -> Result<()> {
    let source = context.folder.join(&args.file).canonicalize().ok();
    for Imported { file_name, text, .. } in imported {
        let path = folder.join(file_name);
        let shown = contracts::shown(context, &path);
        if source.is_some() && path.canonicalize().ok() == source {
            return Err(Failure::input(
                format!("{shown} would replace the plan itself"),
                "choose another folder with --out",
            ));
        }
        if !args.force && std::fs::read(&path).is_ok_and(|there| there != text.as_bytes()) {
            let hint = "choose another folder with --out, or replace it with --force";
            return Err(Failure::input(format!("{shown} is already there, so nothing was written"), hint));
        }
    }
    for Imported { file_name, text, .. } in imported {
        let path = folder.join(file_name);
        if !contracts::create(&path, text)? {
            vouchsafe_host::files::write(&path, text)?;
        }
    }
    Ok(())
}

fn show(imported: &Imported, added: &[String]) {
    let contract = &imported.reading.contract;
    let state = match (contract.done, contract.depends_on.join(", ")) {
        (true, _) => "; already done".to_owned(),
        (false, needed) if needed.is_empty() => needed,
        (false, needed) => format!("; after {needed}"),
    };
    terminal::out(&format!("  {}: {}{state}", imported.file_name, contracts::counts(contract)));
    for (criterion, check) in contract.all_checks() {
        let how = if added.contains(&check.command) { "is added as" } else { "is taken as" };
        terminal::out(&format!("    {} {how} a command: {}", criterion.id, contracts::command(check)));
    }
}
