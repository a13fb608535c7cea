//! A folder of the project, and the commands that are proposed for it.

use serde::Serialize;
use vouchsafe_core::toolchain::Rule;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Commands {
    pub setup: Vec<String>,
    pub build: Vec<String>,
    pub lint: Vec<String>,
    pub test: Vec<String>,
    /// Tests that drive a browser. They need the application running, so they are not among the checks.
    pub browser: Vec<String>,
    /// What starts the application.
    pub serve: Vec<String>,
}

impl Commands {
    pub fn checks(&self) -> Vec<String> {
        [&self.build[..], &self.lint, &self.test].concat()
    }

    pub(super) fn lists(&mut self) -> [&mut Vec<String>; 6] {
        [&mut self.setup, &mut self.build, &mut self.lint, &mut self.test, &mut self.browser, &mut self.serve]
    }
}

impl From<&Rule> for Commands {
    fn from(rule: &Rule) -> Self {
        let Rule { setup, build, lint, test, .. } = rule.clone();
        Self { setup, build, lint, test, ..Self::default() }
    }
}

/// One folder of the project. Paths are relative to it.
pub(super) struct Folder<'a> {
    /// Its path with a closing slash, or nothing for the root.
    pub prefix: &'a str,
    pub files: Vec<&'a str>,
    pub read: &'a dyn Fn(&str) -> Option<String>,
}

impl Folder<'_> {
    pub fn has(&self, path: &str) -> bool {
        self.files.contains(&path)
    }

    pub fn text(&self, path: &str) -> String {
        if !self.has(path) {
            return String::new();
        }
        (self.read)(&format!("{}{path}", self.prefix)).unwrap_or_default()
    }

    pub fn fits(&self, rule: &Rule) -> bool {
        let matches = |(pattern, file): (&String, &String)| {
            regex::Regex::new(pattern).is_ok_and(|pattern| pattern.is_match(&self.text(file)))
        };
        rule.files.iter().all(|file| self.has(file)) && rule.matches.iter().zip(&rule.files).all(matches)
    }
}

/// The command, if the condition holds.
pub(super) fn when(condition: bool, command: impl Into<String>) -> Vec<String> {
    if condition { vec![command.into()] } else { Vec::new() }
}
