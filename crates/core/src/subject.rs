//! Writes the subject of a commit: a whole phrase, in the style of the history that it joins.

use regex::Captures;

use crate::{
    forge::is_inert,
    pattern,
    text::{count, file_name, one_line},
};

const MAX_CHARS: usize = 72;
/// Fewer subjects than this show no habit.
const ENOUGH_HISTORY: usize = 3;

/// Returns the subject that a closing message proposes, on a line such as `Subject: Round half up`.
pub fn proposed_in(message: &str) -> Option<String> {
    let lines = pattern!(r"(?im)^[-*_#` \t]*(?:commit )?subject[*_]*:[*_]*(.+)$").captures_iter(message);
    let line = one_line(&lines.last()?[1], usize::MAX);
    let unquoted = ['`', '"'].into_iter().find_map(|quote| {
        line.strip_prefix(quote)?.strip_suffix(quote).filter(|inner| !inner.contains(quote))
    });
    let subject = unquoted.unwrap_or(&line).trim_matches(['*', ' ']);
    (fits(subject) && is_inert(subject)).then(|| subject.to_owned())
}

/// Returns the first line of `text` if it fits, or else its first sentence if that does.
pub fn whole_phrase(text: &str) -> Option<String> {
    let line = one_line(text.trim().lines().next()?, usize::MAX);
    let end = pattern!(r"(\w\w|[)`])[.!?;] |。").captures(&line);
    let sentence = end.and_then(|end| Some(&line[..end.get(1).map_or(end.get(0)?.start(), |it| it.end())]));
    [Some(line.as_str()), sentence].into_iter().flatten().find(|phrase| fits(phrase)).map(str::to_owned)
}

/// This is the last resort, which is always whole.
pub fn of_paths(paths: &[String]) -> String {
    let names: Vec<_> = paths.iter().map(|path| one_line(file_name(path), usize::MAX)).collect();
    let named = format!("Update {}", names.join(" and "));
    if (1..=2).contains(&names.len()) && fits(&named) && is_inert(&named) {
        named
    } else {
        format!("Update {}", count(paths.len(), "file"))
    }
}

fn fits(phrase: &str) -> bool {
    (1..=MAX_CHARS).contains(&phrase.chars().count()) && !phrase.ends_with('…')
}

/// The first group is a prefix such as `fix(parser)!: ` or `net/http: `, and the second is the phrase.
fn parts(subject: &str) -> Captures<'_> {
    pattern!(r"(?s)^([\w./-]+(?:\([^)]*\))?!?: )?(.*)$").captures(subject).expect("it matches any text")
}

fn is_conventional(subject: &str) -> bool {
    pattern!(r"^(build|chore|ci|docs|feat|fix|perf|refactor|revert|style|test)(\([^)]*\))?!?: ")
        .is_match(subject)
}

/// Follows most of `history` in its Conventional Commits type, its first letter and its full stop.
pub fn in_style_of(history: &[String], subject: &str) -> String {
    if history.len() < ENOUGH_HISTORY {
        return subject.to_owned();
    }
    let most =
        |test: &dyn Fn(&str) -> bool| history.iter().filter(|old| test(old)).count() * 2 > history.len();
    let own = parts(subject);
    let (mut prefix, phrase) =
        (own.get(1).map_or("", |prefix| prefix.as_str()), own[2].trim_end_matches('.'));
    if most(&is_conventional) && !is_conventional(subject) {
        prefix = conventional_type(subject);
    }
    let mut letters = phrase.chars();
    let first = letters.next().map(String::from).unwrap_or_default();
    // A name such as `parseDate` or `README` keeps its case.
    let first = if !pattern!(r"^\p{L}\p{Ll}*( |$)").is_match(phrase) {
        first
    } else if most(&|old| parts(old)[2].starts_with(char::is_lowercase)) {
        first.to_lowercase()
    } else {
        first.to_uppercase()
    };
    let stop = if most(&|old| old.ends_with('.')) { "." } else { "" };
    format!("{prefix}{first}{}{stop}", letters.as_str())
}

/// This is only for a subject that the generator did not propose in that style.
fn conventional_type(subject: &str) -> &'static str {
    match subject.split([' ', ':']).next().unwrap_or_default().to_lowercase().as_str() {
        "add" | "allow" | "implement" | "let" | "support" => "feat: ",
        "document" | "describe" | "explain" => "docs: ",
        "extract" | "move" | "refactor" | "rename" | "simplify" => "refactor: ",
        "bump" | "merge" | "update" | "upgrade" => "chore: ",
        _ => "fix: ",
    }
}

#[cfg(test)]
mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    #[test]
    fn a_proposal_counts_if_it_is_whole_and_does_nothing_on_the_forge() {
        for message in
            ["Done.\r\n\r\nSubject: Round `up`\r\n", "**Subject:** \"Round `up`\"", "- subject: Round `up`"]
        {
            assert_eq!(proposed_in(message).as_deref(), Some("Round `up`"), "{message}");
        }
        let long = "word ".repeat(20);
        for subject in ["Fixes #3", "Ask @lead", "Round [skip ci]", "Close GH-3", &long, " "] {
            assert_eq!(proposed_in(&format!("Subject: {subject}")), None, "{subject}");
        }
    }

    #[test]
    fn a_task_is_never_cut_in_the_middle_of_a_sentence() {
        let rest = "and then some more words ".repeat(4);
        assert_eq!(whole_phrase(&format!("Round up in split(). Do {rest}")).unwrap(), "Round up in split()");
        assert_eq!(whole_phrase(&format!("Round up, e.g. for cents, {rest}")), None);
        assert_eq!(whole_phrase("Round up and th…"), None);
        assert_eq!(of_paths(&["src/a.rs".into(), "b.rs".into()]), "Update a.rs and b.rs");
        assert_eq!(of_paths(&["fixes #1".into()]), "Update 1 file");
    }

    #[test]
    fn the_history_sets_the_style() {
        for (history, subject, styled) in [
            (["feat(a): add b", "fix: drop c", "Oops"], "Add tags.", "feat: add tags"),
            (["feat(a): add b", "fix: drop c", "Oops"], "perf(db)!: Cache it", "perf(db)!: cache it"),
            (["feat: add b", "fix: drop c", "ci: d"], "README lies", "fix: README lies"),
            (["Add b.", "Drop c.", "wip"], "исправить счёт", "Исправить счёт."),
            (["net: add b", "os: drop c", "all: d"], "io: Close it", "io: close it"),
        ] {
            assert_eq!(in_style_of(&history.map(str::to_owned), subject), styled);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_text_gives_one_short_line_or_nothing(text in "(Subject: )?[a-cÄß#1@.;: `\"。\n\r\x1b]{0,120}") {
            for subject in [proposed_in(&text), whole_phrase(&text)].into_iter().flatten() {
                let styled = in_style_of(&[text.clone(), text.clone(), text.clone()], &subject);
                prop_assert!(subject.chars().count() <= MAX_CHARS && !styled.contains(char::is_control));
            }
        }
    }
}
