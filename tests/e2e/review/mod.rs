//! Layer 4, rubrics and plug-ins. Scripted evaluators prove the supervisor, not a model's judgement.

mod briefs;
mod cycles;
mod damage;
mod defects;
mod evaluate;
mod evidence;
mod kept;
mod leftovers;
mod plugins;
mod rubrics;

use serde_json::{Value, json};
use vouchsafe_testkit::{Ran, World};

use crate::answer::{self, CHECK};

const AXES: [&str; 4] = ["correctness", "readability", "maintainability", "test_coverage"];

/// The project, with `task.md` committed and the right answer in the working tree.
fn solved(front_matter: &str) -> World {
    let world = unsolved(front_matter);
    world.write("answer.txt", "42\n");
    world
}

fn unsolved(front_matter: &str) -> World {
    let world = answer::project();
    let criteria = format!("- A1 `{CHECK}`\n- A2 The answer is in digits.");
    world.write("task.md", format!("---\n{front_matter}\n---\n# Find the answer\n\n## Objective\nWrite it down.\n\n## Acceptance criteria\n{criteria}\n"));
    world.commit("Add the task");
    world
}

fn verify(world: &World) -> Ran {
    world.vouchsafe(&["verify", "task.md", "--base", "HEAD", "--json"])
}

fn run(world: &World) -> Ran {
    world.vouchsafe(&["run", "task.md", "--json"])
}

fn quote() -> Value {
    json!({"path": "answer.txt", "line": 1, "quote": "42"})
}

/// Top marks for A2, the rows of `code-quality`, the objective and any leftovers.
fn approval(evidence: Value) -> Value {
    let axes = AXES.map(|axis| json!({"id": format!("code-quality:{axis}"), "score": 5, "reason": "fine", "evidence": [evidence]}));
    let pass = |id| json!({"id": id, "status": "pass", "reason": "fine", "evidence": [evidence]});
    json!({"rows": ([&[pass("A2")][..], &axes, &[pass("objective"), pass("leftover:files")]].concat())})
}

/// An approval with some values replaced, each at a JSON pointer.
fn approval_but(changes: &[(&str, Value)]) -> Value {
    let mut reply = approval(quote());
    reply["defects"] = json!([]);
    changes.iter().for_each(|(pointer, value)| *reply.pointer_mut(pointer).unwrap() = value.clone());
    reply
}

/// An approval beside one defect on `correctness`.
fn with_defect(fields: Value) -> Value {
    let mut defect = json!({"row": "code-quality:correctness", "severity": "CRITICAL", "summary": "it is hard-coded", "fix": "compute it", "evidence": [quote()]});
    defect.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    approval_but(&[("/defects", json!([defect]))])
}

fn saying(reply: &Value) -> String {
    format!("cat <<'END'\n{reply}\nEND")
}

/// The evaluator gives one reply per call, and the last one from then on.
fn replies(world: &World, replies: &[Value]) {
    let label = |call: usize| if call == replies.len() { "*".to_owned() } else { call.to_string() };
    let arms: String = (1..)
        .zip(replies)
        .map(|(call, reply)| format!("{})\n{}\n;;\n", label(call), saying(reply)))
        .collect();
    world.evaluator(&format!("case $(grep -c . \"$NOTES/reviews\") in\n{arms}esac"));
}

fn calls(world: &World) -> usize {
    world.note("reviews").lines().count()
}
