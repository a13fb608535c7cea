//! Layer 2: what a change may not do, whatever the commands say.

mod content;
pub mod leftovers;
pub(crate) mod overlap;
pub mod paths;
mod replays;
pub mod secrets;
pub mod tests;

use vouchsafe_core::assessment::Checked;
use vouchsafe_host::error::Result;

pub use self::content::inspect as inspect_content;
use crate::{Candidate, CheckContext};

pub fn check(context: &CheckContext, candidate: &Candidate) -> Result<Checked> {
    let mut findings = Vec::new();
    // `verify` reverts nothing, so its violations are still in the commit.
    if context.spec.is_verify() {
        let violations = paths::violations(context, &candidate.snapshot.tree, candidate.changes)?;
        findings.extend(paths::findings(&violations, false));
    }
    findings.extend(content::inspect(context, candidate.changes)?);
    Ok(Checked { findings, ..Checked::default() })
}
