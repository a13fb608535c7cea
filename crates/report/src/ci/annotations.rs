//! GitHub Actions workflow commands.

use vouchsafe_core::state::RunState;

use super::finding::{Level, anchor, explanation};
use crate::{Extras, document::flat, view::View};

/// One line for the verdict, then one for each finding.
pub fn annotations(state: &RunState, extras: &Extras) -> String {
    let view = View { state, extras };
    let level = if view.passed() { "notice" } else { "error" };
    let title = property(&format!("vouchsafe: {}", view.label()));
    let mut lines = format!("::{level} title={title}::{}\n", data(&flat(&view.advice().why)));
    for finding in state.findings() {
        let level = match Level::of(finding) {
            Level::Error => "error",
            Level::Warning => "warning",
            Level::Note | Level::Passed => "notice",
        };
        let place = anchor(view, finding).map(|(path, line)| format!("file={},line={line},", property(path)));
        let (place, title) = (place.unwrap_or_default(), property(&finding.id));
        lines += &format!("::{level} {place}title={title}::{}\n", data(&explanation(finding)));
    }
    lines
}

fn data(text: &str) -> String {
    text.replace('%', "%25").replace('\n', "%0A")
}

fn property(text: &str) -> String {
    data(&flat(text)).replace(':', "%3A").replace(',', "%2C")
}
