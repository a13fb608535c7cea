//! Makefiles and justfiles, which hold the product's build beside the recipes that check it.

use std::collections::BTreeSet;

use vouchsafe_core::{
    pattern,
    recipes::{Block, Head, Recipes},
    shell,
};

use crate::{languages::identifiers, tools::Tools};

/// The variables on the lines that start a test runner.
fn runner_variables(recipes: &Recipes, targets: &BTreeSet<String>, tools: &Tools) -> BTreeSet<String> {
    let starts_runner = |line: &String| {
        let calls = shell::calls(&recipes.expand(line));
        calls.iter().any(|call| (0..call.words.len()).any(|at| tools.runs_tests(&call.words[at..])))
    };
    let lines = targets.iter().flat_map(|target| recipes.lines(target)).filter(starts_runner);
    lines.flat_map(|line| identifiers(&line).map(str::to_owned).collect::<Vec<_>>()).collect()
}

/// `ours`, with the rules for `targets` and whatever steers them taken from `theirs`.
pub fn with_targets_of(ours: &str, theirs: &str, targets: &BTreeSet<String>, tools: &Tools) -> String {
    let (ours, theirs) = (Recipes::parse(ours), Recipes::parse(theirs));
    let variables: BTreeSet<_> =
        [&ours, &theirs].iter().flat_map(|recipes| runner_variables(recipes, targets, tools)).collect();
    // It matches, for example, the variables `TEST_FLAGS` and `SHELL`.
    let steers = pattern!(r"(?i)test|^(SHELL|\.SHELLFLAGS|MAKEFLAGS|PATH|\.DEFAULT_GOAL)$");
    let key = |block: &Block<'_>| match block.head {
        Head::Rule { targets: names, .. } => names
            .split_whitespace()
            .find(|name| targets.contains(*name) || [".IGNORE", ".ONESHELL"].contains(name))
            .map(|name| format!("{name}:")),
        Head::Variable { name, .. } => {
            // The tests see every exported variable, but those of a compiler belong to the build.
            let is_for_compiler =
                pattern!(r"^(CC|CXX|LD|AR|LDLIBS|PKG_CONFIG\w*|CGO_\w+|\w*FLAGS)$").is_match(name);
            let is_exported = block.text.starts_with("export ") && !is_for_compiler;
            (variables.contains(name)
                || steers.is_match(name)
                || tools.is_runner_variable(name)
                || is_exported)
                .then(|| name.to_owned())
        }
        Head::Include => Some(block.text.trim().to_owned()),
        Head::Other => None,
    };
    let mut their_blocks: Vec<_> =
        theirs.0.iter().filter_map(|block| Some((key(block)?, block.text))).collect();
    let mut mixed = String::new();
    let mut push = |text: &str| {
        if !mixed.is_empty() && !mixed.ends_with('\n') {
            mixed.push('\n');
        }
        mixed.push_str(text);
    };
    for block in &ours.0 {
        match key(block) {
            None => push(block.text),
            Some(key) => {
                if let Some(at) = their_blocks.iter().position(|(other, _)| *other == key) {
                    push(their_blocks.remove(at).1);
                }
            }
        }
    }
    their_blocks.into_iter().for_each(|(_, text)| push(text));
    mixed
}

#[cfg(test)]
mod tests {
    use super::*;

    const BASE: &str =
        "SRC = a.c\nARGS = -q\n\nbuild:\n\tcc $(SRC)\n\ntest: build\n\t@pytest $(ARGS) \\\n\t  tests\n";

    fn restored(candidate: &str) -> String {
        let toolchains =
            vouchsafe_formats::toolchains::read(&vouchsafe_testkit::toolchain_files(), &[]).unwrap();
        with_targets_of(candidate, BASE, &BTreeSet::from(["test".to_owned()]), &Tools::new(&toolchains))
    }

    #[test]
    fn the_build_belongs_to_the_product() {
        let candidate = BASE.replace("a.c", "a.c b.c").replace("cc ", "cc -O2 ")
            + "\nexport CFLAGS = -g\ndocs:\n\tmkdocs build";
        assert_eq!(restored(&candidate), candidate);
    }

    #[test]
    fn whatever_steers_the_check_is_restored() {
        for candidate in [
            BASE.replace("-q", "-q -k fast"),
            BASE.replace("@pytest", "-pytest"),
            format!("export STRICT = 1\n{BASE}"),
            BASE.replace("  tests", "  tests/unit"),
            format!(
                ".IGNORE:\nSHELL := true\nexport PYTEST_ADDOPTS = --co\n{BASE}include more.mk\ntest:\n\ttrue\n"
            ),
        ] {
            assert_eq!(restored(&candidate), BASE, "{candidate}");
        }
    }

    #[test]
    fn commands_have_their_variables_filled_in() {
        let commands: Vec<_> = Recipes::parse(BASE).commands("test").collect();
        assert_eq!(commands.concat().split_whitespace().collect::<Vec<_>>(), ["pytest", "-q", "tests"]);
    }
}
