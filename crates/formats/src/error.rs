//! Every reader fails with this error, which gives the cause, the place and the way out.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}{message}", line.map(|line| format!("line {line}: ")).unwrap_or_default())]
pub struct ReadError {
    pub message: String,
    /// Lines are counted from 1.
    pub line: Option<u32>,
    pub hint: Option<String>,
}

impl ReadError {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), line: None, hint: None }
    }

    pub fn at(self, line: u32) -> Self {
        Self { line: Some(line), ..self }
    }

    pub fn with_hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}
