//! `vouchsafe check`

use std::path::{Path, PathBuf};

use vouchsafe_checks::semantic;
use vouchsafe_core::{
    frozen::FrozenInputs,
    text::{code_span, one_line},
    web::start_order,
};
use vouchsafe_formats::contract::{self, Reading};

use crate::{
    assets, config,
    context::{Context, read_text},
    contracts,
    exit::Status,
    failure::{Failure, Result, located},
    terminal,
};

#[derive(clap::Args)]
pub struct Args {
    /// Contract files, or folders of them
    #[arg(value_name = "CONTRACT", required = true)]
    contracts: Vec<PathBuf>,
    /// A config file that overrides the project's and your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let mut statuses = Vec::new();
    for description in describe_all(context, &args.contracts, args.config.as_deref())? {
        if !statuses.is_empty() {
            terminal::out("");
        }
        statuses.push(description.map_or_else(terminal::failure, |text| {
            terminal::out(&text);
            Status::Success
        }));
    }
    Ok(Status::of_several(&statuses))
}

/// Says how each contract is read, or what is wrong with it.
pub fn describe_all(
    context: &Context,
    paths: &[PathBuf],
    config_file: Option<&Path>,
) -> Result<Vec<Result<String>>> {
    let root = context.project_root();
    let settings = config::load(context, Some(&root), config_file)?.settings;
    let shared = FrozenInputs {
        settings,
        assets: assets::load(Some(&root))?,
        toolchains: Some(assets::load_toolchains(&root)?),
        ..FrozenInputs::default()
    };
    let files = Failure::gather(paths.iter().map(|path| contracts::files(context, path)))?.concat();
    Ok(files.iter().map(|file| describe(context, file, &root, &shared)).collect())
}

fn describe(context: &Context, file: &Path, root: &Path, shared: &FrozenInputs) -> Result<String> {
    let text = read_text(file)?;
    let in_file = |error| Failure::in_file(file, &text, error);
    let Reading { contract, warnings } = contract::read(&text).map_err(in_file)?;
    let mut frozen = FrozenInputs { contract, ..shared.clone() };
    let review = semantic::bind(&mut frozen, root).map_err(in_file)?;
    let services = frozen.services();
    let order = start_order(&services)
        .map_err(|error| Failure::input(format!("{}: {error}", file.display()), "correct its `after`"))?;

    let contract = &frozen.contract;
    let spans = |items: &[String]| items.iter().map(|item| code_span(item)).collect::<Vec<_>>().join(", ");
    let or = |text: String, otherwise: &str| if text.is_empty() { otherwise.to_owned() } else { text };
    let always = [".vouchsafe/".to_owned()];
    let services = order.iter().map(|name| format!("{name}: {}", code_span(&services[*name].command)));
    let facts = [
        ("id", contract.id.clone().unwrap_or_default()),
        ("done", if contract.done { "already, so it is not run".into() } else { String::new() }),
        ("depends on", contract.depends_on.join(", ")),
        ("objective", one_line(&contract.objective, 200)),
        ("deliverable", contract.deliverable.clone().unwrap_or_default()),
        ("authorized", or(spans(&contract.authorized), "every path")),
        ("forbidden", spans(&[&contract.forbidden[..], &always].concat()) + " and this file"),
        ("may change", spans(&contract.may_change_tests)),
        ("must add", if contract.require_failing_test { "a test that fails on the base" } else { "" }.into()),
        ("may flake", spans(&contract.allow_flaky)),
        ("pass env", contract.pass_env.join(", ")),
        ("setup", spans(frozen.setup())),
        ("services", services.collect::<Vec<_>>().join(", ")),
        ("max cycles", contract.max_cycles.unwrap_or(frozen.settings.limits.max_cycles).to_string()),
        ("review", or(review.join(&format!("\n{:15}", "")), "none")),
    ];
    let facts = facts
        .iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(name, value)| format!("  {name:12} {value}"));
    let lines = [format!("{}: {}", file.display(), contract.title)].into_iter().chain(facts);
    let lines = lines.chain([format!("{}:", contracts::counts(contract))]).chain(contracts::rows(contract));
    for warning in warnings {
        context.warn(located(file.display(), &text, &warning), warning.hint);
    }
    Ok(lines.collect::<Vec<_>>().join("\n"))
}
