//! What one command wrote never changes another's result.

use super::{RUN, Started, task};
use crate::answer::{self, CHECK, FIX, GUESS};

const INSTALL: &str = "echo >> $NOTES/installs; mkdir -p deps/a deps/b; echo 1 > deps/a/lib; echo 2 > deps/b/lib; \
    echo 3 > deps/tool; ln -s a deps/link";
const IS_FRESH: &str = "test \"$(find deps | sort | xargs)\" = 'deps deps/a deps/a/lib deps/b deps/b/lib deps/link deps/tool' \
    && test \"$(cat deps/link/lib deps/b/lib deps/tool | xargs)\" = '1 2 3' && test ! -x deps/tool";
/// The edit keeps the file's size and its time.
const SPOIL: &str = "cp -p deps/a/lib old; echo 9 > deps/a/lib; touch -r old deps/a/lib; rm -r deps/b deps/link; \
    chmod +x deps/tool; mkdir deps/new; touch deps/new/x deps/a/x";

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn new_changed_and_deleted_files_in_set_ups_folders_are_undone_without_installing_again() {
    let world = answer::project();
    world.config(&format!("[project]\nsetup = ['{INSTALL}']"));
    world.generator(&[GUESS, FIX]);
    let check = format!("{IS_FRESH} || echo spoiled >> $NOTES/spoiled; {SPOIL}");
    let ran = answer::run_checking(&world, &check, &["--check", &format!("{check}; {CHECK}")]).exits(0);
    assert_eq!((&ran.json()["cycles"], world.note("spoiled").as_str()), (&2.into(), ""));
    assert_eq!(world.note("installs").lines().count(), 2, "one for the generator, and one for the checks");
}

#[test]
fn a_later_set_up_command_does_not_find_its_own_stale_output() {
    let world = answer::project();
    world.write(".gitignore", "obj\n");
    world.write("src/helper.c", "");
    world.write("src/main.c", "");
    world.commit("Add sources");
    world.config("[project]\nsetup = ['mkdir -p obj', 'cp src/*.c obj # compile']");
    world.generator(&["rm src/helper.c"]);
    answer::run_checking(&world, "test -e obj/helper.c", &["--max-cycles", "1"]).exits(1);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn home_holds_what_set_up_put_there_and_nothing_that_a_check_did() {
    let world = answer::project();
    world.generator(&[FIX]);
    let check = "test ! -e ~/mark -a ! -e $TMPDIR/mark && ! git config a.b && touch ~/mark $TMPDIR/mark && git config --global a.b c";
    answer::run_checking(&world, check, &["--check", &format!("{check} && {CHECK}")]).exits(0);
    world.config("[project]\nsetup = ['echo 1 > ~/installed']");
    let check = "grep 1 ~/installed && echo 2 > ~/installed";
    answer::run_checking(&world, check, &["--check", &format!("{check} && {CHECK}")]).exits(0);
}

#[test]
fn only_what_cargo_validates_stays_in_its_folder() {
    let world = answer::project();
    world.generator(&[FIX]);
    let build = "mkdir -p target/debug/deps target/debug/.fingerprint target/tmp; echo cargo > target/CACHEDIR.TAG; \
        touch target/debug/deps/a.rlib target/debug/app target/tmp/db target/mark";
    let look =
        "test \"$(find target -type f | sort | xargs)\" = 'target/CACHEDIR.TAG target/debug/deps/a.rlib'";
    answer::run_checking(&world, build, &["--check", look]).exits(0);
}

#[test]
fn locked_folders_pipes_and_repositories_that_a_check_leaves_are_cleaned_up() {
    let world = answer::project();
    world.write("src/deep/a.txt", "a\n");
    world.commit("Add a folder");
    world.config("[project]\nsetup = ['mkdir -p deps/x; touch deps/x/lib']");
    world.generator(&[FIX]);
    let check = "test ! -e src/.git -a ! -e src/.gitignore && grep -x a src/deep/a.txt && git init -q src && mkfifo src/.gitignore \
        && echo b > src/deep/a.txt && touch src/deep/new deps/x/new $TMPDIR/new && chmod 400 src/deep/a.txt \
        && chmod 0 src/deep deps/x $TMPDIR && chmod 500 deps src .git .";
    let ran = world
        .vouchsafe_unprivileged(&[RUN, &["--check", check, "--check", &format!("true; {check}")]].concat());
    assert_eq!(ran.exits(0).json()["cycles"], 1);
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn a_warm_worktree_gives_the_next_task_what_set_up_made_and_no_more() {
    let world = answer::project();
    world.write(".gitignore", "deps\n");
    world.commit("Ignore");
    let look =
        format!("{IS_FRESH} && test ! -e ~/mark || echo spoiled >> $NOTES/spoiled; {SPOIL}; touch ~/mark");
    world.generator(&[&format!("{look}; {FIX}")]);
    world.config(&format!("[project]\nsetup = ['{INSTALL}']"));
    ["a", "b"].iter().for_each(|name| task(&world, name, "", &format!("{look}; {CHECK}")));
    world.vouchsafe(&["run", "tasks", "--jobs", "1"]).exits(0);
    assert_eq!((world.note("spoiled").as_str(), world.note("installs").lines().count()), ("", 2));
}

#[test]
#[cfg(target_os = "linux")]
fn tasks_that_each_build_anew_share_one_install() {
    let world = answer::project();
    world.config(&format!("[project]\nsetup = ['{INSTALL}', 'cp answer.txt deps/built # build']"));
    world.generator(&["echo $VOUCHSAFE_RUN > answer.txt"]);
    // A rejected commit never reaches the user's repository, so the next task cannot compare with it.
    let check = "cmp answer.txt deps/built || echo stale >> $NOTES/stale; false";
    ["a", "b", "c"].iter().for_each(|name| task(&world, name, "max_cycles: 1", check));
    world.vouchsafe(&["run", "tasks", "--jobs", "1"]).exits(1);
    assert_eq!((world.note("stale").as_str(), world.note("installs").lines().count()), ("", 2));
}

#[test]
fn set_ups_output_beside_a_copied_file_is_there_for_every_command() {
    let world = answer::project();
    world.write("data/key", "k\n");
    world.config("[project]\ncopy = ['data/key']\nsetup = ['cp data/key data/derived']");
    world.generator(&[FIX]);
    let ran = answer::run_checking(&world, CHECK, &["--check", "cat data/key data/derived"]).exits(0);
    assert_eq!(answer::changed(&world, &ran), ["answer.txt"]);
}

#[test]
fn a_set_up_that_is_stopped_leaves_the_generators_files_as_they_were() {
    let world = answer::project();
    let halfway = "echo rewritten > answer.txt; touch deps/half; echo yes > $NOTES/begun; sleep 600";
    world.config(&format!(
        "[project]\nsetup = ['mkdir -p deps; if [ -e deps/mine -a -e $TMPDIR/turn ]; then {halfway}; fi # build']"
    ));
    world.generator(&[
        "echo 1 > answer.txt; touch deps/mine $TMPDIR/turn",
        "cp answer.txt $NOTES/found; echo 42 > answer.txt",
    ]);
    let started = Started::until(&world, world.command(RUN), "begun");
    started.signal(&world, "TERM");
    started.finish().exits(130);
    let ran = world.vouchsafe(&["resume", "--json"]).exits(0);
    assert_eq!(world.note("found"), "1\n");
    assert_eq!(answer::changed(&world, &ran), ["answer.txt", "deps/mine"]);
}

#[test]
#[ignore = "needs user namespaces"]
fn at_the_limits_of_inotify_set_up_runs_again_for_every_commit() {
    for limit in ["max_inotify_instances", "max_inotify_watches"] {
        let world = answer::project();
        world.write("install.sh", "cp answer.txt client\n");
        world.commit("Generate a client");
        world.config("[project]\nsetup = ['sh install.sh']");
        world.generator(&[FIX]);
        // The limit is that of the new namespace alone.
        let prelude = format!("echo 0 > /proc/sys/user/{limit}");
        let args = [RUN, &["--check", "grep -x 42 client"]].concat();
        vouchsafe_testkit::Ran::of(&mut super::after(&world, &["/usr/bin/unshare", "-Ur"], &prelude, &args))
            .exits(0);
    }
}
