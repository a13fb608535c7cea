//! The shell tool.

use std::time::Duration;

use vouchsafe_core::{span::Span, text::printable, turn::TurnEnd};
use vouchsafe_host::{
    cancel::POLL,
    clock::Instant,
    process::{Child, Output, Spec, Streams},
};

use crate::{ends::Ends, watch::Watch};

/// Returns the exit status, if the command exited, and what to tell the model.
pub(super) fn run(
    spec: &Spec,
    timeout: Duration,
    max_bytes: usize,
    watch: &mut Watch,
) -> Result<(Option<i32>, String), TurnEnd> {
    let mut child = match Child::spawn(spec, Streams::Merged) {
        Ok(child) => child,
        Err(error) => return Ok((None, format!("The command could not start: {error}"))),
    };
    child.close_stdin();
    let (began, mut output) = (Instant::now(), Ends::new(max_bytes));
    let (code, ending) = loop {
        // A quiet command has its own timeout, after which the model can go on.
        watch.heard();
        watch.check()?;
        match child.next(Instant::now() + POLL, watch.request.cancel) {
            Output::Lines(_, text) => output.push(&text),
            Output::Exited(code) => break (Some(code), format!("[exit status {code}]")),
            Output::Deadline | Output::Cancelled => {}
        }
        if began.elapsed() >= timeout {
            break (None, format!("[ended after {}]", Span(timeout)));
        }
    };
    Ok((code, format!("{}\n{ending}", printable(&output.into_text()).trim_end())))
}
