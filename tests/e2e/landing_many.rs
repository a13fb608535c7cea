//! `land --passed` accounts for every accepted run, lands none without its dependency, and costs in proportion.

use vouchsafe_testkit::World;

use crate::{
    answer::project,
    tasks::{add_file, attempt, night, pass},
};

/// Runs a queue in which task N adds the file `fN`, and has the check that `check` gives.
fn queue_of(world: &World, tasks: usize, check: impl Fn(usize) -> String) {
    for n in 0..tasks {
        let text = format!("---\nrubrics: []\n---\n# Add f{n}.\n## Acceptance criteria\n- `{}`\n", check(n));
        world.write(format!("../tasks/{n:04}.md"), text);
    }
    world.agent("adder", "touch $(grep -o 'Add f[0-9]*' | head -1 | cut -c5-); echo Done.");
    world.vouchsafe(&["run", "../tasks", "--generator", "adder", "--jobs", "2"]).exits(0);
    world.sh(": > $NOTES/checks");
}

#[test]
fn a_plug_in_that_rejects_the_combination_stops_it() {
    let world = project();
    let gate = world.script(
        "gate",
        r#"if test -e one -a -e two; then o=iterate; else o=pass; fi
           printf '{"schema_version":"1.0","evaluator":{"id":"gate","version":"1"},"phase":"after_implement","outcome":"%s","findings":[]}' $o"#,
    );
    world.config(&format!("[plugins.gate]\ncommand = [{gate:?}]"));
    add_file(&world, "one");
    add_file(&world, "two");
    world.vouchsafe(&["land", "--passed"]).exits(1).says("Not landed: Task two").says("gate");
    assert_eq!(world.git(&["ls-files"]), "answer.txt\none");
}

#[test]
fn spoilers_cost_a_search_each_and_not_a_round_for_every_run() {
    const TASKS: usize = 12;
    let world = project();
    // Tasks 5 and 9 break the first contract.
    let others = |n| if n == 0 { " && test ! -f f5 && test ! -f f9" } else { "" };
    queue_of(&world, TASKS, |n| format!("echo >> $NOTES/checks; test -f f{n}{}", others(n)));
    world.vouchsafe(&["land", "--passed"]).exits(1).says("Not landed: Add f5").says("Not landed: Add f9");
    assert_eq!(world.sh("ls f* | wc -l").trim(), (TASKS - 2).to_string());
    let checks = world.note("checks").len();
    assert!((2 * TASKS - 4..=4 * TASKS).contains(&checks), "{checks} checks ran");
}

/// Each open journal takes two descriptors, so this is the limit of 1,024 with 1,000 runs, in small.
#[test]
fn open_files_do_not_grow_with_the_number_of_runs() {
    let (tasks, limit) =
        if std::env::var_os("VOUCHSAFE_TEST_LONG").is_some() { (1000, 1024) } else { (24, 48) };
    let world = project();
    queue_of(&world, tasks, |_| "ls f*".into());
    let land = world.command(&["land", "--passed"]);
    world.sh(&format!("ulimit -n {limit}; {:?} land --passed", land.get_program()));
    assert_eq!(world.sh("git ls-files 'f*' | wc -l").trim(), tasks.to_string());
}

#[test]
fn every_accepted_run_is_landed_or_named() {
    let world = project();
    let (replaced, latest) = (add_file(&world, "twice"), add_file(&world, "twice"));
    let [unwanted, damaged, tampered, _] =
        ["unwanted", "damaged", "tampered", "sound"].map(|it| add_file(&world, it));
    world.sh(&format!(
        "git branch -qD vouchsafe/unwanted; cd $VOUCHSAFE_HOME/runs
         echo '{{}}' >> {damaged}/journal.jsonl; echo >> {tampered}/bar.json"
    ));
    world
        .vouchsafe(&["land", "--passed"])
        .exits(1)
        .says(&format!("so not tried: Task twice ({replaced})"))
        .says(&format!(": Task twice ({latest})"))
        .says(&format!("still lands it): Task unwanted ({unwanted})"))
        .says(&format!("Not landed: A run that cannot be read ({damaged})"))
        .says("Not landed: Task tampered");
    assert_eq!(world.git(&["ls-files"]), "answer.txt\nsound\ntwice");

    world.vouchsafe(&["clean", &damaged, &tampered, "--unlanded", "--yes"]).exits(0);
    assert_eq!(world.git(&["for-each-ref", &format!("refs/vouchsafe/{damaged}")]), "");
    world.vouchsafe(&["land", "--passed"]).exits(0);
}

#[test]
fn work_does_not_land_without_its_dependency_whatever_became_of_that() {
    let walls = "$(grep -l '\"id\":\"walls\"' $VOUCHSAFE_HOME/runs/*/journal.jsonl)";
    for loss in [
        "git branch -qD vouchsafe/walls".into(),
        format!("echo x >> {walls}"),
        format!("rm -r $(dirname {walls})"),
    ] {
        let world = project();
        night(&world);
        world.sh(&loss);
        world.vouchsafe(&["land", "--passed"]).exits(1).says("Not landed: Task roof").says("has not landed");
        assert!(!world.repo().join("roof").exists(), "{loss}");

        world.sh("git checkout vouchsafe/roof -- walls; git commit -qm 'By hand'");
        world.vouchsafe(&["land", "--passed"]).says("Landed on main");
        assert!(world.repo().join("roof").exists(), "{loss}");
    }
}

#[test]
fn a_run_that_is_reopened_while_the_checks_run_does_not_land() {
    let world = project();
    let wait = "if test -f $NOTES/wait; then touch $NOTES/checking; while test -f $NOTES/wait -a ! -f more; do sleep 0.02; done; fi";
    pass(&world, "first", &format!("{wait}; test -f first"), "touch first");
    world.sh("touch $NOTES/wait");
    std::thread::scope(|scope| {
        let landing = scope.spawn(|| world.vouchsafe(&["land"]));
        vouchsafe_testkit::wait_until("the checks run", || world.notes().join("checking").exists());
        world.generator(&["touch more"]);
        let reopened = world.vouchsafe(&["resume", "--feedback", "More"]);
        world.sh("rm $NOTES/wait");
        reopened.exits(0);
        landing.join().unwrap().exits(1).says("was reopened while the checks ran");
    });
    assert_eq!(world.git(&["ls-files"]), "answer.txt");
}

#[test]
fn a_dependency_that_was_sent_back_lands_before_its_dependant() {
    let world = project();
    let walls = pass(&world, "walls", "grep brick walls", "echo brick > walls");
    world.sh("git switch -q --detach vouchsafe/walls");
    attempt(&world, "roof", "depends_on: [walls]", "grep brick walls && cat roof", "touch roof").exits(0);
    world.sh("git switch -q main; echo wood > walls");
    world.commit("Conflict");
    world.generator(&["echo 'brick and wood' > walls"]);
    world.vouchsafe(&["land", &walls, "--send-back"]).exits(1).says("PASS");
    world.vouchsafe(&["land", "--passed"]).exits(0);
    assert_eq!(world.git(&["log", "-2", "--format=%s"]), "Task roof\nTask walls");
}
