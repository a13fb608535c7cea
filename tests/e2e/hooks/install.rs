//! The client's settings keep all that was there.

use super::*;

#[test]
fn install_and_uninstall_keep_the_users_settings() {
    let world = project_in(World::new(env!("CARGO_BIN_EXE_vouchsafe")));
    let theirs = json!({"z": 1, "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}], "Other": []}, "a": "é"});
    let file = world.repo().join(".claude/settings.local.json");
    world.write(&file, format!("\u{feff}{theirs:#}").replace('\n', "\r\n"));
    let settings = || serde_json::from_slice::<Value>(&fs::read(&file).unwrap()).unwrap();
    for client in ["claude", "claude", "codex"] {
        world.vouchsafe(&["hook", "install", client, "--check", CHECK]).exits(0).says(CHECK);
    }
    let hooks = &settings()["hooks"];
    assert_eq!([&hooks["Stop"], &hooks["UserPromptSubmit"]].map(|it| it.as_array().unwrap().len()), [2, 1]);
    assert_eq!(world.git(&["status", "--porcelain"]), "");

    world.vouchsafe(&["hook", "uninstall"]).exits(0);
    assert_eq!(settings().to_string(), theirs.to_string());
    assert!(!world.repo().join(".codex").exists());
    let excluded = world.sh("cat .git/info/exclude");
    assert!(excluded.contains("/.claude/") && !excluded.contains("/.codex/"), "{excluded}");
}

#[test]
fn settings_that_cannot_be_read_are_left_as_they_are() {
    let world = project_in(World::new(env!("CARGO_BIN_EXE_vouchsafe")));
    for text in ["{\n  // mine\n}", "[]", r#"{"hooks": {"Stop": 1}}"#] {
        world.write(".codex/hooks.json", text);
        world.vouchsafe(&["hook", "install", "codex", "--check", CHECK]).exits(2).says("hooks.json");
        assert_eq!(fs::read_to_string(world.repo().join(".codex/hooks.json")).unwrap(), text);
    }
}

#[test]
fn a_check_from_a_flag_gets_the_set_up_that_it_needs() {
    for (install, is_approved) in [("mkdir -p node_modules; touch node_modules/dep", true), ("exit 1", false)]
    {
        let world = project_in(World::new(env!("CARGO_BIN_EXE_vouchsafe")));
        world.link("npm", &world.script("npm", install));
        world.write("package.json", r#"{"scripts": {"test": "mocha"}, "devDependencies": {"mocha": "11"}}"#);
        world.write("package-lock.json", "{}");
        world.write(".gitignore", "node_modules\n");
        world.commit("Depend on a package");
        let check = if is_approved { "test -e node_modules/dep" } else { CHECK };
        let ran = world.vouchsafe(&["hook", "install", "claude", "--check", check]).exits(0);
        assert_eq!(ran.stdout.contains("set up with `npm ci`"), is_approved, "{ran}");
        prompt(&world);
        holds(&stop_after(&world, "echo x > more"), &["no new failure"]);
    }
}
