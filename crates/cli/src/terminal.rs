//! Results go to stdout and progress to stderr. Text from agents and files cannot steer the terminal,
//! and a closed pipe is no error.

use std::{
    io::Write,
    sync::mpsc::{self, RecvTimeoutError},
};

use anstyle::{AnsiColor, Style};
use vouchsafe_core::text::printable;
use vouchsafe_host::cancel::{Cancel, POLL};
use vouchsafe_supervisor::{
    Status,
    failure::{Failure, Result},
};

pub const GOOD: Style = AnsiColor::Green.on_default().bold();
pub const BAD: Style = AnsiColor::Red.on_default().bold();
pub const WARNING: Style = AnsiColor::Yellow.on_default().bold();
pub const QUIET: Style = Style::new().dimmed();
pub const PLAIN: Style = Style::new();

/// Prints a result on stdout.
pub fn out(text: &str) {
    raw(format!("{}\n", printable(text.trim_end_matches('\n'))).as_bytes());
}

pub fn json(value: &serde_json::Value) {
    raw(format!("{value}\n").as_bytes());
}

/// Prints bytes that must arrive as they are, such as a patch in a pipe.
pub fn raw(bytes: &[u8]) {
    let mut stdout = std::io::stdout().lock();
    let _ = stdout.write_all(bytes).and_then(|()| stdout.flush());
}

/// Prints progress on stderr. Colour follows NO_COLOR and whether stderr is a terminal.
pub fn say(style: Style, text: &str) {
    let _ = anstream::stderr().write_all(format!("{style}{}{style:#}\n", printable(text)).as_bytes());
}

pub fn labelled(label: &str, style: Style, text: &str) {
    let _ =
        anstream::stderr().write_all(format!("{style}{label}:{style:#} {}\n", printable(text)).as_bytes());
}

/// Formats a moment within the week, in local time.
pub fn clock(at: jiff::Timestamp) -> String {
    at.to_zoned_datetime(jiff::tz::TimeZone::system()).strftime("%a %H:%M:%S %Z").to_string()
}

pub fn note(text: &str) {
    labelled("note", QUIET, text);
}

pub fn warning(text: &str) {
    labelled("warning", WARNING, text);
}

pub fn hint(text: &str) {
    labelled("hint", AnsiColor::Cyan.on_default().bold(), text);
}

/// Asks a question. Anything but a yes is a no, and so is the end of the input.
pub fn confirm(question: &str, cancel: &Cancel) -> Result<bool> {
    say(PLAIN.bold(), &format!("{question} [y/N]"));
    let (sender, answers) = mpsc::channel();
    std::thread::spawn(move || sender.send(std::io::stdin().lines().next().and_then(std::io::Result::ok)));
    loop {
        cancel.check()?;
        match answers.recv_timeout(POLL) {
            Err(RecvTimeoutError::Timeout) => {}
            answer => {
                return Ok(answer
                    .ok()
                    .flatten()
                    .is_some_and(|line| matches!(line.trim().to_lowercase().as_str(), "y" | "yes")));
            }
        }
    }
}

pub fn failure(failure: Failure) -> Status {
    for each in failure.all() {
        labelled("error", BAD, &each.message);
        each.hint.iter().filter(|text| !text.is_empty()).for_each(|text| hint(text));
    }
    failure.status
}
