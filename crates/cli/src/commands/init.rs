//! `vouchsafe init`

use std::{io::IsTerminal, path::PathBuf};

use serde_json::json;
use vouchsafe_core::{
    frozen::Assets,
    settings::Settings,
    text::{code_span, one_line, printable},
    toolchain::Toolchains,
};
use vouchsafe_formats::{
    detect::{Proposal, Step},
    suggest, template,
};
use vouchsafe_host::sandbox::Enforcement;
use vouchsafe_supervisor::detection::{self, Trial};

use crate::{
    assets, config,
    context::Context,
    contracts,
    exit::Status,
    failure::{Failure, Result},
    terminal,
};

const TEMPLATES: &str = "templates/contracts";

#[derive(clap::Args)]
pub struct Args {
    /// The contract to write: bug-fix, feature, refactor, web-feature, documentation, research or audit-then-fix
    #[arg(long, value_name = "NAME", default_value = "example")]
    template: String,
    /// The folder to write it in [default: .vouchsafe/contracts]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Write the commands that were found without trying them
    #[arg(long)]
    no_try: bool,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let root = context.project_root();
    let assets = assets::load(Some(&root))?;
    let (name, files) = find_template(&assets, &args.template)?;
    let toolchains = assets::load_toolchains(&root)?;
    let (settings, has_config) =
        (config::load(context, Some(&root), None)?.settings, root.join(config::PROJECT_FILE).exists());
    let proposals = detection::in_folder(&root, &toolchains);
    let mut detected = proposals[0].clone();
    if !has_config {
        show(&detected);
        if !args.no_try && !detected.steps.is_empty() {
            detected = tried(context, proposals, &settings, &toolchains)?.unwrap_or(detected);
        }
        explain(&detected);
    }
    let checks = if has_config && !settings.project.checks.is_empty() {
        settings.project.checks
    } else {
        detected.checks()
    };
    let setup = detected.setup();
    let values = json!({
        "checks": checks,
        "checks_list": toml_list(&checks),
        "setup_list": toml_list(&setup),
        "left_out": detected.steps.iter().filter_map(|step| comment(step, &setup)).collect::<Vec<_>>(),
        "browser": [detected.browser.as_deref().unwrap_or("npx playwright test")],
        "serve": json!(detected.serve.as_deref().unwrap_or("npm start")).to_string(),
        "has_services": !settings.services.is_empty(),
    });

    let folder = args.out.map_or_else(|| root.join(contracts::FOLDER), |out| context.folder.join(out));
    let own = files.iter().map(|file| (format!("{TEMPLATES}/{file}"), folder.join(file)));
    for (source, path) in
        [("templates/config.toml".to_owned(), root.join(config::PROJECT_FILE))].into_iter().chain(own)
    {
        let is_new = contracts::create(&path, &(template::render(&assets, &source, &values)? + "\n"))?;
        let shown = contracts::shown(context, &path);
        terminal::out(&if is_new {
            format!("wrote {shown}")
        } else {
            format!("kept {shown}, which was already there")
        });
    }
    let target =
        contracts::argument(context, &folder.join(if files.len() > 1 { name } else { files[0].clone() }));
    terminal::out(&format!(
        "\nFill in each TODO, then:\n  vouchsafe check {target}\n  vouchsafe run {target}"
    ));
    if context.repo().is_err() {
        terminal::warning(
            "this folder is not a git repository yet, and runs need one: git init && git add -A && git commit",
        );
    }
    Ok(Status::Success)
}

/// Returns the template's name and its files. Hyphens do not matter, and the start of a name is enough.
fn find_template(assets: &Assets, wanted: &str) -> Result<(String, Vec<String>)> {
    let name_of = |file: &'_ str| file.split(['/', '.']).next().unwrap_or(file).to_owned();
    let mut names: Vec<_> = assets.under(TEMPLATES).map(|(file, _)| name_of(file)).collect();
    names.dedup();
    let letters = |name: &str| name.to_lowercase().replace(['-', '_', ' '], "").replace("docs", "doc");
    let fitting: Vec<_> = names.iter().filter(|name| letters(name).starts_with(&letters(wanted))).collect();
    let [name] = fitting[..] else {
        let known: Vec<_> = names.iter().map(String::as_str).collect();
        return Err(Failure::from(suggest::unknown("template", wanted, &known)));
    };
    let files =
        assets.under(TEMPLATES).map(|(file, _)| file.to_owned()).filter(|file| name_of(file) == *name);
    Ok((name.clone(), files.collect()))
}

fn toml_list(commands: &[String]) -> String {
    toml::Value::from(commands.to_vec()).to_string()
}

/// The line in the config for a step that is left out.
fn comment(step: &Step, setup: &[String]) -> Option<String> {
    let mut line = format!("{}  # {}", json!(step.command), one_line(step.left_out.as_ref()?, 500));
    let needed: Vec<_> = step.setup.iter().filter(|command| !setup.contains(command)).cloned().collect();
    if !needed.is_empty() {
        line += &format!(". It needs the set-up {}", json!(needed));
    }
    Some(printable(&line))
}

/// Returns `None`, and says why, if the commands are not tried.
fn tried(
    context: &Context,
    proposals: Vec<Proposal>,
    settings: &Settings,
    toolchains: &Toolchains,
) -> Result<Option<Proposal>> {
    let skip = |why: &str| {
        terminal::note(&format!("these commands were not tried, as {why}"));
        Ok(None)
    };
    let Ok(repo) = context.repo() else { return skip("there is no repository to check out") };
    let Some(commit) = repo.resolve("HEAD")? else { return skip("there is no commit to check out") };
    if detection::in_commit(&repo, &commit, toolchains)?[0].steps != proposals[0].steps {
        return skip("they come from files that are not committed");
    }
    let cancel = &context.cancel_on_signals()?;
    let has_sandbox =
        !matches!(Enforcement::of(&settings.sandbox)?, Enforcement::Off | Enforcement::Unavailable);
    if !has_sandbox {
        for step in
            proposals[1..].iter().flat_map(Proposal::kept).filter(|it| !proposals[0].steps.contains(it))
        {
            let commands = step.setup.iter().chain([&step.command]).map(|command| code_span(command));
            terminal::out(&format!("or else      {}", commands.collect::<Vec<_>>().join(", ")));
        }
        let question = "There is no sandbox here. Try these commands, with all your permissions?";
        if !std::io::stdin().is_terminal() || !terminal::confirm(question, cancel)? {
            return skip("there is no sandbox, and you have not agreed to run them without one");
        }
    }
    terminal::say(terminal::PLAIN, "\nTrying them on a clean checkout; --no-try skips this.");
    let (store, announce) = (&context.store, &|what: &str| terminal::say(terminal::QUIET, what));
    let first = proposals[0].clone();
    let chosen = Trial { store, repo: &repo, commit: &commit, settings, toolchains, cancel, announce }
        .choose(proposals)?;
    if chosen.kept().any(|step| !first.steps.contains(step)) {
        terminal::out("\nThose tests could not start, so these are taken:");
        show(&chosen);
    }
    Ok(Some(chosen))
}

fn show(detected: &Proposal) {
    for command in detected.setup() {
        terminal::out(&format!("found setup  {}", code_span(&command)));
    }
    for Step { kind, command, source, .. } in detected.kept() {
        terminal::out(&format!("found {:5}  {}  ({source})", kind.name(), code_span(command)));
    }
}

fn explain(detected: &Proposal) {
    for step in &detected.steps {
        let left_out = |why| terminal::out(&format!("commented out {}: {why}", code_span(&step.command)));
        step.left_out.iter().for_each(left_out);
    }
    detected.notes.iter().for_each(|note| terminal::note(note));
    if !detected.has_tests() {
        terminal::warning(&format!(
            "no test command that works was found: add yours to `checks` in {}",
            config::PROJECT_FILE
        ));
    }
}
