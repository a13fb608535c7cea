//! Adds a person's own words to the project's standing rules. Nothing that a model wrote comes here.

use std::{fs, path::PathBuf};

use vouchsafe_checks::semantic::standards::MAX_RULES_BYTES;
use vouchsafe_core::frozen::RULES_FILE;
use vouchsafe_host::store::RunFolder;

use crate::{
    context::read_text,
    failure::{Failure, Result},
    reporting,
};

/// Adds `words` to the rules of the project that `run` is about, unless they are there. Returns the file.
pub fn remember(run: &RunFolder, words: &str) -> Result<PathBuf> {
    let state = run.state()?;
    let file = run.repo(&state)?.root().join(RULES_FILE);
    // The file is meant to be committed.
    let words = reporting::secrets(run, &state).redact(words).into_owned();
    let rules = if file.exists() { read_text(&file)? } else { String::new() };
    let Some(mut rules) = with_rule(&rules, &words) else { return Ok(file) };
    if rules.len() > MAX_RULES_BYTES {
        let message = format!("that would make {RULES_FILE} larger than {} KiB", MAX_RULES_BYTES >> 10);
        return Err(Failure::input(message, "shorten the file, or leave --remember out"));
    }
    if fs::read(&file).is_ok_and(|bytes| bytes.contains(&b'\r')) {
        rules = rules.replace('\n', "\r\n");
    }
    let folder = file.parent().map_or(Ok(()), fs::create_dir_all);
    // Writing in place keeps the file's mode, and a link to rules that several projects share.
    folder.and_then(|()| fs::write(&file, rules)).map_err(|error| {
        Failure::input(format!("cannot write {}: {error}", file.display()), "check its permissions")
    })?;
    Ok(file)
}

/// Returns `None` if the rule is there already.
fn with_rule(rules: &str, words: &str) -> Option<String> {
    let rule = format!("- {}\n", words.lines().collect::<Vec<_>>().join("\n  "));
    let rules: String = rules.trim_end().lines().flat_map(|line| [line, "\n"]).collect();
    (!format!("\n{rules}").contains(&format!("\n{rule}"))).then(|| rules + &rule)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_is_one_item_and_is_added_once() {
        assert_eq!(with_rule("", "Use tabs.").unwrap(), "- Use tabs.\n");
        assert_eq!(with_rule("# Rules\r\n- A", "B\r\n# C").unwrap(), "# Rules\n- A\n- B\n  # C\n");
        assert_eq!(with_rule("- Use tabs.\r\n- More", "Use tabs."), None);
        assert!(with_rule("- Use tabs. Not here.\n", "Use tabs.").is_some());
    }
}
