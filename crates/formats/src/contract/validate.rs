//! Refuses a contract that nothing could verify, before any agent starts.

use std::{collections::BTreeSet, sync::LazyLock};

use regex::Regex;
use vouchsafe_core::{
    contract::{Contract, Criterion, MAX_CYCLES},
    scope::Scope,
    shell,
    toolchain::Toolchains,
};

use crate::{error::ReadError, outline::code_spans, pattern, text::NO_BREAK_SPACES};

pub fn validate(contract: &Contract) -> Result<(), ReadError> {
    keys(contract)?;
    let scope = Scope::new(contract, None).map_err(|error| ReadError::new(error.to_string()))?;
    if let Some(path) = contract.deliverable.as_ref().filter(|path| scope.forbids(path)) {
        return Err(ReadError::new(format!("the deliverable `{path}` is a forbidden path"))
            .with_hint("deliver it elsewhere, or stop forbidding it"));
    }
    let mut ids = BTreeSet::new();
    for criterion in &contract.criteria {
        let outcome = if ids.insert(&criterion.id) {
            verifiable(criterion, contract)
        } else {
            Err(ReadError::new(format!("two criteria have the ID {}", criterion.id))
                .with_hint("renumber one, or leave its ID out"))
        };
        outcome.map_err(|error| ReadError { line: criterion.line, ..error })?;
    }
    for scenario in &contract.scenarios {
        let id = &scenario.id;
        let (message, hint) = match &scenario.not_applicable {
            _ if !ids.insert(id) => {
                (format!("the ID {id} is used twice"), "renumber one, or leave its ID out")
            }
            Some(reason) if reason.is_empty() => {
                (format!("{id} is ruled N/A with no reason"), "write N/A — the reason")
            }
            None if contract.all_checks().next().is_none() => (
                format!("{id} needs a test that passes, but no criterion runs tests"),
                "under `## Acceptance criteria`, list the command, such as: - [ ] `npx playwright test`",
            ),
            _ => continue,
        };
        return Err(ReadError { line: scenario.line, ..ReadError::new(message).with_hint(hint) });
    }
    if contract.criteria.is_empty() && !(contract.deliverable.is_some() && contract.wants_review()) {
        return Err(ReadError::new("there are no acceptance criteria, so nothing could verify the work")
            .with_hint(
                "under `## Acceptance criteria`, list a command that proves it, such as: - [ ] `npm test`",
            ));
    }
    Ok(())
}

/// Checks the values of the front matter.
pub(super) fn keys(contract: &Contract) -> Result<(), ReadError> {
    if let Some(cycles) = contract.max_cycles.filter(|cycles| !MAX_CYCLES.contains(cycles)) {
        return Err(ReadError::new(format!("`max_cycles` is {cycles}")).with_hint(format!(
            "use {} to {}",
            MAX_CYCLES.start(),
            MAX_CYCLES.end()
        )));
    }
    if let Some(id) = contract.id.as_ref().filter(|id| contract.depends_on.contains(id)) {
        return Err(
            ReadError::new(format!("`{id}` depends on itself")).with_hint("remove it from `depends_on`")
        );
    }
    for (name, service) in &contract.services {
        service.check(name).map_err(|error| ReadError::new(error.to_string()))?;
    }
    if let Some(path) = &contract.deliverable
        && (path.starts_with('/') || path.ends_with('/') || path.split('/').any(|part| part == ".."))
    {
        return Err(ReadError::new(format!("the deliverable `{path}` is not a file in the repository"))
            .with_hint("give its path from the repository root, such as docs/findings.md"));
    }
    Ok(())
}

fn verifiable(criterion: &Criterion, contract: &Contract) -> Result<(), ReadError> {
    let id = &criterion.id;
    let (message, hint) = match &criterion.check {
        Some(check) if check.command.trim().is_empty() => {
            (format!("the command of {id} is empty"), "write the command that proves the work")
        }
        Some(check) if !(0..=255).contains(&check.expected_exit) => {
            (format!("no command exits {}", check.expected_exit), "an exit status is 0 to 255")
        }
        None if criterion.text.trim().is_empty() => {
            (format!("{id} is empty"), "say what must hold, or remove it")
        }
        None if !contract.wants_review() => (
            format!("{id} is not a command and review is off, so nothing could verify it"),
            "write it as one code span, give it a nested `run:` item, or turn review on by removing `rubrics: []`",
        ),
        _ => return Ok(()),
    };
    Err(ReadError::new(message).with_hint(hint))
}

pub fn warnings(contract: &Contract) -> Vec<ReadError> {
    let hidden_command = |criterion: &Criterion| {
        let command = seeming_command(&criterion.text)?;
        let message =
            format!("{} seems to hold the command `{command}`, but it is judged, not run", criterion.id);
        let hint = format!("to run it, nest an item under the criterion: - run: `{command}`");
        Some(ReadError { line: criterion.line, ..ReadError::new(message).with_hint(hint) })
    };
    let mut warnings: Vec<_> = contract.judged().filter_map(hidden_command).collect();
    let pasted = contract.all_checks().filter(|(_, check)| check.command.contains(NO_BREAK_SPACES));
    warnings.extend(pasted.map(|(Criterion { id, line, .. }, _)| {
        ReadError {
            line: *line,
            ..ReadError::new(format!(
                "the command of {id} holds a no-break space, which parts no words in a shell"
            ))
            .with_hint("type a plain space in its place")
        }
    }));
    let unfilled = contract.criteria.iter().find(|criterion| criterion.text.contains("TODO:"));
    if unfilled.is_some() || contract.objective.contains("TODO:") {
        let warning = ReadError::new("a `TODO:` of the template is not filled in");
        warnings.push(ReadError { line: unfilled.and_then(|criterion| criterion.line), ..warning });
    }
    if contract.all_checks().next().is_none() && contract.deliverable.is_none() {
        let warning =
            ReadError::new("no criterion is a command, so the verdict will rest on a model's reading alone");
        warnings.push(warning.with_hint("add the command that runs the tests, such as: - [ ] `npm test`"));
    }
    warnings
}

/// The command in a criterion that is prose, and so would be judged instead of run.
fn seeming_command(text: &str) -> Option<String> {
    const UTILITIES: [&str; 4] = ["curl", "grep", "test", "git"];
    // It matches `./check.sh`, `./tool all` and `tool --flag`.
    static SHAPE: LazyLock<Regex> =
        LazyLock::new(|| pattern(r"^(?:\./\S+(?:\s|\.sh$)|[a-z][\w-]* (?:.* )?--?[a-zA-Z])"));
    let toolchains = Toolchains::bundled();
    let is_check = |words: &[String]| {
        toolchains.runs_tests(words) || toolchains.runs_linter(words) || toolchains.runs_build(words)
    };
    let is_command = |span: &&String| {
        let words = shell::calls(span).into_iter().next().unwrap_or_default().words;
        let Some((program, arguments)) = words.split_first() else { return false };
        let is_tool = toolchains.is_known_program(program)
            || toolchains.is_interpreter(program)
            || UTILITIES.contains(&program.as_str());
        SHAPE.is_match(span)
            || is_tool && !arguments.is_empty()
            || is_check(&words) && (is_tool || !arguments.is_empty())
            || toolchains.recipe_files(program).is_some()
    };
    if let Some(span) = code_spans(text).iter().find(is_command) {
        return Some(span.clone());
    }
    // Outside a code span, only a known program with a word such as `test` after it cannot be plain English.
    let bare = |word: &str| {
        let word = word.trim_matches(|c| "`*\"(),;:!".contains(c));
        word.strip_suffix('.').filter(|rest| !rest.ends_with('.')).unwrap_or(word).to_owned()
    };
    let words: Vec<_> = text.split_whitespace().map(bare).collect();
    let starts_command = |at: usize| {
        let (program, next) = (&words[at], words.get(at + 1).map_or("", String::as_str));
        let runs_targets = toolchains.is_script_runner(program) || toolchains.recipe_files(program).is_some();
        // The longer ones have a wrapper, as in `uv run pytest`.
        let mut lengths = (1..=5).filter(|length| at + length <= words.len());
        let length = match next {
            "run" if toolchains.is_script_runner(program) => Some(3),
            "test" | "check" | "lint" if runs_targets => Some(2),
            _ => lengths.find(|length| {
                let command = &words[at..at + length];
                toolchains.runs_tests(command)
                    || *length >= 2 && is_check(command) && !is_check(&command[..1])
            }),
        }?;
        let is_argument =
            |word: &&String| word.starts_with('-') && word.len() > 1 || word.contains(['/', '=']);
        let arguments = words.get(at + length..)?.iter().take_while(is_argument).count();
        Some(words[at..at + length + arguments].join(" "))
    };
    (0..words.len()).filter(|at| toolchains.is_known_program(&words[*at])).find_map(starts_command)
}
