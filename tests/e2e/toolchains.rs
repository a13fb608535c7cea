//! A project changes and extends the toolchains, and a run keeps those that it started with.

use std::fs;

use crate::answer::{self, FIX, GUESS};

const ZIG: &str = ".vouchsafe/config/toolchains/zig.toml";

#[test]
fn one_file_teaches_init_and_the_checks_a_toolchain() {
    let world = answer::project();
    world.write("build.zig", "");
    world.write(
        ZIG,
        "\u{feff}manifests = [{ name = 'deps.json', format = 'json', lockfiles = ['deps.lock'] }]\r\n\
         init.rules = [{ files = ['build.zig'], test = ['zig build test'] }]\r\n\
         check_env = { ZIG_CACHE = 'off' }\r\n",
    );
    world.commit("Use Zig");
    world.generator(&[r#"echo '{"dependencies": {"zap": "1"}}' > deps.json; echo zap > deps.lock"#]);
    let check = "test -f deps.lock && test $ZIG_CACHE = off";
    answer::run_checking(&world, check, &["--allow", "deps.json"]).exits(0).finds("new-dependency");
    world.vouchsafe(&["init", "--no-try"]).exits(0).says("zig build test");
}

#[test]
fn a_run_keeps_the_toolchains_that_it_started_with() {
    let world = answer::project();
    world.write(ZIG, "check_env = { WANTED = '42' }");
    world.commit("Use Zig");
    world.generator(&[GUESS, FIX]);
    answer::run_checking(&world, "grep -qx $WANTED answer.txt", &["--max-cycles", "1"]).exits(1);
    world.write(ZIG, "check_env = { WANTED = 'another' }");
    world.vouchsafe(&["resume", "--add-cycles", "1"]).exits(0);
}

#[test]
fn a_mistake_in_a_toolchain_is_refused_before_anything_starts() {
    let world = answer::project();
    world.generator(&[FIX]);
    world.write(ZIG, "[commands]\ntest = ['zig test']");
    answer::run(&world, &[]).exits(2).says("zig.toml").says("did you mean `tests`?");
    fs::remove_file(world.repo().join(ZIG)).unwrap();
    world.write(".vouchsafe/config/toolchains/rust.toml", "[home]\ncredentials = []");
    answer::run(&world, &[]).exits(2).says("cannot change `[home]`");
    assert_eq!(world.turns(), 0);
}
