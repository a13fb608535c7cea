//! Proposes work as a pull request, through `gh`. No branch of the user's moves.

use std::{env, path::Path, time::Duration};

use vouchsafe_core::{command::Exit, text::one_line};
use vouchsafe_host::{
    error::{HostError, Result},
    files,
    process::{self, Spec, find_program},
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
        let tip =
            self.repo.fetch_branch(&remote, self.branch, "refs/vouchsafe/pull-request-base", self.cancel);
        self.cancel.check()?;
        let tip = tip.map_err(|error| {
            let hint = format!("push {} first, or name another branch with --onto", self.branch);
            HostError::refused(error.to_string(), hint)
        })?;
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
                if opened.is_err() {
                    self.cancel.check()?;
                }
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
        let pushed = work.id().git_ref("pushed");
        self.repo.push(remote, commit, work.branch(), self.repo.resolve(&pushed)?.as_ref(), self.cancel)?;
        self.repo.keep(&pushed, commit)?;
        let extras = crate::extras(self.store, &work.folder, &work.state);
        let shared = crate::sharing::without_held_out(&work.folder, &work.state)?;
        let mut body = vouchsafe_report::shared_markdown(&shared, &extras, MAX_BODY_BYTES);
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
        match process::gather(spec, GH_TIMEOUT, self.cancel) {
            // The push has brought a pull request that was open already up to date.
            (Exit::Code(code), said) if code == 0 || said.contains("already exists") => {
                Ok(said.lines().rfind(|line| line.starts_with("http")).unwrap_or(&said).to_owned())
            }
            (Exit::TimedOut | Exit::Cancelled, _) => Err("it did not finish".into()),
            (_, said) => Err(said),
        }
    }
}
