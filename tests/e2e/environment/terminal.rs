//! Shell syntax, pipes, branches, variables and files, as the user's own checkout has them.

use std::fs;

use vouchsafe_testkit::Ran;

use super::verify;
use crate::answer::{self, CHECK, FIX};

#[test]
fn bash_syntax_works_and_only_a_pass_through_keeps_the_status_before_it() {
    let mut world = answer::project();
    world.set_env("CI", "true");
    let passing = [
        "[[ $CI == true ]] && diff <(echo 41) answer.txt",
        "yes | head -1 && yes | grep -q y",
        "{ echo usage; false; } | grep -q usage",
        "yes | head -1 | tee log",
        "yes | grep -q y || echo no | tail",
    ];
    let flags: Vec<_> = passing.iter().flat_map(|check| ["--check", check]).collect();
    verify(&world, "true | tail", &flags).exits(0);
    let flags =
        ["--check", "(cd . && false | tee log | cat) > out", "--check", "true | grep -q . || false | tail"];
    let ran = verify(&world, "sh -c 'exit 7' 2>&1 | tail -20 && true", &flags).exits(1).says("exited 7");
    ran.finds("check-failed:A2").finds("check-failed:A3");
}

#[test]
fn without_bash_commands_run_in_sh() {
    let world = answer::project();
    fs::remove_file(world.root().join("bin/bash")).unwrap();
    verify(&world, "echo 41 | tail -1 | cmp - answer.txt", &[]).exits(0);
}

#[test]
fn a_branch_that_has_moved_on_stands_at_the_merge_base() {
    let world = answer::project();
    let fork = world.git(&["rev-parse", "HEAD"]);
    world.write("solution", "42");
    world.commit("Move on");
    world.sh("git update-ref refs/remotes/origin/main main; git branch release; git branch other; git checkout -qb work HEAD~");
    world.generator(&[FIX]);
    let check = format!(
        "test $(git diff --name-only origin/main...HEAD) = answer.txt && test $(git rev-parse release) = {fork} \
         && ! git log --all --oneline | grep Move"
    );
    answer::run_checking(&world, &check, &[]).exits(0);
}

#[test]
fn a_check_that_means_something_else_here_is_named() {
    let world = answer::project();
    world.write("pkg/api/notes", "spaces at the end  \n");
    let mut command = world.command(&["verify", "--base", "HEAD", "--json", "--check", "git diff --check"]);
    let ran = Ran::of(command.current_dir(world.repo().join("pkg/api"))).exits(0).finds("blind-check:A1");
    ran.says("warning: A1 cannot see the change").says("`cd pkg/api && git diff --check`");
    world.write("task.md", "# Task\n## Acceptance criteria\n- `git diff --quiet`\n- `npm test | head`\n");
    world.vouchsafe(&["check", "task.md"]).says("A1 cannot see the change").says("`head` hides a failure");
}

#[test]
fn old_crlf_files_and_excluded_files_are_not_the_agents_work() {
    let world = answer::project();
    for (name, text) in [
        ("old one.bat", "a\r\nb\r\n"),
        ("mixed.cmd", "a\r\nb\n"),
        ("edited.bat", "a\r\n"),
        ("unix.md", "a\r\n"),
    ] {
        world.write(name, text);
    }
    world.commit("Add files with CRLF");
    world.write(".gitattributes", "*.bat text eol=crlf\n*.cmd text eol=crlf\n*.md text\n");
    world.sh("git add .gitattributes; git commit -qm Attributes; mkdir -p .git/info; echo .notes/ >> .git/info/exclude");
    world.generator(&["touch *.bat *.cmd; echo b >> edited.bat; echo a > unix.md; mkdir .notes; touch .notes/a; echo 42 > answer.txt"]);
    let ran =
        answer::run_checking(&world, &format!("{CHECK} && git diff --exit-code -- '*.bat'"), &[]).exits(0);
    assert_eq!(answer::changed(&world, &ran), ["answer.txt", "edited.bat", "unix.md"]);
}
