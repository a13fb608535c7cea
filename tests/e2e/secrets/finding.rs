use vouchsafe_testkit::{Ran, World};

use super::KEY;
use crate::answer::project;

fn verify(world: &World, flags: &[&str]) -> Ran {
    world.commit("Work");
    world.vouchsafe(
        &[&["verify", "--base", "HEAD^", "--head", "HEAD", "--check", "true", "--json"], flags].concat(),
    )
}

#[test]
fn no_byte_encoding_attribute_or_size_hides_a_secret() {
    let world = project();
    let bulk = "filler\n".repeat(160_000);
    world.config("[limits]\nmax_file_mib = 1");
    world.write("huge.txt", &bulk);
    world.commit("Bulk");
    let line = format!("token = 'ghp_{KEY}{KEY}'\n");
    let utf16: Vec<_> = line.encode_utf16().flat_map(u16::to_le_bytes).collect();
    let files = [
        ("nul.js", format!("// \0\n{line}").into_bytes()),
        ("marked.ps1", [b"\xff\xfe", &utf16[..]].concat()),
        ("unmarked.ps1", utf16),
        ("mismarked.js", [b"\xff\xfe", line.as_bytes()].concat()),
        ("latin.py", [b"# caf\xe9\n", line.as_bytes()].concat()),
        ("logo.png", line.clone().into_bytes()),
        ("huge.txt", (bulk + &line).into_bytes()),
    ];
    world.write(".gitattributes", "*.png binary\n");
    files.iter().for_each(|(name, bytes)| world.write(name, bytes));
    world.sh(&format!("ln -s ghp_{KEY}{KEY} link"));
    let mut ran = verify(&world, &[]).exits(1).finds("secret:link");
    for (name, _) in &files {
        ran = ran.finds(&format!("secret:{name}"));
    }
}

#[test]
fn findings_past_the_first_twenty_are_grouped() {
    let world = project();
    for number in 10..35 {
        world.write(format!("file{number}"), format!("<<<<<<< ours\nghp_{KEY}{KEY}\n>>>>>>> theirs\n"));
    }
    let ran = verify(&world, &["--allow", "answer.txt"]).exits(1);
    for rule in ["secret", "conflict-markers", "unauthorized-path"] {
        let findings = ran.json()["findings"].as_array().unwrap().clone();
        let rest = findings.iter().find(|finding| finding["id"] == format!("{rule}:more")).expect(rule);
        assert_eq!(rest["detail"], "file30, file31, file32, file33, file34");
    }
}

#[test]
fn a_secret_of_several_lines_is_new_unless_the_base_has_every_line() {
    let mut world = project();
    let (first, second) = (format!("{KEY}first"), format!("{KEY}second"));
    world.set_env("SIGNING_SECRET", format!("{first}\n{second}"));
    world.write("old.txt", format!("{first}\n"));
    world.commit("Half");
    world.write("new.txt", format!("{first}\n{second}\n"));
    verify(&world, &[]).exits(1).finds("secret:new.txt");
    world.write("copy.txt", format!("{first}\n{second}\n"));
    verify(&world, &[]).exits(0);
}

#[test]
fn a_password_is_not_made_public_by_the_work_that_leaks_it() {
    let mut world = project();
    world.set_env("DB_PASS", "pa55word-9x");
    world.write("settings.py", "PASSWORD = 'pa55word-9x'\n");
    verify(&world, &[]).exits(1).finds("secret:settings.py");
}

#[test]
fn a_lockfiles_name_lets_no_other_file_in() {
    let world = project();
    world.write("app/package.json", "{}");
    world.commit("Manifest");
    world.write("app/yarn.lock", "");
    verify(&world, &["--allow", "answer.txt"]).exits(0).finds("stray-lockfile:app/yarn.lock");
    world.write("src/yarn.lock", "anything");
    verify(&world, &["--allow", "answer.txt"]).exits(1).finds("unauthorized-path:src/yarn.lock");
}

#[test]
#[ignore = "needs git-lfs: see .ci/install"]
fn a_secret_in_an_lfs_file_is_found() {
    let world = crate::answer::project().with_tools();
    world.sh("git lfs install --local; git lfs track '*.csv'; git add .; git commit -qm lfs");
    world.generator(&[&format!("echo ghp_{KEY}{KEY} > users.csv")]);
    crate::answer::run_checking(&world, "test -f users.csv", &["--max-cycles", "1"])
        .exits(1)
        .says("`users.csv` adds a secret");
}
