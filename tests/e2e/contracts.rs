//! `check`, `init` and `import`.

use std::fs;

use vouchsafe_testkit::World;

fn world() -> World {
    let world = World::new(env!("CARGO_BIN_EXE_vouchsafe"));
    world.write(
        "package.json",
        r#"{"scripts": {"test": "node --test", "lint": "eslint ."}, "devDependencies": {}}"#,
    );
    world.write("package-lock.json", "{}");
    world.commit("Start");
    world
}

#[test]
fn check_shows_how_each_line_was_read() {
    let world = world();
    world.write(
        "a.md",
        "\u{feff}# T\r\n## Acceptance criteria\r\n• `make` exits 2\r\n• Then `npm test` is green\r\n",
    );
    world
        .vouchsafe(&["check", "a.md"])
        .exits(0)
        .says("A1  line 3    command   `make` must exit 2")
        .says("A2  line 4    judged ")
        .says("a.md:4: A2 seems to hold the command `npm test`");
}

#[test]
fn check_refuses_what_a_run_would_and_goes_on_to_the_next_file() {
    let world = world();
    world.write("tasks/a.md", "---\nrubrics: []\n---\n## Acceptance criteria\n- It is nice\n");
    world.write("tasks/b.md", "---\nrubrics: [code-qualty]\n---\n## Acceptance criteria\n- `make`\n");
    world.write("tasks/c.md", "# Sound\n## Acceptance criteria\n- `make`\n");
    world
        .vouchsafe(&["check", "tasks"])
        .exits(2)
        .says("a.md:5: A1 is not a command")
        .says("code-quality")
        .says("c.md: Sound");
}

#[test]
fn init_writes_a_config_and_templates_that_check_accepts_and_replaces_nothing() {
    let world = world();
    world.vouchsafe(&["init", "--no-try"]).exits(0).says("found setup  `npm ci`");
    for template in ["bugfix", "feature", "refactor", "web-feature", "docs", "research", "audit-then-fix"] {
        let ran =
            world.vouchsafe(&["init", "--template", template]).exits(0).says("kept .vouchsafe/config.toml");
        let (_, target) = ran.stdout.rsplit_once("vouchsafe run ").unwrap();
        world.vouchsafe(&["check", target.trim()]).exits(0).says("setup        `npm ci`").says("TODO");
    }
    world
        .vouchsafe(&["check", ".vouchsafe/contracts/example.md"])
        .exits(0)
        .says("`npm run lint` must exit 0");
    world.write(".vouchsafe/contracts/example.md", "mine");
    world.vouchsafe(&["init"]).exits(0);
    assert_eq!(fs::read_to_string(world.repo().join(".vouchsafe/contracts/example.md")).unwrap(), "mine");
    world.vouchsafe(&["init", "--template", "refractor"]).exits(2).says("did you mean `refactor`?");
}

#[test]
fn an_imported_plan_runs_and_edits_to_it_are_not_overwritten() {
    let world = world();
    world.write("todo.md", "# Greet\n- [ ] `test -f hello` passes\n- [ ] It is polite\n");
    world.vouchsafe(&["import", "todo.md"]).exits(0).says("A1 is taken as a command: `test -f hello`");
    world.generator(&["echo please > hello"]);
    world.approving_evaluator(r#"{"check": "A1"}"#);
    world.vouchsafe(&["run", ".vouchsafe/contracts/greet.md"]).exits(0);

    world.write(".vouchsafe/contracts/greet.md", "edited");
    world.vouchsafe(&["import", "todo.md"]).exits(2).says("--force");
    world.write("idea.md", "Make it nicer.");
    world.vouchsafe(&["import", "idea.md"]).exits(2).says("vouchsafe plan --from idea.md");
}

#[test]
fn half_an_options_name_draws_a_warning() {
    let world = crate::answer::project();
    world.write("task.md", "# Count\n## Acceptance criteria\n- `make test`\n  - report: results.tap\n");
    world.vouchsafe(&["check", "task.md"]).exits(0).says("task.md:4").says("did you mean `test_report`?");
}
