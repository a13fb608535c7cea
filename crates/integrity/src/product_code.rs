//! Which files of the product's code changed beyond comments and layout.

use vouchsafe_core::{
    pattern,
    toolchain::FileKind,
    tree::{Change, Entry},
};

use crate::{context::Context, syntax::shape};

pub fn changed<'a>(context: &Context<'a>) -> Vec<&'a Change> {
    let is_changed = |change: &&Change| {
        let [old, new] = [&change.old, &change.new].map(|entry| code_of(context, entry));
        let is_moved = change.entries().any(|entry| entry.name() != change.name());
        old != new || is_moved && !new.is_empty()
    };
    context.side.product.iter().copied().filter(is_changed).collect()
}

/// It is empty for a file that holds none of the product's code.
fn code_of(context: &Context, entry: &Option<Entry>) -> Vec<String> {
    let files = context.side.files;
    let Some(entry) = entry.as_ref().filter(|entry| is_code(context, entry)) else { return Vec::new() };
    match (files.source(entry), files.text(entry)) {
        (Some(source), _) => shape::of_product(&source),
        (None, Some(text)) => shape::of_text(&text),
        (None, None) => vec![entry.oid.to_string()],
    }
}

/// Manifests and the settings of tools can be written in a programming language too.
fn is_code(context: &Context, entry: &Entry) -> bool {
    let (tools, path) = (context.tools, entry.name());
    let settings = [FileKind::LintConfig, FileKind::BuildConfig, FileKind::InstallConfig];
    let is_script = || {
        entry.path.extension().is_none()
            && context.side.files.text(entry).is_some_and(|text| text.starts_with("#!"))
    };
    (tools.is_code(&path) || is_script())
        && tools.manifest(&path).is_none()
        && !settings.into_iter().any(|kind| tools.is(kind, &path))
        && !pattern!(r"(?i)^(docs?|documentation)/").is_match(&path)
}
