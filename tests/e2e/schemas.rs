//! `vouchsafe schema`, held against the readers, the manual and real results.

use std::collections::BTreeSet;

use serde_json::Value;
use vouchsafe_testkit::{Ran, World};

const CONFIGURATION: &str = include_str!("../../docs/configuration.md");
const CONTRACTS: &str = include_str!("../../docs/contracts.md");
const WEB: &str = include_str!("../../docs/web.md");

fn world() -> World {
    World::new(env!("CARGO_BIN_EXE_vouchsafe"))
}

fn schema(world: &World, subject: &str) -> Value {
    serde_json::from_str(&world.vouchsafe(&["schema", subject]).exits(0).stdout).unwrap()
}

fn own_keys(object: &Value) -> BTreeSet<&str> {
    object["properties"].as_object().into_iter().flatten().map(|(key, _)| key.as_str()).collect()
}

#[test]
fn the_contracts_schema_has_a_type_for_each_key_that_is_read() {
    let world = world();
    world.write("a.md", "---\nzzz: 1\n---\n");
    let refusal = world.vouchsafe(&["check", "a.md"]).exits(2).stderr;
    let read: BTreeSet<_> = refusal.split_once("use one of: ").unwrap().1.trim().split(", ").collect();
    let schema = schema(&world, "contract");
    assert_eq!(own_keys(&schema), read);
    for key in read {
        assert!(schema["properties"][key]["type"][0].is_string(), "`Contract` has no field `{key}`");
    }
}

#[test]
fn the_manual_names_every_key() {
    let world = world();
    for (subject, page) in [("config", CONFIGURATION), ("contract", CONTRACTS)] {
        let schema = schema(&world, subject);
        let tables = schema["definitions"].as_object().unwrap().iter();
        let tables = tables.map(|(name, table)| (table, if name == "Service" { WEB } else { page }));
        for (table, page) in tables.chain([(&schema, page)]) {
            let is_missing =
                |key: &&str| !page.contains(&format!("`{key}`")) && !page.contains(&format!("`[{key}"));
            let missing: Vec<_> = own_keys(table).into_iter().filter(is_missing).collect();
            assert!(missing.is_empty(), "the page on the {subject} lacks {missing:?}");
        }
    }
}

/// What stands between the first `open` and the next `close`.
fn between<'a>(page: &'a str, open: &str, close: &str) -> &'a str {
    page.split_once(open).unwrap().1.split_once(close).unwrap().0
}

#[test]
#[ignore = "needs check-jsonschema: see .ci/install"]
fn a_validator_accepts_real_files_and_results_and_refuses_wrong_ones() {
    let world = world().with_tools();
    world.write("task.md", "# Greet\n## Acceptance criteria\n- `test -f hello`\n- It is polite\n");
    world.commit("Start");
    world.generator(&["echo hi > other", "echo hi > hello"]);
    world.approving_evaluator(r#"{"check": "A1"}"#);
    let failed = world.vouchsafe(&["run", "task.md", "--json", "--max-cycles", "1"]).exits(1).stdout;
    let passed = world.vouchsafe(&["run", "task.md", "--json", "--fresh"]).exits(0).stdout;
    let wrong_verdict = passed.replace("PASS", "FINE");
    let configs = [
        between(CONFIGURATION, "```toml\n", "```"),
        between(WEB, "```toml\n", "```"),
        include_str!("../../config/defaults.toml"),
        "project.exclusive = true",
    ];
    let keys = [
        between(CONTRACTS, "\n---\n", "---\n"),
        between(WEB, "\n---\n", "---\n"),
        "id: 7\nrubrics: prose\nallow_flaky: true",
    ];
    for (subject, ending, sound, wrong) in [
        ("config", "toml", &configs[..], ["limits.max_cycles = 11", "limit.max_cycles = 1"]),
        ("contract", "yaml", &keys[..], ["max_cycle: 4", "services: {app: {ready_http: /}}"]),
        ("result", "json", &[&*failed, &*passed][..], [&*wrong_verdict, r#"{"schema_version": 1}"#]),
    ] {
        world.write("schema.json", schema(&world, subject).to_string());
        let validate = |texts: &[&str]| {
            let files: Vec<_> = (0..texts.len()).map(|number| format!("{number}.{ending}")).collect();
            files.iter().zip(texts).for_each(|(file, text)| world.write(file, text));
            Ran::of(world.program("check-jsonschema").args(["--schemafile", "schema.json"]).args(files))
        };
        validate(sound).exits(0);
        validate(&wrong).exits(1).says(&format!("0.{ending}::")).says(&format!("1.{ending}::"));
    }
}
