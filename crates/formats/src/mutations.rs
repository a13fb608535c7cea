//! Damages valid files at random, and reads them. For a long search, set `PROPTEST_CASES` and `PROPTEST_RNG_SEED`.

use proptest::{prelude::*, sample::Index, test_runner::RngSeed};
use vouchsafe_core::contract::Contract;

use crate::{
    config::{self, ConfigLayer},
    contract,
    error::ReadError,
    import::import,
};

const CONTRACT: &str = "\
---
id: notes
max_cycles: 4
setup: [npm ci]
services:
  app: {command: npm start, ready_http: /, after: [db]}
not_applicable:
  ui-quality:4.4: one theme
---
# Keep notes

## Objective
Notes are kept.

## Scope & Boundaries
- Authorized paths: `src/`, `tests/*.js`
- Forbidden: src/old/

## Acceptance criteria
- [ ] A1 `npm test` passes
  - required_tests: `a::b`
- [x] **SC-2:** It is quick
  - evidence: measured
- Builds
  - run:
    ```
    make
    ```

| # | Criterion |
|---|---|
| 1.1 | `./x --bad` exits 2 |

## Scenarios
### S1 Saves (persistent)
- Given: no notes
### S2 Denied: N/A — public
";

const PLANS: [&str; 6] = [
    "# GAN Plan: Tags\nPlan ID / revision: tags / r2\nStatus: READY\n## Goal\nTag.\n## Scenarios\n\
     ### Scenario 1 (happy path): tags\n- Then:\n  - [ ] persistence: reload\n## Rubric\n- Files: both\n\
     - ui-quality.md: N = 20 (of 21; N/A: 1.5 — public; extras: E1)\n- Extra criteria: E1 (ui-quality.md, A1) — sorted\n\
     ## Acceptance criteria\n- A1 [HARNESS] Green\n- A2 (retired r2: gone) Red\n\
     ## Test files to be added\n- e2e/t.spec.ts — S1; run: pnpm e2e\n",
    "---\nproject: Shop\nscope: large\nstatus: draft\n---\n### Goal\nSell.\n### Phase 1: Cart\n\
     **Feature 1.1: Add**\n- A buyer adds\n\n**Feature 1.2: Drop**\n- A buyer drops\n### Success Criteria\n- `make` passes\n",
    "# Tasks: Tags\n**Input**: specs/1\n## Phase 1: Setup\n**Purpose**: start\n- [X] T001 Table\n\
     ## Phase 2: User Story 1\n**Independent Test**: click\n- [ ] T002 [P] [US1] Add (depends on T001)\n",
    "# Shop\n## Sprint 1: Cart\n### Done conditions\n#### SC-1: Adds\nSteps:\n1. Run it\n\
     ## Sprint 2: Pay\n### Definition of done\nIt pays.\n## Invariants\n- [ ] `make` exits 0\n",
    "# Friday\n\nSoon:\n\n* [x] Rename\n* Docs\n  * [ ] `make docs`\n> - [ ] quoted\n",
    r#"{"description": "Shop", "userStories": [
{"id": "US-1", "title": "Cart", "priority": 1, "passes": true, "acceptanceCriteria": ["Adds", "`make` passes"]},
{"id": "US-2", "title": "Pay", "description": "As a buyer", "dependsOn": ["US-1"], "notes": "Soon", "acceptanceCriteria": ["Pays"]}
]}"#,
];

const CONFIG: &str = r#"version = 1
generator = "mine"
[agents.mine]
kind = "command"
command = ["./agent.sh"]
[project]
setup = ["uv sync"]
env = { URL = "db_${VOUCHSAFE_SLOT}" }
exclusive = true
[services.app]
command = "npm start"
ready_timeout = "90s"
[limits]
max_cycles = 4
max_cost = 2.5
[sandbox]
mode = "auto"
"#;

/// Each piece means something to one of the readers, or is wider than a byte. `¦` separates them.
const PIECES: &str = "\n¦\n\n¦\r¦ ¦    ¦\t¦- ¦- [ ] ¦1. ¦# ¦## ¦> ¦`¦```¦~~~¦**¦_¦|¦\\¦<!--¦-->¦<div>¦---¦===¦:¦: ¦,¦(¦)¦[¦]¦{¦}¦\
    \"¦'¦*¦&a ¦/¦..¦ — ¦é¦İ¦ß¦語¦🙂¦\u{a0}¦\u{feff}¦\u{2028}¦A1 ¦S1 ¦T001 ¦run: ¦N/A¦[BLOCKING]¦null¦-1¦99999999999999999999¦\
    ## Acceptance criteria\n¦Forbidden paths: ";

fn damaged(text: &'static str) -> impl Strategy<Value = String> {
    let pieces: Vec<&str> = PIECES.split('¦').collect();
    let edit = (0..5, any::<Index>(), any::<Index>(), prop::sample::select(pieces));
    prop::collection::vec(edit, 1..6).prop_map(move |edits| {
        let mut chars: Vec<char> = text.chars().collect();
        for (kind, here, there, piece) in edits {
            let (here, there) = (here.index(chars.len() + 1), there.index(chars.len() + 1));
            let line_start = |at: usize| chars[..at].iter().rposition(|c| *c == '\n').map_or(0, |at| at + 1);
            let near = (here + there % 12).min(chars.len());
            let (range, new): (_, Vec<char>) = match kind {
                0 => (here..here, piece.chars().collect()),
                1 => (here..near, piece.chars().collect()),
                2 => (here..near, Vec::new()),
                3 => (line_start(here)..line_start(here), piece.chars().collect()),
                _ => (here..here, chars[line_start(there)..there].to_vec()),
            };
            chars.splice(range, new);
        }
        chars.into_iter().collect()
    })
}

fn is_within(error: &ReadError, text: &str) -> bool {
    let lines = crate::text::normalize(text).lines().count() + 1;
    !error.message.is_empty() && error.line.is_none_or(|line| (1..=lines).contains(&(line as usize)))
}

fn rules(contract: &Contract) -> impl PartialEq + std::fmt::Debug {
    let criteria: Vec<_> = contract.criteria.iter().map(|it| (&it.id, &it.check, it.evidence)).collect();
    (criteria, &contract.authorized, &contract.forbidden, &contract.services, &contract.setup)
}

fn settings() -> ProptestConfig {
    let from_environment = ProptestConfig::default();
    let rng_seed = match from_environment.rng_seed {
        RngSeed::Random => RngSeed::Fixed(1),
        chosen => chosen,
    };
    ProptestConfig { rng_seed, failure_persistence: None, ..from_environment }
}

proptest! {
    #![proptest_config(settings())]

    #[test]
    fn a_contract_is_refused_at_a_line_or_keeps_its_rules_when_revised(text in damaged(CONTRACT)) {
        match contract::read(&text) {
            Ok(reading) => {
                prop_assert!(reading.warnings.iter().all(|warning| is_within(warning, &text)));
                let revised = contract::with_key(&text, "revision", &2.into()).and_then(|text| contract::read(&text));
                let revised = revised.map_err(|error| TestCaseError::fail(error.to_string()))?;
                prop_assert_eq!(rules(&revised.contract), rules(&reading.contract));
            }
            Err(error) => prop_assert!(error.line.is_some() && is_within(&error, &text), "{error}"),
        }
    }

    #[test]
    fn a_plan_is_refused_or_gives_contracts_with_names_of_their_own(
        text in prop::sample::select(&PLANS[..]).prop_flat_map(damaged),
    ) {
        match import(&text, "plan", &[]) {
            Ok(imported) => {
                let names: std::collections::BTreeSet<_> = imported.contracts.iter().map(|it| &it.file_name).collect();
                prop_assert!(!names.is_empty() && names.len() == imported.contracts.len());
                prop_assert!(names.iter().all(|name| !name.contains('/') && !name.starts_with('.')));
                prop_assert!(imported.notes.iter().all(|note| is_within(note, &text)));
            }
            Err(error) => prop_assert!(is_within(&error, &text), "{error}"),
        }
    }

    #[test]
    fn a_config_is_read_or_refused_at_a_line(text in damaged(CONFIG)) {
        let layer = ConfigLayer { path: "/config.toml".into(), text: text.clone(), from_project: false };
        if let Err(config::ConfigError { error, .. }) = config::merge(&[layer]) {
            prop_assert!(error.line.is_some() && is_within(&error, &text), "{error}");
        }
    }
}

#[test]
fn the_files_are_sound_before_they_are_damaged() {
    assert_eq!(contract::read(CONTRACT).unwrap().contract.criteria.len(), 4);
    let counts = PLANS.map(|plan| import(plan, "plan", &[]).unwrap().contracts.len());
    assert_eq!(counts, [1, 2, 2, 2, 1, 2]);
    config::merge(&[ConfigLayer { path: "/config.toml".into(), text: CONFIG.into(), from_project: false }])
        .unwrap();
}
