//! What each version of a stored format holds is still read whole. Never edit a fixture: add the next version.
//!
//! Journals, kept verdicts and agent sessions are opened beside the tests of their features.

use std::{
    fs,
    path::{Path, PathBuf},
};

use serde_json::{Value, json};
use vouchsafe_core::{
    event::JOURNAL_VERSION,
    frozen::FrozenInputs,
    inventory::{INVENTORY_VERSION, Inventory},
    receipt::{RECEIPT_VERSION, Receipt},
};
use vouchsafe_fleet::PortableRequest;
use vouchsafe_host::{
    files,
    project_secrets::recorded_secrets,
    store::{Request, RunFolder, Store},
};
use vouchsafe_testkit::World;

use crate::{answer::project, tasks::pass};

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

fn read_json(path: &Path) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// Returns a world whose store is the fixture of that journal version, and the store's runs.
fn restored(version: u32) -> (World, Vec<RunFolder>) {
    let world = project();
    files::copy(&fixture(&format!("journals/v{version}")), &world.state()).unwrap();
    let store = Store::at(world.state());
    let runs: Vec<_> = store.all_runs().iter().map(|id| store.run(id)).collect();
    assert!(!runs.is_empty());
    (world, runs)
}

/// Fields have defaults, so a renamed one would be dropped without an error. New fields are allowed.
fn assert_nothing_lost(stored: &Value, read: &Value, place: &str) {
    match (stored, read) {
        (Value::Object(fields), _) => {
            for (name, field) in fields {
                assert_nothing_lost(field, &read[name.as_str()], &format!("{place}.{name}"));
            }
        }
        (Value::Array(items), Value::Array(read_items)) if items.len() == read_items.len() => {
            for (item, read_item) in items.iter().zip(read_items) {
                assert_nothing_lost(item, read_item, place);
            }
        }
        _ => assert_eq!(stored, read, "at {place}"),
    }
}

#[test]
fn the_frozen_inputs_of_runs_and_queues_are_read_whole() {
    for version in 1..=JOURNAL_VERSION {
        let (world, runs) = restored(version);
        for run in runs {
            let frozen = run.frozen(&run.state().unwrap().spec.frozen_hash).unwrap();
            assert_nothing_lost(&read_json(&run.path.join("bar.json"))["bar"], &json!(frozen), "run");
        }
        let queue = Store::at(world.state()).all_queues().remove(0);
        for task in &queue.state().unwrap().spec.tasks {
            let request: Value = queue.order(&task.order).unwrap();
            let frozen: FrozenInputs = serde_json::from_value(request["bar"].clone()).unwrap();
            assert_nothing_lost(&request["bar"], &json!(frozen), "request");
        }
    }
}

#[test]
fn receipts_are_read_whole() {
    for version in 1..=RECEIPT_VERSION {
        let stored = read_json(&fixture(&format!("receipts/v{version}.json")));
        let receipt: Receipt = serde_json::from_value(stored.clone()).unwrap();
        assert_nothing_lost(&stored, &json!(receipt), "receipt");
    }
}

#[test]
fn test_inventories_are_read_whole() {
    for version in 1..=INVENTORY_VERSION {
        let stored = read_json(&fixture(&format!("inventories/v{version}.json")));
        let inventory: Inventory = serde_json::from_value(stored.clone()).unwrap();
        assert_nothing_lost(&stored, &json!(inventory), "inventory");
    }
}

#[test]
fn a_config_and_a_contract_of_version_1_are_read() {
    let (config, contract) = (fixture("config/v1.toml"), fixture("contracts/v1.md"));
    let world = project();
    world
        .vouchsafe(&["check", contract.to_str().unwrap(), "--config", config.to_str().unwrap()])
        .exits(0)
        .says("3 criteria (2 commands), 1 scenario")
        .says("`billing/migrations/`")
        .says("`sh split.sh --bad-flag` must exit 2");
}

#[test]
fn a_message_that_waits_in_an_inbox_is_read() {
    let (_world, runs) = restored(1);
    files::copy(&fixture("inbox"), &runs[0].path.join("inbox")).unwrap();
    let pending = runs[0].inbox().pending_requests();
    assert_eq!(
        pending[0].request,
        Request::Steer { text: "Round down.".to_owned(), now: false, from_agent: false }
    );
}

#[test]
fn stored_fingerprints_still_mask_their_secret() {
    let (_world, runs) = restored(2);
    let secrets = recorded_secrets(&runs[0], &runs[0].state().unwrap().spec).unwrap();
    assert!(!secrets.redact("It printed made-up-Key-4f9a1c77e2b6.").contains("4f9a1c77e2b6"));
}

#[test]
fn a_stored_location_leads_to_the_checkout_that_is_left() {
    let (world, runs) = restored(2);
    let path = runs[0].path.join("location.v1.json");
    let stored = fs::read_to_string(&path).unwrap();
    fs::write(&path, stored.replace("/tmp/example/shop", world.repo().to_str().unwrap())).unwrap();
    assert_eq!(runs[0].state().unwrap().spec.repository, world.repo());
}

#[test]
fn the_plan_of_an_interrupted_landing_is_read() {
    let world = project();
    pass(&world, "receipt", "test -f receipt.txt", "echo shares > receipt.txt");
    let commit = world.vouchsafe(&["report", "--json"]).field("commit");
    let mut plan = read_json(&fixture("landing-plans/v1.json"));
    plan["old"] = json!(world.git(&["rev-parse", "main"]));
    plan["new"] = json!(commit);
    world.write(".git/vouchsafe-landing/plan.v1.json", plan.to_string());
    world.vouchsafe(&["land"]).exits(0);
    assert!(world.repo().join("receipt.txt").exists());
    assert!(!world.repo().join(".git/vouchsafe-landing").exists());
}

#[test]
fn the_record_of_a_pull_request_is_read() {
    let (world, stored) = (project(), fixture("pull-requests/v1.json"));
    files::write(&world.state().join("pull-requests/first/record.json"), fs::read(&stored).unwrap()).unwrap();
    let record =
        Store::at(world.state()).pull_request(&vouchsafe_core::id::RunId::new("first")).read().unwrap();
    assert_nothing_lost(&read_json(&stored), &json!(record), "record");
}

/// The fixture is a fleet's remote, on which two tasks passed and the queue was stopped during the third.
#[test]
fn a_fleets_records_are_followed_landed_and_resumed() {
    let world = World::new(env!("CARGO_BIN_EXE_vouchsafe"));
    fs::copy(fixture("fleet/v1.fast-import"), world.root().join("records")).unwrap();
    world.sh("git init -q --bare ../remote.git; git -C ../remote.git fast-import --quiet < ../records
        git remote add origin $(cd ../remote.git; pwd); git pull -q origin main");
    let queue = "refs/vouchsafe/fleet/queues/q-20261231-072039-20cc1eee";
    let (paint, wait) = ("20261231-072039-88a8a59c", "20261231-072039-7d97b4b5");
    let content = |name: &str| {
        let record = world.git(&["-C", "../remote.git", "show", &format!("{queue}/{name}")]);
        serde_json::from_str::<Value>(&record).unwrap()["content"].take()
    };
    let stored = content(&format!("orders:{wait}.json"));
    let request: PortableRequest = serde_json::from_value(stored.clone()).unwrap();
    assert_nothing_lost(&stored, &json!(request), "request");
    let stored = content(&format!("runs/{paint}/mail:1798701641141471-6362"));
    assert_nothing_lost(&stored, &json!(serde_json::from_value::<Request>(stored.clone()).unwrap()), "mail");

    world.vouchsafe(&["fetch"]).exits(0);
    world.vouchsafe(&["status"]).exits(0).says("2 accepted, 1 stopped").says("paint (on painter)");
    world.vouchsafe(&["logs", paint, "--cycle", "1"]).exits(0).says("thinking aloud");
    world.vouchsafe(&["land", "--passed"]).exits(0);
    assert_eq!(world.sh("cat copy"), "paint it teal");
    world.generator(&["test -f half && touch never"]);
    world.vouchsafe(&["resume", wait]).exits(0);
}
