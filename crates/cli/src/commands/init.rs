//! `vouchsafe init`

use std::path::PathBuf;

use serde_json::json;
use vouchsafe_core::{frozen::Assets, text::code_span};
use vouchsafe_formats::{detect::Commands, suggest, template};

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
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let root = context.project_root();
    let assets = assets::load(Some(&root))?;
    let (name, files) = find_template(&assets, &args.template)?;
    let detected = contracts::detect(&root, &assets::load_toolchains(&root)?);
    let (settings, has_config) =
        (config::load(context, Some(&root), None)?.settings, root.join(config::PROJECT_FILE).exists());
    let checks = if has_config && !settings.project.checks.is_empty() {
        settings.project.checks
    } else {
        detected.checks()
    };
    let values = json!({
        "checks": checks,
        "checks_list": toml_list(&checks),
        "setup_list": toml_list(&detected.setup),
        "browser": [detected.browser.first().map_or("npx playwright test", String::as_str)],
        "serve": json!(detected.serve.first().map_or("npm start", String::as_str)).to_string(),
        "has_services": !settings.services.is_empty(),
    });
    if !has_config {
        show(&detected);
    }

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

fn show(detected: &Commands) {
    let Commands { setup, build, lint, test, .. } = detected;
    for (kind, commands) in [("setup", setup), ("build", build), ("lint", lint), ("test", test)] {
        commands.iter().for_each(|command| terminal::out(&format!("found {kind:5}  {}", code_span(command))));
    }
    if test.is_empty() {
        terminal::warning(&format!(
            "no test command was found: add yours to `checks` in {}",
            config::PROJECT_FILE
        ));
    }
}
