//! Keeps `docs/commands.md` equal to the binary's own help.

use std::{fs, path::Path};

use vouchsafe_testkit::World;

const OPENING: &str = "# Commands

This page is the output of `--help`. To write it again: `VOUCHSAFE_TEST_UPDATE=1 cargo test command_reference`.
";

fn section(world: &World, command: &[&str]) -> String {
    let help = world.vouchsafe(&[command, &["--help"]].concat()).exits(0).stdout;
    let lines: Vec<_> = help.lines().map(str::trim_end).collect();
    let title = [&["vouchsafe"], command].concat().join(" ");
    let own = format!("\n## {title}\n\n```text\n{}\n```\n", lines.join("\n"));
    let listing =
        lines.iter().skip_while(|line| **line != "Commands:").skip(1).take_while(|line| !line.is_empty());
    let names = listing.filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names = names.filter(|name| !["", "help"].contains(name));
    names.fold(own, |page, name| page + &section(world, &[command, &[name]].concat()))
}

#[test]
fn the_page_is_what_the_binary_says() {
    let page = OPENING.to_owned() + &section(&World::new(env!("CARGO_BIN_EXE_vouchsafe")), &[]);
    assert!(page.contains("## vouchsafe rubric list\n"), "{page}");
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("docs/commands.md");
    if std::env::var_os("VOUCHSAFE_TEST_UPDATE").is_some() {
        fs::write(&path, &page).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == page, "docs/commands.md is out of date.\n{OPENING}");
}
