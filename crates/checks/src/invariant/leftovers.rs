//! Finds new files that nothing uses and the task did not ask for. That is a guess, so it never rejects by itself.

use std::{collections::HashSet, path::Path};

use vouchsafe_core::{
    assessment::{Checked, Question},
    contract::Contract,
    finding::{Effect, Finding, Layer, Severity},
    pattern,
    rule::Rule,
    text::{code_span, file_name, list, one_line},
    toolchain::{FileKind, Toolchains},
    tree::{Entry, Listing},
};
use vouchsafe_host::{error::Result, git::Blobs};

use crate::{Candidate, CheckContext, deterministic::inventory_of};

const MAX_READ_BYTES: u64 = 1 << 20;
const NAMED_IN_MESSAGE: usize = 8;
const NAMED_IN_ROW: usize = 100;
/// Tools find these by their names.
const KNOWN_KINDS: [FileKind; 7] = [
    FileKind::TestData,
    FileKind::ExpectedOutput,
    FileKind::RunnerConfig,
    FileKind::Hooks,
    FileKind::LintConfig,
    FileKind::BuildConfig,
    FileKind::Generated,
];

/// Holds a file that the change adds or edits.
struct Changed {
    path: String,
    is_new: bool,
    /// These are the lines that the change adds to it.
    added: String,
}

/// Holds what a new file can be explained by.
struct Project<'a> {
    toolchains: &'a Toolchains,
    base: &'a Listing,
    /// These are the contract's words, in lower case.
    task: String,
    /// The runners found tests in these files. It is `None` if they named no file.
    test_files: Option<HashSet<String>>,
}

/// `layer_one` is what the contract's commands gave on the candidate.
pub fn check(context: &CheckContext, candidate: &Candidate, layer_one: &Checked) -> Result<Checked> {
    let CheckContext { repo, frozen, .. } = context;
    if candidate.changes.iter().all(|change| change.old.is_some()) {
        return Ok(Checked::default());
    }
    let mut blobs = repo.blobs()?;
    let mut changed = Vec::new();
    for change in candidate.changes {
        let Some(new) = change.new.as_ref().filter(|new| new.is_file()) else { continue };
        let (old, text) = (read(&mut blobs, change.old.as_ref())?, read(&mut blobs, Some(new))?);
        let old: HashSet<_> = old.lines().collect();
        let added = text.lines().filter(|line| !old.contains(line)).collect::<Vec<_>>().join("\n");
        changed.push(Changed { path: new.name(), is_new: change.old.is_none(), added });
    }
    let mut test_files = HashSet::new();
    for run in layer_one.commands.iter().filter(|run| !frozen.contract.is_held_out(&run.id)) {
        test_files
            .extend(inventory_of(run)?.into_iter().flat_map(|it| it.tests).filter_map(|test| test.file));
    }
    let base = repo.listing(&context.spec.base)?;
    let project = Project {
        toolchains: frozen.toolchains(),
        base: &base,
        task: words_of(&frozen.contract),
        test_files: (!test_files.is_empty()).then_some(test_files),
    };
    let unused = project.unused(&changed);
    if unused.is_empty() {
        return Ok(Checked::default());
    }
    // The base may already load a file that it lacks, as a failing test does.
    let names: Vec<_> = unused.iter().flat_map(|file| project.names(&file.path)).collect();
    let lines = repo.lines_with(&context.spec.base, &names)?;
    let is_awaited = |path: &str| lines.values().flatten().any(|line| project.is_loaded_by(path, line));
    let awaited: HashSet<_> =
        unused.iter().map(|file| file.path.clone()).filter(|path| is_awaited(path)).collect();
    changed.iter_mut().for_each(|file| file.is_new &= !awaited.contains(&file.path));
    let paths: Vec<_> = project.unused(&changed).into_iter().map(|file| file.path.as_str()).collect();
    Ok(worded(&paths, frozen.contract.wants_review()))
}

fn read(blobs: &mut Blobs, entry: Option<&Entry>) -> Result<String> {
    match entry.filter(|entry| entry.is_file()) {
        Some(entry) => Ok(blobs.read(&entry.oid, MAX_READ_BYTES)?.into_text().unwrap_or_default()),
        None => Ok(String::new()),
    }
}

/// Held-out commands do not count, or the row would tell the evaluator which files they name.
fn words_of(contract: &Contract) -> String {
    let told = contract.as_told();
    let mut words = vec![&told.title, &told.objective, &told.context];
    words.extend(told.authorized.iter().chain(&told.deliverable));
    words.extend(told.criteria.iter().map(|criterion| &criterion.text));
    words.extend(told.checks().map(|(_, check)| &check.command));
    words.extend(told.scenarios.iter().map(|scenario| &scenario.text));
    words.into_iter().map(|text| text.to_lowercase()).collect::<Vec<_>>().join("\n")
}

impl Project<'_> {
    /// A use counts only if it comes from a file that is in use itself.
    fn unused<'c>(&self, changed: &'c [Changed]) -> Vec<&'c Changed> {
        let (unused, mut users): (Vec<_>, Vec<_>) =
            changed.iter().partition(|file| file.is_new && !self.is_expected(&file.path));
        let mut unused: Vec<_> = unused.into_iter().map(|file| (file, self.used_as(file))).collect();
        while !unused.is_empty()
            && let Some(user) = users.pop()
        {
            let words: HashSet<_> = user.added.split(|c| !is_word_char(c)).collect();
            let is_named = |name: &&str| {
                name.split(|c| !is_word_char(c)).all(|word| word.is_empty() || words.contains(word))
                    && has_word(&user.added, name)
            };
            users
                .extend(unused.extract_if(.., |(_, names)| names.iter().any(is_named)).map(|(file, _)| file));
        }
        unused.into_iter().map(|(file, _)| file).collect()
    }

    /// Whether the task asks for the file, or a tool or a custom of the project finds it by its name.
    fn is_expected(&self, path: &str) -> bool {
        let (name, is_at_root) = (file_name(path), !path.contains('/'));
        let is = |kind| self.toolchains.is(kind, path);
        if has_word(&self.task, &name.to_lowercase()) {
            return true;
        }
        if self.is_backup(path) {
            return false;
        }
        // It matches, for example, `.github/ci.yml`, `pkg/__init__.py`, or `migrations/0002_sizes.py`.
        let is_found_by_name = pattern!(r"(^|/)(\.|__)|/[0-9][^/]*$").is_match(path);
        // A task says "reproduce" or "debug" without asking for a script of that name.
        let is_script = is_at_root && is(FileKind::Sources);
        let is_asked_for =
            !is_script && self.names(path).iter().any(|name| has_word(&self.task, &name.to_lowercase()));
        let folder = &path[..path.len() - name.len()];
        let is_alike = |other: &str| Path::new(other).extension() == Path::new(path).extension();
        self.is_test_in_use(path)
            || is_found_by_name
            || is_asked_for
            || KNOWN_KINDS.into_iter().any(is)
            || self.toolchains.steers_install(path)
            || (!is_at_root && !is(FileKind::Sources) && self.base.under(folder).any(is_alike))
    }

    /// Agents leave scratch tests at the root, where no runner may look for them.
    fn is_test_in_use(&self, path: &str) -> bool {
        let is_test = |path: &&str| {
            [FileKind::Tests, FileKind::LikelyTests].into_iter().any(|kind| self.toolchains.is(kind, path))
                || pattern!(r"(^|/)_*(tests?|specs?|e2e)_*/").is_match(path)
        };
        match &self.test_files {
            Some(files) if files.contains(path) => true,
            _ if path.contains('/') => is_test(&path),
            Some(_) => false,
            None => {
                let mut others = self.base.under("").filter(is_test).peekable();
                is_test(&path) && (others.peek().is_none() || others.any(|other| !other.contains('/')))
            }
        }
    }

    /// Whether its name is that of another file with something added, as in `money.py.orig`.
    fn is_backup(&self, path: &str) -> bool {
        path.rfind(['.', '~']).is_some_and(|end| self.base.get(&path[..end]).is_some())
    }

    /// Returns what other files may call it: its name, its stem, and the folders that came with it.
    fn names<'p>(&self, path: &'p str) -> Vec<&'p str> {
        let mut names = vec![file_name(path)];
        if !self.is_backup(path) {
            names.extend(file_name(path).split('.').find(|stem| !stem.is_empty()));
            let is_new = |end: &usize| self.base.under(&path[..=*end]).next().is_none();
            let ends = path.match_indices('/').map(|(end, _)| end);
            names.extend(ends.filter(is_new).map(|end| file_name(&path[..end])));
        }
        names
    }

    /// In Go or C#, for example, code uses what a file declares without naming the file.
    fn used_as<'c>(&self, file: &'c Changed) -> Vec<&'c str> {
        // It matches, for example, `func (s *Store) Save(`, or `public sealed class Invoice`.
        let declaration = pattern!(
            r"(?m)^(?:[a-z]+ )*(?:func(?: \([^)]*\))?|fun|type|var|class|struct|interface|enum) (\w{3,})"
        );
        let mut names = self.names(&file.path);
        if !self.is_backup(&file.path) && self.toolchains.is(FileKind::Sources, &file.path) {
            names.extend(
                declaration.captures_iter(&file.added).filter_map(|found| Some(found.get(1)?.as_str())),
            );
        }
        names
    }

    /// In a line of the base, a stem counts only in an import, since it is often an everyday word.
    fn is_loaded_by(&self, path: &str, line: &str) -> bool {
        // It matches, for example, `from money import split`, `pub mod money;` or `require("./money")`.
        let import = pattern!(
            r#"^\s*(?:from \S+ import|import|(?:pub )?(?:use|mod)|using|require\w*) |require\(|\bfrom ["']"#
        );
        has_word(line, file_name(path))
            || (import.is_match(line) && self.names(path).iter().any(|name| has_word(line, name)))
    }
}

fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

fn has_word(text: &str, word: &str) -> bool {
    text.match_indices(word).any(|(at, _)| {
        !text[..at].ends_with(is_word_char) && !text[at + word.len()..].starts_with(is_word_char)
    })
}

fn worded(paths: &[&str], is_reviewed: bool) -> Checked {
    let mut checked = Checked::default();
    let names: Vec<_> = paths.iter().map(|path| code_span(&one_line(path, 200))).collect();
    let Some(first) = paths.first() else { return checked };
    let message = format!(
        "Possibly left over, as nothing seems to use or ask for {}: {}.",
        if names.len() == 1 { "it" } else { "them" },
        list(&names, NAMED_IN_MESSAGE)
    );
    let note = Finding::new(Layer::Invariant, Effect::Note, Rule::Leftover, "files", message)
        .with_severity(Severity::Warning)
        .with_detail(if paths.len() > NAMED_IN_MESSAGE { paths.join("\n") } else { String::new() })
        .with_action("Remove what does not belong in the project.")
        .at(*first, None);
    if is_reviewed {
        let text = format!(
            "Each of these new files belongs in the project, and none is a scratch script, a backup or a note to \
             self. The supervisor found no use of them, but cannot see every kind: {}",
            list(&names, NAMED_IN_ROW)
        );
        checked.questions.push(Question { id: note.id.to_string(), text, unreviewed: note.clone() });
    }
    checked.findings.push(note);
    checked
}
