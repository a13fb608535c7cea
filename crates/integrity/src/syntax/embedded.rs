//! Swaps the tests that live inside a product file.

use std::ops::Range;

use crate::languages::{Region, RegionKind, Source};

/// One version of a file.
struct Version<'a> {
    text: &'a str,
    regions: Vec<Region>,
}

impl<'a> Version<'a> {
    fn of(source: Option<&'a Source>) -> Self {
        let text = source.map_or("", Source::text);
        let mut regions = vec![Region::new(RegionKind::Container, "", "", text.len()..text.len())];
        regions.extend(source.into_iter().flat_map(|source| source.language.regions(&source.root)));
        Self { text, regions }
    }

    fn of_kind(&self, kind: RegionKind) -> impl Iterator<Item = &Region> {
        self.regions.iter().filter(move |region| region.kind == kind)
    }

    fn text_of(&self, region: &Region) -> &'a str {
        &self.text[region.range.clone()]
    }

    /// The same region in `other`. Items that share a name, as under different conditions, pair up in order.
    fn counterpart<'o>(&self, region: &Region, other: &'o Version) -> Option<&'o Region> {
        let earlier = |it: &&Region| it.is_same_item(region) && it.range.start < region.range.start;
        let rank = self.of_kind(region.kind).filter(earlier).count();
        other.of_kind(region.kind).filter(|it| it.is_same_item(region)).nth(rank)
    }

    fn has_as_product(&self, region: &Region) -> bool {
        self.of_kind(RegionKind::Product)
            .chain(self.of_kind(RegionKind::Container))
            .any(|it| it.is_same_item(region))
    }
}

/// The product code of `code` with the embedded tests and doc tests of `tests`, another version of the file.
pub fn with_tests_of(code: &Source, tests: Option<&Source>) -> String {
    let (ours, theirs) = (Version::of(Some(code)), Version::of(tests));
    let mut edits: Vec<(Range<usize>, String)> = Vec::new();
    for region in ours.of_kind(RegionKind::Test) {
        match ours.counterpart(region, &theirs) {
            Some(other) => edits.push((region.range.clone(), theirs.text_of(other).to_owned())),
            // An item that only became test-only, or that stands in for product code, stays.
            None if theirs.has_as_product(region) => {}
            None => edits.push((with_blank_lines_after(ours.text, &region.range), String::new())),
        }
    }
    for region in theirs.of_kind(RegionKind::Test) {
        let is_gone = theirs.counterpart(region, &ours).is_none() && !ours.has_as_product(region);
        let home = ours.of_kind(RegionKind::Container).find(|home| home.path() == region.parent);
        if let (true, Some(home)) = (is_gone, home) {
            edits.push((home.range.clone(), format!("\n{}\n", theirs.text_of(region))));
        }
    }
    for docs in theirs.of_kind(RegionKind::Docs).filter(|docs| !docs.examples.is_empty()) {
        let item = ours.of_kind(RegionKind::Product).find(|item| item.is_same_item(docs));
        match (theirs.counterpart(docs, &ours), item) {
            (Some(own), _) if own.examples == docs.examples => {}
            (Some(own), _) => edits.push((own.range.clone(), theirs.text_of(docs).to_owned())),
            (None, Some(item)) => {
                edits.push((
                    item.range.start..item.range.start,
                    format!("{}\n", theirs.text_of(docs).trim_end()),
                ));
            }
            (None, None) => {}
        }
    }
    edits.sort_by_key(|(range, _)| range.start);
    let mut text = ours.text.to_owned();
    for (range, replacement) in edits.into_iter().rev() {
        text.replace_range(range, &replacement);
    }
    text
}

/// A gap where an item was would fail a test that checks the formatting.
fn with_blank_lines_after(text: &str, range: &Range<usize>) -> Range<usize> {
    range.start..text.len() - text[range.end..].trim_start().len()
}
