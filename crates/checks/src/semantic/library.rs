//! Finds the rubrics and guides that a project can use. Its own override the bundled ones.

use std::{collections::BTreeMap, fs, path::Path};

use vouchsafe_core::{frozen::Assets, rubric::Guide};
use vouchsafe_formats::{
    error::ReadError,
    rubric::{self, DEFAULT_AXIS_THRESHOLD, Reading},
    suggest,
};

use crate::text_file::read_text;

pub const OWN_RUBRICS: &str = ".vouchsafe/rubrics";
/// Of two files with one name, the one in the earlier folder wins.
const RUBRIC_FOLDERS: [&str; 5] =
    [OWN_RUBRICS, ".ade/rubrics", ".gan/rubrics", ".claude/rubrics", ".claude/evaluator-library/evaluators"];
const WEIGHTED_RUBRIC: &str = "gan-harness/eval-rubric.md";
const GUIDE_FOLDERS: [&str; 2] = [".vouchsafe/testing-tools", ".ade/testing-tools"];
const AXIS_SETTINGS: &str = ".claude/evaluator-library.json";

pub struct Library {
    pub rubrics: BTreeMap<String, Entry>,
    pub guides: BTreeMap<String, Entry>,
    axis_threshold: Result<f64, ReadError>,
}

/// An entry is parsed only when it is wanted, so that a broken file stops only the runs that use it.
#[derive(Clone)]
pub struct Entry {
    pub name: String,
    /// This is the project's file. A bundled entry has none.
    pub source: Option<String>,
    pub text: Result<String, ReadError>,
}

impl Library {
    pub fn load(assets: &Assets, root: &Path) -> Self {
        let weighted = root.join(WEIGHTED_RUBRIC).exists().then(|| Entry::in_project(root, WEIGHTED_RUBRIC));
        let rubrics = bundled(assets, "rubrics").chain(weighted).chain(in_folders(root, &RUBRIC_FOLDERS));
        let guides = bundled(assets, "rubrics/guides").chain(in_folders(root, &GUIDE_FOLDERS));
        let axis_threshold = if root.join(AXIS_SETTINGS).exists() {
            Entry::in_project(root, AXIS_SETTINGS).parse(rubric::read_axis_threshold)
        } else {
            Ok(DEFAULT_AXIS_THRESHOLD)
        };
        Self {
            rubrics: rubrics.map(|entry| (entry.name.clone(), entry)).collect(),
            guides: guides.map(|entry| (entry.name.clone(), entry)).collect(),
            axis_threshold,
        }
    }

    pub fn find_rubric(&self, name: &str) -> Result<&Entry, ReadError> {
        find(&self.rubrics, "rubric", name)
    }

    pub fn find_guide(&self, name: &str) -> Result<&Entry, ReadError> {
        find(&self.guides, "guide", name)
    }

    pub fn read(&self, entry: &Entry) -> Result<Reading, ReadError> {
        let threshold = self.axis_threshold.clone();
        let mut reading = entry.parse(|text| {
            rubric::read(&entry.name, text, *threshold.as_ref().unwrap_or(&DEFAULT_AXIS_THRESHOLD))
        })?;
        if reading.rubric.rule == vouchsafe_core::rubric::Rule::Axes {
            threshold?;
        }
        reading.rubric.source.clone_from(&entry.source);
        Ok(reading)
    }
}

impl Entry {
    /// Reads a file that the user names on the command line.
    pub fn at(path: &Path) -> Self {
        let source = path.to_string_lossy().into_owned();
        Self { name: name_of(&source), source: Some(source), text: read_text(path) }
    }

    /// Returns the Markdown files in a folder that the user names.
    pub fn all_in(folder: &Path) -> Vec<Self> {
        listed_in(folder).iter().map(|name| Self::at(&folder.join(name))).collect()
    }

    /// Its text goes to a model, so a cloned repository must not be able to point it at another file.
    pub fn in_project(root: &Path, path: &str) -> Self {
        let file = root.join(path);
        let text = match (file.canonicalize(), root.canonicalize()) {
            (Ok(real), Ok(root)) if !real.starts_with(&root) => {
                Err(ReadError::new("it leads outside the project")
                    .with_hint("put a copy in the project, in place of any link"))
            }
            (Ok(real), _) if !real.is_file() => {
                Err(ReadError::new("it is not a file").with_hint("move it away"))
            }
            _ => read_text(&file),
        };
        Self { name: name_of(path), source: Some(path.to_owned()), text }
    }

    pub fn origin(&self) -> &str {
        self.source.as_deref().unwrap_or("bundled")
    }

    pub fn text(&self) -> Result<String, ReadError> {
        self.parse(|text| Ok(text.to_owned()))
    }

    pub fn read_guide(&self) -> Result<Guide, ReadError> {
        self.parse(|text| rubric::read_guide(&self.name, text))
            .map(|guide| Guide { source: self.source.clone(), ..guide })
    }

    /// The error names this file and its line, since the caller knows only the contract's.
    fn parse<T>(&self, read: impl FnOnce(&str) -> Result<T, ReadError>) -> Result<T, ReadError> {
        self.text.as_ref().map_err(Clone::clone).and_then(|text| read(text)).map_err(|error| ReadError {
            message: format!("{}: {error}", self.source.as_ref().unwrap_or(&self.name)),
            line: None,
            hint: error.hint,
        })
    }
}

/// Returns what a rubric or guide is called: its file's stem, in lower case.
pub fn name_of(path: &str) -> String {
    let name = vouchsafe_core::scope::file_name(path.trim()).to_lowercase();
    name.strip_suffix(".md").unwrap_or(&name).to_owned()
}

fn find<'a>(entries: &'a BTreeMap<String, Entry>, what: &str, name: &str) -> Result<&'a Entry, ReadError> {
    let known = || entries.keys().map(String::as_str).collect::<Vec<_>>();
    entries.get(&name_of(name)).ok_or_else(|| suggest::unknown(what, name, &known()))
}

fn is_listed(file: &str) -> bool {
    file.to_lowercase().ends_with(".md") && !file.starts_with('.') && name_of(file) != "readme"
}

fn bundled<'a>(assets: &'a Assets, folder: &'a str) -> impl Iterator<Item = Entry> {
    let files = assets.under(folder).filter(|(file, _)| !file.contains('/') && is_listed(file));
    files.map(|(file, text)| Entry { name: name_of(file), source: None, text: Ok(text.to_owned()) })
}

/// The entries with the lowest priority come first.
fn in_folders(root: &Path, folders: &[&str]) -> Vec<Entry> {
    let paths =
        |folder| listed_in(&root.join(folder)).into_iter().map(move |name| format!("{folder}/{name}"));
    folders.iter().rev().flat_map(paths).map(|path| Entry::in_project(root, &path)).collect()
}

fn listed_in(folder: &Path) -> Vec<String> {
    let listing = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut names: Vec<_> = listing
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| is_listed(name))
        .collect();
    names.sort();
    names
}
