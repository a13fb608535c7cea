//! Shows what was seen of the running application.

use vouchsafe_core::{
    row::Row,
    web::{Capture, CaptureKind, Contact},
};

use crate::{
    document::{Item, code},
    view::View,
};

const MAX_SUBJECTS: usize = 40;

impl View<'_> {
    /// Lists the files of each test and of each page that the evaluator opened, then the rows that rest on them.
    pub fn visual_items(self) -> Vec<Item> {
        let Some(case) = self.case() else { return Vec::new() };
        let reviewed = case.review.into_iter().flat_map(|review| &review.captures);
        let captures: Vec<&Capture> = case.checked.captures.iter().chain(reviewed).collect();
        let item = |group: &[&Capture]| {
            let Capture { subject, check, contact, kind, .. } = group[0];
            let text = match (kind, check.as_str()) {
                (CaptureKind::ServiceLog, _) => format!("service, during {check}"),
                (_, "") => format!("{contact} by the evaluator"),
                _ => format!("{contact} by a test of {check}"),
            };
            let notes =
                group.iter().map(|capture| format!("{}: {}", capture.kind, code(capture.path.display())));
            Item { notes: notes.collect(), ..Item::new(format!("{subject}:"), text) }
        };
        let groups = captures.chunk_by(|a, b| (&a.subject, &a.check) == (&b.subject, &b.check));
        let mut items: Vec<_> = groups.take(MAX_SUBJECTS).map(item).collect();
        if captures.iter().any(|capture| capture.contact != Contact::Source) {
            let rows = self.rows();
            let closest =
                |row: &Row| row.evidence.iter().filter(|it| it.kind.is_verified()).map(|it| it.contact).max();
            for contact in [Contact::Exercised, Contact::Rendered, Contact::Source] {
                let ids: Vec<_> = rows
                    .iter()
                    .filter(|row| closest(row) == Some(contact))
                    .map(|row| row.id.as_str())
                    .collect();
                items.extend(
                    (!ids.is_empty())
                        .then(|| Item::new(format!("Rows on {contact} evidence:"), ids.join(", "))),
                );
            }
        }
        items
    }
}
