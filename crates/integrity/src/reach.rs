//! What a criterion's command invokes on the base: recipes, scripts, runners and linters.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::scope::file_name;

use super::{
    files::{Tree, folder, join, stem},
    recipes::Recipes,
};
use crate::syntax::{Language, pattern};

const WRAPPERS: &[&str] = &[
    "env",
    "time",
    "exec",
    "nice",
    "timeout",
    "command",
    "if",
    "then",
    "else",
    "do",
    "while",
    "!",
    "{",
    "npx",
    "bunx",
    "cross-env",
    "c8",
    "nyc",
    "xvfb-run",
    "uvx",
];
const INTERPRETERS: &str = r"^(sh|bash|dash|zsh|\.|source|python[\d.]*|node|tsx|ts-node|ruby|perl|php)$";
const MAX_DEPTH: usize = 8;

#[derive(Debug, Default)]
pub struct Reach {
    /// Scripts that check something, and not those that are checked.
    pub scripts: BTreeSet<String>,
    /// For each Makefile or justfile, the targets that lead to a check.
    pub targets: BTreeMap<String, BTreeSet<String>>,
    /// The names of `package.json` scripts that lead to a check.
    pub package_scripts: BTreeSet<String>,
    /// Files that a runner is told to load, or that output is compared with.
    pub named: BTreeSet<String>,
    pub tests: bool,
    pub lints: bool,
}

impl Reach {
    pub fn of(command: &str, expects_failure: bool, base: &Tree) -> Self {
        let mut walk = Walk { base, reach: Self::default(), open: Vec::new(), expects_failure };
        walk.shell(command, "");
        walk.reach
    }
}

struct Walk<'a> {
    base: &'a Tree<'a>,
    reach: Reach,
    /// The scripts and recipes being followed, to end cycles.
    open: Vec<String>,
    expects_failure: bool,
}

/// A method that returns `bool` says whether it led to a check.
impl Walk<'_> {
    fn shell(&mut self, text: &str, start: &str) -> bool {
        let text = text.replace("\\\n", " ");
        let text = pattern!(r#""?\$\((cd "?\$\()?dirname [^)]*\)("? && pwd\))?"?"#).replace_all(&text, ".");
        let (mut here, mut checks) = (start.to_owned(), false);
        for line in text.lines().filter(|line| !line.trim_start().starts_with('#')) {
            let pieces = pattern!(r"(\$\(|`)?((?:[^;&|`()$]|\$[^(]|>&)+)(\|\|?)?");
            for found in pieces.captures_iter(line) {
                let piece = &found[2];
                let rest = &line[found.get(0).map_or(0, |whole| whole.end())..];
                let is_piped = found.get(3).is_some_and(|sign| sign.as_str() == "|")
                    && !pattern!(r"^\s*(tee|tail|head|cat)\b").is_match(rest);
                let words = shlex::split(piece).unwrap_or_else(|| {
                    piece.split_whitespace().map(|word| word.trim_matches(['"', '\'']).to_owned()).collect()
                });
                let words: Vec<_> = words.iter().map(String::as_str).collect();
                match words[..] {
                    ["cd", to] => here = join(&here, to),
                    _ => checks |= self.simple(&words, &here, is_piped || found.get(1).is_some()),
                }
            }
        }
        checks
    }

    fn simple(&mut self, words: &[&str], here: &str, is_inspected: bool) -> bool {
        let is_prefix =
            |word: &&str| WRAPPERS.contains(word) || pattern!(r"^(\w+=|-|\d+[smh]?$)").is_match(word);
        let words: Vec<_> =
            words.iter().map(|word| word.trim_start_matches(['@', '+'])).skip_while(is_prefix).collect();
        let Some((&program, arguments)) = words.split_first() else { return false };
        let operands: Vec<_> = arguments
            .iter()
            .copied()
            .filter(|word| !word.starts_with(['-', '>']) && !word.starts_with("2>"))
            .collect();
        let line = format!("{} {}", file_name(program), arguments.join(" "));
        self.note_named_files(&line, here);
        match (file_name(program), &operands[..]) {
            ("uv" | "poetry" | "pdm" | "pipenv" | "hatch", ["run", ..])
            | ("pnpm" | "yarn" | "npm" | "bundle", ["exec", ..]) => {
                let after =
                    arguments.iter().position(|word| ["run", "exec"].contains(word)).map_or(0, |at| at + 1);
                (after..arguments.len()).any(|from| self.simple(&arguments[from..], here, is_inspected))
            }
            ("make" | "gmake" | "just", _) => self.recipes(program, arguments, here),
            ("npm" | "pnpm" | "yarn" | "turbo" | "npm-run-all" | "run-s" | "run-p" | "bun", _) => {
                let names = operands.iter().map(|name| if *name == "t" { "test" } else { name });
                names.fold(false, |checks, name| self.package_script(name) | checks)
                    || self.tool(&operands.join(" "))
            }
            ("sh" | "bash", [script, ..])
                if arguments.iter().any(|flag| pattern!(r"^-\w*c$").is_match(flag)) =>
            {
                self.shell(script, here)
            }
            _ if self.tool(&line) => true,
            (name, [script, rest @ ..]) if pattern!(INTERPRETERS).is_match(name) => {
                let module = format!("{}.py", script.replace('.', "/"));
                self.script(
                    if arguments.contains(&"-m") { &module } else { script },
                    here,
                    rest,
                    is_inspected,
                )
            }
            _ => program.contains('/') && self.script(program, here, &operands, is_inspected),
        }
    }

    fn tool(&mut self, line: &str) -> bool {
        let tests = runs_tests(line);
        let lints = pattern!(concat!(
            r"^(python[\d.]* -m )?(ruff|flake8|pylint|mypy|pyright|black|isort|eslint|oxlint|biome|standard|xo|tsc|tsd|prettier|",
            r"golangci-lint|staticcheck|gofmt|go vet|cargo (clippy|fmt)|shellcheck|rubocop)\b"
        ))
        .is_match(line);
        self.reach.tests |= tests;
        self.reach.lints |= lints;
        tests || lints
    }

    fn note_named_files(&mut self, line: &str, here: &str) {
        let loaded = pattern!(
            r"(?:^| )(?:-r|-c|--require|--import|--loader|--config|--config-file|--test-reporter|--setup)[= ](\S+)"
        );
        if runs_tests(line) {
            self.reach.named.extend(loaded.captures_iter(line).map(|found| join(here, &found[1])));
        }
        if pattern!(r"^(diff|cmp) ").is_match(line) {
            let references = line.split(' ').filter(|word| {
                pattern!(r"(?i)expect|golden|want|snap|reference|baseline|test|fixture").is_match(word)
            });
            for path in references.map(|word| join(here, word)).filter(|path| self.base.has(path)) {
                self.reach.tests = true;
                self.reach.named.insert(path);
            }
        }
    }

    fn follow(&mut self, name: String, walk: impl FnOnce(&mut Self) -> bool) -> bool {
        if self.open.len() >= MAX_DEPTH || self.open.contains(&name) {
            return false;
        }
        self.open.push(name);
        let checks = walk(self);
        self.open.pop();
        checks
    }

    fn recipes(&mut self, program: &str, arguments: &[&str], here: &str) -> bool {
        let option = |flag: &str| arguments.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
        let here = join(here, option("-C").unwrap_or_default());
        let usual: &[&str] = if program.ends_with("just") {
            &["justfile", "Justfile"]
        } else {
            &["GNUmakefile", "makefile", "Makefile"]
        };
        let mut files = option("-f").into_iter().chain(usual.iter().copied()).map(|name| join(&here, name));
        let Some((text, path)) = files.find_map(|path| Some((self.base.text(&path)?, path))) else {
            return false;
        };
        let recipes = Recipes::parse(&text);
        let mut targets: Vec<_> = arguments.iter().copied().filter(|word| recipes.has(word)).collect();
        if arguments.iter().all(|word| {
            word.starts_with('-') || word.contains('=') || [option("-C"), option("-f")].contains(&Some(word))
        }) {
            targets = recipes.default_target().into_iter().collect();
        }
        targets.into_iter().fold(false, |checks, target| self.target(&path, &recipes, target) | checks)
    }

    fn target(&mut self, path: &str, recipes: &Recipes, target: &str) -> bool {
        let checks = self.follow(format!("{path} {target}"), |walk| {
            let needed = recipes
                .prerequisites(target)
                .fold(false, |checks, needed| walk.target(path, recipes, needed) | checks);
            let own =
                recipes.commands(target).fold(false, |checks, line| walk.shell(&line, folder(path)) | checks);
            needed | own | (recipes.has(target) && walk.is_named_as_check(target))
        });
        if checks {
            self.reach.targets.entry(path.to_owned()).or_default().insert(target.to_owned());
        }
        checks
    }

    fn package_script(&mut self, name: &str) -> bool {
        if self.reach.package_scripts.contains(name) {
            return true;
        }
        let base = self.base;
        let checks = self.follow(format!("package.json {name}"), |walk| {
            let mut checks = false;
            for path in base.paths().filter(|path| file_name(path) == "package.json") {
                let manifest = base.text(path).and_then(|text| {
                    serde_json::from_str::<serde_json::Value>(text.trim_start_matches('\u{feff}')).ok()
                });
                let Some(scripts) = manifest.as_ref().map(|manifest| &manifest["scripts"]) else { continue };
                let Some(script) = scripts[name].as_str() else { continue };
                checks |= walk.shell(script, folder(path)) | walk.is_named_as_check(name);
                for around in ["pre", "post"].map(|when| format!("{when}{name}")) {
                    checks |= scripts.get(&around).is_some() && walk.package_script(&around);
                }
            }
            checks
        });
        if checks {
            self.reach.package_scripts.insert(name.to_owned());
        }
        checks
    }

    fn is_named_as_check(&mut self, name: &str) -> bool {
        let is_test = pattern!(r"(?i)^(\w+[-_:])?(tests?|specs?|e2e|smoke|acceptance)([-_:][\w:-]+)?$")
            .is_match(name)
            && !name.contains("build");
        let is_lint = pattern!(r"(?i)^(lint|typecheck)\b").is_match(name);
        let is_check = pattern!(r"(?i)^(check|verify|ci)\b").is_match(name);
        self.reach.tests |= is_test || is_check && !self.reach.lints;
        self.reach.lints |= is_lint;
        is_test || is_lint || is_check
    }

    /// A script whose output or failure is what the command looks at is the product.
    fn script(&mut self, word: &str, here: &str, operands: &[&str], is_inspected: bool) -> bool {
        let beside_caller = self.open.last().map(|caller| join(folder(caller), word));
        let mut places = [join(here, word)].into_iter().chain(beside_caller);
        let Some((text, path)) = places.find_map(|path| Some((self.base.text(&path)?, path))) else {
            return false;
        };
        let stem = stem(&path).to_lowercase();
        let parts: Vec<_> = stem.split(['-', '_']).collect();
        let is_test = parts
            .iter()
            .any(|part| pattern!(r"^(run)?(tests?|specs?|smoke|e2e|acceptance|selftest)$").is_match(part))
            || pattern!(r"(^|/)tests?/").is_match(&path);
        let is_judged = is_inspected || self.expects_failure;
        if is_judged && !is_test {
            return false;
        }
        let is_generic = parts
            .iter()
            .all(|part| pattern!(r"^(run|all|checks?|verify|ci|gate|accept|grade)$").is_match(part))
            && stem != "run";
        let is_nested = self.open.last().is_some_and(|caller| self.base.has(caller));
        let seems_check =
            parts.iter().any(|part| pattern!(r"^(checks?|verify|validate|lint|assert)$").is_match(part))
                || pattern!(r"(?m)^\s*assert\b|\bFAIL\b").is_match(&text)
                    && !pattern!(r"argv|argparse|\$1|\$@").is_match(&text);
        let leads_to_check = match Language::of(&path) {
            None => self.follow(path.clone(), |walk| walk.shell(&text, here)),
            Some(_) => {
                operands.is_empty()
                    && pattern!(r"pytest\.main|unittest\.(main|TestLoader|defaultTestLoader)|node:test")
                        .is_match(&text)
            }
        };
        let checks = is_test
            || leads_to_check
            || is_generic && !is_nested
            // What a test script runs is what it tests.
            || seems_check && operands.is_empty() && !(is_nested && self.open.iter().any(|caller| caller.contains("test")));
        if checks {
            self.reach.tests |= is_test || !self.reach.lints;
            self.reach.scripts.insert(path);
        }
        checks
    }
}

pub fn runs_tests(line: &str) -> bool {
    pattern!(concat!(
        r"^(\S*python[\d.]* (-\w )*-m |coverage run (\S+ )*-m )?(py\.?test|unittest|doctest|tox|nox|jest|vitest|mocha|ava|tap|borp|uvu|rspec|phpunit|bats|ctest|prove|gotestsum)\b|",
        r"^(cargo (\+\S+ )?(test|nextest)|(go|playwright|deno|dotnet|swift|mix) test|(mvnw?|gradlew?) .*\b(test|verify|check))\b|^node .*--test\b"
    ))
    .is_match(line)
}
