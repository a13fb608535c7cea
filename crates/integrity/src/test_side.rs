//! What a change did to the test side, and the variants that take the two sides apart.

use tracing::debug;
use vouchsafe_core::{
    scope::file_name,
    tree::{Change, Entry},
};

use crate::{
    answer_files::AnswerFiles,
    classify::{Classifier, Kind},
    files::{FileCache, Tree},
    harness::{invoked::Invoked, manifests},
    mixed_files::MixedFile,
    paths::folder,
    ports::Variant,
    tools::Tools,
};

/// One file whose test side differs between the base and the candidate.
#[derive(Debug)]
pub struct Edit {
    pub kind: Kind,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    /// The candidate's file with the base's test side.
    restored: Option<Entry>,
    /// The base's file with the candidate's test side.
    advanced: Option<Entry>,
}

impl Edit {
    fn whole(kind: Kind, old: Option<Entry>, new: Option<Entry>) -> Self {
        Self { kind, restored: old.clone(), advanced: new.clone(), old, new }
    }

    pub fn paths(&self) -> impl Iterator<Item = String> {
        self.new.iter().chain(&self.old).map(Entry::name)
    }

    pub fn name(&self) -> String {
        self.paths().next().unwrap_or_default()
    }

    /// Whether it is a new test, helper or fixture, which can only add to what is checked.
    pub fn only_adds(&self) -> bool {
        self.old.is_none() && matches!(self.kind, Kind::Code | Kind::Data)
    }
}

pub struct TestSide<'a> {
    pub files: &'a FileCache<'a>,
    pub base: &'a Tree<'a>,
    pub candidate: &'a Tree<'a>,
    pub classifier: &'a Classifier<'a>,
    tools: &'a Tools<'a>,
    invoked: &'a [Invoked],
    pub edits: Vec<Edit>,
    /// The changes to files that hold product code.
    pub product: Vec<&'a Change>,
}

impl<'a> TestSide<'a> {
    pub fn find(
        [base, candidate]: [&'a Tree<'a>; 2],
        changes: &'a [Change],
        classifier: &'a Classifier<'a>,
        tools: &'a Tools<'a>,
        invoked: &'a [Invoked],
    ) -> Self {
        let (edits, product) = (Vec::new(), Vec::new());
        let mut side =
            Self { files: base.files, base, candidate, classifier, tools, invoked, edits, product };
        let answer_files = AnswerFiles::new(base, tools, classifier);
        for change in changes {
            let (old, new, path) = (change.old.clone(), change.new.clone(), change.name());
            let kind = |tree, entry: &Option<Entry>| classifier.kind(tree, &entry.as_ref()?.name());
            let is_moved = old.as_ref().zip(new.as_ref()).is_some_and(|(old, new)| old.path != new.path);
            let (edit, has_product) = match (kind(base, &old), kind(candidate, &new)) {
                (Some(kind), None) if is_moved => (Some(Edit::whole(kind, old, None)), true),
                (None, Some(kind)) if is_moved => (Some(Edit::whole(kind, None, new)), true),
                (Some(kind), _) | (_, Some(kind))
                    if kind == Kind::Hook || !side.changes_packages(change, changes) =>
                {
                    (Some(Edit::whole(kind, old, new)), false)
                }
                _ if classifier.excluded_by(&path).is_some() => (None, true),
                _ if answer_files.contains(&path) => (Some(Edit::whole(Kind::Data, old, new)), false),
                _ => (side.mixed_edit(change), true),
            };
            if let Some(edit) = edit {
                debug!(path, kind = ?edit.kind, has_product, "the test side changed");
                side.edits.push(edit);
            }
            if has_product {
                side.product.push(change);
            }
        }
        side.restore_lockfiles(changes);
        side
    }

    /// Whether a manifest in a test folder is a real one that has to match a changed lockfile, and no fixture.
    fn changes_packages(&self, change: &Change, changes: &[Change]) -> bool {
        let Some(manifest) = self.tools.manifest(&change.name()) else { return false };
        let is_its_lockfile =
            |other: &Change| manifest.lockfiles.iter().any(|name| name == file_name(&other.name()));
        let [old, new] = [&change.old, &change.new].map(|entry| self.files.text_or_empty(entry));
        let is_outside = |other: &&Change| self.classifier.kind(self.candidate, &other.name()).is_none();
        changes.iter().filter(|other| is_its_lockfile(other)).any(|other| is_outside(&other))
            && !manifests::same_packages(manifest, &old, &new)
    }

    /// The edit to the test side of a file that holds product too, if there is one.
    fn mixed_edit(&self, change: &Change) -> Option<Edit> {
        let (old, new, path) = (change.old.clone(), change.new.clone(), change.name());
        if old.is_none() && self.hides_recipes(&path) {
            return Some(Edit::whole(Kind::Harness, old, new));
        }
        let file = MixedFile::of(&path, self.tools, self.invoked)?;
        let mix = |ours: &Option<Entry>, theirs: &Option<Entry>, lint| {
            let entry = ours.as_ref()?;
            let Some(text) = self.files.text(entry) else { return ours.clone() };
            let mixed = file.mix(&path, &text, &self.files.text_or_empty(theirs), self.tools, lint);
            Some(self.files.rewritten(entry, &mixed))
        };
        let lints = self.invoked.iter().any(|invoked| invoked.lints);
        let restored = mix(&new, &old, lints);
        let advanced = mix(&old, &new, false);
        // An item's first doc test leaves nothing to restore, but it has to be tried on the base.
        if restored == new && (advanced == old || !matches!(file, MixedFile::Source(_))) {
            return None;
        }
        let kind = match file {
            MixedFile::Source(_) => Kind::Code,
            _ if lints && mix(&new, &old, false) == new => Kind::Lint,
            _ => Kind::Harness,
        };
        Some(Edit { kind, old, new, restored, advanced })
    }

    /// Whether a program would read this file in place of the recipes in use, as make prefers `GNUmakefile`.
    fn hides_recipes(&self, path: &str) -> bool {
        let mut in_use = self.invoked.iter().flat_map(|invoked| invoked.targets.keys());
        in_use.any(|used| {
            let mut orders = self.tools.iter().flat_map(|toolchain| toolchain.commands.recipes.values());
            folder(used) == folder(path)
                && orders.any(|names| {
                    let rank = |path: &str| names.iter().position(|name| name == file_name(path));
                    rank(path).zip(rank(used)).is_some_and(|(new, used)| new < used)
                })
        })
    }

    /// A lockfile goes back with its manifest, when that asks for the base's packages again.
    fn restore_lockfiles(&mut self, changes: &[Change]) {
        for change in changes {
            let lockfile = change.name();
            let Some((folder, name)) = self.tools.manifest_of_lockfile(&lockfile) else { continue };
            let Some(manifest) = self.tools.manifest(name) else { continue };
            let asks_as_before = |edit: &Edit| {
                let [old, new, restored] =
                    [&edit.old, &edit.new, &edit.restored].map(|it| self.files.text_or_empty(it));
                manifests::same_packages(manifest, &old, &restored)
                    && !manifests::same_packages(manifest, &old, &new)
            };
            let edit_of = |path: &str| self.edits.iter().find(|edit| edit.name() == path);
            if edit_of(&lockfile).is_none() && edit_of(&format!("{folder}{name}")).is_some_and(asks_as_before)
            {
                self.edits.push(Edit::whole(Kind::Harness, change.old.clone(), change.new.clone()));
            }
        }
    }

    pub fn touches(&self, kinds: &[Kind]) -> bool {
        self.edits.iter().any(|edit| kinds.contains(&edit.kind))
    }

    /// The candidate with the chosen edits undone, or `None` if that is the candidate itself.
    pub fn restoring(&self, is_chosen: impl Fn(&Edit) -> bool) -> Option<Variant> {
        self.restoring_with(is_chosen, Entry::clone)
    }

    /// The same, with each restored file passed through `adapt`.
    pub fn restoring_with(
        &self,
        is_chosen: impl Fn(&Edit) -> bool,
        adapt: impl Fn(&Entry) -> Entry,
    ) -> Option<Variant> {
        let chosen = self.edits.iter().filter(|edit| is_chosen(edit));
        self.swapped(self.candidate, chosen.map(|edit| (&edit.new, edit.restored.as_ref().map(&adapt))))
    }

    /// The base's code under the candidate's test side, or `None` if that is the base itself.
    pub fn advancing(&self) -> Option<Variant> {
        let edits = self.edits.iter().filter(|edit| edit.kind != Kind::Lint);
        self.swapped(self.base, edits.map(|edit| (&edit.old, edit.advanced.clone())))
    }

    fn swapped<'e>(
        &self,
        tree: &Tree,
        swaps: impl Iterator<Item = (&'e Option<Entry>, Option<Entry>)>,
    ) -> Option<Variant> {
        let (mut remove, mut put) = (Vec::new(), Vec::new());
        for (out, instead) in swaps.filter(|(out, instead)| *out != instead) {
            remove.extend(out.iter().map(|entry| entry.path.clone()));
            put.extend(instead);
        }
        (!remove.is_empty() || !put.is_empty()).then(|| tree.variant(remove, put))
    }
}
