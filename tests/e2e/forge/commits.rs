//! The commits that land obey the repository.

use crate::{
    answer::{CHECK, FIX, project},
    tasks::{add_file, pass},
};

#[test]
fn commits_are_signed_when_git_says_so_and_nothing_lands_otherwise() {
    let world = project();
    pass(&world, "answer", CHECK, FIX);
    let gpg = world.script("gpg", "echo 'the key is locked' >&2; exit 2");
    world.sh(&format!("git config commit.gpgSign yes; git config gpg.program {gpg:?}"));
    world.vouchsafe(&["land"]).exits(1).says("cannot be signed");
    assert_eq!(world.sh("git log --format=%s"), "Start");

    let signature = "-----BEGIN PGP SIGNATURE-----\\n\\nmade up\\n-----END PGP SIGNATURE-----\\n";
    world.script(
        "gpg",
        &format!("cat >/dev/null; printf '\\n[GNUPG:] SIG_CREATED D\\n' >&2; printf -- '{signature}'"),
    );
    world.vouchsafe(&["land"]).exits(0);
    assert!(world.sh("git cat-file commit HEAD").contains("\ngpgsig "));
    assert_eq!(world.sh("git diff vouchsafe/answer HEAD"), "");
    world.vouchsafe(&["verify", "--receipt", "HEAD"]).exits(0);
}

#[test]
fn the_hook_from_before_the_change_judges_and_edits_the_message() {
    let world = project();
    world.write(
        "hooks/commit-msg",
        "grep -q '^APP-[0-9]' $1 || { echo 'name a ticket'; exit 1; }\necho 'Change-Id: I1' >> $1\n",
    );
    world.sh("chmod +x hooks/commit-msg; git add -A; git commit -qm Hook; git config core.hooksPath hooks");
    pass(&world, "answer", CHECK, &format!("{FIX}; echo true > hooks/commit-msg"));
    world.vouchsafe(&["land"]).exits(1).says("commit-msg hook failed").says("name a ticket");
    assert_eq!(world.sh("cat answer.txt"), "41");

    world.config("[landing]\nsign_off = true");
    world.vouchsafe(&["land", "--message", "APP-7 Answer\n\nRefs: APP-6"]).exits(0);
    let trailers = world.sh("git log -1 --format='%s%n%(trailers:keyonly)'");
    assert_eq!(trailers, "APP-7 Answer\nRefs\nVouchsafe-Run\nVouchsafe-Contract\nSigned-off-by\nChange-Id");
    add_file(&world, "other");
    world.vouchsafe(&["land", "--passed", "--message", "Both"]).exits(2);
}

#[test]
fn the_subject_is_a_whole_phrase_in_the_historys_style_which_the_evaluator_never_sees() {
    let world = project();
    ["feat: add a", "fix(b): drop b", "docs: explain c"].iter().for_each(|subject| _ = world.commit(subject));
    let task = "When a user asks for the answer to the great question they get 41, although it has to be 42";
    world.generator(&[&format!("{FIX}; echo 'Subject: Give the rightful answer'")]);
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world.vouchsafe(&["run", "--task", task, "--check", CHECK]).exits(0);
    assert!(world.prompt(1).contains("`Subject: ") && !world.note("review").contains("rightful"));
    assert!(!world.sh("git log --all --format=%B").contains("rightful"));
    world.vouchsafe(&["land"]).exits(0);

    world.generator(&["touch more; echo 'Subject: Add more [skip ci]'"]);
    world
        .vouchsafe(&["run", "--task", &format!("{task}, too"), "--check", "test -f more", "--no-review"])
        .exits(0);
    world.vouchsafe(&["land"]).exits(0);
    assert_eq!(world.sh("git log -2 --format=%s"), "chore: update more\nfix: give the rightful answer");
    assert!(world.sh("git log -2 --format=%B").lines().all(|line| line.len() <= 100));
}
