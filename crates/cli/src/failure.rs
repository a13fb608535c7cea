//! Why a command could not do its job: the cause, the place and the way out.

use std::{fmt::Display, path::Path};

use vouchsafe_agents::OpenError;
use vouchsafe_formats::error::ReadError;
use vouchsafe_host::error::HostError;

use crate::{exit::Status, terminal};

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub message: String,
    pub hint: Option<String>,
}

impl Failure {
    pub fn input(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self { status: Status::BadInput, message: message.into(), hint: Some(hint.into()) }
    }

    pub fn fault(message: impl Into<String>) -> Self {
        Self { status: Status::Fault, message: message.into(), hint: None }
    }

    /// An error in a file, with the offending line quoted from `text`.
    pub fn in_file(path: &Path, text: &str, error: ReadError) -> Self {
        Self { status: Status::BadInput, message: located(path.display(), text, &error), hint: error.hint }
    }

    /// All the values, or the last failure with those before it printed, so that one go can mend them all.
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let (mut values, mut latest) = (Vec::new(), None::<Self>);
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(failure) if latest.as_ref().is_some_and(|latest| latest.message == failure.message) => {}
                Err(failure) => _ = latest.replace(failure).map(Self::print),
            }
        }
        latest.map_or(Ok(values), Err)
    }

    pub fn print(self) -> Status {
        terminal::labelled("error", terminal::BAD, &self.message);
        self.hint.iter().filter(|hint| !hint.is_empty()).for_each(|hint| terminal::hint(hint));
        self.status
    }
}

/// `file:line: message`, and the line itself.
pub fn located(file: impl Display, text: &str, error: &ReadError) -> String {
    let Some(number) = error.line else { return format!("{file}: {}", error.message) };
    let line = text.lines().nth((number as usize).saturating_sub(1));
    let quote = line
        .map(|line| format!("\n  {number} | {}", vouchsafe_core::text::clip(line, 200)))
        .unwrap_or_default();
    format!("{file}:{number}: {}{quote}", error.message)
}

impl From<HostError> for Failure {
    fn from(error: HostError) -> Self {
        match error {
            HostError::Refused { message, hint } => Self::input(message, hint),
            HostError::Cancelled => Self { status: Status::Stopped, ..Self::fault(error.to_string()) },
            _ => Self::fault(error.to_string()),
        }
    }
}

impl From<OpenError> for Failure {
    fn from(error: OpenError) -> Self {
        Self::input(error.message, error.hint)
    }
}

impl From<ReadError> for Failure {
    fn from(error: ReadError) -> Self {
        Self { status: Status::BadInput, message: error.to_string(), hint: error.hint }
    }
}
