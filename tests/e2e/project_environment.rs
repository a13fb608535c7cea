//! `[project]`: set-up, copied files, variables, and what children must not inherit.

use std::{collections::BTreeSet, ffi::OsString, process::Stdio};

use vouchsafe_testkit::{Ran, World};

use crate::answer::{self, CHECK, FIX, GUESS};

#[test]
fn setup_runs_again_only_for_a_changed_manifest() {
    let world = answer::project();
    world.write("package.json", "{}");
    world.commit("Add a manifest");
    world.config("[project]\nsetup = ['mkdir deps; cp package.json deps/; echo rewritten | tee -a *.txt; echo $VOUCHSAFE_SLOT >> \"$NOTES/setups\"']");
    world.generator(&[GUESS, "test -d deps && wc -l < \"$NOTES/setups\" > \"$NOTES/before\"; echo '{\"a\": 1}' > package.json; echo 42 > answer.txt"]);
    let ran =
        answer::run_checking(&world, &format!("{CHECK} && cmp package.json deps/package.json"), &[]).exits(0);
    assert_eq!((world.note("before").trim(), world.note("setups").lines().count()), ("2", 3));
    assert_eq!(answer::changed(&world, &ran), ["answer.txt", "package.json"]);
}

#[test]
fn what_setup_builds_from_source_is_never_stale() {
    let world = answer::project();
    world.config("[project]\nsetup = ['echo >> \"$NOTES/installs\"', 'mkdir -p dist; cp *.txt dist/']");
    world.generator(&[FIX]);
    answer::run_checking(&world, "grep -q 42 dist/answer.txt", &[]).exits(0);
    assert_eq!(world.note("installs").lines().count(), 2);
    answer::run_checking(&world, "grep -q 41 dist/answer.txt", &[]).exits(1);
}

#[test]
fn a_setup_that_only_the_candidate_breaks_is_a_defect() {
    let world = answer::project();
    world.config("[project]\nsetup = ['! grep -s nonsense requirements.txt']");
    world.generator(&["echo nonsense > requirements.txt; echo 42 > answer.txt", "rm requirements.txt"]);
    answer::run(&world, &[]).exits(0);
    assert!(world.prompt(2).contains("It worked on the base"), "{}", world.prompt(2));
}

#[test]
fn copied_files_reach_every_worktree_and_no_snapshot_or_prompt() {
    let world = answer::project();
    world.write(".env", "API_TOKEN=s3cret-value-123\nDB=postgres://me:pa55word-9@db.example.com/x\n");
    world.config("[project]\ncopy = ['.env']");
    world.generator(&["test -e .env && echo 1 > answer.txt", FIX]);
    let ran = answer::run_checking(&world, &format!("cat .env && {CHECK}"), &[])
        .exits(0)
        .says("db.example.com (.env)");
    assert_eq!(answer::changed(&world, &ran), ["answer.txt"]);
    assert!(!world.prompt(2).contains("s3cret") && !ran.stderr.contains("pa55word"));
    assert!(!answer::run(&world, &[]).exits(0).stderr.contains("db.example.com"), "shown once");
}

#[test]
fn children_get_the_projects_variables_and_not_the_users_build_settings() {
    let mut world = answer::project();
    let (venv, inside) = (world.home().join("venv"), world.repo().join("node_modules/.bin"));
    let path: Vec<OsString> =
        vec![venv.join("bin").into(), inside.into(), ".".into(), world.var("PATH").clone()];
    world.set_env("PATH", std::env::join_paths(path).unwrap());
    world.set_env("VIRTUAL_ENV", &venv);
    world.set_env("PYTHONPATH", world.repo());
    world.set_env("CARGO_TARGET_DIR", world.root().join("shared-target"));
    world.set_env("SOME_API_KEY", "k3y-of-the-agent");
    world.config("[project]\nenv = { DATABASE = 'test_${VOUCHSAFE_SLOT}' }");
    world.generator(&["env > \"$NOTES/generator\"; echo 42 > answer.txt"]);
    answer::run_checking(&world, "env > \"$NOTES/check\"", &[]).exits(0);

    let value = |note: &str, name: &str| {
        world.note(note).lines().find_map(|line| line.strip_prefix(&format!("{name}=")).map(str::to_owned))
    };
    for note in ["generator", "check"] {
        assert_eq!(value(note, "DATABASE"), value(note, "VOUCHSAFE_SLOT").map(|slot| format!("test_{slot}")));
        assert!(value(note, "VOUCHSAFE_PORT").unwrap().parse::<u16>().is_ok());
        let path = value(note, "PATH").unwrap();
        let inherited: Vec<_> =
            std::env::split_paths(&path).filter(|entry| !entry.starts_with(world.state())).collect();
        assert_eq!(inherited, [world.root().join("bin")]);
        assert_eq!((value(note, "VIRTUAL_ENV"), value(note, "CARGO_TARGET_DIR")), (None, None));
        assert!(!world.note(note).contains(&format!("{}\n", world.repo().display())));
    }
    assert_ne!(value("generator", "VOUCHSAFE_SLOT"), value("check", "VOUCHSAFE_SLOT"));
    assert_eq!((value("check", "CI").as_deref(), value("check", "SOME_API_KEY")), (Some("1"), None));
    assert_eq!(value("generator", "SOME_API_KEY"), None);
}

#[test]
fn exclusive_serialises_turns_and_checks_across_runs() {
    let world = answer::project();
    world.config("[project]\nexclusive = ['database']");
    let use_database =
        "{ mkdir \"$NOTES/busy\" || echo clash > \"$NOTES/clash\"; sleep 0.1; rmdir \"$NOTES/busy\"; }";
    world.generator(&[&format!("{use_database}; {FIX}")]);
    let start = |task| {
        let mut command =
            world.command(&["run", "--task", task, "--check", use_database, "--no-review", "--json"]);
        command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    };
    let runs = [start("one"), start("two")]
        .map(|child| Ran::from(child.wait_with_output().unwrap()).exits(0).field("run"));
    assert_eq!((BTreeSet::from(runs).len(), world.note("clash").as_str()), (2, ""));
}

fn real_project(files: &[(&str, &str)], config: &str) -> World {
    let world = World::new(env!("CARGO_BIN_EXE_vouchsafe")).with_tools();
    files.iter().for_each(|(path, text)| world.write(path, text));
    world.config(config);
    world
}

#[test]
#[ignore = "needs cargo and cc: see .ci/install"]
fn a_cargo_workspace_is_built_once_and_never_stale() {
    let package =
        |name: &str| format!("[package]\nname = \"{name}\"\nversion = \"0.1.0\"\nedition = \"2021\"\n");
    let world = real_project(
        &[
            ("Cargo.toml", "[workspace]\nmembers = [\"app\", \"steady\"]\nresolver = \"2\"\n"),
            ("steady/Cargo.toml", &package("steady")),
            ("steady/src/lib.rs", "pub const ZERO: u32 = 0;\n"),
            (
                "app/Cargo.toml",
                &format!("{}[dependencies]\nsteady = {{ path = \"../steady\" }}\n", package("app")),
            ),
            ("app/src/lib.rs", "pub fn answer() -> u32 { 41 + steady::ZERO }\n"),
            ("app/tests/it.rs", "#[test]\nfn is_42() { assert_eq!(app::answer(), 42); }\n"),
        ],
        "",
    );
    world.commit("Start, with no lockfile and nothing ignored");
    world.generator(&["sed -i s/41/43/ app/src/lib.rs; cargo check -q", "sed -i s/43/42/ app/src/lib.rs"]);
    let ran = answer::run_checking(
        &world,
        "cargo test -p app --test it",
        &["--allow", "app/src", "--mutants", "0"],
    )
    .exits(0);
    assert_eq!(answer::changed(&world, &ran), ["app/src/lib.rs"]);
    assert!(world.prompt(2).contains("left: 43"), "{}", world.prompt(2));
    assert_eq!(world.vouchsafe(&["logs"]).stdout.matches("Compiling steady").count(), 1);
}

#[test]
#[ignore = "needs pnpm: see .ci/install"]
fn a_pnpm_workspace_links_its_own_packages() {
    let world = real_project(
        &[
            ("package.json", r#"{"private": true}"#),
            ("pnpm-workspace.yaml", "packages: ['packages/*']\n"),
            (".gitignore", "node_modules/\n"),
            ("packages/lib/package.json", r#"{"name": "lib", "version": "1.0.0"}"#),
            ("packages/lib/index.js", "exports.answer = 41;\n"),
            (
                "packages/app/package.json",
                r#"{"name": "app", "scripts": {"test": "node --test"}, "dependencies": {"lib": "workspace:*"}}"#,
            ),
            (
                "packages/app/app.test.js",
                "require('node:test')('is 42', () => require('node:assert').equal(require('lib').answer, 42));\n",
            ),
        ],
        "[project]\nsetup = ['pnpm install --offline --frozen-lockfile']",
    );
    world.sh("pnpm install --offline");
    world.commit("Start");
    world.generator(&[
        "sed -i s/41/43/ packages/lib/index.js",
        "sed -i s/43/42/ packages/lib/index.js; pnpm -r test >&2 || exit",
    ]);
    let ran = answer::run_checking(&world, "pnpm -r test", &[]).exits(0);
    assert_eq!(
        (answer::changed(&world, &ran), &ran.json()["cycles"]),
        (vec!["packages/lib/index.js".to_owned()], &2.into())
    );
}

#[test]
#[ignore = "needs Python: see .ci/install"]
fn the_users_editable_install_is_not_what_is_tested() {
    // What `pip install -e .` leaves behind, without a package index.
    let install = "python3 -m venv --without-pip .venv && echo $PWD/src > $(echo .venv/lib/*/site-packages)/editable.pth";
    let mut world = real_project(
        &[
            (".gitignore", ".venv/\n"),
            ("src/deep.py", "ANSWER = 42\n"),
            (
                "test_deep.py",
                "import unittest, deep\nclass T(unittest.TestCase):\n    def test_it(self): self.assertEqual(deep.ANSWER, 42)\n",
            ),
        ],
        &format!("[project]\nsetup = ['{install}']"),
    );
    world.commit("Start");
    world.sh(install);
    let venv = world.repo().join(".venv");
    world.set_env("PATH", format!("{}:{}", venv.join("bin").display(), world.var("PATH").display()));
    world.set_env("VIRTUAL_ENV", venv);
    world.generator(&["echo 'ANSWER = 43' > src/deep.py", "echo 'ANSWER = 6*7' > src/deep.py"]);
    assert_eq!(
        answer::run_checking(&world, "python -m unittest", &["--allow-untested"]).exits(0).json()["cycles"],
        2
    );
    assert!(world.prompt(2).contains("43 != 42"));
}

#[test]
#[cfg_attr(not(target_os = "linux"), ignore = "needs Linux")]
fn set_up_runs_again_when_a_file_that_it_read_changes() {
    let world = answer::project();
    world.write(".gitignore", "client\n");
    world.write("install.sh", "echo once >> \"$NOTES/set-ups\"; cp answer.txt client\n");
    world.commit("Generate a client");
    world.config("[project]\nsetup = [\"sh install.sh\"]");
    world.write("unrelated.md", "Words.\n");
    let verify = || world.vouchsafe(&["verify", "--base", "HEAD", "--check", "grep -qx 41 client"]);
    verify().exits(0);
    assert_eq!(world.note("set-ups"), "once\n");
    world.write("answer.txt", "broken\n");
    verify().exits(1);
}

#[test]
fn a_check_can_name_the_branch_that_the_run_started_from() {
    let world = answer::project();
    world.generator(&[answer::FIX]);
    answer::run_checking(&world, "git diff --name-only main | grep answer.txt", &[]).exits(0);
}

#[test]
fn a_declared_package_that_nothing_installs_blocks_and_spends_no_cycle() {
    let world = answer::project();
    world.write("package.json", r#"{"dependencies": {"left-pad": "1"}}"#);
    world.commit("Depend");
    world.generator(&[answer::FIX]);
    let check = "echo \"Error: Cannot find module 'left-pad'\"; false";
    answer::run_checking(&world, check, &[]).exits(3).finds("missing-program").says("left-pad");
}

#[test]
#[ignore = "needs a linker: see .ci/install"]
fn a_program_that_the_commit_no_longer_builds_is_not_left_for_a_check() {
    let world = answer::project().with_tools();
    world.write("Cargo.toml", "[package]\nname = \"app\"\nedition = \"2021\"\n");
    world.write(".gitignore", "target\nCargo.lock\n");
    world.write("src/main.rs", "fn main() {}\n");
    world.commit("Add a program");
    let verify =
        || world.vouchsafe(&["verify", "--base", "HEAD", "--check", "cargo build -q && target/debug/app"]);
    world.write("answer.txt", "42\n");
    verify().exits(0);
    world.sh("mv src/main.rs src/lib.rs");
    verify().exits(1);
}
