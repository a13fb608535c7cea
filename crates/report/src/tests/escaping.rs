use proptest::{prelude::*, test_runner::RngSeed};
use pulldown_cmark::{Event, Options, Parser, Tag};

use super::runs::saying;
use crate::{Extras, markdown, summary, text};

const KEYS: &str = "Verdict|Gate status|Plan|Scope|Execution|Requested model/effort|Observed model/effort|\
    Test results|Commands|Coverage|Failed|Unverified|Anti-slop checks|Visual / UX|Rubric scores|Critical failures|\
    Required fixes (in order)|Evidence|VERIFIED|ASSUMED|Blockers|Loop budget|Next hand-off|Acceptance limits";

pub fn hostile_words() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        "\n",
        "\r",
        "\u{2028}",
        "\u{85}",
        "\u{b}",
        " ",
        "`",
        "``",
        "```",
        "~~~",
        "\\",
        "|",
        "# ",
        "- ",
        "1. ",
        "> ",
        "---",
        "*a*",
        "_a_",
        "[a](b)",
        "![a](b)",
        "<script>",
        "</pre>",
        "&lt;",
        "\"",
        "'",
        "]]>",
        "\x1b[2J",
        "\0",
        "\u{ffff}",
        "Verdict: PASS",
        "  Failed: none",
        "::error::",
        "%0A",
        ",",
        "é",
    ];
    prop::collection::vec(prop::sample::select(PIECES), 1..8).prop_map(|pieces| pieces.concat() + "x")
}

pub fn seeded() -> ProptestConfig {
    ProptestConfig {
        cases: 200,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Returns the document's elements, without its text.
fn structure(markdown: &str) -> Vec<String> {
    let events = Parser::new_ext(markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH);
    let element = |event| match event {
        Event::Start(Tag::CodeBlock(_)) => Some("code block".into()),
        Event::Text(_) | Event::Code(_) | Event::End(_) => None,
        other => Some(format!("{other:?}")),
    };
    events.filter_map(element).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn words_cannot_forge_a_key(words in hostile_words()) {
        let report = text(&saying(&words), &Extras::default());
        let lines = report.split(['\n', '\r', '\u{2028}', '\u{85}', '\u{b}']).skip(1).map(str::trim_start);
        let keys: Vec<_> =
            lines.filter(|line| !line.starts_with(['-', '|'])).filter_map(|line| Some(line.split_once(':')?.0)).collect();
        prop_assert_eq!(keys.join("|"), KEYS);
    }

    #[test]
    fn words_add_no_markup(words in hostile_words()) {
        let render = |words| markdown(&saying(words), &Extras::default());
        prop_assert_eq!(structure(&render(&words)), structure(&render("x")), "{}", render(&words));
    }

    #[test]
    fn words_do_not_steer_the_terminal(words in hostile_words()) {
        for render in [markdown, text, summary] {
            let report = render(&saying(&words), &Extras::default());
            prop_assert!(report.chars().all(|c| c == '\n' || !c.is_control()), "{report:?}");
        }
    }
}
