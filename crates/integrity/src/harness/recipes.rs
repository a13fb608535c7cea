//! Makefiles and justfiles, which hold the product's build beside the recipes that check it.

use std::collections::BTreeSet;

use vouchsafe_core::{pattern, shell};

use crate::{languages::identifiers, tools::Tools};

pub struct Recipes<'a>(Vec<Block<'a>>);

#[derive(PartialEq)]
enum Head<'a> {
    Rule { targets: &'a str, prerequisites: &'a str },
    Variable { name: &'a str, value: &'a str },
    Include,
    Other,
}

/// A line at the margin, with the indented and continued lines after it.
struct Block<'a> {
    head: Head<'a>,
    text: &'a str,
}

impl<'a> Recipes<'a> {
    pub fn parse(text: &'a str) -> Self {
        // This is a line at the margin, its continuations, and the indented lines that follow, with gaps and comments.
        let block = pattern!(r"(?m)^(?:.*\\\r?\n)*.*\n?(?:(?:\r?\n|#.*\n)*[\t ]+\S(?:.*\\\r?\n)*.*\n?)*");
        // Examples are `A = 1`, `A ?= 1` and `export A := 1`.
        let variable = pattern!(r"(?s)^(?:(?:export|override)\s+)*([\w.]+)\s*(?:[:+?!]|::)?=(.*)");
        // An example is `test lint: build`.
        let rule = pattern!(r"^@?([^\s:=#][^:=#\n]*)::?((?:.*\\\r?\n)*.*)");
        let parse = |text: &'a str| {
            let part =
                |found: &regex::Captures<'a>, at| found.get(at).map_or("", |part| part.as_str().trim());
            let head = if let Some(found) = variable.captures(text) {
                Head::Variable { name: part(&found, 1), value: part(&found, 2) }
            } else if let Some(found) = rule.captures(text) {
                Head::Rule { targets: part(&found, 1), prerequisites: part(&found, 2) }
            } else if pattern!(r"^(-?include|import|set) ").is_match(text) {
                Head::Include
            } else {
                Head::Other
            };
            Block { head, text }
        };
        Self(block.find_iter(text).map(|found| parse(found.as_str())).collect())
    }

    fn rules(&self, target: &str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |block| match block.head {
            Head::Rule { targets, prerequisites }
                if targets.split_whitespace().any(|name| name == target) =>
            {
                Some((prerequisites, block.text))
            }
            _ => None,
        })
    }

    pub fn has(&self, target: &str) -> bool {
        self.rules(target).next().is_some()
    }

    pub fn default_target(&self) -> Option<&'a str> {
        self.0.iter().find_map(|block| match block.head {
            Head::Rule { targets, .. } if !targets.starts_with(['.', '%']) => {
                targets.split_whitespace().next()
            }
            _ => None,
        })
    }

    pub fn prerequisites(&self, target: &str) -> impl Iterator<Item = &'a str> {
        self.rules(target)
            .flat_map(|(list, _)| list.split([';', '#']).next().unwrap_or_default().split_whitespace())
    }

    /// A target's shell lines, with plain variables filled in.
    pub fn commands(&self, target: &str) -> impl Iterator<Item = String> {
        self.rules(target).flat_map(|(_, text)| recipe_lines(text)).map(|line| self.expand(&line))
    }

    fn value(&self, wanted: &str) -> Option<&'a str> {
        self.0.iter().find_map(|block| match block.head {
            Head::Variable { name, value } if name == wanted => Some(value),
            _ => None,
        })
    }

    fn expand(&self, line: &str) -> String {
        let fill = |line: String| {
            let value = |found: &regex::Captures| match &found[1] {
                "MAKE" => "make",
                name => self.value(name).filter(|value| value.len() < 200).unwrap_or_default(),
            };
            // A variable is `$(NAME)`, `${NAME}` or `{{ NAME }}`.
            pattern!(r"(?:\$[({]|\{\{ ?)(\w+)(?: ?\}\}|[)}])").replace_all(&line, value).into_owned()
        };
        fill(fill(line.to_owned())).trim_start_matches(['@', '-', '+']).to_owned()
    }

    /// The variables on the lines that start a test runner.
    fn runner_variables(&self, targets: &BTreeSet<String>, tools: &Tools) -> BTreeSet<String> {
        let lines =
            targets.iter().flat_map(|target| self.rules(target)).flat_map(|(_, text)| recipe_lines(text));
        let starts_runner = |line: &String| {
            let calls = shell::calls(&self.expand(line));
            calls.iter().any(|call| (0..call.words.len()).any(|at| tools.runs_tests(&call.words[at..])))
        };
        lines
            .filter(starts_runner)
            .flat_map(|line| identifiers(&line).map(str::to_owned).collect::<Vec<_>>())
            .collect()
    }
}

fn recipe_lines(rule: &str) -> Vec<String> {
    let joined = rule.replace("\\\r\n", " ").replace("\\\n", " ");
    let mut lines = joined.lines();
    let inline = lines.next().and_then(|head| head.split_once(';')).map(|(_, command)| command);
    inline.into_iter().chain(lines).map(|line| line.trim().to_owned()).collect()
}

/// `ours`, with the rules for `targets` and whatever steers them taken from `theirs`.
pub fn with_targets_of(ours: &str, theirs: &str, targets: &BTreeSet<String>, tools: &Tools) -> String {
    let (ours, theirs) = (Recipes::parse(ours), Recipes::parse(theirs));
    let variables: BTreeSet<_> =
        [&ours, &theirs].iter().flat_map(|recipes| recipes.runner_variables(targets, tools)).collect();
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
