use std::fs;

use vouchsafe_testkit::{Ran, World};

use super::KEY;
use crate::answer::{CHECK, FIX, project, run, run_checking};

#[track_caller]
fn assert_stored_nowhere(world: &World, secret: &str) {
    assert_eq!(world.sh(&format!("grep -rlF '{secret}' {:?}/runs || true", world.state())), "");
}

fn in_new_shell(world: &World, args: &[&str]) -> Ran {
    Ran::of(world.command(args).env_remove("PAYMENT_KEY"))
}

#[test]
fn checks_get_no_secret_however_its_name_is_spelled() {
    let mut world = project();
    for name in ["NGROK_AUTHTOKEN", "npm_config__authToken", "DBPASSWORD", "MYSQL_PWD"] {
        world.set_env(name, KEY);
    }
    world.set_env("DATABASE_URL", "postgres://app:pw1@localhost/shop");
    world.generator(&[FIX]);
    run_checking(&world, &format!("env | tee \"$NOTES/env\"; {CHECK}"), &[]).exits(0);
    assert!(!world.note("env").contains(KEY) && world.note("env").contains("app:pw1@"));
    assert_stored_nowhere(&world, "app:pw1@");
}

#[test]
fn copied_files_are_masked_and_other_dotenv_files_are_hidden() {
    let world = project();
    world.write(".gitignore", ".env*\nprivate/\n");
    world.write(".vouchsafe/config.toml", "[project]\ncopy = ['.env.test', 'private']\n");
    world.write("web/index.html", "");
    world.commit("Ignore");
    world.write(".env.test", format!("\u{feff}A_KEY={KEY}1 # note\r\nB_KEY=\"{KEY}2\r\n{KEY}3\"\r\n"));
    world.write("private/db.yml", format!("password: {KEY}4\n"));
    world.write("private/master.key", format!("{KEY}5\n"));
    world.write("web/.env", format!("PAYMENT_KEY={KEY}6\n"));
    let peek = format!("cat .env.test private/* {:?} | tee \"$NOTES/seen\"", world.repo().join("web/.env"));
    world.generator(&[&format!("{peek}; {FIX}")]);
    let ran = run(&world, &[]).exits(0);
    assert!(world.note("seen").contains(&format!("{KEY}5")));
    if world.vouchsafe(&["report"]).stdout.contains("Landlock:") {
        assert!(!world.note("seen").contains(&format!("{KEY}6")), "{ran}");
    }
    assert_stored_nowhere(&world, KEY);

    // Without a sandbox the file can be read, but its values cannot be delivered.
    world.config("[sandbox]\nmode = 'off'");
    world.generator(&[&format!("cp {:?} settings.ini; {FIX}", world.repo().join("web/.env"))]);
    run(&world, &["--max-cycles", "1"]).exits(1).finds("secret:settings.ini");
}

#[test]
fn a_shell_without_the_variable_shows_no_more_and_accepts_no_more() {
    let mut world = project();
    world.set_env("PAYMENT_KEY", KEY);
    world.generator(&[&format!("echo {KEY} > pay.txt; {FIX}"), "cat pay.txt; echo more >> pay.txt"]);
    run(&world, &["--max-cycles", "1"]).exits(1).finds("secret:pay.txt");
    let show = || {
        let page = world.notes().join("digest.html");
        in_new_shell(&world, &["digest", "--html", page.to_str().unwrap()]);
        let shown = [&["diff"][..], &["report", "--format", "html"], &["logs"], &["status", "--json"]];
        shown.map(|args| in_new_shell(&world, args).stdout).concat() + &world.note("digest.html")
    };
    let shown = show();
    assert!(shown.contains("+[redacted]") && !shown.contains(KEY), "{shown}");
    in_new_shell(&world, &["resume", "--add-cycles", "1", "--json"]).exits(1).finds("secret:pay.txt");
    assert_eq!(world.turns(), 2);
    assert_stored_nowhere(&world, KEY);

    // The first release kept no fingerprints.
    world.sh(&format!("rm {:?}/runs/*/fingerprints.json", world.state()));
    let shown = show();
    assert!(shown.contains("left out, because") && shown.contains("+42") && !shown.contains(KEY), "{shown}");
}

#[test]
fn a_password_that_the_project_uses_as_a_name_harms_nothing() {
    let mut world = project();
    world.write("s3_billing2/__init__.py", "");
    world.commit("Add a package");
    world.set_env("DB_PASSWORD", "s3_billing2");
    world.set_env("DATABASE_URL", "postgres://app:inventory-service-two@localhost/app");
    world.set_env("CACHE_PASSWORD", world.root().file_name().unwrap().to_owned());
    world.generator(&[&format!("echo 'import s3_billing2 # inventory-service-two' | tee main.py; {FIX}")]);
    let task = "Add inventory-service-two";
    let ran = world.vouchsafe(&["run", "--task", task, "--check", CHECK, "--no-review", "--json"]).exits(0);
    assert_eq!(ran.field("branch"), "vouchsafe/add-inventory-service-two");
    assert!(world.prompt(1).contains(task));
    assert_stored_nowhere(&world, "[redacted]");
    world.vouchsafe(&["diff"]).exits(0).says("+import s3_billing2 # inventory-service-two");
}

#[test]
fn a_key_in_the_task_reaches_the_generator_and_no_commit() {
    let mut world = project();
    world.set_env("PAYMENT_KEY", KEY);
    world.generator(&[FIX]);
    let task = format!("Find the answer\n\nThe service takes {KEY}.");
    world.vouchsafe(&["run", "--task", &task, "--check", CHECK, "--no-review"]).exits(0);
    assert!(world.prompt(1).contains(KEY));
    assert!(!world.git(&["log", "--all", "--patch"]).contains(KEY));
}

#[test]
fn held_out_commands_are_in_no_commit_and_no_receipt() {
    let world = project();
    let task = world.notes().join("task.md");
    let criteria = format!(
        "- `{CHECK}`\n- `grep -v UNSEEN-1 answer.txt`\n  - held_out: true\n\
         - It is even\n  - run: `grep -v UNSEEN-2 answer.txt`\n  - held_out: true\n"
    );
    fs::write(&task, format!("---\nrubrics: []\n---\n# Answer\n## Acceptance criteria\n{criteria}")).unwrap();
    world.generator(&[FIX]);
    let ran = world.vouchsafe(&["run", task.to_str().unwrap(), "--json"]).exits(0);
    world
        .vouchsafe(&["verify", "--receipt", &ran.field("commit")])
        .exits(0)
        .says("held-out checks are not run");
    world.vouchsafe(&["land", &ran.field("run")]).exits(0);
    let objects = world.sh("git cat-file --batch-all-objects --batch | tr -d '\\000'");
    assert!(objects.contains("It is even") && objects.contains("log_hash") && !objects.contains("UNSEEN"));
}
