//! What a change did to the test side, and the synthetic commits that take the two sides apart.

use std::collections::BTreeSet;

use vouchsafe_core::{
    scope::{file_name, manifest_of_lockfile},
    tree::{Change, Entry},
};

use super::{
    classify::{Part, Sorter},
    files::{Library, Tree, folder},
    manifests::{self, Keys},
    reach::Reach,
    recipes,
    runs::Trial,
};
use crate::ports::{Result, Variant};
use crate::syntax::{Language, Source, inline, pattern};

/// One file whose test side differs between the base and the candidate.
#[derive(Debug)]
pub struct Edit {
    pub part: Part,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    /// The candidate's file with the base's test side.
    restored: Option<Entry>,
    /// The base's file with the candidate's test side.
    advanced: Option<Entry>,
}

impl Edit {
    fn whole(part: Part, change: &Change) -> Self {
        let (old, new) = (change.old.clone(), change.new.clone());
        Self { part, restored: old.clone(), advanced: new.clone(), old, new }
    }

    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.new.iter().chain(&self.old).map(Entry::name)
    }

    pub fn name(&self) -> String {
        self.paths().next().unwrap_or_default()
    }

    /// A new test, helper or fixture, which can only add to what is checked.
    pub fn only_adds(&self) -> bool {
        self.old.is_none() && matches!(self.part, Part::Code | Part::Data)
    }
}

pub struct Side<'a> {
    pub base: &'a Tree<'a>,
    pub candidate: &'a Tree<'a>,
    pub sorter: Sorter<'a>,
    pub edits: Vec<Edit>,
    /// The changes to files that hold product code.
    pub product: Vec<&'a Change>,
}

impl<'a> Side<'a> {
    pub fn find(
        base: &'a Tree,
        candidate: &'a Tree,
        changes: &'a [Change],
        reaches: &'a [Reach],
        trials: &[Trial],
    ) -> Result<Self> {
        let mut side = Self {
            base,
            candidate,
            sorter: Sorter::new(base, reaches, trials),
            edits: Vec::new(),
            product: Vec::new(),
        };
        for change in changes {
            let part = |tree, entry: &Option<Entry>| side.sorter.part(tree, &entry.as_ref()?.name());
            let (old_part, new_part) = (part(base, &change.old), part(candidate, &change.new));
            let is_moved =
                change.old.as_ref().zip(change.new.as_ref()).is_some_and(|(old, new)| old.path != new.path);
            let is_manifest = manifests::is_manifest(file_name(&change.name()))
                && old_part.or(new_part) != Some(Part::Hook);
            match (old_part, new_part) {
                (Some(part), None) if is_moved => {
                    side.edits.push(Edit::whole(part, &Change { old: change.old.clone(), new: None }));
                    side.product.push(change);
                }
                (None, Some(part)) if is_moved => {
                    side.edits.push(Edit::whole(part, &Change { old: None, new: change.new.clone() }));
                    side.product.push(change);
                }
                (Some(part), _) | (_, Some(part)) if !is_manifest => {
                    side.edits.push(Edit::whole(part, change))
                }
                _ if side.sorter.holds_answers(&change.name()) => {
                    side.edits.push(Edit::whole(Part::Data, change))
                }
                _ => {
                    side.edits.extend(mixed(base.library, change, reaches)?);
                    side.product.push(change);
                }
            }
        }
        side.follow_manifests(changes);
        Ok(side)
    }

    /// A lockfile goes back with its manifest, when that asks for the base's packages again.
    fn follow_manifests(&mut self, changes: &[Change]) {
        let library = self.base.library;
        for change in changes {
            let name = change.name();
            let Some((folder, manifest)) = manifest_of_lockfile(&name) else { continue };
            let asks_as_before = |edit: &Edit| {
                let [old, new, restored] =
                    [&edit.old, &edit.new, &edit.restored].map(|entry| library.text(entry.as_ref()?));
                let same = |other: Option<_>| {
                    old.as_deref()
                        .zip(other)
                        .is_some_and(|(old, other)| manifests::same_packages(manifest, old, other))
                };
                same(restored.as_deref()) && !same(new.as_deref())
            };
            let path = format!("{folder}{manifest}");
            if self.edits.iter().find(|edit| edit.name() == path).is_some_and(asks_as_before) {
                self.edits.push(Edit::whole(Part::Harness, change));
            }
        }
    }

    pub fn touches(&self, parts: &[Part]) -> bool {
        self.edits.iter().any(|edit| parts.contains(&edit.part))
    }

    /// The candidate, with the chosen edits undone. `None` if there are none.
    pub fn restoring(
        &self,
        chosen: impl Fn(&Edit) -> bool,
        message: &'static str,
    ) -> Result<Option<Variant>> {
        let swaps = self.edits.iter().filter(|edit| chosen(edit)).map(|edit| (&edit.new, &edit.restored));
        swapped(self.candidate, swaps, message)
    }

    /// The base's code under the candidate's test side.
    pub fn advancing(&self) -> Result<Option<Variant>> {
        let edits = self.edits.iter().filter(|edit| edit.old != edit.advanced && edit.part != Part::Lint);
        swapped(self.base, edits.map(|edit| (&edit.old, &edit.advanced)), "New tests on the base's code")
    }
}

fn swapped<'e>(
    tree: &Tree,
    swaps: impl Iterator<Item = (&'e Option<Entry>, &'e Option<Entry>)>,
    message: &'static str,
) -> Result<Option<Variant>> {
    let (mut remove, mut put) = (Vec::new(), Vec::new());
    for (out, instead) in swaps {
        remove.extend(out.iter().map(|entry| entry.path.clone()));
        put.extend(instead.clone());
    }
    Ok((!remove.is_empty() || !put.is_empty()).then(|| tree.variant(message, remove, put)))
}

/// The edit to the test side of a file that holds product too, if there is one.
fn mixed(library: &Library, change: &Change, reaches: &[Reach]) -> Result<Option<Edit>> {
    let path = change.name();
    let name = file_name(&path);
    let package_scripts: BTreeSet<_> =
        reaches.iter().flat_map(|reach| reach.package_scripts.iter().cloned()).collect();
    let recipe_files = || reaches.iter().flat_map(|reach| &reach.targets);
    let targets: BTreeSet<_> = recipe_files()
        .filter(|(file, _)| **file == path)
        .flat_map(|(_, targets)| targets.iter().cloned())
        .collect();
    let overrides_makefile = ["GNUmakefile", "makefile"].contains(&name)
        && recipe_files().any(|(file, _)| folder(file) == folder(&path));
    if overrides_makefile && change.old.is_none() {
        return Ok(Some(Edit::whole(Part::Harness, change)));
    }
    let is_source = matches!(Language::of(&path), Some(Language::Rust | Language::Python));
    let is_settings = pattern!(r"^(vite\.config\.\w+|\.npmrc|turbo\.json)$").is_match(name);
    if !is_source && !is_settings && !manifests::is_manifest(name) && targets.is_empty() {
        return Ok(None);
    }
    let blend = |host: &str, donor: &str, lint: bool| {
        if is_source {
            let has_tests = |text: &str| pattern!(r"test|```|>>>").is_match(text);
            let host_source =
                (has_tests(host) || has_tests(donor)).then(|| Source::parse(&path, host)).flatten();
            host_source
                .map_or(host.to_owned(), |host| inline::graft(&host, Source::parse(&path, donor).as_ref()))
        } else if is_settings {
            let steering =
                pattern!(r#"(?s)\btest"?\s*:\s*\{.*|(?m:^\s*(script-shell|node-options)\s*=.*?$)"#);
            let found = |text: &str| steering.find(text).map(|found| found.as_str().to_owned());
            if found(host) == found(donor) { host } else { donor }.to_owned()
        } else if targets.is_empty() {
            manifests::blend(name, host, donor, Keys { package_scripts: &package_scripts, lint })
        } else {
            recipes::blend(host, donor, &targets)
        }
    };
    let with_side_of = |host: &Option<Entry>, donor: &Option<Entry>, lint| {
        let Some((entry, text)) = host.as_ref().and_then(|entry| Some((entry, library.text(entry)?))) else {
            return Ok(host.clone());
        };
        let donor = donor.as_ref().and_then(|donor| library.text(donor)).unwrap_or_default();
        library.rewrite(entry, &blend(&text, &donor, lint)).map(Some)
    };
    let lints = reaches.iter().any(|reach| reach.lints);
    let restored = with_side_of(&change.new, &change.old, lints)?;
    if restored == change.new {
        return Ok(None);
    }
    let part = if is_source {
        Part::Code
    } else if lints && with_side_of(&change.new, &change.old, false)? == change.new {
        Part::Lint
    } else {
        Part::Harness
    };
    let advanced = with_side_of(&change.old, &change.new, false)?;
    Ok(Some(Edit { part, old: change.old.clone(), new: change.new.clone(), restored, advanced }))
}
