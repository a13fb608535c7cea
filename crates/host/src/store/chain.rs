//! An append-only file of versioned JSON lines, each ending in a sum over itself and the line before.

use std::{
    fs::File,
    io::{self, Write},
    path::{Path, PathBuf},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use serde::{Serialize, de::DeserializeOwned};
use vouchsafe_core::id::short_digest;

use super::lock::Lock;
use crate::{
    cancel::POLL,
    error::{HostError, IoContext, Result},
    files,
};

const SUM_KEY: &str = ",\"sum\":\"";

/// An open journal file. Its lock gives the sole right to append.
pub(super) struct Chain {
    pub path: PathBuf,
    file: File,
    end: End,
    has_reserve: bool,
    _lock: Lock,
}

/// Where the last whole line ends, and what its sum is.
#[derive(Default)]
pub(super) struct End {
    length: u64,
    sum: String,
}

impl Chain {
    /// Returns `None` if another process holds `lock`. A torn last line is cut off.
    pub fn open<T: DeserializeOwned>(path: PathBuf, lock: &Path, version: u32) -> Result<Option<Self>> {
        // `status` holds the lock for an instant while it looks.
        let attempt = |pause: u32| {
            thread::sleep(POLL * pause);
            Lock::try_take(lock).transpose()
        };
        let Some(lock) = (0..5).find_map(attempt).transpose()? else { return Ok(None) };
        let (_, end) = read::<T>(&path, version)?;
        let file = File::options().create(true).append(true).open(&path).doing("open", &path)?;
        if file.metadata().doing("read", &path)?.len() > end.length {
            file.set_len(end.length).doing("write", &path)?;
        }
        Ok(Some(Self { path, file, end, has_reserve: false, _lock: lock }))
    }

    /// Sets room aside where the platform can, so that a disk that fills up cannot lose the next records.
    pub fn reserve(&mut self) {
        self.has_reserve = true;
        #[cfg(target_os = "linux")]
        let _ = rustix::fs::fallocate(
            &self.file,
            rustix::fs::FallocateFlags::KEEP_SIZE,
            self.end.length,
            256 << 10,
        );
    }

    /// `durable` makes the record outlast a power cut.
    pub fn append(&mut self, record: &impl Serialize, durable: bool) -> io::Result<()> {
        let (line, sum) = line_after(&self.end.sum, record)?;
        crash_if_due();
        // On a full disk, part of a line may be there, and the next must not be joined to it.
        self.file.write_all(line.as_bytes()).inspect_err(|_| _ = self.file.set_len(self.end.length))?;
        self.end = End { length: self.end.length + line.len() as u64, sum };
        crash_if_due();
        if durable { self.file.sync_data() } else { Ok(()) }
    }
}

/// For the fault test: `VOUCHSAFE_CRASH_AT=N` kills a debug build at the Nth boundary of a record.
fn crash_if_due() {
    static PASSED: AtomicUsize = AtomicUsize::new(0);
    let boundary = (PASSED.fetch_add(1, Ordering::Relaxed) + 1).to_string();
    if cfg!(debug_assertions) && std::env::var("VOUCHSAFE_CRASH_AT") == Ok(boundary) {
        let _ = rustix::process::kill_process(rustix::process::getpid(), rustix::process::Signal::KILL);
    }
}

impl Drop for Chain {
    fn drop(&mut self) {
        // Gives back what was reserved. Any other truncation would only change the file's time.
        if self.has_reserve {
            let _ = self.file.set_len(self.end.length);
        }
    }
}

/// Returns the line and its sum.
fn line_after(previous: &str, record: &impl Serialize) -> io::Result<(String, String)> {
    let json = serde_json::to_string(record)?;
    let body = &json[..json.len() - 1];
    let sum = sum_of(previous, body);
    Ok((format!("{body}{SUM_KEY}{sum}\"}}\n"), sum))
}

/// Writes a whole file at once, for a copy that nobody appends to.
pub(super) fn replace(path: &Path, records: &[impl Serialize]) -> Result<()> {
    let (mut text, mut previous) = (String::new(), String::new());
    for record in records {
        let (line, sum) = line_after(&previous, record).doing("write", path)?;
        (text, previous) = (text + &line, sum);
    }
    files::replace(path, text)
}

fn sum_of(previous: &str, body: &str) -> String {
    short_digest([previous, body].concat())
}

/// `newest` is the highest format version that this release reads.
pub(super) fn read<T: DeserializeOwned>(path: &Path, newest: u32) -> Result<(Vec<T>, End)> {
    let bytes = files::read_if_present(path)?.unwrap_or_default();
    let (mut records, mut end) = (Vec::new(), End::default());
    for line in bytes.split_inclusive(|byte| *byte == b'\n').filter(|line| line.ends_with(b"\n")) {
        let number = records.len() + 1;
        let damaged = |what: &str| HostError::Damaged {
            path: path.to_owned(),
            detail: format!("line {number} {what}"),
        };
        let value: serde_json::Value = serde_json::from_slice(line).map_err(|_| damaged("is not JSON"))?;
        if let Some(version) = value["version"].as_u64().filter(|version| *version > newest.into()) {
            let message = format!(
                "{} has format version {version}, and this release reads up to {newest}",
                path.display()
            );
            return Err(HostError::refused(message, "upgrade vouchsafe"));
        }
        let text = String::from_utf8_lossy(line);
        let sum = sum_of(&end.sum, text.rsplit_once(SUM_KEY).map_or("", |(body, _)| body));
        if !text.ends_with(&format!("{SUM_KEY}{sum}\"}}\n")) {
            return Err(damaged("was changed, or a line before it is missing"));
        }
        records.push(
            serde_json::from_value(value).map_err(|error| damaged(&format!("cannot be read: {error}")))?,
        );
        end = End { length: end.length + line.len() as u64, sum };
    }
    Ok((records, end))
}
