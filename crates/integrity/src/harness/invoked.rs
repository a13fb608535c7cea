//! What a criterion's command invokes on the base: recipes, scripts, runners and linters.

use std::collections::{BTreeMap, BTreeSet};

use vouchsafe_core::{
    pattern,
    recipes::Recipes,
    scope::file_name,
    shell::{self, Call, Then},
};

use super::manifests;
use crate::{
    files::Tree,
    languages,
    paths::{folder, join, stem},
    tools::Tools,
};

/// Scripts and recipes that are nested deeper count as unknown programs.
const MAX_DEPTH: usize = 8;

#[derive(Debug, Default)]
pub struct Invoked {
    /// Scripts that check something, as opposed to those that are checked.
    pub scripts: BTreeSet<String>,
    /// For each Makefile or justfile, the targets that lead to a check.
    pub targets: BTreeMap<String, BTreeSet<String>>,
    /// The names of the scripts in manifests that lead to a check.
    pub package_scripts: BTreeSet<String>,
    /// Files that a runner is told to load, or that output is compared with.
    pub named: BTreeSet<String>,
    /// Files that are given to programs which only read.
    pub read: BTreeSet<String>,
    pub tests: bool,
    pub lints: bool,
    /// It starts a program that we know nothing about.
    pub unknown: bool,
}

impl Invoked {
    pub fn by(command: &str, expects_failure: bool, base: &Tree, tools: &Tools) -> Self {
        let mut walk = Walk { base, tools, found: Self::default(), open: Vec::new(), expects_failure };
        walk.shell(command, "");
        walk.found
    }
}

struct Walk<'a> {
    base: &'a Tree<'a>,
    tools: &'a Tools<'a>,
    found: Invoked,
    /// The scripts and recipes that are being followed, so that a cycle ends.
    open: Vec<String>,
    expects_failure: bool,
}

/// A method that returns `bool` says whether it led to a check. With `None`, it found nothing to follow.
impl Walk<'_> {
    fn shell(&mut self, text: &str, start: &str) -> bool {
        // A script's own folder is written as `$(dirname "$0")` or `$(cd "$(dirname "$0")" && pwd)`.
        let own_folder = pattern!(r#"\$\(cd "?\$\(dirname [^)]*\)"? && pwd\)|\$\(dirname [^)]*\)"#);
        let calls = shell::calls(&own_folder.replace_all(text, "."));
        let (mut here, mut checks) = (start.to_owned(), false);
        for (at, call) in calls.iter().enumerate() {
            let words: Vec<_> = call.words.iter().map(String::as_str).collect();
            let next = calls.get(at + 1).and_then(Call::program).unwrap_or_default();
            let is_piped = call.then == Then::Pipe && !["tee", "tail", "head", "cat"].contains(&next);
            self.note_files(&words, &call.redirections, &here);
            match words[..] {
                [] => {}
                ["cd", to] => here = join(&here, to),
                _ => checks |= self.call(&words, &here, is_piped || call.is_substituted),
            }
        }
        checks
    }

    /// With `is_inspected`, another command reads its output.
    fn call(&mut self, words: &[&str], here: &str, is_inspected: bool) -> bool {
        if self.is_known_check(words) {
            return true;
        }
        let mut commands = self.tools.unwrapped(words).into_iter();
        let followed = commands.find_map(|words| self.program(words, here, is_inspected));
        self.found.unknown |= followed.is_none();
        followed.unwrap_or(false)
    }

    fn program(&mut self, words: &[&str], here: &str, is_inspected: bool) -> Option<bool> {
        let (&program, arguments) = words.split_first()?;
        let operands: Vec<_> = arguments.iter().copied().filter(|word| !word.starts_with('-')).collect();
        if self.tools.only_reads(program) {
            Some(false)
        } else if let Some(files) = self.tools.recipe_files(program) {
            self.recipes(files, arguments, here)
        } else if self.tools.is_script_runner(program) {
            let names = operands.iter().map(|name| if *name == "t" { "test" } else { name });
            let scripts = names.filter_map(|name| self.package_script(name)).reduce(|one, other| one | other);
            scripts.or_else(|| self.is_known_check(&operands).then_some(true))
        } else if self.tools.is_interpreter(program) {
            let (&first, rest) = operands.split_first()?;
            if program.ends_with("sh") && arguments.iter().any(|flag| pattern!(r"^-\w*c$").is_match(flag)) {
                return Some(self.shell(first, here));
            }
            let path = if arguments.contains(&"-m") { self.base.module(first)? } else { first.to_owned() };
            self.script(&path, here, rest, is_inspected)
        } else if program.contains('/') {
            self.script(program, here, &operands, is_inspected)
        } else {
            None
        }
    }

    fn is_known_check(&mut self, words: &[&str]) -> bool {
        let (tests, lints) = (self.tools.runs_tests(words), self.tools.runs_linter(words));
        self.found.tests |= tests;
        self.found.lints |= lints;
        tests || lints
    }

    fn note_files(&mut self, words: &[&str], redirections: &[String], here: &str) {
        let Some((&program, arguments)) = words.split_first() else { return };
        if self.tools.runs_tests(words) {
            let spaced = arguments.windows(2).map(|pair| (pair[0], pair[1]));
            let options = spaced.chain(arguments.iter().filter_map(|word| word.split_once('=')));
            let loaded = options.filter(|(option, _)| self.tools.is_load_option(option));
            self.found.named.extend(loaded.map(|(_, path)| join(here, path)));
        }
        if !self.tools.only_reads(program) {
            return;
        }
        // It matches, for example, `out/golden.txt`.
        let is_reference = pattern!(r"(?i)expect|golden|want|snap|reference|baseline|test|fixture");
        for word in arguments.iter().copied().chain(redirections.iter().map(String::as_str)) {
            let path = join(here, word);
            if ["diff", "cmp"].contains(&program) && is_reference.is_match(word) && self.base.has(&path) {
                self.found.tests = true;
                self.found.named.insert(path.clone());
            }
            self.found.read.insert(path);
        }
    }

    fn follow(&mut self, name: String, walk: impl FnOnce(&mut Self) -> bool) -> bool {
        if self.open.len() >= MAX_DEPTH || self.open.contains(&name) {
            self.found.unknown = true;
            return false;
        }
        self.open.push(name);
        let checks = walk(self);
        self.open.pop();
        checks
    }

    fn recipes(&mut self, usual_files: &[String], arguments: &[&str], here: &str) -> Option<bool> {
        let option = |flag: &str| arguments.windows(2).find(|pair| pair[0] == flag).map(|pair| pair[1]);
        let here = join(here, option("-C").unwrap_or_default());
        let names = option("-f").into_iter().chain(usual_files.iter().map(String::as_str));
        let (text, path) =
            names.map(|name| join(&here, name)).find_map(|path| Some((self.base.text(&path)?, path)))?;
        let recipes = Recipes::parse(&text);
        let is_option = |word: &&str| {
            word.starts_with('-') || word.contains('=') || [option("-C"), option("-f")].contains(&Some(word))
        };
        let targets: Vec<_> = if arguments.iter().all(is_option) {
            recipes.default_target().into_iter().collect()
        } else {
            arguments.iter().copied().filter(|word| recipes.has(word)).collect()
        };
        targets
            .into_iter()
            .map(|target| self.target(&path, &recipes, target))
            .reduce(|one, other| one | other)
    }

    fn target(&mut self, path: &str, recipes: &Recipes, target: &str) -> bool {
        if !recipes.has(target) {
            // A pattern rule or an included file may know it, unless it is a plain file.
            self.found.unknown |= !self.base.has(&join(folder(path), target));
            return false;
        }
        let checks = self.follow_named(format!("{path} {target}"), target, |walk| {
            let mut checks = false;
            for needed in recipes.prerequisites(target) {
                checks |= walk.target(path, recipes, needed);
            }
            for line in recipes.commands(target) {
                checks |= walk.shell(&line, folder(path));
            }
            checks
        });
        if checks {
            self.found.targets.entry(path.to_owned()).or_default().insert(target.to_owned());
        }
        checks
    }

    /// A script runner can run the script in every package of a workspace, so all of them are followed.
    fn package_script(&mut self, name: &str) -> Option<bool> {
        if self.found.package_scripts.contains(name) {
            return Some(true);
        }
        let (base, tools) = (self.base, self.tools);
        let packages = base.paths().filter_map(|path| {
            let manifest = tools.manifest(path).filter(|manifest| !manifest.scripts.is_empty())?;
            let scripts = manifests::scripts(manifest, &base.text(path)?);
            scripts.contains_key(name).then_some((path, scripts))
        });
        let packages: Vec<_> = packages.collect();
        if packages.is_empty() {
            return None;
        }
        let checks = self.follow_named(format!("script {name}"), name, |walk| {
            let mut checks = false;
            for (path, scripts) in &packages {
                checks |= walk.shell(&scripts[name], folder(path));
                for around in [format!("pre{name}"), format!("post{name}")] {
                    checks |= scripts.contains_key(&around) && walk.package_script(&around) == Some(true);
                }
            }
            checks
        });
        if checks {
            self.found.package_scripts.insert(name.to_owned());
        }
        Some(checks)
    }

    /// Follows a target or a script whose name may show that it checks something.
    fn follow_named(&mut self, key: String, name: &str, walk: impl FnOnce(&mut Self) -> bool) -> bool {
        let was_unknown = self.found.unknown;
        let checks = self.follow(key, walk);
        // Examples are `test`, `unit-tests` and `e2e:chrome`.
        let test_name = pattern!(r"(?i)^(\w+[-_:])?(tests?|specs?|e2e|smoke|acceptance)([-_:][\w:-]+)?$");
        let is_test = test_name.is_match(name) && !name.contains("build");
        let is_lint = pattern!(r"(?i)^(lint|typecheck)\b").is_match(name);
        let is_check = pattern!(r"(?i)^(check|verify|ci)\b").is_match(name);
        self.found.tests |= is_test || is_check && !self.found.lints;
        if is_lint {
            // The name says what the unknown program in it is.
            (self.found.lints, self.found.unknown) = (true, was_unknown);
        }
        checks || is_test || is_lint || is_check
    }

    fn script(&mut self, word: &str, here: &str, operands: &[&str], is_inspected: bool) -> Option<bool> {
        let beside_caller = self.open.last().map(|caller| join(folder(caller), word));
        let mut places = [join(here, word)].into_iter().chain(beside_caller);
        let (text, path) = places.find_map(|path| Some((self.base.text(&path)?, path)))?;
        let stem = stem(file_name(&path)).to_lowercase();
        let name: Vec<_> = stem.split(['-', '_']).collect();
        let test_word = pattern!(r"^(run)?(tests?|specs?|smoke|e2e|acceptance|selftest)$");
        let is_test =
            name.iter().any(|part| test_word.is_match(part)) || pattern!(r"(^|/)tests?/").is_match(&path);
        // A script whose output or failure the command looks at is the product.
        if (is_inspected || self.expects_failure) && !is_test {
            return None;
        }
        let general_word = pattern!(r"^(run|all|checks?|verify|ci|gate|accept|grade)$");
        let has_general_name = stem != "run" && name.iter().all(|part| general_word.is_match(part));
        let is_nested = self.open.last().is_some_and(|caller| self.base.has(caller));
        let check_word = pattern!(r"^(checks?|verify|validate|lint|assert)$");
        let asserts = pattern!(r"(?m)^\s*assert\b|\bFAIL\b").is_match(&text)
            && !pattern!(r"argv|argparse|\$1|\$@").is_match(&text);
        let seems_to_check =
            operands.is_empty() && (asserts || name.iter().any(|part| check_word.is_match(part)));
        // What a test script runs is what it tests.
        let is_under_test = is_nested && self.open.iter().any(|caller| caller.contains("test"));
        let leads_to_check = match languages::of(&path) {
            None => self.follow(path.clone(), |walk| walk.shell(&text, here)),
            Some(language) => operands.is_empty() && language.words().starts_runner.matches(&text),
        };
        if !(is_test || leads_to_check || has_general_name && !is_nested || seems_to_check && !is_under_test)
        {
            return None;
        }
        self.found.tests |= is_test || !self.found.lints;
        self.found.scripts.insert(path);
        Some(true)
    }
}
