//! A test that an earlier feature left with the same ID shows nothing about a new scenario.

use super::project;

const CONTRACT: &str = "---\nrubrics: []\nmay_change_tests: ['*', suite]\n---\n# Export\n## Acceptance criteria\n\
    - `sh run.sh`\n  - test_report: stdout\n## Scenarios\n- S1 Exports notes\n";
const RUNNER: &str = "n=0\nfor file in suite/*.sh; do . ./$file; done\n\
    for name in $(cat suite/*.sh | sed -n 's/() {//p'); do\n\
    n=$((n + 1)); if $name; then echo \"ok $n - $name\"; else echo \"not ok $n - $name\"; fi\ndone\necho 1..$n\n";
const OLD: &str = "test_s1() {\n  test -f login\n}\n";

#[test]
fn only_a_test_that_is_new_rewritten_or_fixed_shows_a_scenario() {
    for (old, work, is_shown) in [
        (OLD, "", false),
        (OLD, "printf 'test_other() {\\n  true\\n}\\n' >> suite/a.sh", false),
        (OLD, "sed -i 's/  test/  # Export\\n  test/' suite/a.sh", false),
        (OLD, "git mv suite/a.sh suite/b.sh", false),
        (OLD, "printf 'test_s1_export() {\\n  test -f export\\n}\\n' >> suite/a.sh", true),
        (OLD, "sed -i 's/login/login -a -f export/' suite/a.sh", true),
        (&OLD.replace("login", "export"), "", true),
    ] {
        let world = project(CONTRACT);
        for (path, text) in [("run.sh", RUNNER), ("suite/a.sh", old), ("login", "")] {
            world.write(path, text);
        }
        world.commit("Start");
        world.sh(&format!("touch export; {work}"));
        let ran = world.vouchsafe(&["verify", "task.md", "--base", "HEAD", "--json"]);
        if is_shown {
            ran.exits(0);
        } else {
            ran.exits(1).finds("scenario-missing:S1").says("passed on the base, and is unchanged");
        }
    }
}
