//! What a command line does, as far as following its tasks and scripts shows.

use std::collections::BTreeSet;

use vouchsafe_core::{
    pattern, shell,
    text::{code_span, file_name},
    toolchain::{Toolchain, after},
};

use super::{
    project::{Project, join},
    proposal::{Kind, Step},
    tasks::{self, Task},
};

/// No more tasks and scripts than this are followed from one command.
const MAX_FOLLOWED: usize = 200;
const MAX_DEPTH: usize = 12;
/// An option such as `--check` removes this reason to refuse a command, and no other.
const REWRITES: &str = "rewrites files";

#[derive(Clone, Debug, Default)]
pub(super) struct Effects {
    /// The kinds of the known tools that it starts.
    kinds: BTreeSet<Kind>,
    /// What the names of its tasks and scripts say that they do.
    named: BTreeSet<Kind>,
    /// That is the name of GNU's tests, and of others' linters.
    is_named_check: bool,
    pub linters: BTreeSet<String>,
    /// The positions of the toolchains whose programs it starts, and of those whose packages it installs.
    pub uses: BTreeSet<usize>,
    pub installs: BTreeSet<usize>,
    /// What has to run before its installs.
    pub before: BTreeSet<String>,
    /// Why it must not be proposed.
    pub refusal: Option<String>,
    /// One of its tasks or scripts starts an unknown program.
    is_opaque: bool,
    /// The line itself starts an unknown program.
    is_unknown: bool,
}

impl Effects {
    pub fn of(project: &Project, folder: &str, line: &str) -> Self {
        let mut walk = Walk { project, found: Self::default(), followed: BTreeSet::new() };
        walk.shell(line, folder, 0);
        walk.found
    }

    /// It is `None` for anything but an install, a build, a linter or a test.
    pub fn kind(&self) -> Option<Kind> {
        let (starts, is_named) = (|kind| self.starts(kind), |kind| self.named.contains(&kind));
        if self.is_unknown {
            None
        } else if starts(Kind::Test) || is_named(Kind::Test) && (self.is_opaque || !starts(Kind::Lint)) {
            Some(Kind::Test)
        } else if is_named(Kind::Lint) || starts(Kind::Lint) && !is_named(Kind::Build) {
            Some(Kind::Lint)
        } else if is_named(Kind::Build) {
            Some(Kind::Build)
        } else if self.is_named_check {
            Some(Kind::Test)
        } else if self.is_opaque {
            None
        } else {
            self.kinds.first().copied()
        }
    }

    /// Whether it starts a known tool of this kind, among whatever else it does.
    pub fn starts(&self, kind: Kind) -> bool {
        self.kinds.contains(&kind)
    }

    /// Whether every program that it starts is known.
    pub fn is_understood(&self) -> bool {
        !self.is_opaque && !self.is_unknown
    }

    pub fn step(&self, kind: Kind, command: String, source: &str, setup: Vec<String>) -> Step {
        let (starts_runner, linters) = (self.starts(Kind::Test), self.linters.clone());
        Step { kind, command, source: source.to_owned(), setup, left_out: None, starts_runner, linters }
    }
}

struct Walk<'a> {
    project: &'a Project<'a>,
    found: Effects,
    followed: BTreeSet<(String, Vec<String>)>,
}

impl Walk<'_> {
    fn shell(&mut self, text: &str, start: &str, depth: usize) {
        // It matches `$NPM_TOKEN` and `${DB_PASSWORD}`.
        if let Some(found) = pattern!(r"\$[{(]?(\w*(?:TOKEN|SECRET|PASSWORD|API_KEY)\w*)").captures(text) {
            self.found.refusal.get_or_insert(format!("it uses the secret {}", &found[1]));
        }
        // It matches `INSTA_UPDATE=always` and `UPDATE_SNAPSHOTS=1`.
        if let Some(found) =
            pattern!(r"\b(?:[A-Z]+_UPDATE|UPDATE_[A-Z]+|BLESS)=(?:1|true|always|force)\b").find(text)
        {
            self.found.refusal.get_or_insert(format!("with {} it {REWRITES}", found.as_str()));
        }
        let mut here = start.to_owned();
        for call in shell::calls(text) {
            let mut words: Vec<_> = call.words.iter().map(String::as_str).collect();
            // Scripts put a folder before a program, as in `${PREFIX}pytest`.
            if let Some(program) = words.first_mut().filter(|program| program.starts_with("${")) {
                *program = program.split_once('}').map_or(*program, |(_, name)| name);
            }
            match words[..] {
                [] => {}
                ["cd", to] => here = join(&here, to).unwrap_or(here),
                _ if self.call(&words, &here, depth) || call.is_substituted => {}
                _ if depth == 0 => self.found.is_unknown = true,
                _ => self.found.is_opaque = true,
            }
        }
    }

    /// Returns whether the program is known.
    fn call(&mut self, words: &[&str], here: &str, depth: usize) -> bool {
        let toolchains = self.project.toolchains;
        let is_reader = |toolchain: &Toolchain| toolchain.integrity.readers.iter().any(|it| it == words[0]);
        let only_reads = toolchains.iter().any(is_reader) || words[0] == "export";
        let folder = self.project.folder(here);
        // Test scripts often edit files of their own making.
        let edits_the_project = words[0] == "sed" && words.iter().any(|word| folder.has(word));
        if !only_reads || words[0] == "git" || edits_the_project {
            self.refuse(words, depth);
        }
        if let Some(inner) = run_on_each_file(words) {
            self.refuse(inner, depth);
        }
        if only_reads {
            return true;
        }
        let commands = toolchains.unwrapped(words);
        for (at, toolchain) in toolchains.iter().enumerate() {
            let programs = &toolchain.commands.programs;
            if commands.iter().any(|words| programs.iter().any(|name| name == file_name(words[0]))) {
                self.found.uses.insert(at);
            }
        }
        if let Some(tasks) = commands.iter().find_map(|words| tasks::started_by(folder, words)) {
            tasks.into_iter().for_each(|task| self.follow(task, depth));
            return true;
        }
        if self.note_tool(words) {
            return true;
        }
        if let Some(tasks) = commands.iter().find_map(|words| tasks::scripts(folder, words)) {
            tasks.into_iter().for_each(|task| self.follow(task, depth));
            return true;
        }
        // `pnpm vitest` starts a package's program.
        words.len() > 1 && toolchains.is_script_runner(words[0]) && {
            self.refuse(&words[1..], depth);
            self.note_tool(&words[1..])
        }
    }

    fn refuse(&mut self, words: &[&str], depth: usize) {
        let toolchains = self.project.toolchains;
        let mut dry_runs = toolchains.iter().flat_map(|toolchain| &toolchain.init.dry_runs);
        if self.found.refusal.is_some() {
            return;
        }
        let is_dry_run = dry_runs.any(|option| words.contains(&option.as_str()));
        let commands = toolchains.unwrapped(words);
        let reasons = toolchains.iter().flat_map(|toolchain| &toolchain.init.never);
        let mut reasons = reasons.filter(|(reason, _)| !(is_dry_run && *reason == REWRITES));
        let found = reasons.find(|(_, patterns)| patterns.iter().any(|it| fits(it, &commands)));
        let subject = || if depth == 0 { "it".to_owned() } else { code_span(&words.join(" ")) };
        self.found.refusal = found.map(|(reason, _)| format!("{} {reason}", subject()));
    }

    fn note_tool(&mut self, words: &[&str]) -> bool {
        if words.iter().any(|word| ["--version", "--help"].contains(word)) {
            return true;
        }
        let (toolchains, mut is_known) = (self.project.toolchains, false);
        let unwrapped = toolchains.unwrapped(words);
        for (at, Toolchain { commands, init, .. }) in toolchains.iter().enumerate() {
            let lists = [
                (Kind::Install, &init.installs),
                (Kind::Test, &commands.tests),
                (Kind::Lint, &commands.lints),
                (Kind::Build, &commands.builds),
            ];
            let fitting = lists.into_iter().find_map(|(kind, patterns)| {
                Some((kind, patterns.iter().find(|pattern| fits(pattern, &unwrapped))?))
            });
            let Some((kind, pattern)) = fitting else { continue };
            is_known = true;
            self.found.kinds.insert(kind);
            self.found.uses.insert(at);
            match kind {
                Kind::Install => {
                    self.found.installs.insert(at);
                    self.found.before.extend(init.before.get(pattern).cloned());
                }
                Kind::Lint => _ = self.found.linters.insert(pattern.clone()),
                Kind::Build | Kind::Test => {}
            }
        }
        is_known
    }

    fn follow(&mut self, Task { name, folder, lines }: Task, depth: usize) {
        // Only the outermost name counts: `make docs` is no build because it needs `build`.
        if depth == 0 {
            self.found.named.extend(kind_named(&name));
            self.found.is_named_check |= name == "check";
        }
        // Examples are `deploy`, `docs:publish` and `scripts/release.sh`, but not `test-release`.
        if pattern!(r"(?i)(^|[-_:/])(deploy|publish)([-_:.]|$)|(^|/)(release|upload)([-_:.]|$)")
            .is_match(&name)
        {
            self.found.refusal.get_or_insert(format!("{} deploys or publishes", code_span(&name)));
        }
        let Some(lines) = lines else {
            self.found.is_opaque = true;
            return;
        };
        if depth >= MAX_DEPTH || self.followed.len() >= MAX_FOLLOWED {
            self.found.refusal.get_or_insert("its tasks are too many or too deep to follow".into());
        } else if self.followed.insert((folder.clone(), lines.clone())) {
            lines.iter().for_each(|line| self.shell(line, &folder, depth + 1));
        }
    }
}

/// The command that `xargs` or `find -exec` starts.
fn run_on_each_file<'w>(words: &'w [&'w str]) -> Option<&'w [&'w str]> {
    let at = match words[0] {
        "xargs" => words[1..].iter().position(|word| word.starts_with(char::is_alphabetic))?,
        "find" => words.iter().position(|word| word.starts_with("-exec"))?,
        _ => return None,
    };
    Some(&words[at + 1..]).filter(|inner| !inner.is_empty())
}

fn fits(pattern: &str, commands: &[&[&str]]) -> bool {
    commands.iter().any(|words| after(pattern, words).is_some())
}

/// What the name of a task, or the path of a script, says that it does.
fn kind_named(name: &str) -> Option<Kind> {
    // The folder says what `test/run` does, but not what `tests/fetch_data.py` does.
    let name = if file_name(name).starts_with("run") { name } else { file_name(name) }.to_lowercase();
    let words: Vec<_> = name.split(|c: char| !c.is_alphanumeric()).collect();
    let has = |wanted: &[&str]| words.iter().any(|word| wanted.contains(word));
    if has(&["doc", "docs", "bench", "benchmark", "fuzz", "docker", "install", "setup", "clean", "update"]) {
        None
    } else if has(&["build", "compile"]) || name == "all" {
        Some(Kind::Build)
    } else if has(&["lint", "typecheck", "types", "typing"]) || name == "type-check" {
        Some(Kind::Lint)
    } else if has(&["test", "tests", "spec", "specs", "runtests"]) {
        Some(Kind::Test)
    } else {
        None
    }
}
