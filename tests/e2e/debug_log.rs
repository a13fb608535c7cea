//! A run can be explained afterwards from its `debug.log`, and followed live with `-v`.

use std::fs;

use crate::answer::{CHECK, FIX, project};

#[test]
fn a_run_traces_its_steps_and_commands_with_secrets_masked() {
    let mut world = project();
    world.set_env("DEPLOY_TOKEN", "made-up-token-123456");
    world.generator(&[FIX]);
    let check = format!("{CHECK} # made-up-token-123456");
    let ran = world
        .vouchsafe(&["run", "-v", "--task", "Answer", "--check", &check, "--no-review", "--json"])
        .exits(0);
    let run = ran.json()["run"].as_str().unwrap().to_owned();
    let log = fs::read_to_string(world.state().join("runs").join(&run).join("debug.log")).unwrap();
    for expected in ["Generate { cycle: 1", "stop_reason: Passed", "commit-tree", "answer.txt"] {
        assert!(log.contains(expected), "{expected} is not in:\n{log}");
        assert!(ran.stderr.contains(expected), "{expected} is not in:\n{}", ran.stderr);
    }
    let mut traced = log.lines().chain(ran.stderr.lines().filter(|line| line.starts_with("debug:")));
    assert!(!traced.any(|line| line.contains("123456")), "{log}");
}

#[test]
fn each_task_of_a_queue_has_its_own_log_and_the_terminal_stays_quiet() {
    let world = project();
    world.generator(&[FIX]);
    for name in ["one", "two"] {
        let contract = format!("---\nrubrics: []\n---\n# {name}\n\n## Acceptance criteria\n- `{CHECK}`\n");
        world.write(format!("tasks/{name}.md"), contract);
    }
    let ran = world.vouchsafe(&["run", "tasks", "--jobs", "2"]).exits(0);
    assert!(!ran.stderr.contains("debug:"), "{}", ran.stderr);
    let logs = |kind: &str| -> Vec<String> {
        let folders = fs::read_dir(world.state().join(kind)).unwrap();
        folders.map(|folder| fs::read_to_string(folder.unwrap().path().join("debug.log")).unwrap()).collect()
    };
    let ends: Vec<_> = logs("runs").iter().map(|log| log.matches("stop_reason: Passed").count()).collect();
    assert_eq!(ends, [1, 1]);
    assert_eq!(logs("queues")[0].matches("Start {").count(), 2);
}

#[test]
fn secrets_that_only_a_command_line_holds_are_not_traced() {
    let world = project();
    let script = format!("cat > /dev/null; {FIX}; echo Done.");
    let secrets = "'--api-key', 'made-up-1', '--token=made-up-2', 'https://me:made-up-3@git.test/a'";
    world.config(&format!(
        "generator = 'g'\n[agents.g]\nkind = 'command'\ncommand = ['sh', '-c', '{script}', 'sh', {secrets}]"
    ));
    let ran = world.vouchsafe(&["run", "-v", "--task", "Answer", "--check", CHECK, "--no-review"]).exits(0);
    let mut traced = ran.stderr.lines().filter(|line| line.starts_with("debug:"));
    assert!(ran.stderr.contains("--api-key … --token=… https://[redacted]@git.test/a"), "{ran}");
    assert!(!traced.any(|line| line.contains("made-up")), "{ran}");
}
