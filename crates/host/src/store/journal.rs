//! The append-only journal: one JSON record a line, each ending in a sum over itself and the line before.

use std::{
    fs::File,
    io::Write,
    path::{Path, PathBuf},
    sync::Arc,
    thread,
};

use vouchsafe_core::{
    event::{Event, JOURNAL_VERSION, Record},
    id::short_digest,
};

use super::{Lock, RunFolder};
use crate::{
    cancel::POLL,
    error::{HostError, IoContext, Result},
    files,
    secrets::Secrets,
};

const SUM_KEY: &str = ",\"sum\":\"";

/// The right to write a run's journal, and so to drive the run.
pub struct Journal {
    path: PathBuf,
    file: File,
    length: u64,
    sum: String,
    secrets: Arc<Secrets>,
    _lock: Lock,
}

pub(super) struct Read {
    pub records: Vec<Record>,
    /// Up to the end of the last whole line.
    length: u64,
    sum: String,
}

impl Journal {
    /// Fails if another supervisor drives the run. A torn last line is cut off.
    pub fn open(run: &RunFolder, secrets: Arc<Secrets>) -> Result<Self> {
        // `status` holds the lock for an instant while it looks.
        let attempt = |pause: u32| {
            thread::sleep(POLL * pause);
            Lock::try_take(&run.lock()).transpose()
        };
        let lock = (0..4).find_map(attempt).transpose()?.ok_or_else(|| {
            HostError::refused(
                format!("run {} is still going", run.id),
                format!("follow it with `vouchsafe status {}`", run.id),
            )
        })?;
        let path = run.journal();
        let Read { length, sum, .. } = read(&path)?;
        let file = File::options().create(true).append(true).open(&path).doing("open", &path)?;
        file.set_len(length).doing("write", &path)?;
        Ok(Self { path, file, length, sum, secrets, _lock: lock })
    }

    /// Returns the record as a reader will find it, with secrets masked.
    pub fn append(&mut self, event: Event) -> Result<Record> {
        // Losing any other event to a power cut only repeats work that costs nothing.
        let is_costly = matches!(
            event,
            Event::Started(_)
                | Event::TurnEnded { .. }
                | Event::Reviewed(_)
                | Event::Finished(_)
                | Event::Resumed(_)
        );
        let mut write = || -> std::io::Result<Record> {
            let mut masked = serde_json::to_value(&event)?;
            self.secrets.redact_json(&mut masked);
            let record = Record {
                version: JOURNAL_VERSION,
                at: jiff::Timestamp::now(),
                event: serde_json::from_value(masked)?,
            };
            let json = serde_json::to_string(&record)?;
            let body = &json[..json.len() - 1];
            let sum = chain(&self.sum, body);
            let line = format!("{body}{SUM_KEY}{sum}\"}}\n");
            // On a full disk, part of a line may be there, and the next must not be joined to it.
            self.file.write_all(line.as_bytes()).inspect_err(|_| _ = self.file.set_len(self.length))?;
            (self.length, self.sum) = (self.length + line.len() as u64, sum);
            if is_costly {
                self.file.sync_data()?;
            }
            Ok(record)
        };
        write().doing("write", &self.path)
    }
}

fn chain(previous: &str, body: &str) -> String {
    short_digest([previous, body].concat())
}

pub(super) fn read(path: &Path) -> Result<Read> {
    let bytes = files::read_if_present(path)?.unwrap_or_default();
    let mut read = Read { records: Vec::new(), length: 0, sum: String::new() };
    for line in bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")) {
        let number = read.records.len() + 1;
        let damaged = |what: &str| HostError::Damaged {
            path: path.to_owned(),
            detail: format!("line {number} {what}"),
        };
        let value: serde_json::Value = serde_json::from_slice(line).map_err(|_| damaged("is not JSON"))?;
        if let Some(version) = value["version"].as_u64().filter(|version| *version > JOURNAL_VERSION.into()) {
            let message = format!(
                "{} has format version {version}, and this release reads up to {JOURNAL_VERSION}",
                path.display()
            );
            return Err(HostError::refused(message, "upgrade vouchsafe"));
        }
        let text = String::from_utf8_lossy(line);
        let sum = chain(&read.sum, text.rsplit_once(SUM_KEY).map_or("", |(body, _)| body));
        if value["sum"] != sum.as_str() {
            return Err(damaged("was changed, or a line before it is missing"));
        }
        read.records.push(
            serde_json::from_value(value).map_err(|error| damaged(&format!("cannot be read: {error}")))?,
        );
        (read.length, read.sum) = (read.length + line.len() as u64, sum);
    }
    Ok(read)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::store::Store;

    fn run_with_two_turns(home: &Path) -> RunFolder {
        let run = Store::at(home.to_owned()).create_run().unwrap();
        let mut journal = Journal::open(&run, Arc::default()).unwrap();
        for cycle in [1, 2] {
            journal.append(Event::TurnStarted { cycle }).unwrap();
        }
        assert!(run.is_driven() && Journal::open(&run, Arc::default()).is_err());
        run
    }

    #[test]
    fn a_torn_last_line_is_dropped_and_writing_goes_on() {
        let home = tempfile::tempdir().unwrap();
        let run = run_with_two_turns(home.path());
        let whole = fs::read(run.journal()).unwrap();
        fs::write(run.journal(), &whole[..whole.len() - 9]).unwrap();
        assert_eq!(run.records().unwrap().len(), 1);
        Journal::open(&run, Arc::default()).unwrap().append(Event::TurnStarted { cycle: 3 }).unwrap();
        assert_eq!(run.records().unwrap()[1].event, Event::TurnStarted { cycle: 3 });
    }

    #[test]
    fn an_edited_or_missing_line_is_reported() {
        let home = tempfile::tempdir().unwrap();
        let run = run_with_two_turns(home.path());
        let whole = fs::read_to_string(run.journal()).unwrap();
        for damaged in
            [whole.replace("\"cycle\":2", "\"cycle\":9"), whole.split_once('\n').unwrap().1.to_owned()]
        {
            fs::write(run.journal(), damaged).unwrap();
            assert!(matches!(run.records(), Err(HostError::Damaged { .. })));
        }
    }
}
