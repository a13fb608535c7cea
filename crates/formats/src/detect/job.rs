//! A CI job's scripts, cut into commands that each know their folder and variables.

use indexmap::IndexMap;
use vouchsafe_core::{
    pattern,
    shell::{self, Then},
};

use super::project::{join, placed, quoted};

/// It stands in a script for a value that only the CI service knows.
pub(super) const UNKNOWN: &str = "${CI_VALUE}";
/// A command that grows past this many bytes as its variables are filled in is not taken.
const MAX_BYTES: usize = 4096;

type Env = IndexMap<String, String>;

/// One job, for one entry of its matrix.
pub(super) struct Job {
    pub source: String,
    pub name: String,
    /// It is for the platform and versions that are most like a developer's.
    pub is_main: bool,
    pub scripts: Vec<Script>,
}

/// What one shell runs.
#[derive(Default)]
pub(super) struct Script {
    pub text: String,
    pub folder: String,
    pub env: Env,
    pub uses_secrets: bool,
}

#[derive(Clone, Default)]
pub(super) struct Line {
    pub folder: String,
    pub env: Env,
    pub text: String,
    pub uses_secrets: bool,
    /// It may not run, or may fail unnoticed, or needs a value that only the CI service has. So it cannot be copied.
    pub is_unsure: bool,
}

impl Line {
    pub fn at_root(text: &str) -> Self {
        Self { text: text.to_owned(), ..Self::default() }
    }

    /// Each `NAME=value`, with a space after it.
    fn assignments(&self) -> String {
        // These only steer the CI service, its caches and its output.
        let is_noise = pattern!(
            r"COLOR|_VERSION|JOBS$|PYTHON$|^(CI|TERM|TOXENV|CARGO_HOME)$|^(GIT|GITHUB|DOCKER)_|(?i:cache)"
        );
        let is_plain = |name: &str, value: &str| !is_noise.is_match(name) && !value.contains(['$', '\n']);
        let kept = self.env.iter().filter(|(name, value)| is_plain(name, value));
        let assignments = kept.map(|(name, value)| format!("{name}={} ", quoted(value)));
        assignments.filter(|it| shell::is_assignment(it)).collect()
    }
}

/// One command that runs these lines from the root, and stops at the first that fails.
pub(super) fn chained(lines: &[Line]) -> String {
    let mut shared = lines.first().map(Line::assignments).unwrap_or_default();
    if lines.len() == 1 || lines.iter().any(|line| line.assignments() != shared) {
        shared.clear();
    }
    let groups: Vec<_> = lines.chunk_by(|one, next| one.folder == next.folder).collect();
    let shown = |(at, group): (usize, &&[Line])| {
        let own =
            |line: &Line| if shared.is_empty() { line.assignments() + &line.text } else { line.text.clone() };
        let command = placed(&group[0].folder, &group.iter().map(own).collect::<Vec<_>>().join(" && "));
        if at + 1 < groups.len() && !group[0].folder.is_empty() { format!("({command})") } else { command }
    };
    let export = (!shared.is_empty()).then(|| format!("export {}", shared.trim_end()));
    export.into_iter().chain(groups.iter().enumerate().map(shown)).collect::<Vec<_>>().join(" && ")
}

impl Script {
    pub fn lines(&self) -> Vec<Line> {
        let (mut lines, mut env, mut folder) = (Vec::new(), self.env.clone(), join("", &self.folder));
        let joined = pattern!(r"\s*\\\n\s*").replace_all(&self.text, " ");
        let joined = pattern!(r"(&&|\|)\s*\n\s*").replace_all(&joined, "$1 ");
        // What follows the start of a here-document may be its text.
        let commands = joined.lines().take_while(|line| !line.contains("<<"));
        let mut nesting = 0_usize;
        for line in commands.map(without_comment) {
            let keywords: Vec<_> = shell::calls(line).into_iter().flat_map(|call| call.keywords).collect();
            let count = |words: &[&str]| keywords.iter().filter(|it| words.contains(&it.as_str())).count();
            let (opened, closed) =
                (count(&["if", "for", "while", "until", "case", "{"]), count(&["fi", "done", "esac", "}"]));
            let is_inside = nesting + opened > 0;
            nesting = (nesting + opened).saturating_sub(closed);
            for piece in pieces(line) {
                let known = filled(piece, &env);
                let text = known.as_deref().unwrap_or(piece);
                let calls = shell::calls(text);
                let Some(call) = calls.iter().find(|call| !call.is_substituted) else { continue };
                let may_fail = calls.iter().any(|call| matches!(call.then, Then::Or | Then::Background));
                match call.program() {
                    Some("cd" | "pushd" | "popd") if !is_inside => {
                        folder = folder.zip(call.words.get(1)).and_then(|(from, to)| join(&from, to));
                    }
                    None | Some("export") if !is_inside => {
                        let set =
                            call.assignments.iter().chain(&call.words).filter_map(|it| it.split_once('='));
                        env.extend(set.map(|(name, value)| (name.to_owned(), value.to_owned())));
                    }
                    _ => lines.push(Line {
                        is_unsure: is_inside || may_fail || known.is_none() || folder.is_none(),
                        folder: folder.clone().unwrap_or_default(),
                        env: env.clone(),
                        text: text.to_owned(),
                        uses_secrets: self.uses_secrets,
                    }),
                }
            }
        }
        lines
    }
}

fn without_comment(line: &str) -> &str {
    let starts = line.match_indices(" #").take(8).map(|(at, _)| &line[..at]);
    let same = |start: &&str| shell::calls(start) == shell::calls(line) && shlex::split(start).is_some();
    starts.into_iter().find(same).unwrap_or(line).trim()
}

/// Cuts a line at each `&&` and `;`, if those are all that join its commands and none is quoted.
fn pieces(line: &str) -> Vec<&str> {
    let calls = shell::calls(line);
    let pieces: Vec<_> = pattern!("&&|;").split(line).map(str::trim).filter(|it| !it.is_empty()).collect();
    let ends =
        calls.iter().filter(|call| !call.is_substituted && matches!(call.then, Then::And | Then::Next));
    let is_plain = calls.iter().all(|call| call.keywords.is_empty() && call.then != Then::Or);
    if is_plain && ends.count() == pieces.len() { pieces } else { vec![line] }
}

/// The text with the job's variables filled in. It is `None` if it needs one that only the CI service has.
fn filled(text: &str, env: &Env) -> Option<String> {
    let mut is_known = true;
    // It matches `$NAME` and `${NAME}`, and what is in single quotes, which stays as it is.
    let variable = pattern!(r"'[^']*'|\$(\w+)|\$\{(\w+)\}");
    let text = variable.replace_all(text, |found: &regex::Captures| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        match (name, env.get(name)) {
            ("" | "PWD" | "HOME" | "PATH", _) => found[0].to_owned(),
            ("GITHUB_WORKSPACE" | "CI_PROJECT_DIR", _) => ".".to_owned(),
            // A shell would not read a value as syntax, so we do not paste one in that has any.
            (_, Some(value))
                if value.len() < MAX_BYTES && !value.contains(|c| "$`;&|<>()'\"\\\n#".contains(c)) =>
            {
                value.clone()
            }
            _ => {
                is_known = false;
                String::new()
            }
        }
    });
    (is_known && text.len() < MAX_BYTES && !text.contains(UNKNOWN)).then(|| text.into_owned())
}
