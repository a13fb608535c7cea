//! New files that nothing uses and the task did not ask for.

use super::*;
use crate::answer::FIX;

#[test]
fn leftovers_are_named_beside_the_verdict_and_files_in_use_are_not() {
    let world = answer::project();
    world.write("app/money.py", "import rates\n# Hard to reproduce.\n");
    world.write("main.go", "package main\n");
    world.write("changes/old.md", "Fixed.\n");
    world.write("tests/test_rates.py", "pass\n");
    world.commit("Start the app");
    world.write("answer.txt", "42\n");
    world.write("app/money.py", "import rates\nfrom .rounding import half_up\n");
    world.write("main.go", "package main\nvar store = NewStore()\n");
    for (path, text) in [
        ("app/rounding.py", "from .digits import places\n"),
        ("app/digits.py", "places = 2\n"),
        ("rates.py", "import vat\n"),
        ("vat.py", "VAT = 20\n"),
        ("persist.go", "func NewStore() {}\n"),
        ("app/migrations/0002_sizes.py", "pass\n"),
        ("app/__init__.py", ""),
        ("tests/test_money.py", "pass\n"),
        ("changes/new.md", "Fixed too.\n"),
        (".editorconfig", "root = true\n"),
        ("CHANGELOG.md", "News.\n"),
        ("NOTES.md", "Run reproduce.py.\n"),
        ("app/money.py.orig", "An old copy.\n"),
        ("test_bug.py", "pass\n"),
        ("app/unused.py", "x = 1\n"),
        ("reproduce.py", "from app import money\n"),
    ] {
        world.write(path, text);
    }
    let task = "Reproduce the bug, fix it, and start a changelog";
    world
        .vouchsafe(&["verify", "--base", "HEAD", "--task", task, "--check", CHECK, "--no-review"])
        .exits(0)
        .says(
            "ask for them: `NOTES.md`, `app/money.py.orig`, `app/unused.py`, `reproduce.py`, `test_bug.py`.",
        );
}

#[test]
fn the_evaluator_decides_whether_a_leftover_goes() {
    let world = unsolved("");
    world.generator(&[&format!("{FIX}; echo 'cat answer.txt' > try.sh"), "rm try.sh"]);
    let failure = [("/rows/6/status", json!("fail")), ("/rows/6/reason", json!("try.sh is scratch"))];
    let is_gone = [("/rows/6/id", json!("row-failed:leftover:files"))];
    replies(&world, &[approval_but(&failure), approval_but(&is_gone)]);
    let ran = run(&world).exits(0);
    assert!(world.prompt(2).contains("leftover:files: try.sh is scratch"), "{}", world.prompt(2));
    assert_eq!(answer::changed(&world, &ran), ["answer.txt"]);
    assert!(!ran.stdout.contains("Possibly left over"), "{ran}");
}
