//! Offers to change the contract and keep the work, and tells when the generator has asked for that.

use std::collections::BTreeSet;

use vouchsafe_core::{contract::Criterion, rule::Rule, scope::PathGlobs, text::list};

use crate::{
    document::{NextStep, code},
    next_steps::quoted,
    view::View,
};

/// A reason to give up that holds one of these is about the contract. They only decide what is offered first.
const CONTRACT_WORDS: [&str; 10] =
    ["allow", "authori", "check", "command", "contract", "criteri", "forbid", "path", "scope", "test"];

impl<'a> View<'a> {
    /// Whether the generator gave up because it needs a path, or because it takes a check to be wrong.
    pub fn is_contract_disputed(self) -> bool {
        let is_about_contract = |word: &str| {
            let word = word.to_lowercase();
            CONTRACT_WORDS.iter().any(|stem| word.trim_start_matches("un").starts_with(stem))
        };
        let contract = &self.state.spec.contract;
        let (mut checks, forbidden) = (contract.checks(), PathGlobs::new(&contract.forbidden));
        let is_forbidden =
            |word: &str| forbidden.as_ref().is_ok_and(|it| it.covers(word.trim_end_matches('/')));
        self.reason_for_giving_up().is_some()
            && (self.words_of_reason().any(|word| is_about_contract(word) || is_forbidden(word))
                || checks.any(|(criterion, _)| self.is_named(criterion))
                || !self.wanted_paths().is_empty())
    }

    pub fn revise(self) -> Option<NextStep> {
        let spec = &self.state.spec;
        if self.extras.is_from_fleet || spec.is_combination() {
            return None;
        }
        if let Some(path) = &spec.contract_path {
            return self.another_turn(&format!("Edit {}, and keep the work", code(path)), "--reload");
        }
        let paths = self.wanted_paths();
        let checks: Vec<_> = spec.contract.checks().collect();
        let names_a_check = checks.iter().any(|(criterion, _)| self.is_named(criterion));
        if !paths.is_empty() && !names_a_check {
            let flags: Vec<_> = paths.iter().map(|path| format!("--allow {}", quoted(path))).collect();
            return self
                .another_turn(&format!("Allow {}, and keep the work", list(&paths, 3)), &flags.join(" "));
        }
        // The flags replace every command, so those that are not in question are repeated.
        let flags =
            checks.iter().map(|(criterion, check)| match names_a_check && !self.is_named(criterion) {
                true => format!("--check {}", quoted(&check.command)),
                false => "--check -".into(),
            });
        let flags = flags.reduce(|before, flag| format!("{before} {flag}"))?;
        self.another_turn("Correct the check, and keep the work", &flags)
    }

    /// Returns the paths outside the contract's that the generator has named in giving up, or tried to change.
    fn wanted_paths(self) -> Vec<&'a str> {
        let authorized = &self.state.spec.contract.authorized;
        let Some(globs) = PathGlobs::new(authorized).ok().filter(|_| !authorized.is_empty()) else {
            return Vec::new();
        };
        let is_path = |word: &&str| {
            let has_extension = word.rsplit_once('.').is_some_and(|(_, ending)| {
                ending.len() > 1 && ending.starts_with(|c: char| c.is_ascii_lowercase())
            });
            (word.contains('/') || has_extension) && !word.starts_with(['/', '-']) && !word.contains("..")
        };
        let tried = self.findings(|finding| finding.rule() == Rule::UnauthorizedPath);
        let tried = tried.into_iter().filter_map(|finding| finding.path.as_deref());
        let paths: BTreeSet<_> = self.words_of_reason().filter(is_path).chain(tried).collect();
        paths.into_iter().filter(|path| !globs.covers(path.trim_end_matches('/'))).collect()
    }

    fn is_named(self, criterion: &Criterion) -> bool {
        let commands = self.reason_for_giving_up().zip(criterion.check.as_ref());
        commands.is_some_and(|(reason, check)| reason.contains(&check.command))
            || self.words_of_reason().any(|word| word == criterion.id)
    }

    fn words_of_reason(self) -> impl Iterator<Item = &'a str> {
        let is_separator = |c: char| !c.is_alphanumeric() && !matches!(c, '/' | '.' | '_' | '-');
        self.reason_for_giving_up()
            .unwrap_or_default()
            .split(is_separator)
            .map(|word| word.trim_end_matches('.'))
    }

    pub fn reason_for_giving_up(self) -> Option<&'a str> {
        self.state.cycles.last()?.gave_up()
    }
}
