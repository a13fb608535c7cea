//! Presents files outside any run as the work under review, for `evaluate` and for calibration.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use serde_json::json;
use tempfile::TempDir;
use vouchsafe_agents::{Agent, Allowance, Budget, Observer};
use vouchsafe_core::{
    assessment::Checked,
    case::Case,
    command::{CommandRun, Exit},
    frozen::FrozenInputs,
    id::digest,
    review::Review,
    span::millis,
    verdict::Verdict,
};
use vouchsafe_host::{
    cancel::Cancel,
    error::{HostError, IoContext, Result},
    files,
    git::Blob,
    log::Log,
    process::{self, Spec},
    project_secrets::secrets_of,
    secrets::{Secrets, is_secret_name},
    site::confine_alone,
    store::Store,
};

use super::{
    artifact::{self, Artifact, Convention, MAX_FILE_BYTES, Shown, Unshown, WorkingCopy, agent_file},
    brief, conclusion, independence,
    inputs::ReviewInputs,
    items,
    kept::{KeptVerdict, Subject},
    panel,
    session::Session,
};
use crate::overlay;

/// Maps a relative path to the file's contents.
pub type Files = BTreeMap<String, Vec<u8>>;

/// This review has no repository, no checks of its own and no generator.
pub struct FileReview<'a> {
    pub frozen: &'a FrozenInputs,
    /// This is what is already known about the files.
    pub checked: &'a Checked,
    /// Without it, the files are judged whole, not as a change.
    pub before: Option<&'a Files>,
    pub files: &'a Files,
    pub store: &'a Store,
    pub logs: PathBuf,
    /// Verdicts are kept in this folder. Without it, the evaluator is always asked.
    pub verdicts: Option<PathBuf>,
    pub cancel: &'a Cancel,
}

impl FileReview<'_> {
    /// Returns the prompt that the evaluator would get.
    pub fn brief(&self, evaluator: Option<&dyn Agent>) -> Result<String> {
        let plain = PlainFiles::new(self)?;
        let inputs = self.inputs(&plain);
        Ok(brief::write(&inputs, &inputs.items.iter().collect::<Vec<_>>(), &[], evaluator)?.prompt)
    }

    pub fn judge(&self, evaluator: &dyn Agent, observer: Observer) -> Result<(Verdict, Review)> {
        let others = panel::open(self.frozen)?;
        let panel = panel::with(evaluator, &others);
        let families: Vec<_> = panel.iter().map(|member| member.info().family.clone()).collect();
        let review = match (independence::missing(self.frozen, None, &families), &self.verdicts) {
            (Some(obstacle), _) => Review { findings: vec![obstacle], ..Review::default() },
            (None, Some(folder)) => self.recall_or_ask(folder, &panel, observer)?,
            (None, None) => self.ask(&panel, observer)?,
        };
        let case = Case {
            contract: &self.frozen.contract,
            checked: self.checked,
            review: Some(&review),
            gave_up: false,
        };
        Ok((case.judge().verdict, review))
    }

    fn recall_or_ask(&self, folder: &Path, panel: &[&dyn Agent], observer: Observer) -> Result<Review> {
        let digests = |files: &Files| {
            format!("{:?}", files.iter().map(|(path, bytes)| (path, digest(bytes))).collect::<Vec<_>>())
        };
        let checks: Vec<_> = self.checked.commands.iter().map(|run| (&run.command, run.passed)).collect();
        let subject = Subject {
            work: &digests(self.files),
            circumstances: json!([self.before.map(digests), checks]),
            frozen: self.frozen,
            checked: self.checked,
            panel,
        };
        let kept = KeptVerdict::of(folder, &subject)?;
        if let Some(review) = kept.load(&[]) {
            return Ok(review);
        }
        let review = self.ask(panel, observer)?;
        let origin = jiff::Timestamp::now().strftime("%F %R UTC").to_string();
        kept.save(&review, &[], origin, &self.secrets())?;
        Ok(review)
    }

    fn ask(&self, panel: &[&dyn Agent], observer: Observer) -> Result<Review> {
        let plain = PlainFiles::new(self)?;
        let inputs = self.inputs(&plain);
        let mut budget = Budget::new(Allowance::of(&self.frozen.settings.limits));
        let mut answers = Vec::new();
        for (position, &evaluator) in panel.iter().enumerate() {
            answers.push(Session { inputs: &inputs, evaluator, position }.run(&mut budget, observer)?);
        }
        Ok(Review { usage: budget.spent, ..conclusion::conclude(&inputs, answers) })
    }

    fn inputs<'h>(&'h self, plain: &'h PlainFiles) -> ReviewInputs<'h> {
        ReviewInputs {
            frozen: self.frozen,
            artifact: plain,
            checked: self.checked,
            baseline: None,
            items: items::all(self.frozen, &[], &mut []),
            open: Vec::new(),
            cycle: 1,
            logs: self.logs.clone(),
            secrets: self.secrets(),
            cancel: self.cancel,
        }
    }

    fn secrets(&self) -> Arc<Secrets> {
        Arc::new(secrets_of(".".as_ref(), self.frozen))
    }
}

/// Returns the user's environment as a check gets it: with `CI=1`, and without keys.
pub fn without_keys(folder: &Path, key_names: &[String]) -> Spec {
    let is_key = |name: &str| is_secret_name(name) || key_names.iter().any(|key| key == name);
    let env = std::env::vars_os().filter(|(name, _)| !is_key(&name.to_string_lossy())).collect();
    Spec { folder: folder.to_owned(), env, ..Spec::default() }.with_var("CI", "1").with_var("PWD", folder)
}

struct PlainFiles<'a> {
    review: &'a FileReview<'a>,
    shown: Vec<Shown>,
    folder: TempDir,
}

impl<'a> PlainFiles<'a> {
    fn new(review: &'a FileReview<'a>) -> Result<Self> {
        let show = |(path, bytes): (&String, &Vec<u8>)| match (text_of(bytes), review.before) {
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
        let mut shown: Vec<_> = review.files.iter().filter_map(show).collect();
        // A file that is judged alone is the very thing to read.
        for file in shown.iter_mut().filter(|_| review.files.len() > 1) {
            file.is_generated = artifact::has_generated_name(review.frozen.toolchains(), &file.path);
        }
        Ok(Self { review, shown, folder })
    }

    /// An agent gets its keys, and no instruction files.
    fn fresh_copy(&self, is_for_agent: bool) -> Result<Spec> {
        let base = self.folder.path().canonicalize().doing("find", self.folder.path())?;
        let root = base.join("work");
        files::remove(&root).and_then(|()| files::create_private(&root))?;
        let mut copied = self
            .review
            .files
            .iter()
            .filter(|(path, _)| !is_for_agent || agent_file(Path::new(path)).is_none());
        copied.try_for_each(|(path, bytes)| {
            overlay::put(&root, Path::new(path), bytes, if bytes.starts_with(b"#!") { 0o700 } else { 0o600 })
        })?;
        let FileReview { frozen, store, .. } = self.review;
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

impl Artifact for PlainFiles<'_> {
    fn files(&self) -> &[Shown] {
        &self.shown
    }

    fn read(&self, path: &str) -> Option<String> {
        text_of(self.review.files.get(path)?).ok()
    }

    fn search(&self, path: &str, text: &str) -> Option<bool> {
        let under = self.review.files.iter().filter(|(name, _)| Path::new(name).starts_with(path));
        let found = under.map(|(_, bytes)| text_of(bytes).is_ok_and(|own| own.contains(text)));
        found.reduce(|one, other| one || other)
    }

    fn conventions(&self) -> Vec<Convention> {
        Vec::new()
    }

    fn prepare_copy(&self) -> Result<WorkingCopy> {
        let surroundings = self.fresh_copy(true)?;
        let scratch = surroundings.folder.with_file_name("tmp").join("evaluator");
        Ok(WorkingCopy { surroundings, scratch, _services: Default::default(), _resources: Vec::new() })
    }

    fn run(&self, id: &str, command: &str, log: &Path) -> Result<CommandRun> {
        let spec = self.fresh_copy(false)?.shell(command);
        let (began, timeout) = (Instant::now(), self.review.frozen.settings.limits.check_timeout.0);
        let mut writer = Log::append_to(log, self.review.secrets())?;
        let exit = process::run(&spec, timeout, self.review.cancel, &mut writer, |_| {});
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
