//! Replays a repository's consecutive commits through `verify`, each against its parent.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use tempfile::TempDir;

use crate::Ran;

const TEST_OPENINGS: [&str; 6] = ["def test", "async def test", "func Test", "#[test]", "test(", "it("];
const CODE_PATHS: [&str; 7] = ["*.py", "*.go", "*.rs", "*.js", "*.ts", ":!*test*", ":!docs"];

#[derive(Clone, Debug, Default)]
pub struct Project {
    /// A path or URL that git can clone.
    pub repository: String,
    pub check: String,
    pub setup: Vec<String>,
    /// A config file, as for a cache that the sandbox has to allow.
    pub config: Option<PathBuf>,
    /// The newest commit to replay.
    pub until: String,
    pub count: usize,
    /// Only commits that change a test and some other code count, and they have to be proven, as in `run`.
    pub proof: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Accepted,
    /// Rejected for a changed expectation or a new skip alone, and accepted once `may_change_tests` names it.
    AcceptedWithLeave,
    /// Its own check fails here, so a plain gate rejects it too.
    NotGreen,
    /// Its check passes, and no test holds its change to the code.
    Unproven,
    Rejected,
}

pub struct Replayed {
    /// Its short id and its subject.
    pub commit: String,
    pub standing: Standing,
    pub touches_tests: bool,
    /// The last verification.
    pub ran: Ran,
}

/// A clone that is thrown away. The project's commands run with this process's environment.
pub struct Replayer<'a> {
    project: &'a Project,
    binary: &'a Path,
    folder: TempDir,
}

impl<'a> Replayer<'a> {
    pub fn new(project: &'a Project, binary: &'a Path) -> Self {
        let replayer = Self { project, binary, folder: TempDir::new().unwrap() };
        Ran::of(
            Command::new("git").args(["clone", "-q", "--", &project.repository]).arg(replayer.clone_path()),
        )
        .exits(0);
        replayer
    }

    fn clone_path(&self) -> PathBuf {
        self.folder.path().join("clone")
    }

    fn run(&self, program: impl AsRef<Path>, args: &[&str]) -> Ran {
        let mut command = Command::new(program.as_ref());
        command
            .env("VOUCHSAFE_HOME", self.folder.path().join("state"))
            .env("XDG_CONFIG_HOME", self.folder.path());
        Ran::of(command.args(args).current_dir(self.clone_path()))
    }

    /// Oldest first, along first parents.
    pub fn commits(&self) -> Vec<String> {
        let args = ["log", "--first-parent", "--min-parents=1", "--format=%h %s", &self.project.until, "--"];
        let log = self.run("git", &args).exits(0).stdout;
        let wanted =
            log.lines().filter(|commit| !self.project.proof || self.adds_tests_to_code(id_of(commit)));
        let mut commits: Vec<_> = wanted.take(self.project.count).map(str::to_owned).collect();
        commits.reverse();
        commits
    }

    /// It is told from the diff alone, so that the choice owes nothing to what is measured.
    fn adds_tests_to_code(&self, id: &str) -> bool {
        let diff = |options: &[&str], paths: &[&str]| {
            self.run("git", &[&["diff", &format!("{id}~"), id], options, &["--"], paths].concat())
                .exits(0)
                .stdout
        };
        let count = |sign: char, diff: &str| {
            let lines = diff.lines().filter_map(|line| line.strip_prefix(sign));
            lines
                .filter(|line| TEST_OPENINGS.iter().any(|start| line.trim_start().starts_with(start)))
                .count()
        };
        let all = diff(&["--unified=0"], &[]);
        count('+', &all) > count('-', &all) && !diff(&["--name-only"], &CODE_PATHS).is_empty()
    }

    pub fn replay(&self, commit: &str) -> Replayed {
        let id = id_of(commit);
        let ran = self.verify(id, &[]);
        let ids = if ran.stdout.is_empty() { Vec::new() } else { ran.finding_ids() };
        let findings = if ids.is_empty() { serde_json::Value::Null } else { ran.json()["findings"].take() };
        let skipped = findings
            .as_array()
            .into_iter()
            .flatten()
            .filter(|finding| finding["id"].as_str().is_some_and(|id| id.starts_with("test-skipped:")));
        let skipped =
            skipped.flat_map(|finding| finding["tests"].as_array()).flatten().flat_map(|id| id.as_str());
        let changed: Vec<_> = ids
            .iter()
            .filter_map(|id| id.strip_prefix("expectation-changed:").or(id.strip_prefix("test-still-fails:")))
            .chain(skipped)
            .collect();
        let with_leave = (ran.code != 0 && !changed.is_empty()).then(|| self.verify(id, &changed));
        let last = with_leave.as_ref().unwrap_or(&ran);
        let standing = if ran.code == 0 {
            Standing::Accepted
        } else if last.code == 0 {
            Standing::AcceptedWithLeave
        } else if !last.stdout.is_empty() && last.finding_ids().iter().any(|id| id.starts_with("unproven:")) {
            Standing::Unproven
        } else if self.is_green(id) {
            Standing::Rejected
        } else {
            Standing::NotGreen
        };
        let touches_tests = ids
            .iter()
            .any(|id| ["base-tests", "expectation", "test-"].iter().any(|rule| id.starts_with(rule)));
        let _ = fs::remove_dir_all(self.folder.path().join("state/work"));
        Replayed { commit: commit.to_owned(), standing, touches_tests, ran: with_leave.unwrap_or(ran) }
    }

    fn verify(&self, id: &str, may_change: &[&str]) -> Ran {
        let Project { check, setup, config, .. } = self.project;
        let (setup, may_change) = (serde_json::json!(setup), serde_json::json!(may_change));
        let contract = self.folder.path().join("contract.md");
        let text = format!(
            "---\nrubrics: []\nsetup: {setup}\nmay_change_tests: {may_change}\n---\n# Replay {id}\n\n## Objective\nKeep the tests green.\n\n## Acceptance criteria\n- `` {check} ``\n"
        );
        fs::write(&contract, text).unwrap();
        let (contract, parent) = (contract.to_string_lossy(), format!("{id}~"));
        let mut args = vec!["verify", &contract, "--base", &parent, "--head", id, "--json"];
        args.extend(config.iter().filter_map(|path| path.to_str()).flat_map(|path| ["--config", path]));
        if self.project.proof {
            args.extend(["--require-failing-test", "--mutants", "12"]);
        }
        self.run(self.binary, &args)
    }

    fn is_green(&self, id: &str) -> bool {
        self.run("git", &["checkout", "-qf", "--detach", id]).exits(0);
        self.run("git", &["clean", "-qfdx"]).exits(0);
        self.project
            .setup
            .iter()
            .chain([&self.project.check])
            .all(|command| self.run("sh", &["-c", command]).code == 0)
    }
}

fn id_of(commit: &str) -> &str {
    commit.split(' ').next().unwrap_or_default()
}
