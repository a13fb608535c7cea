//! What we keep of a session between turns, and between one supervisor and the next.

use std::{fs, io, path::PathBuf};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use vouchsafe_core::{turn::Fault, usage::Usage};
use vouchsafe_host::error::IoContext;

use crate::{TurnRequest, fault};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Stored<T> {
    version: u32,
    session: T,
}

fn file(request: &TurnRequest, id: &str) -> PathBuf {
    let name: String = id.chars().filter(|c| c.is_ascii_alphanumeric() || *c == '-').take(100).collect();
    request.sessions.join(format!("session-{name}.json"))
}

pub(crate) fn load<T: DeserializeOwned>(request: &TurnRequest, id: &str) -> Option<T> {
    let stored: Stored<T> = serde_json::from_slice(&fs::read(file(request, id)).ok()?).ok()?;
    (stored.version == VERSION).then_some(stored.session)
}

pub(crate) fn save(request: &TurnRequest, id: &str, session: &impl Serialize) -> Result<(), Fault> {
    let path = file(request, id);
    let write = || -> io::Result<()> {
        let mut stored = serde_json::to_value(Stored { version: VERSION, session })?;
        request.secrets.redact_json(&mut stored);
        fs::create_dir_all(&request.sessions)?;
        let draft = path.with_extension("draft");
        fs::write(&draft, stored.to_string())?;
        fs::rename(draft, &path)
    };
    write().doing("write", &path).map_err(fault::of_machine)
}

/// Turns the totals that an agent reports for a whole session into the share of one attempt.
pub(crate) struct RunningTotal {
    before: Usage,
}

impl RunningTotal {
    pub fn of(request: &TurnRequest, session: Option<&str>) -> Self {
        Self { before: session.and_then(|id| load(request, id)).unwrap_or_default() }
    }

    pub fn share(&self, request: &TurnRequest, session: Option<&str>, total: Usage) -> Result<Usage, Fault> {
        if let Some(id) = session {
            save(request, id, &total)?;
        }
        Ok(since(self.before, total))
    }
}

fn since(before: Usage, total: Usage) -> Usage {
    // An agent that was killed may start counting again.
    if total.tokens() < before.tokens() || total.cost_usd < before.cost_usd {
        return total;
    }
    Usage {
        input_tokens: total.input_tokens.saturating_sub(before.input_tokens),
        cached_tokens: total.cached_tokens.saturating_sub(before.cached_tokens),
        output_tokens: total.output_tokens.saturating_sub(before.output_tokens),
        cost_usd: total.cost_usd - before.cost_usd,
        ..total
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_total_that_dropped_is_all_new() {
        let usage = |input_tokens, cost_usd| Usage { input_tokens, cost_usd, ..Usage::default() };
        assert_eq!(since(usage(4000, 0.5), usage(6000, 0.75)), usage(2000, 0.25));
        assert_eq!(since(usage(4000, 0.5), usage(1000, 0.125)), usage(1000, 0.125));
    }
}
