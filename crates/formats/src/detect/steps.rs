//! Turns the commands that a project runs into checks, each with its set-up and the builds that it needs.

use std::{collections::BTreeSet, path::Path};

use vouchsafe_core::{
    pattern, shell,
    text::{code_span, file_name},
};

use super::{
    effects::Effects,
    job::{Job, Line, Script, chained},
    project::{Project, quoted},
    proposal::{Kind, Step},
    rules::Guess,
    tox::{self, Tox},
};

/// No more commands than this are read from one job.
const MAX_LINES: usize = 200;

pub(super) struct Reader<'a> {
    pub project: &'a Project<'a>,
    /// What each toolchain proposes. It gives the set-up that CI leaves to an action.
    pub guesses: &'a [Guess],
    pub notes: Vec<String>,
}

/// A check, with what tells it from its variants in other jobs.
pub(super) struct Found {
    pub step: Step,
    folder: String,
    /// Its words without the options.
    words: Vec<String>,
    toolchains: BTreeSet<usize>,
}

/// How central a job's name says that it is.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Rank {
    Main,
    Other,
    Special,
}

fn rank(job: &Job) -> Rank {
    let special = pattern!(concat!(
        r"(?i)nightly|beta|pypy|miri|e2e|integration|fuzz|bench|cov|msrv|minim|lowest|external|downstream|wasm|cross",
        r"|sanit|valgrind|codeql|browser|docker|release|deploy|publish|\bdoc|example|perf",
    ));
    if special.is_match(&job.name) || special.is_match(file_name(&job.source)) {
        Rank::Special
    } else if pattern!(r"(?i)^((unit|run)[-_ ]?)?tests?$|^(unit|build|ci|main|linux)$").is_match(&job.name) {
        Rank::Main
    } else {
        Rank::Other
    }
}

impl Reader<'_> {
    /// The checks of all jobs. A command that only repeats another job's with other options is taken once, and tests
    /// that a lesser job runs beside the main ones are only offered.
    pub fn of_jobs(&mut self, mut jobs: Vec<Job>) -> Vec<Step> {
        jobs.sort_by_key(|job| (rank(job), !job.name.contains("test")));
        let mut taken: Vec<(&Job, Found)> = Vec::new();
        for job in &jobs {
            let is_same_job = |other: &Job| other.source == job.source && other.name == job.name;
            for mut found in self.of_lines(&job.source, job.scripts.iter().flat_map(Script::lines).collect())
            {
                let is_test = found.step.kind == Kind::Test;
                // The variants in one job's tests may each cover a part, as shards do.
                let repeats = |(from, it): &(&Job, Found)| {
                    it.step.command == found.step.command
                        || it.folder == found.folder
                            && it.words == found.words
                            && !(is_test && is_same_job(from))
                };
                let is_wanted =
                    found.step.kind == Kind::Lint || job.is_main && (is_test || rank(job) < Rank::Special);
                if !is_wanted || taken.iter().any(repeats) {
                    continue;
                }
                let covers = |(from, it): &(&Job, Found)| {
                    let is_alike = it.folder == found.folder && !it.toolchains.is_disjoint(&found.toolchains);
                    it.step.kind == Kind::Test
                        && rank(from) < rank(job)
                        && (is_alike || rank(job) == Rank::Special)
                };
                if is_test && taken.iter().any(covers) {
                    found.step.left_out =
                        Some(format!("the job {} runs it beside the main tests", code_span(&job.name)));
                }
                taken.push((job, found));
            }
        }
        taken.into_iter().map(|(_, found)| found.step).collect()
    }

    /// The checks among commands that run one after another.
    pub fn of_lines(&mut self, source: &str, lines: Vec<Line>) -> Vec<Found> {
        let (mut installs, mut builds) = (Vec::<(Line, Effects)>::new(), Vec::<Line>::new());
        let (mut checks, mut unused_build, project) = (Vec::new(), None, self.project);
        for (line, own_setup) in lines.into_iter().take(MAX_LINES).flat_map(|line| by_tox_env(project, line))
        {
            let effects = Effects::of(project, &line.folder, &line.text);
            let mut toolchains = project.toolchains.iter().enumerate();
            let tests_build = toolchains.any(|(at, it)| it.init.tests_build && effects.uses.contains(&at));
            if line.is_unsure {
                if effects.starts(Kind::Build) && !tests_build {
                    // What follows would lack this build.
                    return checks;
                }
                if effects.starts(Kind::Install) {
                    installs.push((line, effects));
                }
                continue;
            }
            // Later commands need what these make.
            if pattern!(r"^(mkdir|cp|touch|chmod) [^$~;&|]*$").is_match(&line.text)
                && !line.text.contains(" /")
            {
                builds.push(line);
                continue;
            }
            let Some(kind) = effects.kind() else { continue };
            if let Some(why) = effects.refusal.as_deref().or(line.uses_secrets.then_some("it gets secrets")) {
                if kind >= Kind::Lint {
                    self.notes.push(format!("{} of {source} is not taken: {why}", code_span(&line.text)));
                }
                continue;
            }
            if kind == Kind::Install {
                installs.push((line, effects));
                continue;
            }
            let mut setup = self.setup(&line, &effects, &installs);
            setup.extend(own_setup);
            let command = chained(&[&builds[..], std::slice::from_ref(&line)].concat());
            let words = shell::calls(&line.text).into_iter().flat_map(|call| call.words);
            let found = Found {
                step: effects.step(kind, command, source, setup),
                folder: line.folder.clone(),
                words: words.filter(|word| !word.starts_with(['-', '+']) && !word.contains('=')).collect(),
                toolchains: effects.uses,
            };
            if kind == Kind::Build && !tests_build {
                // Each check starts from a clean checkout, so it has to repeat the builds before it.
                builds.push(line);
                unused_build = Some(found);
            } else {
                unused_build = None;
                checks.push(found);
            }
        }
        checks.extend(unused_build);
        checks
    }

    /// The job's own installs, after a toolchain's wherever the job has none that can be copied, or only some.
    fn setup(&self, line: &Line, effects: &Effects, installs: &[(Line, Effects)]) -> Vec<String> {
        let (unsure, sure): (Vec<_>, Vec<_>) = installs.iter().partition(|(line, _)| line.is_unsure);
        let own = || sure.iter().map(|(_, effects)| effects).chain([effects]);
        let is_needed = |Guess { toolchain, folder, .. }: &&Guess| {
            let is_installed = own().any(|it| it.installs.contains(toolchain))
                && !unsure.iter().any(|(_, it)| it.installs.contains(toolchain));
            let is_around = folder.is_empty() || Path::new(&line.folder).starts_with(folder);
            let is_used = effects.uses.contains(toolchain);
            !is_installed
                && if is_around {
                    is_used || !effects.is_understood()
                } else {
                    is_used && line.folder.is_empty()
                }
        };
        let guessed = self.guesses.iter().filter(is_needed).flat_map(|guess| guess.setup.clone());
        let copied = sure.iter().map(|(line, _)| chained(std::slice::from_ref(line)));
        own().flat_map(|it| it.before.clone()).chain(guessed).chain(copied).collect()
    }
}

/// A call of tox becomes one for each environment, with this machine's Python, and with a set-up that keeps the
/// environment from being installed again for every check. Any other line stays as it is.
fn by_tox_env(project: &Project, line: Line) -> Vec<(Line, Option<String>)> {
    let calls = shell::calls(&line.text);
    let words: Vec<_> = calls.iter().flat_map(|call| &call.words).map(String::as_str).collect();
    let call = project.toolchains.unwrapped(&words).into_iter().rfind(|words| words.first() == Some(&"tox"));
    let Some(call) = call else { return vec![(line, None)] };
    let Some(tox) = Tox::read(project.folder(&line.folder)).filter(|_| calls.len() == 1) else {
        // Another command computes its environments.
        return vec![(Line { is_unsure: true, ..line }, None)];
    };
    let from_env = line.env.get("TOXENV").and_then(|list| tox::named_envs(&["-e", list]));
    let envs = tox::named_envs(call).or(from_env).unwrap_or_else(|| tox.default_envs());
    let start: Vec<_> = words[..=words.len() - call.len()].iter().map(|word| quoted(word)).collect();
    let for_env = |env: &String| {
        let text = format!("{} -e {}", start.join(" "), quoted(&tox::with_any_python(env)));
        let setup = chained(&[Line { text: format!("{text} --notest"), ..line.clone() }]);
        (Line { text, ..line.clone() }, Some(setup))
    };
    envs.iter().map(for_env).collect()
}
