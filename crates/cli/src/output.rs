//! Writes what a run gives to programs: JSON, a stream of events, and files for CI.

use std::{fs::File, io::Write, path::PathBuf};

use vouchsafe_core::{event::Event, state::RunState};
use vouchsafe_host::{error::IoContext, files};
use vouchsafe_report::Extras;

use crate::{
    failure::{Failure, Result},
    terminal::{self, PLAIN},
};

/// GitHub drops a step's summary that is over 1 MiB.
const MAX_JOB_SUMMARY_BYTES: usize = 1_000_000;

#[derive(clap::Args, Clone, Default)]
pub struct Output {
    /// Print one JSON object per run on stdout
    #[arg(long)]
    pub json: bool,
    /// Print a JSON line on stdout for each thing that happens
    #[arg(long)]
    pub events: bool,
    #[arg(skip)]
    pub ci: CiOutput,
}

#[derive(clap::Args, Clone, Default)]
pub struct CiOutput {
    /// Write the findings as SARIF
    #[arg(long, value_name = "FILE", help_heading = "In CI")]
    sarif: Option<PathBuf>,
    /// Write the verdict, layers and criteria as JUnit XML
    #[arg(long, value_name = "FILE", help_heading = "In CI")]
    junit: Option<PathBuf>,
    /// Annotate the change, and write the job's summary, in GitHub Actions
    #[arg(long, help_heading = "In CI")]
    github: bool,
}

impl Output {
    /// `state` includes `event`.
    pub fn event(&self, state: &RunState, event: &Event) {
        if let Some(line) = self.events.then(|| vouchsafe_report::event(state, event)).flatten() {
            terminal::json(&line);
        }
    }

    pub fn result(&self, state: &RunState, extras: &Extras) -> Result<()> {
        let summary = vouchsafe_report::summary(state, extras);
        terminal::say(PLAIN, "");
        if self.json || self.events {
            terminal::say(PLAIN, summary.trim_end());
        } else {
            terminal::out(&summary);
        }
        if self.events {
            terminal::json(&vouchsafe_report::finished_event(state, extras));
        }
        if self.json {
            terminal::json(&vouchsafe_report::json(state, extras));
        }
        self.ci.write(state, extras)
    }
}

impl CiOutput {
    /// Refuses a path that cannot be written before anything is spent, and leaves no stale result there.
    pub fn clear(&self) -> Result<()> {
        for path in self.sarif.iter().chain(&self.junit) {
            files::write(path, "")
                .map_err(|error| Failure::input(error.to_string(), "name a file that can be written"))?;
        }
        Ok(())
    }

    fn write(&self, state: &RunState, extras: &Extras) -> Result<()> {
        if let Some(path) = &self.sarif {
            files::write(path, format!("{:#}\n", vouchsafe_report::sarif(state, extras)))?;
        }
        if let Some(path) = &self.junit {
            files::write(path, vouchsafe_report::junit(state, extras))?;
        }
        if !self.github {
            return Ok(());
        }
        // The runner reads commands from stderr too, which keeps stdout for JSON.
        terminal::say(PLAIN, vouchsafe_report::annotations(state, extras).trim_end());
        if let Some(path) = std::env::var_os("GITHUB_STEP_SUMMARY").map(PathBuf::from) {
            let summary = vouchsafe_report::shared_markdown(state, extras, MAX_JOB_SUMMARY_BYTES);
            let file = File::options().create(true).append(true).open(&path);
            file.and_then(|mut file| file.write_all(summary.as_bytes())).doing("write", &path)?;
        }
        Ok(())
    }
}
