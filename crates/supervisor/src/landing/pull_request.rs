//! Proposes work as a pull request, through `gh`. No branch of the user's moves.

use std::{env, path::PathBuf, time::Duration};

use vouchsafe_core::{command::Exit, id::CommitId, text::one_line};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, Result},
    files,
    git::{Repo, Uncommitted},
    process::{self, Spec, find_program},
};

use super::{
    accepted::Accepted,
    checker::Checker,
    destination::{Destination, FETCHED_BASE},
    outcome::{LandOutcome, Refusal},
    stack::{LeftOut, Stack, Step},
};

/// GitHub takes 65,536 characters.
const MAX_BODY_BYTES: usize = 65_000;
const GH_TIMEOUT: Duration = Duration::from_secs(120);

/// The remote that gets the work, and the program that opens pull requests there.
pub(super) struct Forge {
    gh: PathBuf,
    remote: String,
}

impl Forge {
    pub fn find(repo: &Repo, branch: &str) -> Result<Self> {
        let gh = find_program("gh", env::var_os("PATH").as_deref()).ok_or_else(|| {
            HostError::refused(
                "--pr needs `gh`, which is not on PATH",
                "install GitHub's CLI, and run `gh auth login`",
            )
        })?;
        let remote = repo.push_remote(branch)?.ok_or_else(|| {
            HostError::refused(
                "this repository has no remote to push to",
                "add one: git remote add origin URL",
            )
        })?;
        Ok(Self { gh, remote })
    }

    /// Returns the commit that the remote has `branch` at.
    pub fn fetch(
        &self,
        repo: &Repo,
        branch: &str,
        cancel: &Cancel,
        announce: &dyn Fn(&str),
    ) -> Result<CommitId> {
        announce(&format!("fetching {branch} from {}", self.remote));
        let tip = repo.fetch_branch(&self.remote, branch, FETCHED_BASE, cancel);
        cancel.check()?;
        tip.map_err(|error| {
            HostError::refused(
                error.to_string(),
                format!("push {branch} first, or name another branch with --onto"),
            )
        })
    }

    /// Opens one pull request for each run, checked in combination with the remote's branch as it now is.
    pub fn propose<'a>(
        &self,
        destination: &'a Destination<'a>,
        runs: &[&'a Accepted],
    ) -> Result<Vec<LandOutcome>> {
        let mut checker = Checker::new(destination);
        let mut outcomes = Vec::new();
        for run in runs {
            let mut stack = Stack::new(destination, vec![run], true, Uncommitted::default());
            stack.extend_to(1)?;
            if let Some(refusal) = checker.check_all(&stack.steps)? {
                stack.refuse_all(&refusal);
            }
            outcomes.push(match stack.left_out.remove(&0) {
                Some(LeftOut::Refused(refusal)) => LandOutcome::Refused(refusal),
                Some(LeftOut::OnBranch(_) | LeftOut::Covered) => LandOutcome::AlreadyThere,
                None => match self.push_and_open(destination, &stack.steps[0]) {
                    Ok(address) => LandOutcome::Proposed(address),
                    Err(error) => LandOutcome::Refused(Refusal::of_error(error)?),
                },
            });
        }
        Ok(outcomes)
    }

    fn push_and_open(&self, destination: &Destination, step: &Step) -> Result<String> {
        let (Destination { store, branch, cancel, .. }, Step { run, parent, commit, .. }) =
            (destination, step);
        cancel.check()?;
        destination.repo.publish_refs(&[(run.id().git_ref("landing"), commit.clone())], parent)?;
        destination.write_receipt(run, parent, commit)?;
        (destination.announce)(&format!("pushing {} to {}", run.branch(), self.remote));
        let (repo, pushed) = (destination.repo.users(), run.id().git_ref("pushed"));
        repo.push(&self.remote, commit, run.branch(), repo.resolve(&pushed)?.as_ref(), cancel)?;
        repo.keep(&pushed, commit)?;
        let extras = crate::reporting::extras(store, &run.folder, &run.state);
        let shared = crate::sharing::without_held_out(&run.folder, &run.state)?;
        let mut body = vouchsafe_report::shared_markdown(&shared, &extras, MAX_BODY_BYTES);
        if *commit != run.commit {
            body += &format!(
                "\nThe work was then moved onto a newer base as {commit}, where its commands passed again.\n"
            );
        }
        let body_file = run.folder.path.join("pull-request.md");
        files::write(&body_file, body)?;
        let title = one_line(repo.message_of(commit)?.lines().next().unwrap_or_default(), 200);
        let (head, body_file) = (run.branch(), body_file.to_string_lossy());
        let args =
            ["pr", "create", "--base", branch, "--head", head, "--title", &title, "--body-file", &body_file];
        let surroundings =
            Spec { folder: repo.root().to_owned(), env: env::vars_os().collect(), ..Spec::default() };
        let why = match process::gather(&surroundings.running(&self.gh, args), GH_TIMEOUT, cancel) {
            // The push has brought a pull request that was open already up to date.
            (Exit::Code(code), said) if code == 0 || said.contains("already exists") => {
                return Ok(said
                    .lines()
                    .rfind(|line| line.starts_with("http"))
                    .unwrap_or(&said)
                    .trim()
                    .to_owned());
            }
            (Exit::Cancelled, _) => return Err(HostError::Cancelled),
            (Exit::TimedOut, _) => "it did not finish".to_owned(),
            (_, said) => one_line(&said, 500),
        };
        let message = format!("{head} is pushed, but `gh pr create` failed: {why}");
        Err(HostError::refused(message, "fix that (see `gh auth status`), then land again"))
    }
}
