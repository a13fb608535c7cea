use std::{fs, path::Path};

use super::*;

fn contracts(text: &str) -> Vec<Contract> {
    import(text, "plan", &[]).unwrap().contracts.into_iter().map(|it| it.reading.contract).collect()
}

fn ids(contract: &Contract) -> String {
    contract.criteria.iter().map(|criterion| criterion.id.as_str()).collect::<Vec<_>>().join(" ")
}

fn commands(contract: &Contract) -> Vec<&str> {
    contract.checks().map(|(_, check)| check.command.as_str()).collect()
}

#[test]
fn an_early_gan_plan_keeps_scenarios_rubric_changes_and_paths() {
    let plan = "# GAN Plan: Tags\n## Goal\nTag a note.\n## Scenarios\n### Scenario 1 (happy path): tags a note\n\
        - Given: a note\n- Then:\n  - [ ] after a refresh the tag is still there\n\
        ### Scenario 3 (error state): save fails\n- Then:\n  - [ ] reload and it is still gone\n\
        ### Scenario 4 (auth-required): N/A — no accounts\n\
        ## Rubric\n- Files: both\n- ui-quality.md: N = 19 (of 21; N/A: 1.5 — no accounts, 4.4 — one theme)\n\
        - Extra criteria: E1 — tags sort by name → N = 20\n## Anti-slop checklist (for evaluator)\n- [ ] No filler\n\
        ## Acceptance criteria (must all be true)\n1. Tags show\n2. Running npm test is green\n\
        ## Files to be modified\n- app/tags.ts — the list\n## Test files to be added\n- e2e/tags.spec.ts\n";
    let contract = &contracts(plan)[0];
    assert_eq!((ids(contract).as_str(), commands(contract)), ("A1 A2 AS1 A3", vec!["npx playwright test"]));
    let scenarios: Vec<_> =
        contract.applicable_scenarios().map(|it| (it.id.as_str(), it.persistent)).collect();
    assert_eq!(scenarios, [("S1", true), ("S3", false)]);
    assert_eq!(contract.rubrics.as_deref().unwrap(), ["ui-quality", "functionality"]);
    assert_eq!(contract.review.not_applicable["ui-quality:4.4"], "one theme");
    assert_eq!(contract.review.extra_rows["ui-quality:E1"], "tags sort by name");
    assert_eq!(contract.authorized, ["app/tags.ts", "e2e/tags.spec.ts"]);
}

#[test]
fn later_gan_layouts_keep_id_revision_commands_and_blockers() {
    let plan = "# GAN Plan: Tags\nPlan ID / revision: tags-7 / r2\nPlan status: BLOCKED — which store?\n\
        ## Goal\nTag a note.\n## Scenarios\n### Scenario S2 (happy path): tags\n- Given / When: a click\n\
        ## Rubric\n- Files and binding: `.gan/rubrics/ui-quality.md`, by hash\n- Adaptations: 3.4 means 320 px here\n\
        ## Acceptance criteria (must all be true)\n- A1: Tags show\n- A2 (retired r2: dropped) Colours\n\
        ## Test files to be added\n- e2e/t.spec.ts — S2; run: pnpm e2e\n- Environment: local\n";
    let Import { contracts, notes, .. } = import(plan, "plan", &[]).unwrap();
    let contract = &contracts[0].reading.contract;
    assert_eq!((contract.id.as_deref(), contract.revision), (Some("tags-7"), Some(2)));
    assert_eq!((ids(contract).as_str(), commands(contract)), ("A1 A3", vec!["pnpm e2e"]));
    assert_eq!(contracts[0].blocking_questions.len(), 1);
    assert_eq!(notes.iter().map(|note| note.line.unwrap()).collect::<Vec<_>>(), [11, 14]);
}

#[test]
fn an_ade_plan_with_bold_labels_is_read() {
    let plan = "---\nproject: Export\nscope: small\nstatus: completed\n---\n**Goal:** Export notes.\n\n\
        **What to change:** The menu.\n\n**Done when:**\n- A file is saved\n- `make test` passes\n";
    let contract = &contracts(plan)[0];
    assert_eq!((contract.objective.as_str(), contract.done), ("Export notes.", true));
    assert_eq!((ids(contract).as_str(), commands(contract)), ("A1 A2", vec!["make test"]));
    assert_eq!(contract.context, "## What to change\nThe menu.");
}

#[test]
fn spec_kit_phases_keep_ids_order_and_what_is_done() {
    let tasks = "# Tasks: Tags\nSee spec.md.\n## Phase 1: Setup\n- [X] T001 Make the table\n\
        ## Phase 2: User Story 1\n- [ ] T002 [P] [US1] add tags\n- [x] T003 [US1] List tags\n\
        ## Phase 3: User Story 2\n- [ ] T004 [US2] Filter (depends on T003)\n\
        ## Phase 4: Polish\n- [ ] T005 Docs\n## Review\n- [ ] Somebody has read this\n";
    let said = |it: &Contract| format!("{} {} {}", ids(it), it.done, it.depends_on.join(","));
    assert_eq!(
        contracts(tasks).iter().map(said).collect::<Vec<_>>(),
        [
            "T001 true ",
            "T002 T003 false tags-phase-1",
            "T004 false tags-phase-1,tags-phase-2",
            "T005 false tags-phase-2,tags-phase-3"
        ]
    );
    assert_eq!(import(tasks, "tasks", &[]).unwrap().notes[0].line, Some(13));
    assert_eq!(contracts(tasks)[3].context, "## Part of\nSee spec.md.");
}

#[test]
fn ralph_stories_chain_by_priority_and_prose_stays_prose() {
    let prd = r###"{"userStories": [
        {"id": "B", "title": "Second", "description": "## Acceptance criteria\n- x", "priority": "2",
         "acceptanceCriteria": ["npm test passes", "`npm run lint` passes", "S3 Works", "S3 Works too"]},
        {"id": "A", "title": "First", "priority": 1, "passes": true, "acceptanceCriteria": ["Typecheck passes"]}]}"###;
    let [first, second] = &contracts(prd)[..] else { panic!() };
    assert_eq!((first.id.as_deref(), first.done), (Some("A"), true));
    assert_eq!((second.depends_on.join(","), commands(second)), ("A".into(), vec!["npm run lint"]));
    assert_eq!(ids(second), "A1 A2 A3 A4");
    assert!(import(&prd.replace("\"A\"", "\"B\""), "prd", &[]).unwrap_err().message.contains("two stories"));
}

#[test]
fn a_gan_happy_path_persists_whatever_it_says_of_failures() {
    let plan = "# GAN Plan: Tags\nRevision: r3 (supersedes r2: one more scenario — step 4)\n## Scenarios\n\
        ### Scenario S1 (happy path): tags\n- Then: the tag survives a reload\n\
        - Failure behavior / evidence: an injected 500 shows an error\n## Acceptance criteria\n- A1 Tags show\n";
    let contract = &contracts(plan)[0];
    assert_eq!((contract.revision, contract.scenarios[0].persistent), (Some(3), true));
}

#[test]
fn each_sprint_of_a_file_is_a_contract_under_the_rules_that_they_share() {
    let table = |number| {
        format!(
            "## Sprint {number}: Part\n### Acceptance Criteria\n| # | Criterion |\n|---|---|\n| {number}.1 | Works |\n"
        )
    };
    let plan = format!(
        "# Shop\n{}{}## Verification standard\n- `./verify.sh` exits 0.\n## Forbidden paths\n- vendor/\n",
        table(1),
        table(2)
    );
    let [first, second] = &contracts(&plan)[..] else { panic!() };
    assert_eq!((ids(first), ids(second)), ("A1.1 A1".into(), "A2.1 A1".into()));
    assert_eq!((second.title.as_str(), commands(second)), ("Sprint 2: Part", vec!["./verify.sh"]));
    assert_eq!(
        (second.depends_on.join(","), second.forbidden.join(",")),
        ("shop-sprint-1".into(), "vendor/".into())
    );
}

#[test]
fn spec_kit_keeps_the_dependencies_that_it_states_between_stories() {
    let phases = "# Tasks: A\n## Phase 1: Setup\n- [ ] T001 Start\n## Phase 2: User Story 1\n- [ ] T002 One\n\
        ## Phase 3: Search\n- [ ] T003 [US2] Two\n## Phase 4: User Story 3\n- [ ] T004 Three\n\
        ## Dependencies & Execution Order\n### Stories\n";
    for (stated, expected) in [
        ("- **US2 (Phase 3)**: Depends on US1 (for its model)", "1|12|1"),
        ("* User Story 3 (P1): requires User Stories 1 & 2", "1|1|123"),
        ("US1 and US2 depend on Phase 1; US3 depends on T003.", "1|1|13"),
        ("- US3: Reuses what US1 made — can start after Phase 2, in parallel with US2", "1|1|12"),
        ("- US1: Depends on US3", "14|1|1"),
        ("```\nPhase 1 → US1 → US2\n```", "1|12|1"),
        ("| Story | Depends on |\n|---|---|\n| US3 | US2 |", "1|1|13"),
        ("- US2: Can start after Phase 1 - May integrate with US1 but is testable alone", "1|1|1"),
        ("- US3: no dependency on US1, and does not depend on US2", "1|1|1"),
        ("- US2/US3: Independent of each other — both go after US1", "1|12|12"),
    ] {
        let needed = |it: &Contract| it.depends_on.concat().replace("a-phase-", "");
        let found: Vec<_> = contracts(&format!("{phases}{stated}\n"))[1..].iter().map(needed).collect();
        assert_eq!(found.join("|"), expected, "{stated}");
    }
    let circle = import(&format!("{phases}- US2: after US1\n- US1: after US2\n"), "tasks", &[]).unwrap();
    assert!(circle.notes[0].message.contains("circle") && circle.notes[0].line == Some(13));
}

#[test]
fn any_mark_but_a_tick_is_work_to_do() {
    for mark in ["/", ">", "~", "-", "!", "?", ".", "*", "o", "WIP", "In Progress", "⏳", "🔄", "▶️"] {
        let phase = &contracts(&format!("# Tasks: A\n## Phase 1\n- [x] T001 One\n- [{mark}] T002 Two\n"))[0];
        assert_eq!((ids(phase).as_str(), phase.done), ("T001 T002", false), "{mark}");
        assert!(!contracts(&format!("- [x] One\n- [{mark}] Two\n"))[0].done, "{mark}");
    }
    assert!(contracts("- [✅] One\n- [X] Two\n")[0].done);
}

#[test]
fn a_sprints_definition_of_done_is_its_criterion_however_it_is_written() {
    for done in [
        "- **Features**: #1\n- **Definition of done**: it works\n- **Risks**: none",
        "**Features:** #1\n**Definition of Done:** it works",
        "- Features: #1\n- Definition of done:\n  - it works",
    ] {
        let plan = format!("# Notes\n## Sprint Plan\n### Sprint 1: A\n{done}\n### Sprint 2: B\n{done}\n");
        let [first, second] = &contracts(&plan)[..] else { panic!("{done}") };
        assert_eq!(first.criteria.iter().map(|it| it.text.as_str()).collect::<Vec<_>>(), ["it works"]);
        assert!(second.objective.contains("#1"), "{done}");
    }
}

#[test]
fn validation_commands_become_criteria() {
    for (listed, expected) in [
        (
            "- `make test`\n- Lint: `make lint`\n- `make docs` - the manual",
            vec!["make test", "make lint", "make docs"],
        ),
        ("```bash\n# Quick\nmake test\n\nmake lint\n```", vec!["make test", "make lint"]),
        ("```console\n$ make test\nok\n```", vec!["make test"]),
        ("```sh\ncd web\nnpm test\n```", vec!["set -e\ncd web\nnpm test"]),
    ] {
        let plan =
            format!("# A\n## Validation Commands\n{listed}\n### Task 1: B\n- [ ] `true`\n- [ ] Add it\n");
        assert_eq!(commands(&contracts(&plan)[0])[1..], expected);
    }
    let prose = import("# A\n- [ ] Add it\n## Validation commands\n- Click around\n", "plan", &[]).unwrap();
    assert_eq!(prose.notes[0].line, Some(4));
    let sprint =
        |n| format!("## Sprint {n}\n### Done when\n- Works\n### Validation commands\n- `make t{n}`\n");
    let both = contracts(&format!("# A\n{}{}## Validation commands\n- `make all`\n", sprint(1), sprint(2)));
    assert_eq!(
        both.iter().map(commands).collect::<Vec<_>>(),
        [["make t1", "make all"], ["make t2", "make all"]]
    );
}

#[test]
fn a_checklist_is_one_contract_and_free_prose_goes_to_the_planner() {
    let imported =
        import("Before Friday:\n\n* [x] Rename it\n* [ ] Document it\n", "todo", &["make".into()]).unwrap();
    assert_eq!((imported.format, imported.contracts[0].file_name.as_str()), ("a checklist", "todo.md"));
    assert!(
        imported.contracts[0].text.contains("- [x] A1 Rename it\n- [ ] A2 Document it\n- [ ] A3 `make`\n")
    );
    assert!(import("Make it nicer.", "idea", &[]).unwrap_err().hint.unwrap().contains("vouchsafe plan"));
}

#[test]
#[ignore = "needs the public samples in ../shared/samples"]
fn every_sample_plan_imports_with_its_counts() {
    let samples = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples");
    let files = |folder: &str| {
        let texts = fs::read_dir(samples.join(folder))
            .unwrap()
            .map(|it| fs::read_to_string(it.unwrap().path()).unwrap());
        texts.collect::<Vec<_>>()
    };
    let counts = |text: &str| contracts(text).iter().map(|it| it.criteria.len()).collect::<Vec<_>>();
    for text in files("ralph-prd") {
        let prd: serde_json::Value = serde_json::from_str(&text).unwrap();
        let (stories, imported) = (prd["userStories"].as_array().unwrap(), contracts(&text));
        assert_eq!(stories.len(), imported.len());
        for story in stories {
            let contract = imported.iter().find(|it| it.id.as_deref() == story["id"].as_str()).unwrap();
            assert_eq!(contract.criteria.len(), story["acceptanceCriteria"].as_array().unwrap().len());
            assert_eq!(contract.done, story["passes"]);
        }
    }
    // There are three plans: five features with four success criteria on the last, then a medium and a small one.
    assert_eq!(counts(&files("ade-plan")[0]), [3, 3, 2, 2, 6, 5, 3]);
    // Each story's phase has its independent test beside its tasks.
    assert_eq!(counts(&files("speckit-tasks")[0]), [3, 6, 9, 7, 6, 6]);
    assert_eq!(counts(&files("sprint-contract")[0]), [4]);
    let gan = &contracts(&files("gan-plan")[0])[0];
    assert_eq!(
        (ids(gan).as_str(), gan.scenarios.len(), gan.review.extra_rows.len()),
        ("A1 A2 A3 A4 A5", 2, 1)
    );
}
