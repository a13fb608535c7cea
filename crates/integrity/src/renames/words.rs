//! Text as a row of words, by which two versions of a file are compared whatever their language and layout.

use std::{
    collections::BTreeSet,
    hash::{DefaultHasher, Hash, Hasher},
    rc::Rc,
};

use vouchsafe_core::pattern;

/// How many words before and after a name make up its surroundings, from the widest view to the narrowest.
const VIEWS: [(usize, usize); 3] = [(8, 8), (2, 1), (1, 0)];

/// A hash of the words around a name, in each view.
pub type Surroundings = [u64; VIEWS.len()];

pub struct File {
    pub path: String,
    pub text: Rc<str>,
}

/// A name that may have changed, at its place in a text.
pub struct Use<'t> {
    pub name: &'t str,
    pub start: usize,
    pub surroundings: Surroundings,
}

/// Each word and sign, with its offset. One of `names` counts as a word, even `a.b`, `a-b` or `a?`.
pub fn words<'t>(text: &'t str, names: &BTreeSet<String>) -> impl Iterator<Item = (usize, &'t str)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let found = pattern!(r"\w+(?:(?:[-./\\]|::)\w+){0,8}[?!]?|\S").find_at(text, at)?;
        let whole = found.as_str();
        let ends =
            whole.char_indices().filter(|(_, c)| !c.is_alphanumeric() && *c != '_').map(|(end, _)| end);
        let mut starts = ends.filter(|end| *end > 0).map(|end| &whole[..end]).chain([whole]);
        let first = starts.next()?;
        let word = starts.rfind(|longer| names.contains(*longer)).unwrap_or(first);
        at = found.start() + word.len();
        Some((found.start(), word))
    })
}

/// Where `text` has one of `names`. In the surroundings all of those are blank, so that a rename leaves them alike.
pub fn uses<'t>(text: &'t str, names: &BTreeSet<String>) -> Vec<Use<'t>> {
    let (places, mut words): (Vec<_>, Vec<_>) = words(text, names).unzip();
    let mut found = Vec::new();
    for (at, word) in words.iter_mut().enumerate().filter(|(_, word)| names.contains(**word)) {
        found.push((at, std::mem::take(word)));
    }
    let surroundings = |at: usize| {
        VIEWS.map(|view @ (before, after)| {
            let mut hasher = DefaultHasher::new();
            (view, &words[at.saturating_sub(before)..at], &words[at..words.len().min(at + after + 1)])
                .hash(&mut hasher);
            hasher.finish()
        })
    };
    found
        .into_iter()
        .map(|(at, name)| Use { name, start: places[at], surroundings: surroundings(at) })
        .collect()
}
