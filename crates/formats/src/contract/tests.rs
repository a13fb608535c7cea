use proptest::prelude::*;
use vouchsafe_core::contract::Contract;

use super::*;

const BILL: &str = "\
---
rubrics: [code-quality]   # a comment
max_cycles: 4
setup: [npm ci]
may_change_tests: []
---
# Keep the remainder

## Objective
Shares must add up to the total.

## Authorized paths
- billing/**
- tests/__init__.py

## Forbidden paths
- billing/migrations/

## Acceptance criteria
- [ ] A1 `python3 -m pytest -q`
- [x] A2 The extra cents go to the
  first people.

## Notes
Cents are integers.
";

fn criteria(list: &str) -> Reading {
    read(&format!("# T\n## Acceptance criteria\n{list}")).unwrap()
}

fn commands(list: &str) -> Vec<Option<(String, i32)>> {
    let checks = criteria(list).contract.criteria.into_iter().map(|criterion| criterion.check);
    checks.map(|check| check.map(|check| (check.command, check.expected_exit))).collect()
}

fn refusal(text: &str) -> String {
    let error = read(text).unwrap_err();
    format!("{error} | {}", error.hint.clone().unwrap_or_default())
}

#[test]
fn reads_every_part() {
    let Reading { contract, warnings } = read(BILL).unwrap();
    assert_eq!(warnings, []);
    assert_eq!(contract.title, "Keep the remainder");
    assert_eq!(contract.objective, "Shares must add up to the total.");
    assert_eq!(contract.context, "## Notes\nCents are integers.");
    assert_eq!(contract.authorized, ["billing/**", "tests/__init__.py"]);
    assert_eq!(contract.forbidden, ["billing/migrations/"]);
    assert_eq!((contract.max_cycles, contract.setup.unwrap()), (Some(4), vec!["npm ci".to_owned()]));
    assert_eq!(contract.criteria[0].check.as_ref().unwrap().command, "python3 -m pytest -q");
    assert_eq!(contract.criteria[1].text, "The extra cents go to the first people.");
    assert_eq!((contract.criteria[1].id.as_str(), contract.criteria[1].line), ("A2", Some(21)));
}

#[test]
fn other_ways_of_typing_read_the_same() {
    for (from, to) in [
        ("\n", "\r\n"),
        ("- ", "-\u{a0}"),
        (": 4", ":\u{a0}4"),
        ("## Authorized paths", "\u{1b}[1m##\u{a0}Authorized\u{a0}paths\u{1b}[0m"),
        ("\n- ", "\n* "),
        ("\n- ", "\n• "),
        ("\n- ", "\n1. "),
        ("\n- ", "\n    - "),
        ("- [ ] ", "-[] "),
        ("- [ ] A1", "☐ **A1:**"),
        ("## Acceptance criteria", "### 3. ACCEPTANCE CRITERIA (all must hold):"),
        ("## Authorized paths", "**Authorised files:**"),
        ("- billing/**", "- `billing/**` — the code"),
        ("- billing/**", "- billing\\**"),
    ] {
        let text = BILL.replace("the\n  first", "the first");
        let (typed, clean) = (read(&text.replace(from, to)).unwrap().contract, read(&text).unwrap().contract);
        assert_eq!((typed.criteria, typed.authorized), (clean.criteria, clean.authorized), "{to}");
    }
}

#[test]
fn only_the_stated_shapes_are_commands() {
    let command = |text: &str, exit| Some((text.to_owned(), exit));
    assert_eq!(
        commands(
            "- `a` passes.\n- `b` exits 3\n- ``c `d` `` Succeeds\n- It works\n  - run: e *f* g\n- `h` is fast\n- Run `i`"
        ),
        [command("a", 0), command("b", 3), command("c `d`", 0), command("e *f* g", 0), None, None]
    );
    assert_eq!(commands("- Builds\n  - run:\n    ```\n    a\n    b\n    ```"), [command("a\nb", 0)]);
}

#[test]
fn missing_ids_are_the_lowest_free_ones() {
    let list = "- S3 uploads work\n- A1 `a`\n- UTF-8 BOMs go\n  - [ ] SC-2: nested\n";
    let ids: Vec<_> = criteria(list).contract.criteria.into_iter().map(|criterion| criterion.id).collect();
    assert_eq!(ids, ["A2", "A1", "A3", "SC-2"]);
}

#[test]
fn what_looks_like_a_criterion_is_warned_of() {
    crate::toolchains::bundled();
    for (text, is_command) in [
        ("cargo clippy is clean", true),
        ("All of npm run lint:css passes", true),
        ("pytest is green", true),
        ("Running `make` works", true),
        ("Users go back, and make a black tap just check it", false),
        ("`standard` is the default of `node`", false),
    ] {
        assert_eq!(criteria(&format!("- `a`\n- {text}")).warnings.len(), usize::from(is_command), "{text}");
    }
    let warnings =
        criteria("- `a`\n- Running `npm test` is green\n\nAlso be fast.\n## Later\n- [ ] b").warnings;
    assert_eq!(warnings.iter().map(|warning| warning.line.unwrap()).collect::<Vec<_>>(), [4, 6, 8]);
    assert!(criteria("- `npm\u{a0}test`").warnings[0].message.contains("no-break space"));
}

#[test]
fn a_sprint_contract_is_read_directly() {
    let text = "### Goal\nFix it.\n### Scope & Boundaries\n- Authorized working paths: `src/`, `tests/`\n\
        - FORBIDDEN: changing any file outside the authorized paths\n- Execution mode: isolated\n\
        ### Acceptance Criteria (Must verify)\n- [ ] `cargo test` passes\n";
    let contract = read(text).unwrap().contract;
    assert_eq!((contract.title.as_str(), contract.forbidden.len()), ("Fix it.", 0));
    assert_eq!(contract.authorized, ["src/", "tests/"]);
    assert!(contract.context.contains("Execution mode"));
}

#[test]
fn refusals_name_the_line_and_the_way_out() {
    for (from, to, expected) in [
        ("max_cycles: 4", "max_cylces: 4", "line 3: unknown key `max_cylces` | did you mean `max_cycles`?"),
        ("max_cycles: 4", "max_cycles: 11", "line 3: `max_cycles` is 11 | use 1 to 10"),
        ("max_cycles: 4", "version: 2", "line 3: `version`: this vouchsafe reads version 1"),
        ("max_cycles: 4", "id: *a", "line 3: the front matter is not valid YAML"),
        ("[code-quality]", "[]", "line 21: A2 is not a command and review is off"),
        ("A2", "A1", "line 21: two criteria have the ID A1"),
        ("Forbidden paths", "Forbiden paths", "line 16: unknown section `Forbiden paths` | did you mean"),
        (
            "billing/migrations/",
            "the old migrations",
            "line 17: `the old migrations` does not look like a path",
        ),
        ("billing/**", "`billing/` except `billing/x`", "line 13: a path rule cannot have exceptions"),
        ("billing/**", "../x", "line 13: `../x` is not a usable path pattern"),
        ("first people.", "first.\n  - rnu: a", "line 23: unknown option `rnu`"),
        ("## Acceptance criteria", "## To do", "line 20: there are no acceptance criteria"),
        ("## Forbidden", "<!--\n## Forbidden", "line 16: this comment is never closed"),
    ] {
        let refusal = refusal(&BILL.replace(from, to));
        assert!(refusal.starts_with(expected), "{refusal}");
    }
    assert!(refusal(&"> ".repeat(5000)).contains("nested more than"));
}

#[test]
fn a_deliverable_needs_no_command() {
    assert_eq!(read("---\ndeliverable: docs/a.md\n---\n# Compare queues").unwrap().warnings, []);
}

const WEB: &str = "\
---
id: notes
revision: 2
services:
  app: {command: 'node server.js', ready_http: /health, after: [db]}
---
# Notes
## Acceptance criteria
- [x] `npx playwright test`
- SC-1: The focus ring shows
  - evidence: exercised
  - in both themes
- Bad input is refused
  - run: `./app --bad` exits 2
  - no_new_failures: yes
## Scenarios
### S1 (happy, persistent): a note is saved
- Given: no notes
- Then: it is listed
### Scenario 4 (denied): N/A — the page is public
### The list is empty
## Anti-slop checks
- No placeholder text
";

#[test]
fn reads_scenarios_services_and_anti_slop_checks() {
    let contract = read(WEB).unwrap().contract;
    let [saved, denied, empty] = contract.scenarios.as_slice() else { panic!("{:?}", contract.scenarios) };
    assert_eq!(
        (saved.id.as_str(), saved.title.as_str(), saved.persistent),
        ("S1", "(happy): a note is saved", true)
    );
    assert_eq!(saved.text, "- Given: no notes\n- Then: it is listed");
    assert_eq!((denied.id.as_str(), denied.not_applicable.as_deref()), ("S4", Some("the page is public")));
    assert_eq!((empty.id.as_str(), empty.persistent), ("S2", false));
    assert_eq!(contract.criteria[3].id, "AS1");
    assert_eq!(contract.services["app"].ready_http.as_deref(), Some("/health"));
    assert!(refusal(&WEB.replace("ready_http", "ready_htp")).contains("did you mean `ready_http`"));
    assert!(refusal("## Criteria\n- Works\n## Scenarios\n- S1 Saves").starts_with("line 4: S1 needs a test"));
}

#[test]
fn what_is_written_reads_back_the_same() {
    let placeless = |text: &str| {
        let mut contract = read(text).unwrap().contract;
        contract.criteria.iter_mut().for_each(|criterion| criterion.line = None);
        contract.scenarios.iter_mut().for_each(|scenario| scenario.line = None);
        contract
    };
    for text in [BILL, WEB] {
        assert_eq!(placeless(&write(&placeless(text))), placeless(text));
        let revised = with_key(text, "revision", &3.into()).unwrap();
        assert_eq!(placeless(&revised), Contract { revision: Some(3), ..placeless(text) });
    }
}

#[test]
fn a_blocking_question_stops_a_run_but_not_a_draft() {
    let text = format!("{BILL}## Open questions\n- Q1 [BLOCKING] Which currency?");
    assert!(refusal(&text).starts_with("line 27: a question is still open: Q1"));
    assert_eq!(read_draft(&text).unwrap().1.len(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn no_text_panics(text in "(---\n|## Criteria\n|## Forbidden paths\n|## Scenarios\n|### S1|- |  |\\[ \\] |[`*>|\\\\é:#\n]|A1 |run: |<!--|-->|a/b){0,40}") {
        if let Ok(reading) = read(&text) {
            prop_assert!(validate(&reading.contract).is_ok());
        }
    }
}

#[test]
fn setting_a_key_keeps_the_blank_lines_of_a_script() {
    let text = "---\nsetup:\n  - |\n    a\n\n    b\n---\n# T\n## Acceptance criteria\n- `true`\n";
    let revised = super::with_key(text, "revision", &2.into()).unwrap();
    assert_eq!(revised, text.replacen("---\n", "---\nrevision: 2\n", 1));
}
