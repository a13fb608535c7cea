//! `vouchsafe plan`, and the planning half of `run --plan`.

mod revision;

use std::path::{Path, PathBuf};

use vouchsafe_core::{
    frozen::FrozenInputs,
    queue::Task,
    text::{one_line, slug},
    turn::Role,
    usage::Usage,
};
use vouchsafe_host::{cancel::Cancel, files};
use vouchsafe_supervisor::{
    planner::{self, Draft, Plan, PlanRequest, Required},
    queue::warn_of_overlaps,
};

use self::revision::Earlier;
use crate::{
    assets, config,
    context::{Context, read_text},
    contracts,
    exit::Status,
    failure::{Failure, Result},
    options::Options,
    progress::Live,
    terminal::{self, PLAIN, QUIET},
};

#[derive(clap::Args, Default)]
pub struct Args {
    /// What you want done. With --revise: your advice to the planner
    #[arg(value_name = "GOAL", required_unless_present_any = ["from", "revise"])]
    goal: Option<String>,
    /// A file, in any form, that describes the goal
    #[arg(long, value_name = "FILE")]
    from: Option<PathBuf>,
    /// Draft the next revision of the contract of a run that did not pass [default: the latest]
    #[arg(long, value_name = "RUN", num_args = 0..=1, conflicts_with = "out")]
    revise: Option<Option<String>>,
    /// The folder to write the contracts in [default: .vouchsafe/contracts, with a folder for several]
    #[arg(long, short, value_name = "DIR")]
    out: Option<PathBuf>,
    /// The agent that plans [default: the generator]
    #[arg(long, visible_alias = "generator", value_name = "NAME")]
    planner: Option<String>,
    /// The agent that asks whether wrong work could satisfy the plan
    #[arg(long, value_name = "NAME")]
    evaluator: Option<String>,
    /// A config file that overrides the project's and your own
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
}

pub fn run(context: &Context, args: Args) -> Result<Status> {
    let (target, _) =
        draft(context, args, Required::default(), &context.cancel_on_signals()?, terminal::out)?;
    terminal::out(&format!(
        "\nRead it, and edit it as you like. Running it is your approval:\n  vouchsafe run {}",
        contracts::argument(context, &target)
    ));
    Ok(Status::Success)
}

/// Plans `--task`, asks unless `yes`, and returns the file or folder to run. Stdout is left to the run.
pub fn approved(context: &Context, options: &Options, yes: bool, is_untrusted: bool) -> Result<PathBuf> {
    let cancel = context.cancel_on_signals()?;
    let (args, required) = of_options(options, is_untrusted);
    let (target, plan) = draft(context, args, required, &cancel, |line| terminal::say(PLAIN, line))?;
    let is_approved = if yes {
        !plan.failed_trial
    } else {
        terminal::confirm("\nRun this plan? You can edit its file first.", &cancel)?
    };
    if is_approved {
        return Ok(target);
    }
    let hint = format!("edit it if you like, then: vouchsafe run {}", contracts::argument(context, &target));
    Err(Failure::new(
        Status::Blocked,
        format!(
            "the plan {}, so nothing ran",
            if yes { "failed its trial on the base" } else { "was not approved" }
        ),
        Some(hint),
    ))
}

/// Plans an untrusted `--task`, and leaves no file that a later `run` could pick up unread.
pub fn unapproved(context: &Context, options: &Options) -> Result<Plan> {
    let folder =
        tempfile::tempdir().map_err(|error| Failure::fault(format!("cannot make a folder: {error}")))?;
    let (args, required) = of_options(options, true);
    let args = Args { out: Some(folder.path().to_owned()), ..args };
    draft(context, args, required, &context.cancel_on_signals()?, |_| {}).map(|(_, plan)| plan)
}

fn of_options(options: &Options, is_untrusted: bool) -> (Args, Required) {
    let Options { task, check, allow, deliverable, generator, evaluator, config, no_review, .. } =
        options.clone();
    let args = Args { goal: task, planner: generator, evaluator, config, ..Args::default() };
    (args, Required { checks: check, allow, deliverable, no_review, is_untrusted })
}

fn draft(
    context: &Context,
    args: Args,
    required: Required,
    cancel: &Cancel,
    print: fn(&str),
) -> Result<(PathBuf, Plan)> {
    let repo = context.repo()?;
    let earlier =
        args.revise.as_ref().map(|run| Earlier::of_run(context, repo.root(), run.as_deref())).transpose()?;
    let from_file = args.from.as_deref().map(read_text).transpose()?;
    let goal = args.goal.into_iter().chain(from_file).collect::<Vec<_>>().join("\n\n").trim().to_owned();
    if goal.is_empty() && earlier.is_none() {
        return Err(Failure::input(
            "the goal is empty",
            "say what you want: vouchsafe plan \"Let users tag their notes\"",
        ));
    }
    let no_commit =
        || Failure::input("this repository has no commit to study", "make one: git add -A && git commit");
    let base = repo.resolve("HEAD")?.ok_or_else(no_commit)?;
    let mut settings = config::load(context, Some(repo.root()), args.config.as_deref())?.settings;
    (settings.generator, settings.evaluator) =
        (args.planner.or(settings.generator), args.evaluator.or(settings.evaluator));
    let planner =
        vouchsafe_agents::open(&vouchsafe_agents::choose(Role::Planner, &settings, None)?, &settings)?;
    let critic = match vouchsafe_agents::choose(Role::Evaluator, &settings, Some(planner.info())) {
        Ok(name) if !required.no_review => Some(vouchsafe_agents::open(&name, &settings)?),
        _ => None,
    };
    terminal::labelled("planner", QUIET, &planner.info().name);
    terminal::labelled(
        "evaluator",
        QUIET,
        critic.as_ref().map_or("none, so nobody reviews the plan", |critic| &critic.info().name),
    );
    crate::judging::announce_logins(
        Some((Role::Planner, planner.info())),
        critic.as_ref().map(|critic| critic.info()),
        &settings,
    )?;

    let live = Live::having_spent(Usage::default(), &Default::default());
    let plan = planner::plan(&PlanRequest {
        repo: &repo,
        store: &context.store,
        base,
        frozen: FrozenInputs {
            settings,
            assets: assets::load(Some(repo.root()))?,
            toolchains: Some(assets::load_toolchains(repo.root())?),
            ..FrozenInputs::default()
        },
        goal,
        required,
        revising: earlier.as_ref().map(Earlier::revising),
        planner: planner.as_ref(),
        critic: critic.as_deref(),
        cancel,
        progress: &live,
    })?;
    drop(live);
    if plan.drafts.is_empty() {
        return Err(no_plan(&plan));
    }
    let out = args.out.map(|out| context.folder.join(out));
    let (target, paths) =
        match earlier.as_ref().and_then(|earlier| Some((earlier.file.clone()?, &earlier.text))) {
            Some((file, before)) => {
                let kept = plan.logs.join("previous-revision.md");
                let now = std::fs::read(&file).unwrap_or_else(|_| before.clone().into_bytes());
                if vouchsafe_formats::text::decode(&now).ok().as_ref() != Some(before) {
                    let name = contracts::shown(context, &file);
                    terminal::warning(&format!(
                        "{name} was edited while the planner worked; the revision lacks those edits"
                    ));
                }
                files::write(&kept, now).and_then(|()| files::write(&file, &plan.drafts[0].text))?;
                terminal::note(&format!("the previous revision is kept in {}", kept.display()));
                (file.clone(), vec![file])
            }
            None => write(&repo.root().join(contracts::FOLDER), out, &plan.drafts)?,
        };
    show(context, &plan, &paths, print);
    let tasks = plan.drafts.iter().zip(&paths).map(|(draft, path)| {
        let (contract, path) = (&draft.reading.contract, context.name_in(&repo, path));
        let (name, depends_on) = (contract.id.clone().unwrap_or(path.clone()), contract.depends_on.clone());
        (Task { name, path: Some(path), depends_on, ..Task::default() }, contract)
    });
    warn_of_overlaps(context, tasks.collect())?;
    if let Some(earlier) = &earlier {
        let revised = &plan.drafts[0].reading.contract;
        if let Some(id) = revised.id.as_ref().filter(|_| earlier.file.is_none()) {
            context.store.count_under(&repo, &earlier.state.spec.id, &format!("id:{id}"))?;
        }
        earlier.show_changes(revised, print);
    }
    if plan.drafts.iter().any(|draft| !draft.blocking_questions.is_empty()) {
        let hint =
            format!("answer it in the file, then: vouchsafe run {}", contracts::argument(context, &target));
        return Err(Failure::new(Status::Blocked, "the plan has a question for you", Some(hint)));
    }
    Ok((target, plan))
}

fn no_plan(plan: &Plan) -> Failure {
    let hint = Some(format!(
        "say more about the goal, or try another --planner; its replies are in {}",
        plan.logs.display()
    ));
    match &plan.blocked {
        Some(reason) => Failure::new(Status::Blocked, format!("there is no plan: {reason}"), hint),
        None => {
            let message = format!("the planner gave no valid contract:\n- {}", plan.concerns.join("\n- "));
            Failure::new(Status::Rejected, message, hint)
        }
    }
}

/// Returns what to run, and each draft's file. Nothing that is there is replaced.
fn write(default: &Path, out: Option<PathBuf>, drafts: &[Draft]) -> Result<(PathBuf, Vec<PathBuf>)> {
    let name = |draft: &Draft| {
        let contract = &draft.reading.contract;
        Some(slug(contract.id.as_ref().unwrap_or(&contract.title)))
            .filter(|name| !name.is_empty())
            .unwrap_or_else(|| "plan".into())
    };
    let unused = |folder: &Path, stem: &str, ending: &str| {
        let numbered = (2..).map(|number| format!("{stem}-{number}"));
        let mut paths = [stem.to_owned()].into_iter().chain(numbered).map(|stem| folder.join(stem + ending));
        paths.find(|path| path.symlink_metadata().is_err()).unwrap_or_default()
    };
    let folder = out.unwrap_or_else(|| {
        if drafts.len() > 1 { unused(default, &name(&drafts[0]), "") } else { default.to_owned() }
    });
    let mut paths = Vec::new();
    for (number, draft) in (1..).zip(drafts) {
        let order = if drafts.len() > 1 { format!("{number:02}-") } else { String::new() };
        let path = unused(&folder, &format!("{order}{}", name(draft)), ".md");
        contracts::create(&path, &draft.text)?;
        paths.push(path);
    }
    Ok((if let [only] = &paths[..] { only.clone() } else { folder }, paths))
}

fn show(context: &Context, plan: &Plan, paths: &[PathBuf], print: fn(&str)) {
    for (Draft { text, reading, blocking_questions, refused_variables }, path) in
        plan.drafts.iter().zip(paths)
    {
        let (contract, path) = (&reading.contract, contracts::shown(context, path));
        print(&format!("\nwrote {path}: {}\n{}:", contract.title, contracts::counts(contract)));
        print(&contracts::rows(contract).join("\n"));
        if !contract.may_change_tests.is_empty() {
            print(&format!("  may change the expectations of: {}", contract.may_change_tests.join(", ")));
        }
        if !contract.pass_env.is_empty() {
            print(&format!("  gives its commands the variables: {}", contract.pass_env.join(", ")));
        }
        if !refused_variables.is_empty() {
            let names = one_line(&refused_variables.join(", "), 200);
            terminal::warning(&format!(
                "the planner asked that checks get {names}, which only you can grant"
            ));
            terminal::hint(&format!("if you agree, add `pass_env: [{names}]` to the front matter of {path}"));
        }
        reading
            .warnings
            .iter()
            .chain(blocking_questions)
            .for_each(|warning| contracts::warn(&path, text, warning));
    }
    plan.trials.iter().for_each(|trial| print(&format!("on the base: {trial}")));
    plan.concerns.iter().chain(&plan.blocked).for_each(|concern| terminal::warning(concern));
    if plan.usage != Usage::default() {
        terminal::labelled("spent", QUIET, &plan.usage.to_string());
    }
}
