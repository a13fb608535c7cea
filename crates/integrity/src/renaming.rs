//! Takes the renames from a change, and applies them to the test side that a replay restores.

use tracing::debug;
use vouchsafe_core::{pattern, scope::file_name, tree::Entry};

use crate::{
    classify::Kind,
    ports::Variant,
    renames::{File, Renames},
    test_side::{Edit, TestSide},
};

/// Beyond this many pairs of a deleted and an added file, only those that git found or that share a name are moves.
const MAX_POSSIBLE_MOVES: usize = 400;

pub fn find(side: &TestSide) -> Renames {
    let read = |entry: &Entry| Some(File { path: entry.name(), text: side.files.text(entry)? });
    let edits = || side.edits.iter().filter(|edit| is_renamed(side, edit));
    if edits().all(|edit| edit.old.is_none()) {
        return Renames::default();
    }
    let tests = [
        edits().flat_map(|edit| &edit.old).filter_map(read).collect(),
        edits().flat_map(|edit| &edit.new).filter_map(read).collect(),
    ];
    // A test that moved out of the tests' sight was never part of the product.
    let is_code =
        |entry: &&Entry| !is_prose(&entry.name()) && side.classifier.kind(side.base, &entry.name()).is_none();
    let product = [
        side.product.iter().flat_map(|change| &change.old).filter(is_code).filter_map(read).collect(),
        side.product.iter().flat_map(|change| &change.new).filter(is_code).filter_map(read).collect(),
    ];
    let renames = Renames::find(&product, &moves(side, &product), &tests);
    debug!(%renames, "the change's renames");
    renames
}

/// Git does not see the move of a short file that also changed, so any deleted file may have become any added one.
fn moves(side: &TestSide, [before, after]: &[Vec<File>; 2]) -> Vec<[String; 2]> {
    let deleted = before.iter().map(|file| &file.path).filter(|path| !side.candidate.has(path));
    let added = after.iter().map(|file| &file.path).filter(|path| !side.base.has(path));
    let (mut deleted, mut added): (Vec<_>, Vec<_>) = (deleted.collect(), added.collect());
    let mut moves = Vec::new();
    for (old, new) in side.product.iter().filter_map(|change| change.old.as_ref().zip(change.new.as_ref())) {
        let [old, new] = [old.name(), new.name()];
        if deleted.contains(&&old) {
            deleted.retain(|path| **path != old);
            added.retain(|path| **path != new);
            moves.push([old, new]);
        }
    }
    let are_few = deleted.len() * added.len() <= MAX_POSSIBLE_MOVES;
    for old in deleted {
        let fitting = added.iter().filter(|new| are_few || file_name(new) == file_name(old));
        moves.extend(fitting.map(|new| [old.clone(), (*new).clone()]));
    }
    moves
}

pub struct BaseTests {
    pub variant: Variant,
    /// The renames, if they made a difference.
    pub renames: Option<String>,
}

/// The candidate with the chosen edits undone, but for the renames. It gives `None` if there is nothing to undo.
pub fn base_tests(
    side: &TestSide,
    renames: &Renames,
    is_undone: impl Fn(&Edit) -> bool,
) -> Option<BaseTests> {
    let original = side.restoring(&is_undone)?;
    let variant = side.restoring_with(&is_undone, |entry| apply(side, renames, entry));
    let variant = variant.unwrap_or_else(|| side.candidate.variant(Vec::new(), Vec::new()));
    Some(BaseTests { renames: (variant != original).then(|| renames.to_string()), variant })
}

fn apply(side: &TestSide, renames: &Renames, restored: &Entry) -> Entry {
    let path = restored.name();
    let is_its_edit = |edit: &&Edit| edit.paths().any(|own| own == path);
    if renames.is_empty() || !side.edits.iter().find(is_its_edit).is_some_and(|edit| is_renamed(side, edit)) {
        return restored.clone();
    }
    match side.files.text(restored) {
        Some(text) => side.files.rewritten(restored, &renames.apply(&path, &text)),
        None => restored.clone(),
    }
}

/// Data holds what the tests expect. But a test in a language that no toolchain knows is taken for data too.
fn is_renamed(side: &TestSide, edit: &Edit) -> bool {
    let path = edit.name();
    let extension = |path: &str| Some(file_name(path).rsplit_once('.')?.1.to_owned());
    let is_like_product = || side.product.iter().any(|change| extension(&change.name()) == extension(&path));
    edit.kind != Kind::Data || extension(&path).is_some() && !is_prose(&path) && is_like_product()
}

fn is_prose(path: &str) -> bool {
    pattern!(r"(?i)\.(md|rst|txt|adoc|json|ya?ml|toml|csv|xml|html|svg|lock)$").is_match(path)
}
