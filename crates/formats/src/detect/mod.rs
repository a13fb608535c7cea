//! Works out a project's commands from its files: what it runs itself, before any guess.

mod effects;
mod expression;
mod github;
mod gitlab;
mod job;
mod matrix;
mod package_scripts;
mod pre_commit;
mod project;
mod proposal;
mod python_project;
mod rules;
mod steps;
mod tasks;
#[cfg(test)]
mod tests;
mod tox;
mod yaml;

use std::collections::BTreeSet;

use vouchsafe_core::toolchain::Toolchains;

pub use self::proposal::{Kind, Proposal, Step};
use self::{
    job::Line,
    project::{Project, quoted},
    rules::Guess,
    steps::Reader,
    tox::Tox,
};

/// So many of a toolchain's rules are offered, one after another.
const CHOICES: usize = 3;

/// Returns at least one proposal. Each is there in case the tests of those before it cannot start.
///
/// `files` are all of the project's paths, from its root.
pub fn proposals(
    toolchains: &Toolchains,
    files: &[String],
    read: &dyn Fn(&str) -> Option<String>,
) -> Vec<Proposal> {
    let project = &Project { toolchains, files, read };
    let mut notes = Vec::new();
    let choices: Vec<_> = (0..CHOICES).map(|choice| rules::guesses(project, choice, &mut notes)).collect();
    let jobs = [github::jobs(project, &mut notes), gitlab::jobs(project, &mut notes)];
    let mut reader = Reader { project, guesses: &choices[0], notes };
    let mut sources = Vec::from(jobs.map(|jobs| reader.of_jobs(jobs)));
    // A `test` target in which no runner shows may be a demo, so it comes after the guesses.
    let (plain, opaque): (Vec<_>, Vec<_>) =
        task_runners(&mut reader).into_iter().partition(|steps| steps.iter().any(|step| step.starts_runner));
    sources.extend(plain);
    sources.push(of_tox(&mut reader));

    let steps_of =
        |guesses: &[Guess]| guesses.iter().flat_map(|guess| guess.steps.clone()).collect::<Vec<_>>();
    let scripts = choices[0].iter().filter(|guess| guess.is_stated).map(|guess| guess.steps.clone());
    let mut stated: Vec<_> = sources.iter().chain(&opaque).cloned().chain(scripts).collect();
    stated.push(of_pre_commit(&mut reader));
    sources.extend(choices.iter().map(|guesses| steps_of(guesses)));
    sources.extend(opaque);
    sources.push(of_unittest(&mut reader));
    sources.retain(|steps| steps.iter().any(|step| step.kind == Kind::Test));
    sources.dedup();
    if sources.is_empty() {
        sources.push(steps_of(&choices[0]));
    }

    let mut seen = BTreeSet::new();
    reader.notes.retain(|note| seen.insert(note.clone()));
    let uses_playwright = project.folder("").find("playwright.config.*").is_some();
    let proposal = |steps| Proposal {
        steps: with_linters(steps, &stated),
        browser: uses_playwright.then(|| "npx playwright test".to_owned()),
        serve: choices[0].iter().find_map(|guess| guess.serve.clone()),
        notes: reader.notes.clone(),
    };
    sources.into_iter().map(proposal).collect()
}

/// Adds the linters that the project runs elsewhere. They replace those that are only guessed.
fn with_linters(mut steps: Vec<Step>, stated: &[Vec<Step>]) -> Vec<Step> {
    let is_lint = |step: &&Step| step.kind == Kind::Lint;
    if stated.iter().flatten().any(|step| is_lint(&step)) {
        steps.retain(|step| {
            step.kind != Kind::Lint || stated.iter().flatten().any(|it| it.command == step.command)
        });
    }
    for source in stated {
        let covered: BTreeSet<_> = steps.iter().flat_map(|step| step.linters.clone()).collect();
        let has_none = covered.is_empty() && !steps.iter().any(|step| is_lint(&step));
        let adds = |step: &&Step| has_none || !step.linters.is_subset(&covered);
        steps.extend(source.iter().filter(is_lint).filter(adds).cloned());
    }
    steps.sort_by_key(|step| step.kind);
    steps
}

fn of_commands(reader: &mut Reader, source: &str, commands: &[String]) -> Vec<Step> {
    let lines = commands.iter().map(|command| Line::at_root(command)).collect();
    reader.of_lines(source, lines).into_iter().map(|found| found.step).collect()
}

/// For each task runner at the root, its first task that tests and those that lint.
fn task_runners(reader: &mut Reader) -> Vec<Vec<Step>> {
    let root = reader.project.folder("");
    let mut runners = Vec::new();
    for program in ["make", "just"] {
        let files = reader.project.toolchains.recipe_files(program).unwrap_or_default();
        runners.extend(files.iter().find(|file| root.has(file)).map(|file| (file.as_str(), "", program)));
    }
    runners.extend(root.find(tasks::TASKFILE).map(|file| (file, "", "task")));
    let bundler = if root.has("Gemfile") { "bundle exec " } else { "" };
    runners.extend(root.find("Rakefile").map(|file| (file, bundler, "rake")));
    let of_runner = |(file, wrapper, program): (&str, &str, &str)| {
        let exists = |name: &&str| {
            tasks::started_by(root, &[program, name]).into_iter().flatten().any(|task| task.lines.is_some())
        };
        let names =
            ["test", "tests", "spec", "check", "lint", "typecheck", "rubocop"].into_iter().filter(exists);
        let mut steps: Vec<Step> = Vec::new();
        for name in names {
            let has_test = steps.iter().any(|step| step.kind == Kind::Test);
            let found = of_commands(reader, file, &[format!("{wrapper}{program} {name}")]);
            steps.extend(found.into_iter().filter(|step| step.kind != Kind::Test || !has_test));
        }
        steps
    };
    runners.into_iter().map(of_runner).collect()
}

fn of_tox(reader: &mut Reader) -> Vec<Step> {
    let Some(tox) = Tox::read(reader.project.folder("")) else { return Vec::new() };
    of_commands(reader, tox.file, &["python -m pip install --quiet tox".into(), "tox".into()])
}

/// Each hook that only lints is a check of its own. pre-commit installs its tool, at the version that is pinned.
fn of_pre_commit(reader: &mut Reader) -> Vec<Step> {
    let hooks = pre_commit::hooks(reader.project.folder(""));
    let mut commands: Vec<_> =
        hooks.iter().map(|hook| format!("pre-commit run {} --all-files", quoted(&hook.id))).collect();
    commands.dedup();
    let mut steps = of_commands(reader, pre_commit::FILE, &commands);
    steps.retain(|step| step.kind == Kind::Lint);
    steps
}

/// Tests that need only Python's standard library are found in a project with no manifest too.
fn of_unittest(reader: &mut Reader) -> Vec<Step> {
    let arguments = python_project::unittest(reader.project.folder(""));
    let commands = Vec::from_iter(arguments.map(|arguments| format!("python3 {arguments}")));
    of_commands(reader, rules::GUESSED, &commands)
}
