//! Limits how much a user's file may hold. Past a limit it is refused at once. `docs/contracts.md` lists them.

use crate::error::ReadError;

/// A contract or a plan has at most this many lines.
pub const MAX_LINES: usize = 20_000;
/// Any one list, such as a contract's paths or a plan's tasks, has at most this many entries.
pub const MAX_ITEMS: usize = 2_000;

/// `what` is a plural, such as "criteria".
pub fn check_count(what: &str, count: usize) -> Result<(), ReadError> {
    if count <= MAX_ITEMS {
        return Ok(());
    }
    Err(ReadError::new(format!("there are more than {MAX_ITEMS} {what}, which is the limit"))
        .with_hint("split the file, or let one entry stand for many, as a folder or a glob does for paths"))
}

pub fn check_lines(text: &str) -> Result<(), ReadError> {
    if text.lines().nth(MAX_LINES).is_none() {
        return Ok(());
    }
    Err(ReadError::new(format!("the file has more than {MAX_LINES} lines, which is the limit"))
        .at(MAX_LINES as u32 + 1)
        .with_hint("split the file, or name folders and globs in place of a long list of paths"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{contract, import::import};

    #[test]
    fn every_long_list_is_refused_at_its_limit() {
        let many = |count: usize, each: &str| -> String {
            (0..count).map(|number| each.replace('N', &number.to_string())).collect()
        };
        let (start, over) = ("# T\n## Acceptance criteria\n- `true`\n", MAX_ITEMS + 1);
        for (text, problem) in [
            (format!("{start}## Authorized paths\n{}", many(100_000, "- a/N\n")), "20000 lines"),
            (format!("{start}## Authorized paths\n- {}", many(over, "a/N,")), "2000 paths"),
            (format!("{start}## Forbidden paths\n- `{}`", many(300, "{a,N}")), "1024 bytes"),
            (format!("{start}{}", many(over, "- `t N`\n")), "2000 criteria"),
            (format!("{start}## Scenarios\n{}", many(over, "- case N\n")), "2000 scenarios"),
            (format!("---\ndepends_on: [{}]\n---\n{start}", many(over, "aN,")), "2000 entries"),
            (format!("---\nservices:\n{}---\n{start}", many(over, "  sN: {command: x}\n")), "2000 entries"),
        ] {
            let message = contract::read(&text).unwrap_err().message;
            assert!(message.contains(problem), "{problem}: {message}");
        }
        let stories = many(over, r#"{"id": "N", "title": "t", "acceptanceCriteria": ["a"]},"#);
        let plan = format!(r#"{{"userStories": [{}]}}"#, stories.trim_end_matches(','));
        assert!(import(&plan, "prd", &[]).unwrap_err().message.contains("2000 stories"));
    }
}
