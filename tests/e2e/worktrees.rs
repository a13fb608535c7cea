//! Snapshots and checkouts, in repositories as people have them.

use std::fs;

use vouchsafe_testkit::{Ran, World};

use crate::answer::{self, CHECK, FIX, GUESS};

fn run_in(world: &World, folder: &str, check: &str) -> Ran {
    let args = ["run", "--task", "T", "--check", check, "--no-review", "--json", "--fresh"];
    Ran::of(world.command(&args).current_dir(world.root().join(folder)))
}

#[test]
fn nothing_that_the_agent_does_to_git_hides_an_edit() {
    let world = answer::project();
    world.write(".gitignore", "*.log\n");
    world.sh("echo kept > tracked.log; git add -f .; git commit -qm more");
    for turn in [
        "git update-index --assume-unchanged answer.txt; mkdir -p .git/info; echo new.txt > .git/info/exclude",
        "git checkout -q --orphan other; git rm -rq --cached .",
        "rm -rf .git",
    ] {
        world.generator(&[&format!("{turn}; {FIX}; echo new > new.txt; echo noise > debug.log")]);
        assert_eq!(
            answer::changed(&world, &answer::run(&world, &[]).exits(0)),
            ["answer.txt", "new.txt"],
            "{turn}"
        );
    }
}

#[test]
fn tool_caches_stay_out_and_their_look_alikes_do_not() {
    let world = answer::project();
    world.write("fixtures/node_modules/a.js", "");
    world.write(".gitignore", ".env\n");
    world.commit("Add a fixture");
    world.generator(&["mkdir -p __pycache__ node_modules/x target src/target env app
        touch __pycache__/a.pyc node_modules/x/i.js target/CACHEDIR.TAG target/bin env/pyvenv.cfg .DS_Store
        touch src/target/mod.rs fixtures/node_modules/b.js app/main.js app/.env; git -C app init -q; echo 42 > answer.txt"]);
    let expected = ["answer.txt", "app/main.js", "fixtures/node_modules/b.js", "src/target/mod.rs"];
    assert_eq!(answer::changed(&world, &answer::run(&world, &[]).exits(0)), expected);
}

#[test]
fn an_ignored_file_cannot_make_a_check_pass_and_the_correction_names_it() {
    let world = answer::project();
    world.write(".gitignore", "lib/\n");
    world.commit("Ignore");
    world.generator(&["mkdir lib; echo > lib/a; echo 42 > answer.txt", ": > .gitignore"]);
    assert_eq!(answer::run_checking(&world, "test -e lib/a", &[]).exits(0).json()["cycles"], 2);
    assert!(
        world.prompt(2).contains("git ignores them or they lie in a submodule: `lib`"),
        "{}",
        world.prompt(2)
    );
}

#[test]
fn each_check_starts_from_exactly_the_snapshot() {
    let world = answer::project();
    world.write(".gitignore", "dist/\n");
    world.commit("Ignore");
    world.generator(&[GUESS, FIX]);
    let untidy = "test -z \"$(git status --porcelain --ignored)\" && mkdir -p dist/ro && touch dist/ro/a b.pyc && chmod 500 dist/ro \
        && echo 42 > answer.txt";
    let ran = answer::run_checking(&world, untidy, &["--check", CHECK]).exits(0);
    assert_eq!(ran.json()["cycles"], 2);
    world.sh(&format!("chmod -R u+w {}", world.state().display()));
}

#[test]
fn odd_file_names_survive() {
    let world = answer::project();
    world.generator(&["for name in 'a b' -rf 'é日本' ':(glob)*' '$(x)' 'q\"uote' 'line\nbreak'; do echo x > \"./$name\"; done
        touch \"$(printf 'latin\\351')\" 2>/dev/null; echo 42 > answer.txt"]);
    let changed = answer::changed(&world, &answer::run(&world, &[]).exits(0));
    for name in ["a b", "-rf", "é日本", ":(glob)*", "$(x)", "q\"uote", "line\nbreak"] {
        assert!(changed.contains(&name.to_owned()), "{name} in {changed:?}");
    }
    let reverted = answer::run(&world, &["--allow", "answer.txt", "--max-cycles", "1"]).exits(1);
    assert_eq!(answer::changed(&world, &reverted), ["answer.txt"]);
}

#[test]
fn a_file_can_become_a_folder_and_a_folder_a_link() {
    let world = answer::project();
    world.sh("mkdir old; echo a > old/a; echo b > b; git add .; git commit -qm more");
    world.generator(&["mv old new; ln -s new old; rm b; mkdir b; echo c > b/c; echo 42 > answer.txt"]);
    answer::run_checking(&world, "test -L old -a -f old/a -a -f b/c", &[]).exits(0);
}

#[test]
fn it_starts_from_a_subfolder_a_linked_worktree_or_with_no_identity() {
    let world = answer::project();
    world.sh("mkdir sub; git worktree add -q ../linked -b side; cd ../linked; echo s > side.txt; git add .; git commit -qm side");
    world.generator(&["echo 42 > answer.txt; git commit -qam mine || exit"]);
    assert_eq!(
        world.git(&[
            "log",
            "-1",
            "--format=%an",
            &run_in(&world, "repo/sub", CHECK).exits(0).field("commit")
        ]),
        "Test"
    );
    fs::remove_file(world.home().join(".gitconfig")).unwrap();
    let linked = run_in(&world, "linked", "test -e side.txt").exits(0);
    assert_eq!(world.git(&["log", "-1", "--format=%an", &linked.field("commit")]), "vouchsafe");
}

#[test]
fn sparse_shallow_partial_and_other_kinds_of_repository_work() {
    let world = answer::project();
    world.write("far/away.txt", "far\n");
    world.commit("Second");
    world.sh("git tag -am one v1; git config uploadpack.allowFilter true; from=file://$PWD; cd ..
        git clone -q --depth 1 $from shallow; git clone -q --sparse $from sparse; git -C sparse sparse-checkout init --cone --sparse-index
        git clone -q --sparse --filter=blob:none $from partial; git clone -q $from split; git -C split update-index --split-index
        git clone -q -c core.autocrlf=input $from endings
        git init -q --object-format=sha256 sha; cp -R repo/answer.txt repo/far sha; cd sha; git add .; git commit -qm x; git tag -am one v1");
    world
        .generator(&["git log > /dev/null && test -z \"$(git status --porcelain)\" && echo 42 > answer.txt"]);
    for folder in ["shallow", "sparse", "partial", "split", "endings", "sha"] {
        let ran =
            run_in(&world, folder, &format!("{CHECK} && test -e far/away.txt && git describe")).exits(0);
        assert_eq!(
            world.sh(&format!("git -C ../{folder} diff --name-only HEAD {}", ran.field("branch"))),
            "answer.txt"
        );
    }
    world.sh("echo 42 > ../sparse/answer.txt");
    let verify = ["verify", "--base", "HEAD", "--check", "test -e far/away.txt", "--check", CHECK];
    Ran::of(world.command(&verify).current_dir(world.root().join("sparse"))).exits(0);
}

#[test]
fn clean_and_smudge_filters_apply() {
    let world = answer::project();
    world.sh("git config filter.rot.clean 'tr a-y b-z'; git config filter.rot.smudge 'tr b-z a-y'
        echo '*.rot filter=rot' > .gitattributes; echo abc > a.rot; git add .; git commit -qm filtered");
    world.generator(&["grep -q abc a.rot && test -z \"$(git status --porcelain)\" && echo def > a.rot"]);
    let ran = answer::run_checking(&world, "grep -q def a.rot", &[]).exits(0);
    assert_eq!(world.git(&["show", &format!("{}:a.rot", ran.field("commit"))]), "efg");
}

#[test]
#[ignore = "needs git-lfs: see .ci/install"]
fn lfs_files_are_real_in_worktrees_and_pointers_in_commits() {
    let world = answer::project().with_tools();
    world.sh(
        "git lfs install --local; git lfs track '*.bin'; echo old > a.bin; git add .; git commit -qm lfs",
    );
    world.generator(&["grep -q old a.bin && echo new > b.bin && git add . && git commit -qm mine"]);
    let branch =
        answer::run_checking(&world, "grep -q old a.bin && grep -q new b.bin", &[]).exits(0).field("branch");
    assert!(world.git(&["show", &format!("{branch}:b.bin")]).contains("oid sha256:"));
    assert_eq!(world.sh(&format!("git switch -q {branch}; cat b.bin")), "new");
}

#[test]
fn submodules_are_filled_and_work_inside_them_is_not_lost_silently() {
    let world = answer::project();
    world.sh("git config --global protocol.file.allow always
        for name in inner outer; do git init -q ../$name; echo $name > ../$name/name; git -C ../$name add .; git -C ../$name commit -qm x; done
        git -C ../outer submodule -q add ../inner inner; git -C ../outer commit -qm inner
        git submodule -q add ../outer vendor/outer; git submodule -q update --init --recursive; git commit -qm outer");
    world.generator(&["grep -q inner vendor/outer/inner/name && echo 42 > answer.txt"]);
    let ran = answer::run_checking(&world, "grep -q inner vendor/outer/inner/name", &[]).exits(0);
    assert_eq!(answer::changed(&world, &ran), ["answer.txt"]);

    world.generator(&["echo 42 > vendor/outer/name", "git -C vendor/outer commit -qam mine"]);
    answer::run_checking(&world, "grep -q 42 vendor/outer/name", &["--max-cycles", "2"])
        .exits(1)
        .finds("submodule-commit");
    assert!(world.prompt(2).contains("`vendor/outer/name`"));
    assert_eq!(world.git(&["status", "--porcelain"]), "");
}
