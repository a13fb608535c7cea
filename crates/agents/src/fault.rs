//! Failures that are the provider's or the machine's, each with its cure.

use vouchsafe_core::{
    text::one_line,
    turn::{Fault, FaultKind},
};

const DETAIL_CHARS: usize = 400;

pub(crate) fn lasting(detail: impl AsRef<str>, cure: impl Into<String>) -> Fault {
    Fault {
        kind: FaultKind::Lasting,
        detail: one_line(detail.as_ref(), DETAIL_CHARS),
        cure: Some(cure.into()),
        retry_at: None,
    }
}

/// Something of ours could not be written or read.
pub(crate) fn of_machine(error: impl ToString) -> Fault {
    lasting(error.to_string(), "check the free space and permissions of that folder")
}
