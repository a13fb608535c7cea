//! Makes the commits that reach a user's branch or remote, as `git commit` would: with their hook and their signature.

use std::{fs, time::Duration};

use vouchsafe_core::{
    id::{CommitId, TreeId},
    text::one_line,
};

use super::{Git, LOCATING_VARIABLES, Repo, path, repo::as_us, text};
use crate::{
    error::{HostError, IoContext, Result},
    process::{self, Limits, Spec, Unanswered},
};

/// This leaves time to type a passphrase or to touch a key.
const TIMEOUT: Duration = Duration::from_secs(120);

impl Repo {
    /// The subjects of the latest commits of `tip`, without merges.
    pub fn recent_subjects(&self, tip: &CommitId) -> Result<Vec<String>> {
        let args =
            ["rev-list", "-30", "--no-merges", "--no-commit-header", "--format=%s", tip.as_str(), "--"];
        Ok(text(&self.git.run(&args)?).lines().map(str::to_owned).collect())
    }

    pub fn signs_commits(&self) -> Result<bool> {
        Ok(text(&self.git.run(&["config", "--type=bool", "--default=false", "commit.gpgSign"])?) == "true")
    }

    /// The user's name and address, if git has been told them.
    pub fn committer(&self) -> Result<Option<String>> {
        let identity = self.git.ask(&["-c", "user.useConfigOnly=true", "var", "GIT_COMMITTER_IDENT"])?;
        Ok(identity.and_then(|line| Some(line[..=line.rfind('>')?].to_owned())))
    }

    /// Returns `message` as the `commit-msg` hook leaves it. The hook is the one in the user's checkout, which does
    /// not hold the change yet, so no change can rewrite the hook that judges it.
    pub fn through_message_hook(&self, message: &str) -> Result<String> {
        let mut env: process::Env = std::env::vars_os().collect();
        env.retain(|name, _| !LOCATING_VARIABLES.iter().any(|known| name == known));
        let users =
            Spec { folder: self.root().to_owned(), env, ..Spec::default() }.with_var("GIT_EDITOR", ":");
        let run = |spec: &Spec| {
            process::capture(spec, b"", &self.limits()).map_err(|reason| match reason {
                Unanswered::Cancelled => HostError::Cancelled,
                reason => hook_failure(&reason.to_string()),
            })
        };
        // Our own calls of git turn hooks off.
        let asked = run(&users.running("git", ["rev-parse", "--git-path", "hooks/commit-msg"]))?;
        let hook = self.root().join(path(asked.stdout.trim_ascii_end()));
        let Some(hook) = process::find_program(hook, None) else { return Ok(message.to_owned()) };

        let scratch = tempfile::tempdir().doing("create a folder in", &std::env::temp_dir())?;
        let file = scratch.path().join("COMMIT_EDITMSG");
        fs::write(&file, message).doing("write", &file)?;
        // Like git, the shell also runs a script that has no `#!` line.
        let mut call = users.running("/bin/sh", ["-c", r#""$0" "$1" 2>&1"#]);
        call.args.extend([hook.into(), file.clone().into()]);
        let ran = run(&call)?;
        if ran.code != 0 {
            let subject = message.lines().next().unwrap_or_default();
            // Linters echo the message first, and give their reasons last.
            let output = text(&ran.stdout);
            let reasons: Vec<_> = output.lines().filter(|line| !message.contains(line.trim())).collect();
            let said = one_line(&reasons.join(" "), 400);
            return Err(hook_failure(&format!("it exited {} on “{subject}”. {said}", ran.code)));
        }
        let edited = fs::read(&file).doing("read", &file)?;
        match text(&self.git.feed(&["stripspace"], &edited)?) {
            message if message.is_empty() => Err(hook_failure("it left the message empty")),
            message => Ok(message + "\n"),
        }
    }

    /// Signs the commit if git's config says so.
    pub fn commit_as_user(&self, tree: &TreeId, parents: &[&CommitId], message: &str) -> Result<CommitId> {
        let is_signed = self.signs_commits()?;
        let git = if self.committer()?.is_some() { self.git.clone() } else { as_us(&self.git) };
        let mut args = vec!["commit-tree", if is_signed { "-S" } else { "--no-gpg-sign" }];
        args.extend(parents.iter().flat_map(|parent| ["-p", parent.as_str()]));
        args.push(tree.as_str());
        match Git(git.0, self.limits()).feed(&args, message.as_bytes()) {
            Ok(commit) => Ok(CommitId::new(text(&commit))),
            Err(error @ HostError::Git { .. }) if is_signed && !error.is_lack_of_room() => {
                Err(HostError::refused(
                    format!("the commit cannot be signed, as `commit.gpgSign` asks: {error}"),
                    "unlock your key in gpg-agent or ssh-agent, or fix `user.signingKey`, and try again",
                ))
            }
            Err(error) => Err(error),
        }
    }

    fn limits(&self) -> Limits {
        Limits { timeout: TIMEOUT, ..self.git.1.clone() }
    }
}

fn hook_failure(why: &str) -> HostError {
    HostError::refused(
        format!("the commit-msg hook failed: {}", why.trim_end()),
        "give a message that it takes with --message, set `sign_off` under `[landing]`, or fix the hook",
    )
}
