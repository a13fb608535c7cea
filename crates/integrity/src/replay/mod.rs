//! The base's tests judge the new code.

mod counted;
mod result;
mod splice;
mod uncounted;

use tracing::debug;

use self::result::Replay;
pub use self::result::{BrokenTest, Replayed, undoes};
use crate::{context::Context, ports::Result, runs::Criterion};

/// Every criterion is replayed if the test side changed. What is known about its command only decides how.
pub fn judge(context: &Context, criterion: &Criterion) -> Result<Vec<Replayed>> {
    let Criterion { base, candidate, invoked, .. } = criterion;
    let mut replay = Replay::new(context, criterion);
    let is_broken_by_probes = candidate.command.without_probes && candidate.inventory.is_none();
    let had_no_tests = base.command.passed && base.inventory.as_ref().is_some_and(|base| base.is_complete());
    debug!(
        criterion.id,
        invoked.tests, invoked.lints, invoked.unknown, criterion.is_met, "choosing a replay"
    );
    if !base.tests().is_empty() && !is_broken_by_probes {
        counted::judge(&mut replay)?;
    } else if !criterion.is_met {
        // It is rejected already, and an exit status cannot tell old failures from new ones.
    } else if context.side.edits.is_empty() {
        // The base's tests are the ones that have just passed.
    } else if criterion.is_known_to_run_tests() && !had_no_tests {
        uncounted::tests(&mut replay)?;
    } else {
        if invoked.lints {
            replay.under_base_rules()?;
        }
        if invoked.unknown {
            uncounted::unknown(&mut replay)?;
        } else {
            uncounted::readers(&mut replay)?;
        }
    }
    Ok(replay.results)
}
