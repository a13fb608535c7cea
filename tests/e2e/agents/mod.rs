//! Agents, their providers' faults, budgets and the sandbox. The model is a script unless a test says otherwise.

mod apis;
mod budgets;
mod built_in;
mod doctor;
mod faults;
mod least_privilege;
mod logins;
mod programs;
mod reach;
mod real_logins;
mod real_model;
mod sandbox;
mod toolchains;

use serde_json::json;
use vouchsafe_testkit::{
    World,
    model_server::{ModelServer, Step},
};

/// Prints the wrong answer, so that a correction has something exact to hold.
const CHECK: &str =
    "grep -qx 42 answer.txt || { echo \"error: expected 42, found $(cat answer.txt)\"; exit 1; }";
const FIX: &str = "echo 42 > answer.txt";
const RUN: &[&str] = &["run", "--task", "Find the answer", "--check", CHECK, "--no-review", "--json"];

fn project() -> World {
    let world = World::new(env!("CARGO_BIN_EXE_vouchsafe"));
    world.write("answer.txt", "41\n");
    world.commit("Start");
    world
}

/// Makes `program` the generator, under the name `gen`.
fn generate_with(world: &World, program: &str, script: impl IntoIterator<Item = Step>) -> ModelServer {
    let server = ModelServer::start(script);
    world.config("generator = \"gen\"");
    world.model_agent("gen", program, &server);
    server
}

/// A contract with one command and one judged criterion, `A2`.
fn write_contract(world: &World, front_matter: &str) {
    let criteria = format!("- A1 `{CHECK}`\n- A2 Nothing else is in the file.\n");
    world.write(
        "task.md",
        format!("---\n{front_matter}\n---\n# Find the answer\n\n## Acceptance criteria\n{criteria}"),
    );
}

/// Top marks for every row that the request asks about.
fn approval() -> Step {
    Step::then(|request| {
        let evidence = json!([{"path": "answer.txt", "line": 1, "quote": "42"}]);
        let text = request.text();
        let words = text.split(|c: char| !(c.is_alphanumeric() || ":-_".contains(c)));
        let ids: std::collections::BTreeSet<_> = words
            .map(|word| word.trim_end_matches(':'))
            .filter(|word| word.starts_with("code-quality:"))
            .collect();
        let scored = ids
            .into_iter()
            .map(|id| json!({"id": id, "score": 5, "reason": "Scripted.", "evidence": evidence}));
        let judged = ["A2", "objective", "leftover:files"]
            .into_iter()
            .filter(|id| *id != "leftover:files" || text.contains(id))
            .map(|id| json!({"id": id, "status": "pass", "reason": "Scripted.", "evidence": evidence}));
        Step::Answer(json!({"rows": scored.chain(judged).collect::<Vec<_>>(), "defects": []}))
    })
}
