//! How much a second `run` or `verify` on the same base executes and installs. It needs the tools from `.ci/install`.

use std::{fs, path::Path};

use vouchsafe_testkit::World;

use crate::{task, verdict};

const TESTS: usize = 100;
const CHECK: &str = "python3 -m pytest -q";
const FIX: &str = "echo 'def half(n): return n // 2' > maths.py";
const NEW_TESTS: usize = 5;

pub fn measure(binary: &Path) {
    println!("| second | base | tests added | suites executed | target | installs | target | |");
    println!("|---|---|---|---|---|---|---|---|");
    for command in ["verify", "run"] {
        for (is_red, adds_tests, target) in [(false, false, 1.1), (true, false, 1.1), (false, true, 2.3)] {
            let world = project(binary, is_red);
            let mut edit = FIX.to_owned();
            if adds_tests {
                let tests: String = (0..NEW_TESTS).map(|n| test(&format!("odd_{n}"), 2 * n + 1, n)).collect();
                edit.push_str(&format!("; printf %s 'from maths import half\n{tests}' > tests/test_odd.py"));
            }
            // The two changes differ, so that nothing about the candidate itself can be reused.
            let [_, (executed, installs)] =
                ["a", "b"].map(|name| work(&world, command, &format!("{edit}; echo {name} >> NOTES.md")));
            let suites = executed as f64 / TESTS as f64;
            println!(
                "| {command} | {} | {} | {suites:.2} | {target} | {installs} | 0 | {} |",
                if is_red { "red" } else { "green" },
                if adds_tests { NEW_TESTS } else { 0 },
                verdict(suites <= target && installs == 0)
            );
        }
    }
}

fn test(name: &str, input: usize, expected: usize) -> String {
    format!("def test_{name}(): assert half({input}) == {expected}\n")
}

fn project(binary: &Path, is_red: bool) -> World {
    let world = World::new(binary).with_tools();
    world.config("[project]\nsetup = ['echo x >> $NOTES/installs; mkdir -p deps; touch deps/library']");
    let count = "import os\ndef pytest_runtest_call():\n    with open(os.environ['NOTES'] + '/executed', 'a') as file: file.write('x\\n')\n";
    let even: String = (1..TESTS).map(|n| test(&format!("even_{n}"), 2 * n, n)).collect();
    world.write("conftest.py", count);
    world.write("maths.py", "def half(n): return n / 2\n");
    let last = test("last", if is_red { 7 } else { 6 }, 3);
    world.write("tests/test_even.py", format!("from maths import half\n{even}{last}"));
    world.commit("Start");
    world
}

/// The tests that were executed, and the installs.
fn work(world: &World, command: &str, edit: &str) -> (usize, usize) {
    ["executed", "installs"].iter().for_each(|name| fs::write(world.notes().join(name), "").unwrap());
    if command == "run" {
        world.generator(&[edit]);
        // Mutants have a time limit and a figure of their own.
        world.vouchsafe(&task(CHECK, &["--allow-untested", "--mutants", "0"])).exits(0);
    } else {
        world.sh(edit);
        world.vouchsafe(&["verify", "--base", "HEAD", "--check", CHECK]).exits(0);
    }
    (world.note("executed").lines().count(), world.note("installs").lines().count())
}
