use proptest::prelude::*;
use quick_xml::{Reader, events::Event};
use serde_json::json;
use vouchsafe_core::{
    finding::{Effect, Finding},
    state::RunState,
    verdict::StopReason,
};

use super::{
    escaping::{hostile_words, seeded},
    runs::{Run, failure, passed, saying, spec, spent},
};
use crate::{Extras, annotations, junit, sarif, shared_markdown};

fn elements(state: &RunState) -> Vec<String> {
    let xml = junit(state, &Extras::default());
    assert!(!xml.contains(|c: char| c == '\u{ffff}' || (c.is_control() && c != '\n')), "{xml:?}");
    let mut reader = Reader::from_str(&xml);
    let mut names = Vec::new();
    loop {
        match reader.read_event().unwrap() {
            Event::Start(tag) => {
                assert!(tag.attributes().all(|attribute| attribute.is_ok()), "{xml}");
                names.push(tag.name().as_ref().to_owned());
            }
            Event::Eof => return names,
            _ => {}
        }
    }
}

#[test]
fn junit_is_green_only_for_a_pass() {
    let faults = |state: &RunState| {
        elements(state).into_iter().filter(|name| name == "failure" || name == "error").collect::<Vec<_>>()
    };
    assert!(faults(&passed()).is_empty());
    assert_eq!(faults(&spent(failure())), ["failure"; 3], "the verdict, layer 1 and A1");
    assert_eq!(faults(&Run::start(spec()).halt(StopReason::User, Vec::new())), ["error"]);
}

#[test]
fn sarif_gives_every_result_a_place() {
    let place = |finding| {
        let log = sarif(&spent(finding), &Extras::default());
        assert_eq!(
            log["runs"][0]["results"][0]["ruleId"],
            log["runs"][0]["tool"]["driver"]["rules"][0]["id"]
        );
        let place = &log["runs"][0]["results"][0]["locations"][0]["physicalLocation"];
        json!([place["artifactLocation"]["uri"], place["region"]["startLine"]])
    };
    assert_eq!(place(failure()), json!(["billing/money.py", 4]));
    assert_eq!(place(Finding { path: None, ..failure() }), json!(["tasks/split%20bill.md", 1]));
}

#[test]
fn sarif_keeps_within_the_limits_of_code_scanning_and_keeps_the_errors() {
    let warning =
        |number| Finding { id: format!("odd:{number}").into(), effect: Effect::Unknown, ..failure() };
    let findings = (0..5_100).map(warning).chain([failure().with_detail("long ".repeat(2000))]).collect();
    let log = sarif(&Run::start(spec()).halt(StopReason::User, findings), &Extras::default());
    let results = log["runs"][0]["results"].as_array().unwrap();
    assert_eq!((results.len(), &results[0]["level"]), (5_000, &json!("error")));
    assert!(results[0]["message"]["text"].as_str().unwrap().chars().count() <= 4_000);
}

#[test]
fn annotations_point_at_the_line() {
    let lines = annotations(&spent(failure()), &Extras::default());
    let expected = "::error file=billing/money.py,line=4,title=check-failed%3AA1::`pytest -q` exited 1%0A%0Aassert 99 == 100";
    assert_eq!(lines.lines().nth(1), Some(expected));
}

#[test]
fn a_shared_report_fits_its_limit_and_keeps_what_it_can() {
    let extras = Extras { deliverable: Some("word ".repeat(5000)), ..Extras::default() };
    let report = shared_markdown(&passed(), &extras, 8000);
    assert!(report.len() <= 8000 && report.contains("Too long to show") && report.contains("| fixed |"));
    assert!(!report.contains("vouchsafe land"));
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn words_add_no_element_and_no_command(words in hostile_words()) {
        let state = saying(&words);
        prop_assert_eq!(elements(&state), elements(&saying("x")));
        prop_assert_eq!(annotations(&state, &Extras::default()).split_terminator(['\n', '\r']).count(), 2);
    }
}
