//! Starts processes in a site.

use std::path::Path;

use vouchsafe_core::{
    command::{CommandRun, Exit},
    id::CommitId,
    span::millis,
};

use super::{environment, handle::Site, reads};
use crate::{
    cancel::Cancel,
    clock::Instant,
    error::{HostError, Result},
    files,
    log::Log,
    process::{self, Spec},
    sandbox::{Confinement, OwnSandbox},
};

impl Site {
    /// Runs a shell command at the root, within the check timeout. `passed` means that it exited 0.
    pub fn run(
        &self,
        id: &str,
        command: &str,
        target: &CommitId,
        log: &Path,
        cancel: &Cancel,
    ) -> Result<CommandRun> {
        let _resources = self.shared.take_exclusive(cancel)?;
        let began = Instant::now();
        files::remove(log)?;
        let mut writer = Log::append_to(log, self.shared.secrets.clone())?;
        let exit = process::run(
            &self.surroundings().shell(command),
            self.shared.check_timeout,
            cancel,
            &mut writer,
            |_| {},
        );
        writer.close()?;
        if exit == Exit::Cancelled {
            return Err(HostError::Cancelled);
        }
        Ok(CommandRun {
            id: id.to_owned(),
            command: command.to_owned(),
            folder: self.root().to_owned(),
            target: target.clone(),
            duration_ms: millis(began.elapsed()),
            passed: exit.is_success(),
            exit,
            log: log.to_owned(),
            ..CommandRun::default()
        })
    }

    /// What the shell says against the syntax of a command line, if it has an objection.
    pub fn syntax_error(&self, command: &str, cancel: &Cancel) -> Option<String> {
        let spec = self.surroundings().syntax_check(command);
        let (exit, said) = process::gather(&spec, self.shared.check_timeout, cancel);
        (exit == Exit::Code(2)).then(|| self.shared.secrets.redact(said.trim_end()).into_owned())
    }

    /// Does `work`, and also returns the files of `commit` that were read meanwhile. Only Linux can tell.
    pub fn files_read<T>(&self, commit: &CommitId, work: impl FnOnce() -> T) -> Result<(T, Vec<String>)> {
        let tracked = self.shared.repo.listing(commit)?.under("").map(str::to_owned).collect();
        Ok(reads::during(self.root(), &tracked, work))
    }

    /// The environment of the project's commands has `CI` set, and no secrets.
    pub fn surroundings(&self) -> Spec {
        self.spec(environment::Audience::Command)
    }

    /// An agent's environment still has the secret variables. Each turn keeps only those that are the agent's.
    pub fn agent_surroundings(&self) -> Spec {
        let shared = &self.shared;
        let mut spec = self.spec(environment::Audience::Agent);
        spec.pass_env = shared.sandbox.pass_env.iter().chain(shared.project.env.keys()).cloned().collect();
        if let Confinement::None = spec.confinement {
            let private = shared.private_paths.iter().cloned().chain([shared.store.home().join("runs")]);
            let mut sandbox = OwnSandbox::new(&shared.sandbox, &self.temp, private.collect());
            // The run's own git objects lie among its hidden records.
            sandbox.readable.push(shared.repo.objects());
            spec.own_sandbox = Some(sandbox);
        }
        spec
    }

    fn spec(&self, audience: environment::Audience) -> Spec {
        let (folder, confinement) = (self.root().to_owned(), self.confinement.clone());
        Spec { folder, env: environment::of(self, audience), confinement, ..Spec::default() }
    }
}
