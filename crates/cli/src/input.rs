//! Reads from standard input what the user gave as `-`.

use std::io::{self, BufRead, IsTerminal, Read};

use vouchsafe_formats::text::{MAX_BYTES, decode};

use crate::{
    failure::{Failure, Result},
    terminal::{self, PLAIN},
};

pub const DASH: &str = "-";

/// Replaces a `value` of `-`. At a terminal it asks for `what`, and takes one line.
pub fn fill_in(value: &mut String, what: &str) -> Result<()> {
    if value == DASH {
        *value = read(what, io::stdin().is_terminal())?.trim().to_owned();
    }
    Ok(())
}

/// Reads to the end of the input.
pub fn whole(what: &str) -> Result<String> {
    read(what, false)
}

fn read(what: &str, is_one_line: bool) -> Result<String> {
    if io::stdin().is_terminal() {
        let end = if is_one_line { "Enter" } else { "Ctrl-D on a line of its own" };
        terminal::say(PLAIN.bold(), &format!("Type {what}, then {end}:"));
    }
    let (mut input, mut bytes) = (io::stdin().lock().take(MAX_BYTES as u64 + 1), Vec::new());
    let read = if is_one_line { input.read_until(b'\n', &mut bytes) } else { input.read_to_end(&mut bytes) };
    let hint = "pipe it in, or give it on the command line in place of `-`";
    read.map_err(|error| Failure::input(format!("cannot read {what} from standard input: {error}"), hint))?;
    let text = decode(&bytes).map_err(|error| Failure::in_file("standard input".as_ref(), "", error))?;
    if text.trim().is_empty() {
        return Err(Failure::input(format!("standard input is empty, and should hold {what}"), hint));
    }
    Ok(text)
}
