//! Tools that trust a project by its path, or that live in the user's shell.

use vouchsafe_testkit::World;

use super::verify;
use crate::answer::{self, CHECK, FIX};

#[test]
fn a_worktree_has_the_users_version_files_search_paths_and_nvm() {
    let mut world = answer::project();
    world.write(".gitignore", ".nvmrc\n");
    world.sh("mkdir bin; printf '#!/bin/sh\\ncat \"${0%%/*}/../answer.txt\"' > bin/own; chmod +x bin/own");
    world.commit("Add a tool");
    world.write(".nvmrc", "20");
    world.write("../.tool-versions", "nodejs 22");
    world.write(
        "../home/.nvm/nvm.sh",
        "nvm() { test \"$1\" = use && VERSION=$(cat .nvmrc || cat ../.nvmrc); }",
    );
    world.set_env("PATH", format!("{}:{}", world.repo().join("bin").display(), world.var("PATH").display()));
    world.set_env("LD_LIBRARY_PATH", world.repo().join("bin"));
    world.set_env("DIRENV_DIFF", "every variable of the shell, encoded");
    world.write("answer.txt", "42\n");
    let flags = [
        "--check",
        "own | grep 42",
        "--check",
        "grep 22 ../.tool-versions && test -z \"$DIRENV_DIFF$LD_LIBRARY_PATH\"",
    ];
    verify(&world, "nvm use && test $VERSION = 20", &flags).exits(0);
}

#[test]
fn the_work_has_no_say_in_how_its_evaluator_starts() {
    let mut world = answer::project();
    world.set_env("PYTHONPATH", world.repo());
    world
        .evaluator("echo \"$PYTHONPATH,$MISE_TRUSTED_CONFIG_PATHS,$MISE_IGNORED_CONFIG_PATHS\" > $NOTES/env");
    world.write("answer.txt", "42\n");
    verify(&world, "test \"${PYTHONPATH##*:}\" -ef .", &[]).exits(3);
    assert!(world.note("env").starts_with(",,/"), "{}", world.note("env"));
}

/// Runs `command` before the check, and in the generator's worktree, where no `CI` makes mise trust everything.
fn works_everywhere(world: &World, command: &str) {
    world.generator(&[&format!("({command}) >&2 || exit 1; {FIX}")]);
    let ran = answer::run_checking(world, &format!("{command} && {CHECK}"), &["--max-cycles", "1"]).exits(0);
    assert!(!world.vouchsafe(&["logs"]).stdout.contains("ermission denied"), "{ran}");
}

#[test]
#[ignore = "needs mise and direnv: see .ci/install"]
fn mise_and_direnv_trust_a_worktree_with_and_without_the_sandbox() {
    for mode in ["auto", "off"] {
        let mut world = answer::project().with_tools();
        world.config(&format!("[sandbox]\nmode = \"{mode}\""));
        world.set_env("MISE_OFFLINE", "1");
        world.write(
            "mise.toml",
            "[env]\nWANT = \"7\"\n[tools]\nshfmt = \"1.0.0\"\n[tasks.want]\nrun = \"test $WANT = 7\"\n",
        );
        world.write(".envrc", "greet\nexport WANT=8\n");
        world.write("../home/.config/direnv/direnvrc", "greet() { export GREETING=hello; }\n");
        world.commit("Use mise and direnv");
        world.sh("mkdir -p ../tool/bin; printf '#!/bin/sh\\necho pinned' > ../tool/bin/shfmt; chmod +x ../tool/bin/shfmt
            mise trust; mise link shfmt@1.0.0 ../tool; mise reshim; direnv allow");
        let shims = world.home().join(".local/share/mise/shims");
        world.set_env("PATH", format!("{}:{}", shims.display(), world.var("PATH").display()));
        let trusted = || world.sh("ls ~/.local/share/direnv/allow ~/.local/state/mise/trusted-configs");
        let before = trusted();
        works_everywhere(
            &world,
            "mise install && mise run want && shfmt | grep pinned && direnv exec . sh -c 'test $GREETING$WANT = hello8'",
        );
        assert_eq!(trusted(), before);
    }
}
