//! The machines that people have: their git, their file systems and their home folder.

use std::path::Path;

use vouchsafe_testkit::{Ran, World};

use crate::answer::{CHECK, FIX, project, run};

/// Runs vouchsafe with no `VOUCHSAFE_HOME`.
fn by_default(world: &World, args: &[&str]) -> Ran {
    Ran::of(world.command(args).env_remove("VOUCHSAFE_HOME"))
}

#[test]
fn worktrees_have_no_dot_folder_above_them() {
    let world = project();
    world.write_home("vouchsafe-work/other/file", "the work of another run");
    world.generator(&[&format!("{FIX}; pwd -P > $NOTES/folder; cat $PWD/../../other/file > $NOTES/spied")]);
    let check = format!("! pwd -P | grep '/[.]' && {CHECK}");
    by_default(&world, &["run", "--task", "Find the answer", "--check", &check, "--no-review"]).exits(0);
    assert!(Path::new(world.note("folder").trim()).starts_with(world.home().join("vouchsafe-work")));
    assert!(world.home().join(".local/state/vouchsafe/runs").is_dir());
    if cfg!(target_os = "linux") {
        assert_eq!(world.note("spied"), "", "the sandbox hides other worktrees there too");
    }
}

#[test]
fn worktrees_in_the_old_place_resume_there_and_clean_frees_both_places() {
    let mut world = project();
    let (old, new) = (world.home().join(".local/state/vouchsafe"), world.home().join("vouchsafe-work"));
    world.write(".gitignore", "ignored\n");
    world.commit("Ignore a file");
    world.generator(&["touch ignored; echo 40 > answer.txt", &format!("test -f ignored && {FIX}")]);
    // This is the layout of 0.1.0, which kept the worktrees in the store.
    world.set_env("VOUCHSAFE_HOME", &old);
    run(&world, &["--max-cycles", "1"]).exits(1);
    by_default(&world, &["resume", "--add-cycles", "1"]).exits(0);

    for title in ["Left in the old place", "Left in the new place"] {
        let args = ["run", "--task", title, "--check", CHECK, "--no-review", "--max-cycles", "1"];
        if title.contains("old") { world.vouchsafe(&args) } else { by_default(&world, &args) }.exits(1);
    }
    let left = || [old.join("work"), new.clone()].map(|root| vouchsafe_host::files::entries(&root).len());
    assert_eq!(left(), [2, 2], "a run and the pool in each");
    by_default(&world, &["clean", "--yes", "--unlanded"]).exits(0);
    assert_eq!(left(), [0, 0]);
}

#[test]
fn a_git_that_is_too_old_is_refused_before_anything_starts() {
    let world = project();
    world.generator(&[FIX]);
    let real = world.root().join("bin/git").canonicalize().unwrap();
    let script =
        format!("case \"$*\" in *--version) echo git version 2.30.2;; *) exec {real:?} \"$@\";; esac");
    world.link("git", &world.script("git", &script));
    run(&world, &[]).exits(2).says("git version 2.30.2 is too old").says("install git 2.34 or newer");
    world.vouchsafe(&["doctor"]).exits(1).says("2.30.2 is too old");
    assert_eq!(world.turns(), 0);
}

#[test]
fn a_repository_on_a_windows_drive_does_not_limit_the_worktrees() {
    let world = project();
    world.sh(
        "git config core.ignorecase true; git config core.filemode false; git config core.symlinks false",
    );
    world.write("Util.js", "util\n");
    world.commit("Add a file");
    world.generator(&[&format!("mv Util.js util.js; echo true > run.sh; chmod +x run.sh; {FIX}")]);
    let commit = run(&world, &[]).exits(0).field("commit");
    assert_eq!(world.git(&["ls-tree", "--name-only", &commit]), "answer.txt\nrun.sh\nutil.js");
    assert!(world.git(&["ls-tree", &commit, "run.sh"]).starts_with("100755"));
}

#[test]
#[ignore = "needs root"]
fn a_checkout_of_another_user_works_once_git_is_told_to_trust_it() {
    let world = project();
    world.generator(&[&format!("git status && {FIX}")]);
    Ran::of(world.program("chown").args(["-R", "65534"]).arg(world.repo())).exits(0);
    run(&world, &[]).exits(2).says("git config --global --add safe.directory");
    world.git(&["config", "--global", "safe.directory", &world.repo().to_string_lossy()]);
    run(&world, &[]).exits(0);
    world.vouchsafe(&["land"]).exits(0);
}
