//! The change's own renames, to be applied to the base's tests.
//!
//! A name is renamed if the product no longer declares it, or no longer has a file of that name, and the changed
//! tests have a new name of the product in its place. Running the renamed tests is what shows the rename to be one.

mod declared;
#[cfg(test)]
mod tests;
mod values;
mod words;

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
    fmt,
};

use vouchsafe_core::{
    pattern,
    text::{code_span, list},
};

pub use self::words::File;
use self::{
    declared::Declared,
    values::Values,
    words::{Use, uses, words},
};

#[derive(Debug, Default)]
pub struct Renames {
    declared: Declared,
    /// Each old name of a function, type or constant, with its new one.
    names: BTreeMap<String, String>,
    /// Each old spelling of a module or a file, with its new ones.
    paths: BTreeMap<String, BTreeSet<String>>,
    /// Every name and spelling that may have changed.
    changed: BTreeSet<String>,
    /// Those that the candidate's tests have in each surroundings.
    used_now: HashMap<u64, BTreeSet<String>>,
    printed: BTreeSet<String>,
}

impl Renames {
    /// `product` and `tests` have the changed files, before and after. `moves` has the old and the new path of each
    /// product file that may have moved.
    pub fn find(product: &[Vec<File>; 2], moves: &[[String; 2]], tests: &[Vec<File>; 2]) -> Self {
        let mut found = Self { declared: Declared::compare(product), ..Self::default() };
        let spellings: BTreeSet<_> = moves.iter().flat_map(|[old, new]| spellings(old, new)).collect();
        let Declared { gone, new } = &found.declared;
        let paths = spellings.iter().flat_map(|(old, new)| [old, new]);
        found.changed = gone.keys().chain(new.keys()).chain(paths).cloned().collect();
        if gone.is_empty() && spellings.is_empty() {
            return found;
        }
        found.printed = values::printed(&product[0]);
        for used in tests[1].iter().flat_map(|file| uses(&file.text, &found.changed)) {
            for surroundings in used.surroundings {
                found.used_now.entry(surroundings).or_default().insert(used.name.to_owned());
            }
        }
        for (old, new) in found.replacements(&tests[0]) {
            let Declared { gone, new: brought } = &found.declared;
            let is_free = !found.names.contains_key(&old) && !found.names.values().any(|taken| *taken == new);
            if is_free
                && gone.contains_key(&old)
                && brought.contains_key(&new)
                && !found.are_crossed(&old, &new)
            {
                found.names.insert(old, new);
            } else if spellings.contains(&(old.clone(), new.clone())) {
                found.paths.entry(old).or_default().insert(new);
            }
        }
        found
    }

    /// The pairs of an old name and what the tests now have in its place, with the best attested first.
    fn replacements(&self, old_tests: &[File]) -> Vec<(String, String)> {
        let mut votes: BTreeMap<(&str, &str), [usize; 3]> = BTreeMap::new();
        for used in old_tests.iter().flat_map(|file| uses(&file.text, &self.changed)) {
            if let Some((view, names)) = self.in_place_of(&used).next() {
                for new in names.iter().filter(|new| *new != used.name) {
                    votes.entry((used.name, new)).or_default()[view] += 1;
                }
            }
        }
        let mut pairs: Vec<_> = votes.into_iter().collect();
        pairs.sort_by_cached_key(|((old, new), votes)| Reverse((*votes, self.declared.likeness(old, new))));
        pairs.into_iter().map(|((old, new), _)| (old.to_owned(), new.to_owned())).collect()
    }

    /// What the candidate's tests have in the same surroundings, for each view in which they have any.
    fn in_place_of(&self, used: &Use) -> impl Iterator<Item = (usize, &BTreeSet<String>)> {
        let views = used.surroundings.into_iter().enumerate();
        views.filter_map(|(view, surroundings)| Some((view, self.used_now.get(&surroundings)?)))
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty() && self.paths.is_empty()
    }

    pub fn is_renamed(&self, old: &str) -> bool {
        self.names.contains_key(old) || self.paths.contains_key(old)
    }

    pub fn has(&self, old: &str, new: &str) -> bool {
        self.names.get(old).is_some_and(|name| name == new)
            || self.paths.get(old).is_some_and(|all| all.contains(new))
    }

    /// Whether two texts, such as the ids of two tests, differ only by renames.
    pub fn explains(&self, old: &str, new: &str) -> bool {
        let [mut old, mut new] = [old, new].map(|text| words(text, &self.changed).map(|(_, word)| word));
        old.all(|old| new.next().is_some_and(|new| old == new || self.has(old, new))) && new.next().is_none()
    }

    /// Whether the product shows that each of the two belongs to another rename.
    pub fn are_crossed(&self, old: &str, new: &str) -> bool {
        self.declared.are_crossed(old, new)
    }

    /// The text of one of the base's tests, with the new names.
    pub fn apply(&self, path: &str, text: &str) -> String {
        let values = Values::of(path, text, &self.printed);
        let (mut renamed, mut done) = (String::new(), 0);
        for used in uses(text, &self.changed) {
            if let Some(new) = self.new_name(&used).filter(|_| !values.has(used.start, used.name)) {
                renamed.extend([&text[done..used.start], new]);
                done = used.start + used.name.len();
            }
        }
        renamed + &text[done..]
    }

    /// The same word can mean something else too, so it stays wherever the change left it.
    fn new_name(&self, used: &Use) -> Option<&str> {
        let name = self.names.get(used.name);
        for (_, now) in self.in_place_of(used) {
            let is_kept = now.contains(used.name);
            let mut paths = self.paths.get(used.name).into_iter().flatten().filter(|_| !is_kept);
            let new =
                name.filter(|name| now.contains(*name)).or_else(|| paths.find(|path| now.contains(*path)));
            if new.is_some() || is_kept {
                return new.map(String::as_str);
            }
        }
        name.map(String::as_str)
    }
}

impl fmt::Display for Renames {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let paths = self.paths.iter().filter_map(|(old, new)| Some((old, new.first()?)));
        let pairs = self
            .names
            .iter()
            .chain(paths)
            .map(|(old, new)| format!("{} to {}", code_span(old), code_span(new)));
        f.write_str(&list(&pairs.collect::<Vec<_>>(), 3))
    }
}

/// How an import or a command can spell the part of a path that a move changed, before and after.
fn spellings(old: &str, new: &str) -> Vec<(String, String)> {
    let [old, new] = [old, new].map(|path| {
        let module = pattern!(r"(/(index|mod|__init__))?(\.\w+)?$").replace(path, "");
        module.split('/').map(str::to_owned).collect::<Vec<_>>()
    });
    let spare = old.len().min(new.len()) - 1;
    let start = old.iter().zip(&new).take(spare).take_while(|(old, new)| old == new).count();
    let end = old
        .iter()
        .rev()
        .zip(new.iter().rev())
        .take(spare - start)
        .take_while(|(old, new)| old == new)
        .count();
    let (old, new) = (&old[start..old.len() - end], &new[start..new.len() - end]);
    let mut found: Vec<_> = ["/", ".", "::", "\\"].map(|sign| (old.join(sign), new.join(sign))).into();
    // An import can name the module apart from its package, and need not name the folder that holds all source.
    found.extend(old.last().cloned().zip(new.last().cloned()));
    found.retain(|(old, new)| old != new);
    found
}
