//! Chooses rubrics and guides from a task's words, when its contract names none. No model is asked.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use vouchsafe_core::{contract::Contract, frozen::Assets, pattern, text::list};
use vouchsafe_formats::error::ReadError;

use super::library::{Entry, Library, OWN_RUBRICS};

const KEYWORDS: &str = "rubrics/choice.toml";
const MAX_BUNDLED_EXTRAS: usize = 3;
const FIX_WORDS: [&str; 8] = ["fix", "bug", "regression", "crash", "typo", "broken", "wrong", "repair"];
const DOCUMENT_ENDINGS: [&str; 6] = [".md", ".mdx", ".rst", ".txt", ".adoc", "docs"];
/// In an `Applies To` section, these words say nothing about a task.
const FILLER: &str = "a add all an and any applie are as at be by change code every everything feature for from ha have \
    if in include including involve involving is it new not of on or other project such task that the thi to use \
    when where which with work";

pub(super) struct Choice {
    pub name: String,
    pub why: String,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Keywords {
    #[serde(default, rename = "version")]
    _version: u32,
    #[serde(default)]
    rubrics: BTreeMap<String, Vec<String>>,
    #[serde(default)]
    guides: BTreeMap<String, Vec<String>>,
}

pub(super) struct Chooser<'a> {
    contract: &'a Contract,
    library: &'a Library,
    keywords: Keywords,
    /// Each of the task's words has a space on both sides.
    words: String,
    is_fix: bool,
}

impl<'a> Chooser<'a> {
    pub fn new(contract: &'a Contract, library: &'a Library, assets: &Assets) -> Result<Self, ReadError> {
        let keywords = toml::from_str(assets.get(KEYWORDS).unwrap_or_default()).map_err(|error| {
            ReadError::new(format!(".vouchsafe/{KEYWORDS}: {}", error.message()))
                .with_hint("fix it, or remove it")
        })?;
        let judged = contract.judged().map(|criterion| &criterion.text);
        let texts =
            [&contract.title, &contract.objective].into_iter().chain(judged).chain(&contract.authorized);
        let words = format!(" {} ", texts.flat_map(|text| stems(text)).collect::<Vec<_>>().join(" "));
        let is_fix = stems(&contract.title).any(|word| FIX_WORDS.contains(&word.as_str()));
        Ok(Self { contract, library, keywords, words, is_fix })
    }

    pub fn rubrics(&self) -> Vec<Choice> {
        let is_document = |path: &String| {
            let path = path.to_lowercase();
            DOCUMENT_ENDINGS.iter().any(|ending| path.trim_end_matches(['*', '/']).ends_with(ending))
        };
        let Contract { authorized, deliverable, .. } = self.contract;
        let only_documents = !authorized.is_empty() && authorized.iter().all(is_document);
        let is_article =
            self.keywords.rubrics.get("prose").is_some_and(|cues| !self.mentioned(cues).is_empty());
        let is_docs = only_documents || asks_only_for_docs(&self.contract.title);
        let mut chosen = if is_docs && deliverable.is_none() && !is_article {
            vec![Choice::new("docs-quality", "the result is documentation")]
        } else if only_documents || (deliverable.is_some() && self.contract.checks().next().is_none()) {
            vec![Choice::new("prose", "the result is a document")]
        } else {
            let prose = deliverable.as_ref().map(|_| Choice::new("prose", "there is a deliverable"));
            let (needed, most) = if self.is_fix { (3, 1) } else { (2, MAX_BUNDLED_EXTRAS) };
            let extras = self
                .by_keywords(&self.keywords.rubrics, &self.library.rubrics, needed)
                .into_iter()
                .take(most);
            [Choice::new("code-quality", "the result is code")]
                .into_iter()
                .chain(prose)
                .chain(extras)
                .collect()
        };
        let own =
            self.library.rubrics.values().filter(|entry| self.has_no_keywords(entry, &self.keywords.rubrics));
        chosen.extend(own.filter_map(|entry| {
            let is_ours = entry.origin().starts_with(OWN_RUBRICS);
            match self.library.read(entry).map(|reading| reading.rubric.applies_to) {
                Ok(applies_to) if !applies_to.is_empty() => self.by_prose(entry, &applies_to),
                // A broken one is chosen too, so that its error is seen.
                _ => is_ours.then(|| Choice::new(&entry.name, "it has no Applies To")),
            }
        }));
        chosen
    }

    pub fn guides(&self) -> Vec<Choice> {
        let own =
            self.library.guides.values().filter(|entry| self.has_no_keywords(entry, &self.keywords.guides));
        let own = own.filter_map(|entry| self.by_prose(entry, &entry.read_guide().ok()?.applies_to));
        self.by_keywords(&self.keywords.guides, &self.library.guides, 2).into_iter().chain(own).collect()
    }

    fn has_no_keywords(&self, entry: &Entry, keywords: &BTreeMap<String, Vec<String>>) -> bool {
        entry.source.is_some() && !keywords.contains_key(&entry.name) && entry.name != "code-quality"
    }

    /// The best matches come first.
    fn by_keywords(
        &self,
        keywords: &BTreeMap<String, Vec<String>>,
        known: &BTreeMap<String, Entry>,
        needed: usize,
    ) -> Vec<Choice> {
        let known = keywords.iter().filter(|(name, _)| known.contains_key(*name));
        let mut hits: Vec<_> = known.map(|(name, keywords)| (name, self.mentioned(keywords))).collect();
        hits.retain(|(_, mentioned)| mentioned.len() >= needed);
        hits.sort_by_key(|(_, mentioned)| std::cmp::Reverse(mentioned.len()));
        hits.iter().map(|(name, mentioned)| Choice::mentioning(name, mentioned)).collect()
    }

    fn by_prose(&self, entry: &Entry, applies_to: &str) -> Option<Choice> {
        let is_filler = |word: &String| FILLER.split_whitespace().any(|filler| filler == word);
        let distinctive: BTreeSet<_> = stems(applies_to).filter(|word| !is_filler(word)).collect();
        let opening: Vec<_> = stems(applies_to).take(2).collect();
        let is_universal =
            matches!(opening.first().map(String::as_str), Some("all" | "any" | "every" | "alway"))
                && opening.iter().skip(1).all(is_filler);
        if distinctive.is_empty() || is_universal {
            return Some(Choice::new(&entry.name, "it applies to all work"));
        }
        let mentioned = self.mentioned(&distinctive);
        (mentioned.len() >= if distinctive.len() <= 4 { 1 } else { 2 })
            .then(|| Choice::mentioning(&entry.name, &mentioned))
    }

    fn mentioned<'c>(&self, keywords: impl IntoIterator<Item = &'c String>) -> Vec<&'c String> {
        let is_mentioned = |keyword: &&String| {
            self.words.contains(&format!(" {} ", stems(keyword).collect::<Vec<_>>().join(" ")))
        };
        keywords.into_iter().filter(is_mentioned).collect()
    }
}

impl Choice {
    pub fn new(name: &str, why: impl Into<String>) -> Self {
        Self { name: name.to_owned(), why: why.into() }
    }

    fn mentioning(name: &str, words: &[&String]) -> Self {
        Self::new(name, format!("the task mentions {}", list(words, 3)))
    }
}

/// Wherever the title leaves a doubt, the task is taken to be code.
fn asks_only_for_docs(title: &str) -> bool {
    let title = title.to_lowercase();
    // It matches, for example, `docs: …`, or `Document the flags`.
    let opens =
        pattern!(r"^(?:docs?(?:\(.*\))?:|document (?:the|a|an|all|each|every|how|what|why)\b|document `)");
    // It matches, for example, `Update the README`, or `Add docs for the new flag`, but not `Fix the README parser`.
    let edits = pattern!(
        r"^(?:(?:add|write|rewrite|update|improve|expand|correct|clarify|fix|proofread|translate)(?: [\w'-]+){0,2}|(?:explain|describe|mention|fix (?:a |the )?(?:typos?|spelling|(?:broken )?links?))\b.* in(?: the)?) `?(?:readme|docs|documentation|docstrings?|changelog|manual|tutorial|guide)(?:\.\w+)?`?(?:\.?$| (?:section|page|entry|for|about|on|with)\b)"
    );
    let code_follows =
        pattern!(r"(?:[,;]| and| then) (?:add|fix|implement|make|change|remove|rename|refactor|support)\b");
    (opens.is_match(&title) || edits.is_match(&title)) && !code_follows.is_match(&title)
}

/// Returns lower-case words without a plural's s.
fn stems(text: &str) -> impl Iterator<Item = String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(|word| {
        let mut word = word.to_lowercase();
        if word.len() > 2 && word.ends_with('s') && !word.ends_with("ss") {
            word.pop();
        }
        word
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_title_asks_only_for_docs_when_no_part_of_it_is_code() {
        for title in [
            "Update the README",
            "docs(cli): say what --json prints",
            "Document the retry and timeout flags",
            "Add docs for the new flag",
            "Fix a typo in README.md",
            "Explain rounding in the manual.",
            "Write a migration guide for 2.0",
        ] {
            assert!(asks_only_for_docs(title), "{title}");
        }
        for title in [
            "Fix the README parser",
            "Add --json and update the docs",
            "Document upload fails for large files",
            "Add search to the docs",
            "Add a manual override",
            "Fix the crash in the tutorial",
            "Update the docs for retries, then fix the timeout",
        ] {
            assert!(!asks_only_for_docs(title), "{title}");
        }
    }
}
