//! Every reader, on reports that are damaged at random. `PROPTEST_CASES` sets how many.

use proptest::sample::{Index, select};

use super::{
    stacks::{CTEST, NUNIT, TRX},
    *,
};

const PLAYWRIGHT: &str = r#"{"config":{"rootDir":"/repo/e2e"},"errors":[{"message":"no","location":{"file":"/repo/b.js"}}],
"suites":[{"title":"a.js","suites":[{"title":"cart","specs":[{"title":"adds","file":"a.js","line":3,"tests":[
{"projectName":"firefox","expectedStatus":"passed","status":"flaky","results":[{"status":"failed","error":{"message":"x"}},{}]}]}]}]}]}"#;
const SAMPLES: [&str; 10] = [CARGO, NEXTEST, GO, EVENTS, TAP, JUNIT, PLAYWRIGHT, TRX, NUNIT, CTEST];
const SPLINTERS: [&str; 12] = [
    "\n",
    "\r\n",
    "\u{1b}[",
    "\u{feff}",
    "é٣",
    "99999999999999999999",
    "4294967295",
    "<![CDATA[",
    "<!--",
    "\"",
    "&#",
    " #2",
];

/// Cuts, repeats, splices or overwrites a few bytes.
fn damage(bytes: &mut Vec<u8>, (kind, at, other, byte): (u8, Index, Index, u8)) {
    let at = at.index(bytes.len() + 1);
    let end = bytes.len().min(at + usize::from(byte));
    let (replaced, new) = match kind {
        0 => (at..end, Vec::new()),
        1 => (at..at, bytes[at..end].to_vec()),
        2 => (at..at, other.get(&SPLINTERS).as_bytes().to_vec()),
        _ => (at..end.min(at + 1), vec![byte]),
    };
    bytes.splice(replaced, new);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn damaged_reports_give_sound_inventories(
        sample in select(SAMPLES.to_vec()),
        damages in prop::collection::vec((0..4u8, any::<Index>(), any::<Index>(), any::<u8>()), 1..6),
    ) {
        let mut bytes = sample.as_bytes().to_vec();
        damages.into_iter().for_each(|how| damage(&mut bytes, how));
        let text = std::io::read_to_string(decoded(&bytes[..])).unwrap();
        let readers: [Box<dyn LineReader>; 7] = [
            Box::<Libtest>::default(), Box::<Nextest>::default(), Box::<Tap>::default(), Box::<Go>::default(),
            Box::new(Events::new("/repo")), Box::new(ctest::Ctest::new("/repo", "1:a", "")), Box::new(bats::Bats::new("/repo")),
        ];
        let whole = [
            junit::read(&bytes[..], Runner::PYTEST, "/repo"), playwright::read(&bytes[..], "/repo"),
            read_xml(&text, &bytes[..], "/repo"),
        ];
        for inventory in readers.into_iter().filter_map(|reader| feed(reader, &text)).chain(whole) {
            prop_assert_eq!(inventory.by_id().len(), inventory.tests.len());
            prop_assert!(inventory.tests.iter().all(|test| !test.id.contains(char::is_control)));
            prop_assert_eq!(merge([inventory.clone()]).counts(), inventory.counts());
        }
    }

    #[test]
    fn a_report_that_is_cut_short_never_passes_for_whole(cut in any::<Index>()) {
        let events = format!("{EVENTS}\n{{\"end\":{{}}}}");
        let readers: [(Box<dyn LineReader>, &str); 4] = [
            (Box::new(ctest::Ctest::new("/repo", "", "")), &CTEST[..CTEST.find("End testing").unwrap()]),
            (Box::new(Events::new("/repo")), &events),
            (Box::<Tap>::default(), &TAP[..TAP.len() - "k 4\n".len()]),
            (Box::<Libtest>::default(), &CARGO[..CARGO.find("0 measured").unwrap()]),
        ];
        for (reader, text) in readers {
            let inventory = feed(reader, &text[..cut.index(text.len())]).unwrap_or_default();
            prop_assert!(inventory.tests.is_empty() || !inventory.is_complete());
        }
        for report in [TRX, NUNIT] {
            prop_assert!(!read_xml(report, &report.as_bytes()[..cut.index(report.len())], "/repo").is_complete());
        }
        prop_assert!(!playwright::read(&PLAYWRIGHT.as_bytes()[..cut.index(PLAYWRIGHT.len())], "/repo").is_complete());
    }
}
