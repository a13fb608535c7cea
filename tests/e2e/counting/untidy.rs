use super::*;

/// Runs each line of `cases`, a name and a command, and writes TAP.
const SUITE: &str = r#"n=0
while read -r name command; do
    n=$((n + 1))
    if said=$(sh -c "$command" 2>&1); then echo "ok $n - $name"; else echo "not ok $n - $name"; echo "$said" | sed 's/^/# /'; fi
done < cases > "$VOUCHSAFE_REPORT"
echo "1..$n" >> "$VOUCHSAFE_REPORT"
! grep -q '^not ok' "$VOUCHSAFE_REPORT"
"#;
/// Fails the first time that it sees the file `changed`.
const WOBBLE: &str =
    r#"test ! -e changed || ! mkdir "$NOTES/wobbled" 2>/dev/null || { echo no connection; false; }"#;

fn suite(cases: &str) -> World {
    let world = project(&[("suite", SUITE), ("cases", cases), ("good", "")]);
    // The flaky test keeps its state outside the worktree.
    world.config("[sandbox]\nmode = \"off\"");
    world
}

#[test]
fn a_flaky_test_is_shown_with_both_results_and_not_blamed_on_the_generator() {
    let world = suite(&format!("steady true\nwobbly {WOBBLE}\n"));
    world.generator(&["touch changed; echo All tests pass."]);
    let ran =
        world.vouchsafe(&["run", &contract(&world, "", "- `sh suite`"), "--json"]).exits(3).finds("flaky:A1");
    assert_eq!(world.turns(), 1);
    holds(
        &fs::read_to_string(ran.field("report")).unwrap(),
        &["wobbly", "passed once, and failed 1 time", "no connection"],
    );
}

#[test]
fn a_flaky_test_or_command_passes_only_under_the_flake_rule() {
    let world = suite(&format!("steady true\nwobbly {WOBBLE}\n"));
    for (rule, command, code) in
        [("[steady]", "sh suite", 3), ("[wobbly]", "sh suite", 0), ("false", WOBBLE, 3), ("[A1]", WOBBLE, 0)]
    {
        let task = contract(&world, &format!("allow_flaky: {rule}"), &format!("- `{command}`"));
        judge(&world, &[&task], &[("changed", "")]).exits(code).finds("flaky");
        fs::remove_dir(world.notes().join("wobbled")).unwrap();
    }
}

#[test]
fn only_a_failure_that_passed_on_the_base_is_run_again() {
    let world = suite("counts echo >> \"$NOTES/runs\"\nold false\nnew test ! -e changed\n");
    verify(&world, "sh suite", &[("README", "x")]).exits(1);
    assert_eq!(world.note("runs").lines().count(), 2);
    verify(&world, "sh suite", &[("changed", "")])
        .exits(1)
        .says("1 test passed on the base, so this change broke it");
    assert_eq!(world.note("runs").lines().count(), 5);
}

#[test]
fn no_new_failures_lets_only_the_old_ones_stand() {
    let cases = "old false\nfine test ! -e changed\n";
    let world = suite(cases);
    let args = ["--check", "sh suite", "--no-new-failures"];
    verify(&world, "sh suite", &[("README", "x")]).exits(1).says("on the base").says("(`old`)");
    judge(&world, &args, &[("README", "x")]).exits(0).finds("old-failures");
    judge(&world, &args, &[("changed", "")]).exits(1).says("1 test failed (`fine`)");
    judge(&world, &args, &[("cases", &format!("{cases}added false\n"))]).exits(1).says("(`added`)");
    judge(&world, &args, &[("suite", &format!("{SUITE}exit 7"))]).exits(1).says("exited 7");
    judge(&world, &["--check", "false", "--no-new-failures"], &[("README", "x")])
        .exits(1)
        .says("cannot be counted");
}

#[test]
fn renaming_a_failing_test_does_not_reset_its_attempts() {
    let world = suite("name0 echo the remainder is lost; false\nfine true\n");
    world.generator(&["sed -i \"s/^name[0-9]*/name$VOUCHSAFE_CYCLE/\" cases"]);
    let task = contract(&world, "max_cycles: 8\nmay_change_tests: ['*']", "- `sh suite`");
    world.vouchsafe(&["run", &task, "--json"]).exits(1).stops_for("same_failure");
    assert_eq!(world.turns(), 4);
    holds(&world.prompt(3), &["name2", "the remainder is lost"]);
}
