//! Reads back what a command printed.

use std::{
    fs::File,
    io::{BufRead, BufReader, Read},
};

use vouchsafe_core::command::CommandRun;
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
