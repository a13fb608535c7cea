//! Runs the command that an evaluator offers as proof of a defect.

use std::{fs, path::Path};

use vouchsafe_core::{
    command::{CommandRun, Exit},
    pattern,
    review::{Defect, Review},
    rule::Rule,
    text::printable,
};
use vouchsafe_host::error::Result;

use super::artifact::Artifact;
use crate::output;

const OUTPUT_LINES: usize = 15;

pub(super) enum Outcome {
    /// It holds the end of the output.
    Fails(String),
    Passes,
    /// It timed out, could not start or is itself broken, which says nothing about the work.
    Inconclusive,
}

pub(super) fn run(
    artifact: &dyn Artifact,
    id: &str,
    command: &str,
    log: &Path,
) -> Result<(CommandRun, Outcome)> {
    let mut run = artifact.run(id, command, log)?;
    let outcome = match run.exit {
        Exit::Code(0) => Outcome::Passes,
        Exit::Code(126 | 127) | Exit::TimedOut | Exit::Cancelled | Exit::NotStarted(_) => {
            Outcome::Inconclusive
        }
        Exit::Code(_) => {
            let output = printable(&String::from_utf8_lossy(&fs::read(log).unwrap_or_default()));
            let end = output::tail(&run, OUTPUT_LINES, usize::MAX);
            run.excerpt = format!("{end}\n[{}]", run.exit).trim_start_matches('\n').to_owned();
            if is_broken(&output) { Outcome::Inconclusive } else { Outcome::Fails(run.excerpt.clone()) }
        }
    };
    Ok((run, outcome))
}

/// The command failed in itself, before it reached any of the work.
fn is_broken(output: &str) -> bool {
    // It matches, for example, `sh: 1: Syntax error: "(" unexpected`, or `python3: can't open file 'x.py'`.
    let never_starts = pattern!(
        r"(?m)^(/bin/)?(ba)?sh: .*([Ss]yntax error|cannot open)|can't open file|ERROR: (file or directory )?not found|no tests ran"
    );
    let fails_to_load =
        pattern!(r"\b(Syntax|Import|ModuleNotFound|Name|Reference)Error\b|Cannot find module");
    // It matches, for example, `File "lib.py", line 3`, or `lib.js:3`.
    let enters_a_file = pattern!(r#"File "[^<]|\.\w+:[0-9]+"#);
    never_starts.is_match(output) || fails_to_load.is_match(output) && !enters_a_file.is_match(output)
}

/// Returns the defects that the last review left open, and older ones whose reproducer fails again.
pub(super) fn reopen(
    artifact: &dyn Artifact,
    earlier: &[&Review],
    logs: &Path,
) -> Result<(Vec<Defect>, Vec<CommandRun>)> {
    let (mut open, mut runs, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    for (age, review) in earlier.iter().rev().enumerate() {
        let withdrawn = review.findings.iter().filter(|finding| finding.rule() == Rule::FaultyReproducer);
        seen.extend(withdrawn.map(|finding| &finding.subject));
        for defect in &review.defects {
            if !defect.is_blocking() || seen.contains(&&defect.id) {
                continue;
            }
            seen.push(&defect.id);
            let mut defect = Defect { reproduced: None, ..defect.clone() };
            if let Some(command) = &defect.reproducer {
                let log = logs.join(format!("reproducer-{}.log", runs.len() + 1));
                let (record, outcome) = run(artifact, &defect.id, command, &log)?;
                runs.push(record);
                if let Outcome::Fails(output) = outcome {
                    defect.reproduced = Some(output);
                }
            }
            if age == 0 || defect.reproduced.is_some() {
                open.push(defect);
            }
        }
    }
    Ok((open, runs))
}
