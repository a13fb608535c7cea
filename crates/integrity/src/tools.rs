//! What the toolchains say about runners, with their regular expressions compiled.

use std::{cell::OnceCell, ops::Deref};

use regex::Regex;
use vouchsafe_core::{
    scope::file_name,
    toolchain::{FileKind, Integrity, Toolchains},
};

use crate::languages;

pub struct Tools<'a> {
    toolchains: &'a Toolchains,
    interface_errors: OnceCell<Vec<Regex>>,
    value_errors: OnceCell<Vec<Regex>>,
    loaded_files: OnceCell<Vec<Regex>>,
}

impl Deref for Tools<'_> {
    type Target = Toolchains;

    fn deref(&self) -> &Toolchains {
        self.toolchains
    }
}

type List = fn(&Integrity) -> &Vec<String>;

impl<'a> Tools<'a> {
    pub fn new(toolchains: &'a Toolchains) -> Self {
        let [interface_errors, value_errors, loaded_files] = Default::default();
        Self { toolchains, interface_errors, value_errors, loaded_files }
    }

    fn listed(&self, list: List) -> impl Iterator<Item = &str> {
        self.iter().flat_map(move |toolchain| list(&toolchain.integrity)).map(String::as_str)
    }

    /// The reader of toolchain files has refused any expression that does not compile.
    fn compiled<'s>(&self, cell: &'s OnceCell<Vec<Regex>>, list: List) -> &'s [Regex] {
        cell.get_or_init(|| self.listed(list).filter_map(|source| Regex::new(source).ok()).collect())
    }

    pub fn is_code(&self, path: &str) -> bool {
        languages::of(path).is_some() || self.is(FileKind::Sources, path)
    }

    /// Whether a test never got as far as comparing anything, because a module, a name or a signature changed.
    pub fn is_interface_error(&self, message: &str) -> bool {
        let says = |cell, list: List| self.compiled(cell, list).iter().any(|error| error.is_match(message));
        says(&self.interface_errors, |it| &it.interface_errors)
            && !says(&self.value_errors, |it| &it.value_errors)
    }

    /// The parts of a config file that list files or modules for a runner to load.
    pub fn loaded_in<'t>(&self, config: &'t str) -> Vec<&'t str> {
        let settings = self.compiled(&self.loaded_files, |it| &it.loaded_files);
        let found = settings.iter().flat_map(|setting| setting.captures_iter(config));
        found.filter_map(|found| Some(found.get(1)?.as_str())).collect()
    }

    pub fn is_load_option(&self, option: &str) -> bool {
        self.listed(|it| &it.load_options).any(|known| known == option)
    }

    pub fn is_runner_variable(&self, name: &str) -> bool {
        self.listed(|it| &it.runner_variables).any(|known| known == name)
    }

    /// Whether a program only reads or prints files, and so cannot run a test.
    pub fn only_reads(&self, program: &str) -> bool {
        self.listed(|it| &it.readers).any(|known| known == program)
    }

    /// For a build file, the expression that finds the starts of its statements about tests.
    pub fn test_statement_starts(&self, path: &str) -> Option<Regex> {
        let starts: Vec<_> = self.test_statements(path).map(|start| format!("(?:{start})")).collect();
        if starts.is_empty() { None } else { Regex::new(&starts.join("|")).ok() }
    }

    /// For a settings file that mostly serves the product, the expression that finds its test settings.
    pub fn test_settings(&self, path: &str) -> Option<Regex> {
        let mut files = self.iter().flat_map(|toolchain| &toolchain.integrity.test_settings);
        let (_, source) = files.find(|(start, _)| file_name(path).starts_with(*start))?;
        Regex::new(source).ok()
    }
}
