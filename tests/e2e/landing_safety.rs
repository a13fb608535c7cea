//! `land` changes the checkout wholly or not at all, whatever goes wrong on the way.

use std::path::PathBuf;

use vouchsafe_testkit::{World, wait_until};

use crate::{answer::project, tasks::pass};

/// The branch, the index, every file with its contents, and what lies in the git directory.
fn picture(world: &World) -> String {
    world.sh(
        "git rev-parse main; git ls-files --stage; git status --porcelain --ignored; ls .git | grep -v ORIG_HEAD
         find . -name .git -prune -o -print | sort; find . -name .git -prune -o -type f -print | sort | xargs cat",
    )
}

/// A run that edits, deletes and adds files, turns a file into a folder, and turns a folder into a file.
fn world_with_work() -> World {
    let world = project();
    world.sh("mkdir z was-folder; for f in a gone z/b was-file was-folder/f; do echo old > $f; done");
    world.commit("More files");
    let turn = "echo new > a; rm -r gone was-file was-folder; echo new > z/b; mkdir -p was-file n/e
                echo new > was-file/f; echo new > was-folder; echo new > n/e/w; chmod +x n/e/w; ln -s a link";
    pass(&world, "work", "test -f n/e/w", turn);
    world
}

#[track_caller]
fn assert_landed(world: &World) {
    assert_eq!(world.git(&["status", "--porcelain", "--ignored"]), "");
    assert_eq!(world.sh("git diff --stat vouchsafe/work; ls .git | grep -e lock -e vouchsafe || true"), "");
    assert_eq!(world.sh("cat link z/b was-file/f was-folder; test -x n/e/w"), "new\nnew\nnew\nnew");
}

/// Puts a git on the PATH that runs `script` in place of moving `main`, once. `$GIT` is the real one.
pub fn intercept_git(world: &World, pattern: &str, script: &str) {
    let real = PathBuf::from(world.sh("readlink -f $(command -v git)"));
    let notes = world.notes();
    let body = format!(
        "GIT={real:?}\ncase \"$*\" in {pattern}) if mkdir {notes:?}/intercepted 2>/dev/null; then\n{script}\nfi;; esac\n\
         exec $GIT \"$@\""
    );
    world.link("git", &world.script("git", &body));
}

const MOVING_MAIN: &str = "*update-ref*refs/heads/main*";

#[test]
fn a_file_that_cannot_be_written_changes_nothing() {
    let world = world_with_work();
    // The filter fails only for the user's own checkout, as a full disk does for the last of several files.
    let filter = r#"case "$PWD" in */state/*) cat;; *) false;; esac"#;
    world.git(&["config", "filter.full.smudge", filter]);
    world.sh("git config filter.full.clean cat; git config filter.full.required true");
    world.write(".git/info/attributes", "z/b filter=full\n");
    let before = picture(&world);
    world.vouchsafe(&["land"]).exits(1).says("Not landed").says("z/b");
    assert_eq!(picture(&world), before);

    world.sh("rm .git/info/attributes");
    world.vouchsafe(&["land"]).exits(0);
    assert_landed(&world);
    assert_eq!(world.git(&["diff-files"]), "", "the index knows the new files' times");
}

#[test]
fn a_branch_that_cannot_be_moved_gets_its_files_back() {
    let world = world_with_work();
    intercept_git(&world, MOVING_MAIN, "echo 'fatal: No space left on device' >&2; exit 128");
    let before = picture(&world);
    world.vouchsafe(&["land"]).exits(1).says("No space left");
    assert_eq!(picture(&world), before);
}

#[test]
fn an_ignored_file_in_a_folder_that_would_become_a_file_is_kept() {
    let world = world_with_work();
    world.write(".git/info/exclude", "mine\n");
    world.write("was-folder/mine", "precious\n");
    let before = picture(&world);
    world.vouchsafe(&["land"]).exits(1).says("was-folder");
    assert_eq!(picture(&world), before);
}

#[test]
fn the_swap_is_finished_although_land_is_killed() {
    let world = world_with_work();
    intercept_git(&world, MOVING_MAIN, "until test -f $NOTES/killed; do sleep 0.02; done");
    world.commit("Meanwhile");
    let mut landing = world.command(&["land"]).spawn().unwrap();
    wait_until("the files are swapped", || world.notes().join("intercepted").exists());
    landing.kill().and_then(|()| landing.wait()).unwrap();
    world.sh("touch $NOTES/killed");
    wait_until("the helper is done", || !world.repo().join(".git/vouchsafe-landing").exists());
    assert_landed(&world);

    // The journal was never told, and the branch has moved on in the same lines.
    world.write("a", "newer\n");
    world.commit("Later");
    world.vouchsafe(&["land", "--passed"]).exits(0).says("Already on main");
}

#[test]
fn a_swap_that_a_crash_cut_short_is_undone_or_finished_by_the_next_land() {
    for (before_the_crash, result) in [("true", "Landed on main"), ("$GIT \"$@\"", "Already on main")] {
        let world = world_with_work();
        // The helper is git's parent, and `land` is the helper's.
        let crash = format!("{before_the_crash}; kill -9 $(ps -o ppid= -p $PPID) $PPID; exit 1");
        intercept_git(&world, MOVING_MAIN, &crash);
        assert_eq!(world.command(&["land"]).status().unwrap().code(), None);
        assert_ne!(world.git(&["status", "--porcelain"]), "");
        world.vouchsafe(&["land"]).exits(0).says(result);
        assert_landed(&world);
    }
}

#[test]
fn a_sparse_checkout_gets_only_its_own_files() {
    let world = world_with_work();
    world.sh("git sparse-checkout init --cone; git sparse-checkout set n");
    world.vouchsafe(&["land"]).exits(0);
    assert_eq!(
        world.sh("git status --porcelain; cat a n/e/w; git show HEAD:z/b; test ! -e z"),
        "new\nnew\nnew"
    );
}

#[test]
fn an_edit_that_git_was_told_to_overlook_is_kept() {
    let world = world_with_work();
    world.sh("git update-index --assume-unchanged a; echo mine! > a");
    world.vouchsafe(&["land"]).exits(1);
    assert_eq!(world.sh("cat a z/b"), "mine!\nold");
}

#[test]
fn a_filter_that_is_named_by_a_relative_path_writes_the_landed_files() {
    let world = project();
    world.write("rot.sh", "tr a-z n-za-m\n");
    world.write(".gitattributes", "*.rot filter=rot\n");
    world.commit("Add a filter");
    world.sh("git config filter.rot.smudge 'sh rot.sh'; git config filter.rot.clean 'sh rot.sh'");
    pass(&world, "work", "grep -qx abc z.rot", "echo abc > z.rot");
    world.vouchsafe(&["land"]).exits(0);
    assert_eq!(world.sh("cat z.rot; git show main:z.rot; git status --porcelain"), "abc\nnop");
}
