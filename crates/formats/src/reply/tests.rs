use proptest::prelude::*;

use super::*;

const REPLY: &str = r#"{"rows": [{"id": "A2", "status": "PASS", "reason": "ok {", "evidence": [{"path": "a.py", "line": "4-6", "quote": "x"}]},
    {"id": "q:c", "score": "4", "evidence": {"check": "A1"}}], "defects": [{"severity": "critical", "file": "a.py", "line": 2}]}"#;

#[test]
fn a_defect_is_heard_inside_its_row_and_with_its_place_in_one_string() {
    let reply =
        r#"{"rows": [{"id": "A2", "defects": [{"evidence": "a.py:4: x = 1"}, {"location": "b.py:5-6"}]}]}"#;
    let defects = read(reply).unwrap().defects;
    let places = defects
        .iter()
        .map(|(defect, cited)| (defect.row.as_deref(), cited[0].path.as_deref(), cited[0].line));
    assert!(places.eq([(Some("A2"), Some("a.py"), Some(4)), (Some("A2"), Some("b.py"), Some(5))]));
}

#[test]
fn a_reply_is_found_among_prose_and_fences() {
    let reply =
        read(&format!("I saw fn f() {{ g() }} and {{\"a\": 1}}.\n```json\n{REPLY}\n```\nDone.")).unwrap();
    assert_eq!((reply.rows[0].status, reply.rows[0].citations[0].line), (Some(Status::Pass), Some(4)));
    assert_eq!((reply.rows[1].score, reply.rows[1].citations[0].check.as_deref()), (Some(4.0), Some("A1")));
    assert_eq!((reply.defects[0].0.severity, reply.defects[0].1[0].line), (Severity::Critical, Some(2)));
}

#[test]
fn keys_are_read_whatever_their_case_and_spacing() {
    let reply = read(r#"{"Rows": [], "Defects ": [{"Summary": "wrong"}], "defects": []}"#).unwrap();
    assert_eq!(reply.defects[0].0.summary, "wrong");
}

#[test]
fn defects_in_an_object_of_their_own_are_heard() {
    let defects = r#"{"defects": [{"summary": "wrong"}]}"#;
    assert_eq!(read(&format!("{defects}\n{{\"rows\": []}}")).unwrap().defects.len(), 1);
    assert!(read(defects).is_err());
}

#[test]
fn a_reply_that_was_cut_short_is_unusable() {
    assert!((0..REPLY.len()).all(|length| read(&REPLY[..length]).is_err()));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), ..ProptestConfig::default() })]

    #[test]
    fn prose_around_a_reply_changes_nothing(before in "[^\"]{0,40}", after in "[^\"]{0,40}") {
        prop_assert_eq!(read(&format!("{before}.\n{REPLY}\n{after}")), read(REPLY));
    }
}
