//! Which runs are of one contract, and so share its counters.

use vouchsafe_testkit::{Ran, World};

use crate::answer::project;

fn write(world: &World, file: &str, front_matter: &str, thing: &str) {
    let text = format!(
        "---\nrubrics: []\nmax_cycles: 1\n{front_matter}\n---\n# Build {thing}\n## Acceptance criteria\n- `test -f {thing}`\n"
    );
    world.write(format!("../{file}"), text);
}

fn run(world: &World, file: &str, turn: &str) -> Ran {
    world.generator(&[turn]);
    world.vouchsafe(&["run", &format!("../{file}"), "--no-review"])
}

#[test]
fn no_edit_resets_the_counters() {
    let edits = [
        (("a.md", ""), ("a.md", "", "other")),
        (("a.md", ""), ("a.md", "id: new", "other")),
        (("a.md", "id: old"), ("a.md", "id: new", "other")),
        (("a.md", "id: old"), ("a.md", "", "other")),
        (("a.md", "id: old"), ("b.md", "id: old", "other")),
        (("a.md", ""), ("b.md", "", "cart")),
    ];
    for ((old_file, old_keys), (file, keys, thing)) in edits {
        let world = project();
        write(&world, old_file, old_keys, "cart");
        run(&world, old_file, "touch wrong").exits(1);
        world.sh(&format!("rm ../{old_file}"));
        write(&world, file, keys, thing);
        run(&world, file, "touch cart other").exits(1).says("nothing was started");
        world.vouchsafe(&["run", &format!("../{file}"), "--fresh"]).exits(0);
    }
}

#[test]
fn after_a_pass_new_content_in_the_same_file_is_a_new_task() {
    let world = project();
    for thing in ["cart", "search"] {
        write(&world, "task.md", "", thing);
        run(&world, "task.md", &format!("touch {thing}")).exits(0);
    }
    world.vouchsafe(&["land", "--passed"]).exits(0);
    assert_eq!(world.git(&["ls-files"]), "answer.txt\ncart\nsearch");
}

#[test]
fn two_files_with_one_id_share_nothing() {
    let world = project();
    write(&world, "cart/1.md", "id: US-001", "cart");
    write(&world, "search/1.md", "id: US-001", "search");
    run(&world, "cart/1.md", "touch wrong").exits(1);
    run(&world, "search/1.md", "touch search").exits(0);
    run(&world, "cart/1.md", "touch cart").exits(1).says("nothing was started");
    world.vouchsafe(&["land", "--passed"]).exits(0).says("Not accepted, so not tried: Build cart");
}

#[test]
fn a_plan_that_is_imported_over_another_shares_nothing_with_it() {
    let world = project();
    for (feature, turn, status) in [("cart", "touch wrong", 1), ("search", "touch search", 0)] {
        let story =
            format!(r#"{{"id":"US-001","title":"Set up","acceptanceCriteria":["`test -f {feature}`"]}}"#);
        world.write("../prd.json", format!(r#"{{"branchName":"ralph/{feature}","userStories":[{story}]}}"#));
        world.vouchsafe(&["import", "../prd.json", "--out", "../plan", "--force"]).exits(0);
        world.generator(&[turn]);
        world.vouchsafe(&["run", "../plan", "--no-review", "--max-cycles", "1"]).exits(status);
    }
}

#[test]
fn two_plans_with_the_same_ids_run_and_land_together() {
    let world = project();
    for plan in ["cart", "search"] {
        write(&world, &format!("{plan}/1.md"), &format!("id: US-001\nplan: {plan}"), &format!("{plan}1"));
        let keys = format!("id: US-002\nplan: {plan}\ndepends_on: [US-001]");
        write(&world, &format!("{plan}/2.md"), &keys, &format!("{plan}2"));
    }
    world.generator(&[
        "touch $(grep -o 'Build [a-z]*[12]' $NOTES/prompt-1 | head -1 | cut -c7- | sed s/cart1/wrong/)",
    ]);
    world.vouchsafe(&["run", "../cart", "../search"]).exits(1);
    world.vouchsafe(&["land", "--passed"]).exits(0);
    assert_eq!(world.git(&["ls-files"]), "answer.txt\nsearch1\nsearch2");
}
