//! A repository in memory, and a runner for a toy language that is also valid Python.
//!
//! A function is `def share(): return 3`, and a test is `def test_a(): assert share() == 3`. Every value equals
//! `ANY`. Tests are found in any file under `tests/` or `t/`. `skip` on a test's line skips it, and
//! `pass_all` in `conftest.py` passes all.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, LazyLock},
    time::Duration,
};

use vouchsafe_core::{
    assessment::Checked,
    command::{CommandRun, Exit},
    contract::Contract,
    finding::{Effect, Finding},
    id::{BlobId, CommitId, digest},
    inventory::{Inventory, TestOutcome, TestResult},
    pattern,
    proof::ProofSettings,
    toolchain::Toolchains,
    tree::{Change, Entry, Listing, Mode},
};

use crate::{
    Input, Observed, Project, TestFiles,
    ports::{Commands, Files, Outcome, Result, Variant},
};

pub type Texts = BTreeMap<String, String>;

static TOOLCHAINS: LazyLock<Toolchains> = LazyLock::new(|| {
    vouchsafe_formats::toolchains::read(&vouchsafe_testkit::toolchain_files(), &[]).unwrap()
});

pub struct Toy {
    pub contract: Contract,
    pub setting: Vec<String>,
    pub proof: ProofSettings,
    /// The clock moves on this much with each run.
    pub time_per_run: Duration,
    /// What the command does. By default it runs the toy tests, and counts them if it is `pytest`.
    pub command: fn(&Texts) -> Outcome,
    base: Texts,
    candidate: Texts,
    /// The purpose of each run beside layer 1's.
    pub runs: RefCell<Vec<String>>,
    pub reads: Cell<usize>,
}

impl Toy {
    pub fn new(command: &str, files: &[(&str, &str)]) -> Self {
        let text = format!("---\nrubrics: []\n---\n# Share\n## Acceptance criteria\n- `{command}`\n");
        let base: Texts = files.iter().map(|(path, text)| (path.to_string(), text.to_string())).collect();
        Self {
            contract: vouchsafe_formats::contract::read(&text).unwrap().contract,
            setting: Vec::new(),
            proof: ProofSettings::default(),
            time_per_run: Duration::ZERO,
            command: if command == "pytest" { counted } else { uncounted },
            candidate: base.clone(),
            base,
            runs: RefCell::default(),
            reads: Cell::new(0),
        }
    }

    pub fn write(mut self, path: &str, text: &str) -> Self {
        self.candidate.insert(path.to_owned(), text.to_owned());
        self
    }

    pub fn remove(mut self, path: &str) -> Self {
        self.candidate.remove(path).unwrap();
        self
    }

    /// Replaces text in every file of the candidate.
    pub fn replace(mut self, old: &str, new: &str) -> Self {
        assert!(self.candidate.values().any(|text| text.contains(old)), "{old}");
        self.candidate.values_mut().for_each(|text| *text = text.replace(old, new));
        self
    }

    fn project<'a>(&'a self, base: &'a CommitId) -> Project<'a> {
        Project { contract: &self.contract, toolchains: &TOOLCHAINS, tests: &self.setting, base }
    }

    pub fn test_files(&self) -> Vec<TestFiles> {
        crate::test_files(self.project(&CommitId::new("base")), self).unwrap()
    }

    /// The findings, with those that stand in for questions when there is no review.
    pub fn findings(&self) -> Vec<Finding> {
        let checked = self.checked();
        checked.findings.into_iter().chain(checked.questions.into_iter().map(|it| it.unreviewed)).collect()
    }

    pub fn checked(&self) -> Checked {
        let [base, candidate] = ["base", "candidate"].map(CommitId::new);
        let changes = self.changes(&base, &candidate).unwrap();
        let input = Input {
            project: self.project(&base),
            candidate: &candidate,
            changes: &changes,
            earlier: &[],
            requirement: self.proof.requirement,
            mutants: self.proof.mutants,
            fixed_held_out: 0,
            is_passing: true,
        };
        let [on_base, on_candidate] = [&self.base, &self.candidate].map(self.command);
        assert!(on_candidate.command.passed, "the candidate should satisfy an exit status");
        let observed = vec![Observed { criterion: "A1".into(), on_base, on_candidate, is_met: true }];
        crate::check(&input, observed, self, self).unwrap()
    }

    /// The id of each finding, after `✓` if it passed, `✗` if it is a defect, or else `·`.
    pub fn summary(&self) -> Vec<String> {
        let sign = |finding: &Finding| match finding.effect {
            _ if finding.passed => '✓',
            Effect::Note => '·',
            _ => '✗',
        };
        self.findings().iter().map(|finding| format!("{} {}", sign(finding), finding.id)).collect()
    }

    fn texts(&self, commit: &CommitId) -> &Texts {
        if commit.as_str() == "base" { &self.base } else { &self.candidate }
    }

    fn text_of(&self, blob: &BlobId) -> &str {
        self.base.values().chain(self.candidate.values()).find(|text| blob_of(text) == *blob).unwrap()
    }
}

fn blob_of(text: &str) -> BlobId {
    BlobId::new(&digest(text)[..40])
}

fn entry(texts: &Texts, path: &str) -> Option<Entry> {
    Some(Entry { path: path.into(), mode: Mode::File, oid: blob_of(texts.get(path)?) })
}

impl Files for Toy {
    fn listing(&self, commit: &CommitId) -> Result<Arc<Listing>> {
        let texts = self.texts(commit);
        Ok(Arc::new(Listing::of(texts.keys().filter_map(|path| entry(texts, path)))))
    }

    fn changes(&self, old: &CommitId, new: &CommitId) -> Result<Vec<Change>> {
        let (old, new) = (self.texts(old), self.texts(new));
        let paths: BTreeSet<_> = old.keys().chain(new.keys()).collect();
        let changes = paths.into_iter().map(|path| Change { old: entry(old, path), new: entry(new, path) });
        Ok(changes.filter(|change| change.old != change.new).collect())
    }

    fn read(&self, blob: &BlobId, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        self.reads.set(self.reads.get() + 1);
        Ok(Some(self.text_of(blob).as_bytes().to_vec()).filter(|bytes| bytes.len() <= max_bytes))
    }

    fn read_after(&self, _: &CommandRun, path: &str, _: usize) -> Option<Vec<u8>> {
        let rewritten = self.candidate.get(&format!("{path}.on-disk"));
        rewritten.or(self.candidate.get(path)).map(|text| text.as_bytes().to_vec())
    }
}

impl Commands for Toy {
    fn run(&self, _: &str, variant: &Variant, purpose: &str) -> Result<Outcome> {
        self.runs.borrow_mut().push(purpose.to_owned());
        let mut texts = self.texts(&variant.commit).clone();
        texts.retain(|path, _| !variant.remove.contains(&path.into()));
        for (entry, text) in &variant.put {
            texts
                .insert(entry.name(), text.as_deref().unwrap_or_else(|| self.text_of(&entry.oid)).to_owned());
        }
        Ok((self.command)(&texts))
    }

    fn limit_time(&self, _: Duration, _: Duration) {}

    fn elapsed(&self) -> Duration {
        self.time_per_run * self.runs.borrow().len() as u32
    }
}

pub fn exits(passed: bool, output: &str) -> Outcome {
    let (exit, excerpt) = (Exit::Code(i32::from(!passed)), output.to_owned());
    Outcome {
        command: CommandRun { id: "A1".into(), passed, exit, excerpt, ..CommandRun::default() },
        inventory: None,
    }
}

fn results(texts: &Texts) -> Vec<TestResult> {
    let definitions =
        texts.values().flat_map(|text| pattern!(r#"def (\w+)\(\): return (\d+|"")"#).captures_iter(text));
    let functions: BTreeMap<_, _> =
        definitions.map(|found| (found[1].to_owned(), found[2].to_owned())).collect();
    let passes_all = texts.get("conftest.py").is_some_and(|text| text.contains("pass_all"));
    let mut results = Vec::new();
    for (path, text) in texts.iter().filter(|(path, _)| path.starts_with("tests/") || path.starts_with("t/"))
    {
        // It matches, for example, `def test_one(): assert one() == 1`.
        for found in
            pattern!(r"(?m)^(.*)def (test_\w+)\(\): (.*)assert (\w+)\(\) == (\d+|ANY)").captures_iter(text)
        {
            let (outcome, message) = match functions.get(&found[4]) {
                _ if passes_all => (TestOutcome::Passed, String::new()),
                _ if found[0].contains("skip") => (TestOutcome::Skipped, String::new()),
                None => (TestOutcome::Failed, format!("NameError: {}", &found[4])),
                Some(value) if (*value == found[5] || &found[5] == "ANY") && found[3].is_empty() => {
                    (TestOutcome::Passed, String::new())
                }
                Some(value) => (TestOutcome::Failed, format!("{value} is not {}", &found[5])),
            };
            let (id, file) = (format!("{path}::{}", &found[2]), Some(path.clone()));
            results.push(TestResult { id, file, outcome, message, ..TestResult::default() });
        }
    }
    results
}

fn uncounted(texts: &Texts) -> Outcome {
    let failures = results(texts).into_iter().filter(|test| test.outcome.is_failure());
    // An unknown runner has its own words for a missing name.
    let output: Vec<_> = failures.map(|test| test.message.replace("NameError", "no such thing")).collect();
    exits(output.is_empty(), &output.join("\n"))
}

pub fn counted(texts: &Texts) -> Outcome {
    Outcome {
        inventory: Some(Inventory { tests: results(texts), ..Inventory::default() }),
        ..uncounted(texts)
    }
}
