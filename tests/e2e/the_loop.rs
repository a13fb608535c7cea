//! From a contract to a branch or an escalation, with scripted agents.

use std::{collections::BTreeMap, fs, os::unix::fs::MetadataExt, path::Path};

use vouchsafe_testkit::{Ran, World};

use crate::answer::{self, CHECK, FIX, GUESS};

const CONTRACT: &str = "---\nrubrics: [code-quality]\n---\n# Find the answer\n\n## Objective\nIt is 42.\n\n## Acceptance criteria\n\
    - [ ] A1 `grep -qx 42 answer.txt`\n- [ ] A2 Nothing else is in the file.\n";

#[test]
fn a_rejected_attempt_is_corrected_and_the_checked_commit_is_delivered() {
    let world = answer::project();
    world.write("task.md", CONTRACT);
    world.generator(&[
        "echo 40 > answer.txt; git commit -qam GENERATOR-WORDS",
        "echo 42 > answer.txt; echo GENERATOR-WORDS",
    ]);
    world.approving_evaluator(r#"{"path": "answer.txt", "line": 1, "quote": "42"}"#);
    let ran = world.vouchsafe(&["run", "task.md", "--json"]).exits(0).stops_for("passed").says("(fixed)");

    let json = ran.json();
    assert_eq!((&json["schema_version"], &json["cycles"]), (&1.into(), &2.into()));
    assert_eq!(
        [ran.field("verdict"), ran.field("gate"), ran.field("branch")],
        ["PASS", "COMPLETE", "vouchsafe/find-the-answer"]
    );
    assert_eq!(ran.stdout.lines().count(), 1);
    assert_eq!(world.git(&["rev-list", "main..vouchsafe/find-the-answer"]), ran.field("commit"));
    assert!(
        world
            .git(&["log", "-1", "--format=%B", &ran.field("commit")])
            .starts_with("Find the answer\n\nIt is 42.")
    );
    let refs = world.git(&[
        "for-each-ref",
        "--format=%(refname:lstrip=3)",
        &format!("refs/vouchsafe/{}", ran.field("run")),
    ]);
    assert_eq!(refs, "base\ncycle-1\ncycle-2");

    let (brief, correction) = (world.prompt(1), world.prompt(2));
    assert!(brief.contains("BLOCKED: reason") && correction.starts_with(&brief), "{correction}");
    for part in ["Layer 1 (deterministic)", CHECK, "Next action:", "3 of 4 cycles", "BLOCKED: reason"] {
        assert!(correction[brief.len()..].contains(part), "{part} in {correction}");
    }
    assert_eq!(world.note("reviews"), "2\n", "the review waits for layers 1 to 3");
    assert!(!world.note("review").contains("GENERATOR-WORDS"));
}

#[test]
fn a_correction_holds_the_error_and_not_the_noise_around_it() {
    let world = answer::project();
    world.generator(&[GUESS, FIX]);
    let noisy = format!(
        "seq 500; {CHECK} || echo \"error: answer.txt holds $(cat answer.txt)\"; seq 1000 1500; {CHECK}"
    );
    answer::run_checking(&world, &noisy, &[]).exits(0);
    let correction = world.prompt(2);
    assert!(
        correction.contains("error: answer.txt holds 1") && !correction.contains("\n1450\n"),
        "{correction}"
    );
}

#[test]
fn the_users_checkout_is_byte_for_byte_what_it_was() {
    let world = answer::project();
    world.sh("echo stashed > answer.txt; git stash -q; git branch other; echo staged > new.txt; git add new.txt; echo 7 > answer.txt");
    world.generator(&["git branch -q mine; echo x > x; git add x; git stash -q; git commit -q --allow-empty -m x; git gc -q --prune=now
        git config user.name Agent; mkdir -p .git/hooks; echo 'exit 1' > .git/hooks/pre-commit; echo 42 > answer.txt"]);
    let before = files_under(&world.repo());
    answer::run(&world, &[]).exits(0).says("uncommitted changes are not included");
    let mut after = files_under(&world.repo());
    after.retain(|path, _| {
        let ours = [".git/objects/", "/vouchsafe/", "refs/notes/vouchsafe"];
        before.contains_key(path) || !ours.iter().any(|part| path.contains(part))
    });
    assert_eq!(after, before);
    world.git(&["fsck", "--no-dangling"]);
}

fn files_under(folder: &Path) -> BTreeMap<String, (u32, Vec<u8>)> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let described = paths.flat_map(|path| match path.is_dir() {
        true => files_under(&path),
        false => {
            [(path.display().to_string(), (path.metadata().unwrap().mode(), fs::read(&path).unwrap()))].into()
        }
    });
    described.collect()
}

#[test]
fn a_second_delivery_never_moves_the_first_branch() {
    let world = answer::project();
    world.generator(&[FIX]);
    let first = answer::run(&world, &[]).exits(0);
    assert_eq!(answer::run(&world, &[]).exits(0).field("branch"), "vouchsafe/find-the-answer-2");
    assert_eq!(world.git(&["rev-parse", &first.field("branch")]), first.field("commit"));
}

#[test]
fn the_inputs_are_frozen_before_the_generator_starts() {
    let world = answer::project();
    world.write(
        "task.md",
        format!("---\nrubrics: []\nmax_cycles: 1\n---\n# T\n## Acceptance criteria\n- `{CHECK}`\n"),
    );
    world.generator(&[GUESS]);
    let run = world.vouchsafe(&["run", "task.md", "--json"]).exits(1).field("run");
    world.write("task.md", "---\nrubrics: []\n---\n# T\n## Acceptance criteria\n- `true`\n");
    world.vouchsafe(&["resume", "--add-cycles", "1"]).exits(1);

    let frozen = world.state().join("runs").join(run).join("bar.json");
    fs::write(&frozen, fs::read_to_string(&frozen).unwrap().replace(CHECK, "true")).unwrap();
    world.vouchsafe(&["resume", "--add-cycles", "1"]).exits(4).says("changed after the run started");
}

#[test]
fn a_project_can_override_a_prompt() {
    let world = answer::project();
    world.write(".vouchsafe/prompts/brief.md", "House rules for {{ contract.title }}");
    world.generator(&[FIX]);
    answer::run(&world, &[]).exits(0);
    assert_eq!(world.prompt(1).trim(), "House rules for Find the answer");
}

#[test]
fn a_run_can_be_looked_at_afterwards() {
    let world = answer::project();
    world.generator(&[GUESS, "printf '\\033[2Jsecond try\\n'; echo 42 > answer.txt"]);
    let ran = answer::run(&world, &[]).exits(0);
    assert!(!ran.stderr.contains('\x1b'), "{ran}");
    let id = ran.field("run");
    world.vouchsafe(&["status"]).exits(0).says("PASS").says(&id);
    world.vouchsafe(&["diff"]).exits(0).says("+42");
    world.vouchsafe(&["diff", &id[id.len() - 4..], "--cycle", "1"]).exits(0).says("+1");
    assert!(!world.vouchsafe(&["logs"]).exits(0).says("second try").stdout.contains('\x1b'));
    assert!(
        world.vouchsafe(&["report", "--format", "text"]).exits(0).stdout.starts_with("EVALUATION REPORT")
    );
    assert_eq!(
        world.vouchsafe(&["report", "--format", "json"]).exits(0).field("commit"),
        ran.field("commit")
    );
    assert!(fs::read_to_string(ran.field("report")).unwrap().contains("PASS"));
    world.vouchsafe(&["status", "nonsense"]).exits(2).says("no run `nonsense`");
}

#[test]
fn the_demo_needs_no_account_and_says_that_it_is_scripted() {
    let world = World::new(env!("CARGO_BIN_EXE_vouchsafe"));
    fs::remove_file(world.home().join(".gitconfig")).unwrap();
    let ran = Ran::of(world.command(&["demo", "--json"]).current_dir(world.home())).exits(0);
    assert_eq!(ran.says("scripted, not models").says("cycle 1: NEEDS-REMEDIATION").json()["cycles"], 2);
}

#[test]
fn bad_input_starts_nothing() {
    let world = answer::project();
    answer::run(&world, &[]).exits(2).says("found no agent");
    world.generator(&[FIX]);
    world.write("prose.md", "---\nrubrics: []\n---\n# T\n## Acceptance criteria\n- It looks good\n");
    world.write("good.md", format!("---\nrubrics: []\n---\n# T\n## Acceptance criteria\n- `{CHECK}`\n"));
    world.vouchsafe(&["run", "good.md", "prose.md"]).exits(2).says("prose.md:6").says("hint:");
    world.vouchsafe(&["run", "absent.md"]).exits(2).says("absent.md");
    world.vouchsafe(&["run", "--task", "Do it"]).exits(2).says("nothing could verify");
    answer::run(&world, &["--max-cycles", "11"]).exits(2);
    answer::run(&world, &["--generator", "nobody"]).exits(2).says("nobody");
    Ran::of(world.command(&["run", "--task", "T", "--check", "true"]).current_dir(world.home()))
        .exits(2)
        .says("not in a git checkout");
    assert_eq!((world.turns(), world.git(&["for-each-ref", "refs/vouchsafe"]).as_str()), (0, ""));
}

#[test]
fn verify_judges_the_working_tree_from_the_merge_base_and_reverts_nothing() {
    let world = answer::project();
    world.sh("git switch -qc work; git switch -q main; echo later > later.txt; git add .; git commit -qm later; git switch -q work");
    let verify = |flags: &[&str]| {
        world.vouchsafe(&[&["verify", "--base", "main", "--check", CHECK, "--json"], flags].concat())
    };
    assert_eq!(verify(&[]).exits(1).finds("check-failed").json()["cycles"], 0);

    world.sh(
        "echo 42 > answer.txt; echo new > new.txt; mkdir .vouchsafe; echo '# mine' > .vouchsafe/config.toml",
    );
    let status = world.git(&["status", "--porcelain"]);
    let passed = verify(&[]).exits(0);
    assert_eq!(answer::changed(&world, &passed), ["answer.txt", "new.txt"]);
    assert!(passed.json()["branch"].is_null());
    verify(&["--head", "HEAD"]).exits(1);
    let trespass = verify(&["--allow", "answer.txt"]).exits(1).finds("unauthorized-path:new.txt");
    assert_eq!(answer::changed(&world, &trespass), ["answer.txt", "new.txt"]);
    assert_eq!(world.git(&["status", "--porcelain"]), status);
    world.vouchsafe(&["verify", "--base", "nowhere", "--check", "true"]).exits(2).says("no commit `nowhere`");
}
