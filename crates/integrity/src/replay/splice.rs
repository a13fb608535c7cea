//! A replay can hold text that neither commit has, and a formatter may not like it. That is no fault of the change.

use super::result::Replay;
use crate::{
    ports::{Result, Variant},
    runs::Run,
};

/// Runs the candidate with only the layout spoiled, in the files that vouchsafe wrote for `variant`. What fails
/// there judges the layout. It gives `None` if there are no such files.
pub(super) fn with_spoiled_layout(replay: &Replay, variant: &Variant) -> Result<Option<Run>> {
    let side = replay.context.side;
    let written = variant.put.iter().filter(|(_, text)| text.is_some()).map(|(entry, _)| entry.name());
    let spoiled = written.filter_map(|path| {
        // A file that the change moved is spoiled at its new place.
        let entry = side.edits.iter().find(|edit| edit.paths().any(|own| own == path))?.new.as_ref()?;
        Some(side.files.rewritten(entry, &format!("{}\n\n\n{:300}\n\n", side.files.text(entry)?, "")))
    });
    let spoiled: Vec<_> = spoiled.collect();
    if spoiled.is_empty() {
        return Ok(None);
    }
    let variant = side.candidate.variant(Vec::new(), spoiled);
    replay.context.run(replay.criterion, &variant, "another layout").map(Some)
}
