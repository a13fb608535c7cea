use jiff::{Timestamp, tz::TimeZone};
use proptest::prelude::*;
use vouchsafe_core::{
    event::{Event, Record, Resumption},
    finding::{Effect, Finding, Layer},
    id::RunId,
    rule::Rule,
    state::RunState,
};

use super::{
    content::assert_in_order,
    escaping::{hostile_words, seeded},
    runs::{Run, failure, passed, saying, spec, spent},
};
use crate::{ChangeSize, CutShort, Digest, Extras, PageExtras, Unstarted, html, phases, timeline::Activity};

fn digest(runs: Vec<(&str, RunState)>) -> Digest {
    let runs = runs.into_iter().map(|(key, mut state)| {
        state.spec.counter_key = key.into();
        (state, Extras::default())
    });
    Digest { runs: runs.collect(), unstarted: Vec::new(), cut_short: None, zone: TimeZone::UTC }
}

#[test]
fn decisions_come_before_passes() {
    let digest = digest(vec![("a", passed()), ("b", spent(failure()))]);
    let parts =
        ["1 passed, 1 needs a decision", "cost unknown", "--add-cycles", "Passed", "land --passed", "22:00"];
    assert_in_order(&digest.text(), &parts);
    assert_in_order(&digest.html(), &parts);
}

#[test]
fn the_pass_that_most_needs_a_look_comes_first_with_its_doubts_unfolded() {
    let note = Finding::new(
        Layer::Invariant,
        Effect::Note,
        Rule::ExpectationAccepted,
        "t",
        "test_split now expects 34",
    );
    let doubtful = Run::start(spec()).cycle("Done.", vec![note]).finish();
    let mut digest = digest(vec![("small", passed()), ("large", passed()), ("doubtful", doubtful)]);
    for ((_, extras), added) in digest.runs.iter_mut().zip([2, 300, 1]) {
        extras.page.size = Some(ChangeSize { files: 1, added, removed: 0 });
    }
    let parts = ["+1 −0", "now expects 34", "review was turned off", "+300 −0", "+2 −0"];
    assert_in_order(&digest.text(), &parts);
    let page = digest.html();
    let folded = page.split("<details").map(|part| part.split("</summary>").next().unwrap());
    assert_in_order(&folded.collect::<String>(), &parts);
}

#[test]
fn a_run_that_was_run_again_asks_for_nothing() {
    assert_eq!(digest(vec![("a", spent(failure())), ("a", passed())]).headline(), "1 passed");
}

#[test]
fn an_empty_digest_says_so() {
    assert_eq!(digest(Vec::new()).text(), "No runs\n");
    assert!(digest(Vec::new()).html().contains("<h1>No runs</h1>"));
}

#[test]
fn the_timeline_tells_waiting_from_work_and_leaves_out_a_crash() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let events = [
        (0, Event::TurnStarted { cycle: 1 }),
        (10, Event::Waiting { until: at(50), reason: String::new() }),
        (20, Event::Baselined(Default::default())),
        (60, Event::TurnEnded { cycle: 1, turn: Box::default() }),
        (70, Event::Checked(Default::default())),
        (500, Event::Resumed(Resumption::default())),
        (510, Event::Reviewed(Default::default())),
    ];
    let records =
        events.map(|(second, event)| Record { version: 1, suspended_ms: None, at: at(second), event });
    let spans: Vec<_> =
        phases(&records).iter().map(|p| (p.activity, p.from.as_second(), p.to.as_second())).collect();
    use Activity::{Checking, Generating, Reviewing, Waiting};
    assert_eq!(
        spans,
        [
            (Generating, 0, 10),
            (Waiting, 10, 50),
            (Generating, 50, 60),
            (Checking, 60, 70),
            (Reviewing, 500, 510)
        ]
    );
}

/// Returns the opening of each tag. Prose may have code spans, and each word of a command has a bare span.
fn tags(words: &str) -> Vec<String> {
    let page = PageExtras {
        corrections: [(2, words.into())].into(),
        diff: Some(format!("diff {}", words.replace(['\n', '\u{2028}'], ""))),
        screenshots: vec![(words.into(), vec![1])],
        ..PageExtras::default()
    };
    let extras = Extras { deliverable: Some(words.into()), page, ..Extras::default() };
    let unstarted =
        vec![Unstarted { task: words.into(), ..Unstarted::unreadable(&RunId::new("r2"), words.into()) }];
    let cut_short = Some(CutShort { why: words.into(), command: "vouchsafe resume".into() });
    let digest =
        Digest { runs: vec![(saying(words), extras.clone())], unstarted, cut_short, zone: TimeZone::UTC };
    let pages = digest.html() + &html(&saying(words), &extras);
    let tag = |rest: &str| {
        let inside = rest.split('>').next().unwrap();
        format!("{} with {} quotes", inside.split(' ').next().unwrap(), inside.matches('"').count())
    };
    pages
        .split('<')
        .map(tag)
        .filter(|tag| !tag.contains("code ") && !tag.ends_with("span with 0 quotes"))
        .collect()
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..seeded() })]

    #[test]
    fn words_add_no_tag_or_attribute(words in hostile_words()) {
        prop_assert_eq!(tags(&words), tags("x"));
    }
}
