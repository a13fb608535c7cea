//! Reads back what a command printed.

use std::{
    fs::{self, File},
    io::{BufRead, BufReader, Read},
    path::Path,
};

use vouchsafe_core::{
    command::CommandRun,
    text::{clip, printable},
};
use vouchsafe_formats::excerpt::Excerpt;
use vouchsafe_host::sandbox;

/// Fills in the excerpt of a command that failed, with the worktree's folder taken off its paths.
pub fn with_excerpt(mut run: CommandRun) -> CommandRun {
    const LINE_BYTES: u64 = 4096;
    let Some(mut log) = File::open(&run.log).ok().filter(|_| !run.passed).map(BufReader::new) else {
        return run;
    };
    let (mut excerpt, mut line, mut last) = (Excerpt::default(), Vec::new(), String::new());
    while log.by_ref().take(LINE_BYTES).read_until(b'\n', &mut line).is_ok_and(|length| length > 0) {
        last = String::from_utf8_lossy(&line).into_owned();
        excerpt.push(&last);
        if !line.ends_with(b"\n") {
            let _ = log.skip_until(b'\n');
        }
        line.clear();
    }
    // The generator must look for these files in its own worktree, not in ours.
    run.excerpt = excerpt.finish().replace(&format!("{}/", run.folder.display()), "");
    // Our note on a denial ends with the setting that allows it, so it is shown unclipped.
    if last.starts_with(sandbox::NOTE) && !run.excerpt.contains(last.trim_end()) {
        run.excerpt += &format!("\n{}", last.trim_end());
    }
    run
}

/// Returns the last lines that a command printed, up to about `max_chars` in all, without the worktree's folder.
pub fn tail(run: &CommandRun, max_lines: usize, max_chars: usize) -> String {
    let output = printable(&String::from_utf8_lossy(&fs::read(&run.log).unwrap_or_default()));
    let folder = format!("{}/", run.folder.display());
    let (mut lines, mut chars) = (Vec::new(), 0);
    for line in output.lines().rev().filter(|line| !line.trim().is_empty()).take(max_lines) {
        let line = clip(&line.replace(&folder, ""), 200);
        chars += line.chars().count();
        if chars > max_chars {
            break;
        }
        lines.push(line);
    }
    lines.reverse();
    lines.join("\n")
}

/// A log in pieces that end with a line, so that it is never held whole.
pub fn pieces(log: &Path) -> impl Iterator<Item = String> + use<> {
    const PIECE_BYTES: u64 = 64 << 10;
    let mut log = File::open(log).ok().map(BufReader::new);
    std::iter::from_fn(move || {
        let (log, mut piece) = (log.as_mut()?, Vec::new());
        log.take(PIECE_BYTES).read_to_end(&mut piece).ok()?;
        log.take(PIECE_BYTES).read_until(b'\n', &mut piece).ok()?;
        (!piece.is_empty()).then(|| String::from_utf8_lossy(&piece).into_owned())
    })
}
