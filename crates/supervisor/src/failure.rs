//! A failure says why a command could not do its job: the cause, the place and the way out.

use std::{fmt::Display, path::Path};

use vouchsafe_agents::OpenError;
use vouchsafe_formats::error::ReadError;
use vouchsafe_host::error::HostError;

use crate::status::Status;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Failure {
    pub status: Status,
    pub message: String,
    pub hint: Option<String>,
    /// These other inputs were wrong too. They are shown together, so that the user can fix them all at once.
    pub earlier: Vec<Failure>,
}

impl Failure {
    pub fn new(status: Status, message: impl Into<String>, hint: Option<String>) -> Self {
        Self { status, message: message.into(), hint, earlier: Vec::new() }
    }

    pub fn input(message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(Status::BadInput, message, Some(hint.into()))
    }

    pub fn fault(message: impl Into<String>) -> Self {
        Self::new(Status::Fault, message, None)
    }

    /// Reports an error in a file, and quotes the offending line from `text`.
    pub fn in_file(path: &Path, text: &str, error: ReadError) -> Self {
        Self::new(Status::BadInput, located(path.display(), text, &error), error.hint)
    }

    /// Returns all the values, or every failure among them.
    pub fn gather<T>(results: impl IntoIterator<Item = Result<T>>) -> Result<Vec<T>> {
        let (mut values, mut failures) = (Vec::new(), Vec::<Self>::new());
        for result in results {
            match result {
                Ok(value) => values.push(value),
                Err(failure) => failures.push(failure),
            }
        }
        failures.dedup_by(|one, other| one.message == other.message);
        match failures.pop() {
            Some(last) => Err(Self { earlier: failures, ..last }),
            None => Ok(values),
        }
    }

    /// Returns every failure that this one stands for, in the order in which they were found.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        self.earlier.iter().chain([self])
    }
}

/// Returns `file:line: message`, followed by the line itself.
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
        Self::new(Status::BadInput, error.to_string(), error.hint)
    }
}
