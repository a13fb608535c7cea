//! Files outside any run as the work under review, for `evaluate` and for calibration.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use tempfile::TempDir;
use vouchsafe_agents::{Agent, Allowance, Observer};
use vouchsafe_core::{
    assessment::Checked,
    command::{CommandRun, Exit},
    frozen::FrozenInputs,
    id::digest,
    review::Review,
    span::millis,
    verdict::{Case, Verdict},
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, IoContext, Result},
    files,
    git::Blob,
    log::Log,
    process::{self, Spec},
    secrets::{Secrets, is_secret_name},
    site::confine_alone,
    store::Store,
};

use super::{
    agenda,
    artifact::{self, Artifact, MAX_FILE_BYTES, Room, Shown, Unshown, agent_file},
    brief,
    hearing::{Hearing, Purse, settings_of},
    independence,
    kept::Shelf,
    ruling,
};
use crate::overlay;

/// Files by relative path.
pub type Files = BTreeMap<String, Vec<u8>>;

/// A review with no repository, no checks of its own and no generator.
pub struct Sitting<'a> {
    pub frozen: &'a FrozenInputs,
    /// What is already known about the files.
    pub checked: &'a Checked,
    /// `None`: the files are judged whole, not as a change.
    pub before: Option<&'a Files>,
    pub files: &'a Files,
    pub store: &'a Store,
    pub logs: PathBuf,
    /// Where verdicts are kept. `None`: always ask.
    pub verdicts: Option<PathBuf>,
    pub cancel: &'a Cancel,
}

impl Sitting<'_> {
    /// The prompt that the evaluator would get.
    pub fn brief(&self, evaluator: Option<&dyn Agent>) -> Result<String> {
        let loose = Loose::new(self)?;
        let hearing = self.hearing(&loose);
        let window = evaluator.and_then(|evaluator| settings_of(self.frozen, evaluator)?.context_window);
        Ok(brief::write(&hearing, &hearing.items.iter().collect::<Vec<_>>(), &[], window)?.prompt)
    }

    pub fn judge(&self, evaluator: &dyn Agent, observer: Observer) -> Result<(Verdict, Review)> {
        let others = super::open_panel(self.frozen)?;
        let panel = super::seat(evaluator, &others);
        let work =
            format!("{:?}", self.files.iter().map(|(path, bytes)| (path, digest(bytes))).collect::<Vec<_>>());
        let shelf = self.verdicts.as_ref().map(|folder| Shelf::new(folder, &work, self.frozen, &[], &panel));
        let families: Vec<_> = panel.iter().map(|judge| judge.info().family.clone()).collect();
        let refused = independence::missing(self.frozen, None, &families)
            .map(|obstacle| Review { findings: vec![obstacle], ..Review::default() });
        let review = match refused.or_else(|| shelf.as_ref().and_then(Shelf::recall)) {
            Some(review) => review,
            None => {
                let review = self.hold(&panel, observer)?;
                let origin = jiff::Timestamp::now().strftime("%F %R UTC").to_string();
                shelf.map(|shelf| shelf.keep(&review, origin, &self.secrets())).transpose()?;
                review
            }
        };
        let case = Case {
            contract: &self.frozen.contract,
            checked: self.checked,
            review: Some(&review),
            gave_up: false,
        };
        Ok((case.judge().verdict, review))
    }

    fn hold(&self, panel: &[&dyn Agent], observer: Observer) -> Result<Review> {
        let loose = Loose::new(self)?;
        let hearing = self.hearing(&loose);
        let limits = &self.frozen.settings.limits;
        let time = limits.max_time.map(|limit| limit.0);
        let mut purse = Purse::new(Allowance { time, cost_usd: limits.max_cost, tokens: limits.max_tokens });
        let heard =
            panel.iter().enumerate().map(|(seat, judge)| hearing.hear(*judge, seat, &mut purse, observer));
        let review = ruling::conclude(&hearing, heard.collect::<Result<_>>()?);
        Ok(Review { usage: purse.spent, ..review })
    }

    fn hearing<'h>(&'h self, loose: &'h Loose) -> Hearing<'h> {
        Hearing {
            frozen: self.frozen,
            artifact: loose,
            checked: self.checked,
            items: agenda::items(self.frozen, &[], &mut []),
            open: Vec::new(),
            cycle: 1,
            logs: self.logs.clone(),
            secrets: self.secrets(),
            cancel: self.cancel,
        }
    }

    fn secrets(&self) -> Arc<Secrets> {
        Arc::new(Secrets::from_environment(&self.frozen.settings.key_names()))
    }
}

/// The user's environment as a check gets it: with `CI=1`, and without keys.
pub fn without_keys(folder: &Path, key_names: &[String]) -> Spec {
    let is_key = |name: &str| is_secret_name(name) || key_names.iter().any(|key| key == name);
    let env = std::env::vars_os().filter(|(name, _)| !is_key(&name.to_string_lossy())).collect();
    Spec { folder: folder.to_owned(), env, ..Spec::default() }.with_var("CI", "1").with_var("PWD", folder)
}

struct Loose<'a> {
    sitting: &'a Sitting<'a>,
    shown: Vec<Shown>,
    folder: TempDir,
}

impl<'a> Loose<'a> {
    fn new(sitting: &'a Sitting<'a>) -> Result<Self> {
        let show = |(path, bytes): (&String, &Vec<u8>)| match (text_of(bytes), sitting.before) {
            (Err(why), _) => Some(Shown::whole(path, "").without_text(why)),
            (Ok(text), None) => Some(Shown { is_new: true, ..Shown::whole(path, &text) }),
            (Ok(text), Some(before)) => match before.get(path).and_then(|bytes| text_of(bytes).ok()) {
                Some(old) if old == text => None,
                old => {
                    Some(Shown::change(old.as_deref().map(|old| (path.as_str(), old)), Some((path, &text))))
                }
            },
        };
        let folder = tempfile::Builder::new()
            .prefix("vs-")
            .tempdir()
            .doing("create a folder in", &std::env::temp_dir())?;
        Ok(Self { sitting, shown: sitting.files.iter().filter_map(show).collect(), folder })
    }

    /// An agent gets its keys, and no instruction files.
    fn fresh_copy(&self, is_for_agent: bool) -> Result<Spec> {
        let base = self.folder.path().canonicalize().doing("find", self.folder.path())?;
        let root = base.join("work");
        files::remove(&root).and_then(|()| files::create_private(&root))?;
        let mut copied = self
            .sitting
            .files
            .iter()
            .filter(|(path, _)| !is_for_agent || agent_file(Path::new(path)).is_none());
        copied.try_for_each(|(path, bytes)| {
            overlay::put(&root, Path::new(path), bytes, if bytes.starts_with(b"#!") { 0o700 } else { 0o600 })
        })?;
        let Sitting { frozen, store, .. } = self.sitting;
        let mut spec = without_keys(&root, &frozen.settings.key_names());
        if is_for_agent {
            spec.env = std::env::vars_os().chain(spec.env).collect();
        }
        confine_alone(spec, &frozen.settings.sandbox, store, &root, &base)
    }
}

fn text_of(bytes: &[u8]) -> Result<String, Unshown> {
    let size = bytes.len() as u64;
    artifact::text_of(if size > MAX_FILE_BYTES { Blob::TooLarge(size) } else { Blob::Bytes(bytes.to_vec()) })
}

impl Artifact for Loose<'_> {
    fn files(&self) -> &[Shown] {
        &self.shown
    }

    fn read(&self, path: &str) -> Option<String> {
        text_of(self.sitting.files.get(path)?).ok()
    }

    fn conventions(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    fn lay_out(&self) -> Result<Room> {
        let surroundings = self.fresh_copy(true)?;
        let scratch = surroundings.folder.with_file_name("tmp").join("evaluator");
        Ok(Room { surroundings, scratch, _services: Default::default(), _resources: Vec::new() })
    }

    fn run(&self, id: &str, command: &str, log: &Path) -> Result<CommandRun> {
        let spec = self.fresh_copy(false)?.shell(command);
        let (began, timeout) = (Instant::now(), self.sitting.frozen.settings.limits.check_timeout.0);
        let mut writer = Log::append_to(log, self.sitting.secrets())?;
        let exit = process::run(&spec, timeout, self.sitting.cancel, &mut writer, |_| {});
        writer.close()?;
        if exit == Exit::Cancelled {
            return Err(HostError::Cancelled);
        }
        let (id, command, log) = (id.to_owned(), command.to_owned(), log.to_owned());
        let duration_ms = millis(began.elapsed());
        Ok(CommandRun {
            id,
            command,
            folder: spec.folder,
            duration_ms,
            passed: exit.is_success(),
            exit,
            log,
            ..CommandRun::default()
        })
    }
}
