//! Proposes work as a pull request, through `gh`. No branch of the user's moves.

use std::{
    env,
    path::Path,
    time::{Duration, Instant},
};

use vouchsafe_core::text::one_line;
use vouchsafe_host::{
    error::{HostError, Result},
    files,
    process::{Child, Output, Spec, Streams, find_program},
};

use super::{Fate, Lander, Refusal, Stack, Step, Trial, Work};

/// GitHub takes 65,536 characters.
const MAX_BODY_BYTES: usize = 65_000;
const GH_TIMEOUT: Duration = Duration::from_secs(120);

impl Lander<'_> {
    /// One pull request for each work, checked in combination with the remote's branch as it now is.
    pub fn propose<'w>(&self, works: &'w [Work]) -> Result<Vec<(&'w Work, Fate)>> {
        let gh = find_program("gh", env::var_os("PATH").as_deref()).ok_or_else(|| {
            HostError::refused(
                "--pr needs `gh`, which is not on PATH",
                "install GitHub's CLI, and run `gh auth login`",
            )
        })?;
        let remote = self.repo.push_remote(self.branch)?.ok_or_else(|| {
            HostError::refused(
                "this repository has no remote to push to",
                "add one: git remote add origin URL",
            )
        })?;
        let _turn = self.take_turn()?;
        (self.announce)(&format!("fetching {} from {remote}", self.branch));
        let tip = self.repo.fetch_branch(&remote, self.branch, "refs/vouchsafe/pull-request-base").map_err(
            |error| {
                HostError::refused(
                    error.to_string(),
                    format!("push {} first, or name another branch with --onto", self.branch),
                )
            },
        )?;
        let mut trial = Trial::new(self, &tip)?;
        let mut fates = Vec::new();
        for work in super::work::in_dependency_order(works) {
            let mut stack = Stack::on(&tip);
            self.add(&mut stack, work, None)?;
            if let Some(refusal) = trial.check(&stack)? {
                stack.refuse_all(&refusal);
            }
            for step in &stack.steps {
                self.cancel.check()?;
                let opened = self.push_and_open(&gh, &remote, step);
                fates.push((
                    work,
                    opened.map_or_else(|error| Fate::Refused(Refusal::from(error)), Fate::Proposed),
                ));
            }
            fates.append(&mut stack.fates);
        }
        Ok(fates)
    }

    fn push_and_open(&self, gh: &Path, remote: &str, step: &Step) -> Result<String> {
        let Step { work, commit, .. } = step;
        self.write_receipt(step)?;
        (self.announce)(&format!("pushing {} to {remote}", work.branch()));
        self.repo.push(remote, commit.as_str(), &format!("refs/heads/{}", work.branch()))?;
        let extras = crate::extras(self.store, &work.folder, &work.state);
        let mut body = vouchsafe_report::shared_markdown(&work.state, &extras, MAX_BODY_BYTES);
        if *commit != work.commit {
            body += &format!(
                "\nThe work was then moved onto a newer base as {commit}, where its commands passed again.\n"
            );
        }
        let body_file = work.folder.path.join("pull-request.md");
        files::write(&body_file, body)?;
        let title = one_line(self.repo.message_of(commit)?.lines().next().unwrap_or_default(), 200);
        let (head, body_file) = (work.branch(), body_file.to_string_lossy());
        let args = [
            "pr",
            "create",
            "--base",
            self.branch,
            "--head",
            head,
            "--title",
            &title,
            "--body-file",
            &body_file,
        ];
        let surroundings =
            Spec { folder: self.repo.root().to_owned(), env: env::vars_os().collect(), ..Spec::default() };
        self.ask_gh(&surroundings.running(gh, args)).map_err(|why| {
            let message =
                format!("{} is pushed, but `gh pr create` failed: {}", work.branch(), one_line(&why, 500));
            HostError::refused(message, "mend that (see `gh auth status`), then land again")
        })
    }

    /// The address that `gh` printed, or all that it said if it failed.
    fn ask_gh(&self, spec: &Spec) -> Result<String, String> {
        let mut child = Child::spawn(spec, Streams::Merged).map_err(|error| error.to_string())?;
        child.close_stdin();
        let (deadline, mut said) = (Instant::now() + GH_TIMEOUT, String::new());
        loop {
            match child.next(deadline, self.cancel) {
                Output::Lines(_, lines) => said += &lines,
                // The push has brought a pull request that was open already up to date.
                Output::Exited(code) if code == 0 || said.contains("already exists") => {
                    return Ok(said
                        .lines()
                        .rfind(|line| line.starts_with("http"))
                        .unwrap_or(&said)
                        .to_owned());
                }
                Output::Exited(_) => return Err(said),
                Output::Deadline | Output::Cancelled => return Err("it did not finish".into()),
            }
        }
    }
}
