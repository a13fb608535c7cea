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
