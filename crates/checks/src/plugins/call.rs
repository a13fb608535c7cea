//! One call of a plug-in.

use std::{
    ffi::OsString,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use vouchsafe_core::{
    command::Exit,
    plugin::{Phase, Plugin},
    text::{clip, printable},
};
use vouchsafe_formats::{
    evaluator_result::{self, EvaluatorResult},
    text::MAX_BYTES,
};
use vouchsafe_host::{
    cancel::Cancel,
    clock::Instant,
    error::{HostError, Result},
    files,
    log::Log,
    process::{Child, Output, Spec, Stream, Streams},
    secrets::Secrets,
};

const EXCERPT_CHARS: usize = 1500;

pub struct Call<'a> {
    pub phase: Phase,
    /// These paths and `feature` start at the project's root.
    pub artifacts: Vec<String>,
    pub feature: Option<String>,
    /// It comes from this plug-in's last result.
    pub state: Option<serde_json::Map<String, serde_json::Value>>,
    /// The folder that stands for the repository when its script is looked up.
    pub scripts: &'a Path,
    pub surroundings: Spec,
    pub scratch: &'a Path,
    pub log: PathBuf,
    pub timeout: Duration,
    pub secrets: Arc<Secrets>,
    pub cancel: &'a Cancel,
}

pub struct CallResult {
    pub exit: Exit,
    pub result: Result<EvaluatorResult, String>,
    /// The start of what it printed.
    pub excerpt: String,
}

impl Call<'_> {
    pub fn make(&self, plugin: &Plugin) -> Result<CallResult> {
        let mut log = Log::append_to(&self.log, self.secrets.clone())?;
        let (mut stdout, mut stderr) = (String::new(), String::new());
        let deadline = Instant::now() + self.timeout;
        let exit = match Child::spawn(&self.spec(plugin)?, Streams::Separate) {
            Err(error) => Exit::NotStarted(error.to_string()),
            Ok(mut child) => loop {
                child.close_stdin();
                match child.next(deadline, self.cancel) {
                    Output::Lines(stream, text) => {
                        log.write(&text);
                        let kept = if stream == Stream::Stdout { &mut stdout } else { &mut stderr };
                        if kept.len() <= MAX_BYTES {
                            kept.push_str(&self.secrets.redact(&text));
                        }
                    }
                    Output::Exited(code) => break Exit::Code(code),
                    Output::Deadline => break Exit::TimedOut,
                    Output::Cancelled => return Err(HostError::Cancelled),
                }
            },
        };
        log.close()?;
        // Some plug-ins exit 0 even to block, and others exit as their outcome says. Only a pass must exit 0.
        let result = match (evaluator_result::read_for(self.phase, stdout.as_bytes()), &exit) {
            (Ok(result), Exit::Code(code)) if *code == 0 || result.outcome.exit_status() != 0 => Ok(result),
            (Err(error), Exit::Code(0)) => Err(format!("what it printed is not a valid result: {error}")),
            _ => Err(format!("it {exit}")),
        };
        Ok(CallResult { exit, result, excerpt: printable(&clip(&(stderr + &stdout), EXCERPT_CHARS)) })
    }

    fn spec(&self, plugin: &Plugin) -> Result<Spec> {
        let locate = |word: &String| match &plugin.script {
            Some(script) if script == word => self.scripts.join(script).into_os_string(),
            _ => OsString::from(word),
        };
        let mut words: Vec<_> = plugin.settings.command.iter().map(locate).collect();
        let (feature, phase) = (self.feature.as_deref().unwrap_or("."), self.phase.to_string());
        if plugin.from_registry {
            words.extend(["--feature-dir", feature, "--phase", &phase].map(OsString::from));
        }
        let artifacts = self.scratch.join("artifacts.json");
        files::write(&artifacts, serde_json::json!(self.artifacts).to_string())?;
        let mut spec = (self.surroundings.running(words.remove(0), words))
            .with_var("VOUCHSAFE_PHASE", phase)
            .with_var("VOUCHSAFE_FEATURE_DIR", feature)
            .with_var("VOUCHSAFE_ARTIFACTS", artifacts)
            .with_var("PYTHONDONTWRITEBYTECODE", "1");
        if let Some(state) = &self.state {
            let file = self.scratch.join("state.json");
            files::write(&file, serde_json::json!(state).to_string())?;
            spec = spec.with_var("VOUCHSAFE_STATE", file);
        }
        spec.env.extend(
            plugin
                .settings
                .api_key_env
                .iter()
                .filter_map(|name| Some((name.into(), std::env::var_os(name)?))),
        );
        Ok(spec)
    }
}
