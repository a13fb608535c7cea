//! A receipt ties a commit to its contract and evidence, and another clone can check it again.

use serde_json::Value;
use vouchsafe_testkit::{Ran, World};

use crate::{
    answer::{CHECK, FIX, project},
    tasks::pass,
};

fn receipt(world: &World, commit: &str) -> Value {
    serde_json::from_str(&world.git(&["notes", "--ref=vouchsafe", "show", commit])).unwrap()
}

#[test]
fn another_clone_reruns_the_receipt_of_a_landed_commit() {
    let world = project();
    world.config("[project]\nsetup = [\"touch ready\"]");
    pass(&world, "answer", &format!("test -f ready && test ! -f $NOTES/broken && {CHECK}"), FIX);
    world.commit("Meanwhile");
    world.vouchsafe(&["land"]).exits(0);
    let (noted, result) = (receipt(&world, "main"), world.vouchsafe(&["report", "--json"]).json());
    assert_eq!(
        (&noted["contract_hash"], &noted["moved_from"]),
        (&result["contract_hash"], &result["commit"])
    );
    assert_eq!(noted["commands"][0]["log_hash"].as_str().map(str::len), Some(64));
    assert!(!noted.to_string().contains(world.root().to_str().unwrap()), "{noted}");

    world.sh("git clone -q . ../clone; rm -r $VOUCHSAFE_HOME ~/.config ../answer.md");
    let verify =
        || Ran::of(world.command(&["verify", "--receipt", "--json"]).current_dir(world.root().join("clone")));
    verify().exits(2).says("git fetch origin refs/notes/vouchsafe:refs/notes/vouchsafe");
    world.sh("git -C ../clone fetch -q origin refs/notes/vouchsafe:refs/notes/vouchsafe");
    assert_eq!(verify().exits(0).field("commit"), world.git(&["rev-parse", "main"]));
    world.sh("touch $NOTES/broken");
    verify().exits(1);
}

#[test]
fn a_receipt_vouches_for_no_other_commit() {
    let world = project();
    pass(&world, "answer", CHECK, FIX);
    world.commit("Unchecked");
    world.git(&["notes", "--ref=vouchsafe", "copy", "vouchsafe/answer", "main"]);
    world.vouchsafe(&["verify", "--receipt"]).exits(2).says("is about another commit");
    for (note, complaint) in [("PASS, honest", "cannot be read"), (r#"{"version": 99}"#, "upgrade")] {
        world.git(&["notes", "--ref=vouchsafe", "add", "-f", "-m", note]);
        world.vouchsafe(&["verify", "--receipt"]).exits(2).says(complaint);
    }
}

#[test]
fn a_review_is_rerun_only_with_the_same_rubric() {
    let world = project();
    world.generator(&[FIX]);
    world.approving_evaluator(r#"{"check": "A1"}, {"path": "answer.txt", "line": 1, "quote": "42"}"#);
    let branch =
        world.vouchsafe(&["run", "--task", "Find it", "--check", CHECK, "--json"]).exits(0).field("branch");
    // As on another machine, which has no verdict to recall.
    world.sh("rm -r $VOUCHSAFE_HOME");
    world.vouchsafe(&["verify", "--receipt", &branch]).exits(0);
    assert_eq!(world.note("reviews").lines().count(), 2);

    let name = receipt(&world, &branch)["rubrics"][0]["name"].as_str().unwrap().to_owned();
    let bundled =
        std::fs::read_to_string(format!("{}/rubrics/{name}.md", env!("CARGO_MANIFEST_DIR"))).unwrap();
    world.write(format!(".vouchsafe/rubrics/{name}.md"), bundled + "\nBe kind.\n");
    world
        .vouchsafe(&["verify", "--receipt", &branch])
        .exits(2)
        .says("is not the one that the receipt records");
    world.vouchsafe(&["verify", "--receipt", &branch, "--no-review"]).exits(0).says("Only its commands");
}
