//! `vouchsafe check`

use std::path::{Path, PathBuf};

use vouchsafe_checks::{invariant, semantic};
use vouchsafe_core::{
    frozen::FrozenInputs,
    text::{code_span, count, list, one_line},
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
    /// List every file that counts as a test, and not only the first few of each kind
    #[arg(long)]
    all_tests: bool,
}

/// By default, at most this many test files are listed for each reason.
const SHOWN_TESTS: usize = 5;

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let mut statuses = Vec::new();
    for description in describe_all(context, &args.contracts, args.config.as_deref(), args.all_tests)? {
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
    all_tests: bool,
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
    Ok(files.iter().map(|file| describe(context, file, &root, &shared, all_tests)).collect())
}

fn describe(
    context: &Context,
    file: &Path,
    root: &Path,
    shared: &FrozenInputs,
    all_tests: bool,
) -> Result<String> {
    let text = read_text(file)?;
    let in_file = |error| Failure::in_file(file, &text, error);
    let Reading { contract, warnings } = contract::read(&text).map_err(in_file)?;
    let mut frozen = FrozenInputs { contract, ..shared.clone() };
    let review = semantic::bind(&mut frozen, root).map_err(in_file)?;
    let services = frozen.services();
    let order = start_order(&services)
        .map_err(|error| Failure::input(format!("{}: {error}", file.display()), "correct its `after`"))?;

    let [tests, not_tests] = test_files(context, &frozen, all_tests)?;

    let contract = &frozen.contract;
    let spans = |items: &[String]| items.iter().map(|item| code_span(item)).collect::<Vec<_>>().join(", ");
    let or = |text: String, otherwise: &str| if text.is_empty() { otherwise.to_owned() } else { text };
    let always = [".vouchsafe/".to_owned()];
    let services = order.iter().map(|name| format!("{name}: {}", code_span(&services[*name].command)));
    let must_add = match contract.require_failing_test {
        Some(true) => "a test that fails on the base",
        None if contract.checks().next().is_some() => {
            "a test that fails on the base, if code changes and tests are counted"
        }
        None | Some(false) => "",
    };
    let facts = [
        ("id", contract.id.clone().unwrap_or_default()),
        ("done", if contract.done { "already, so it is not run".into() } else { String::new() }),
        ("depends on", contract.depends_on.join(", ")),
        ("objective", one_line(&contract.objective, 200)),
        ("deliverable", contract.deliverable.clone().unwrap_or_default()),
        ("authorized", or(spans(&contract.authorized), "every path")),
        ("forbidden", spans(&[&contract.forbidden[..], &always].concat()) + " and this file"),
        ("tests", tests),
        ("not tests", not_tests),
        ("may change", spans(&contract.may_change_tests)),
        ("must add", must_add.into()),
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

/// Lists the files of `HEAD` that count as tests, and those that `[project] tests` takes out, with a line for each
/// reason.
fn test_files(context: &Context, frozen: &FrozenInputs, all: bool) -> Result<[String; 2]> {
    // A contract can be checked before its project exists.
    let Ok(repo) = context.repo() else { return Ok(Default::default()) };
    let Some(head) = repo.resolve("HEAD")? else { return Ok(Default::default()) };
    let groups = invariant::tests::test_files(&repo, frozen, &head)?;
    let separator = if all { format!("\n{:17}", "") } else { " ".to_owned() };
    let [mut tests, not_tests] = [true, false].map(|are_tests| {
        let groups = groups.iter().filter(|group| group.are_tests == are_tests);
        let lines = groups.map(|group| {
            let paths: Vec<_> = group.paths.iter().map(|path| one_line(path, 500)).collect();
            let paths = if all { paths.join(&separator) } else { list(&paths, SHOWN_TESTS) };
            format!("{} ({}):{separator}{paths}", one_line(&group.why, 500), count(group.paths.len(), "file"))
        });
        lines.collect::<Vec<_>>()
    });
    if tests.is_empty() {
        tests.push(
            "none found in the last commit; if there are some, name them in [project] tests".to_owned(),
        );
    }
    Ok([tests, not_tests].map(|lines| lines.join(&format!("\n{:15}", ""))))
}
