//! Output on disk: masked, and capped so that the head and the tail are kept.

use std::{
    collections::VecDeque,
    fs::{self, File},
    io::{self, BufWriter, Write},
    path::{Path, PathBuf},
    sync::Arc,
};

use crate::{
    error::{IoContext, Result},
    secrets::Secrets,
};

const HEAD_BYTES: u64 = 15 << 20;
const TAIL_BYTES: usize = 1 << 20;

/// Appends to a file. A failed write is reported by [`Log::close`].
pub struct Log {
    path: PathBuf,
    file: BufWriter<File>,
    secrets: Arc<Secrets>,
    written: u64,
    tail: VecDeque<u8>,
    dropped: u64,
    failure: Option<io::Error>,
}

impl Log {
    pub fn append_to(path: &Path, secrets: Arc<Secrets>) -> Result<Self> {
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).doing("create", folder)?;
        }
        let file = BufWriter::new(File::options().create(true).append(true).open(path).doing("open", path)?);
        Ok(Self {
            path: path.to_owned(),
            file,
            secrets,
            written: 0,
            tail: VecDeque::new(),
            dropped: 0,
            failure: None,
        })
    }

    pub fn line(&mut self, line: &str) {
        self.write(line);
        self.write("\n");
    }

    /// `text` should end at a line's end, since a secret that is split between two calls is not seen.
    pub fn write(&mut self, text: &str) {
        if self.written < HEAD_BYTES {
            self.written += text.len() as u64;
            let written = self.file.write_all(self.secrets.redact(text).as_bytes());
            self.note(written);
        } else {
            let kept = &text.as_bytes()[text.len().saturating_sub(TAIL_BYTES)..];
            let excess = (self.tail.len() + kept.len()).saturating_sub(TAIL_BYTES);
            self.tail.drain(..excess);
            self.tail.extend(kept);
            self.dropped += (excess + text.len() - kept.len()) as u64;
        }
    }

    /// Lets a reader who follows the file see what was written so far.
    pub fn flush(&mut self) {
        let flushed = self.file.flush();
        self.note(flushed);
    }

    pub fn close(mut self) -> Result<()> {
        self.write_tail();
        self.failure.take().map_or(Ok(()), Err).doing("write", &self.path)
    }

    fn write_tail(&mut self) {
        let mut tail = Vec::from(std::mem::take(&mut self.tail));
        let mut text = String::new();
        if self.dropped > 0 {
            // The cut may run through a secret, so the first word goes too.
            let cut = tail.iter().take(256).position(u8::is_ascii_whitespace).unwrap_or(256).min(tail.len());
            tail.drain(..cut);
            text = format!("\n[… {} bytes left out …]\n", std::mem::take(&mut self.dropped) + cut as u64);
        }
        text.push_str(&self.secrets.redact(&String::from_utf8_lossy(&tail)));
        let written = self.file.write_all(text.as_bytes());
        self.note(written);
        self.flush();
    }

    fn note(&mut self, result: io::Result<()>) {
        self.failure = self.failure.take().or(result.err());
    }
}

impl Drop for Log {
    fn drop(&mut self) {
        self.write_tail();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flood_keeps_its_head_and_tail() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("flood.log");
        let mut log = Log::append_to(&path, Arc::default()).unwrap();
        log.line("first");
        let filler = "filler\n".repeat(1 << 17);
        (0..24).for_each(|_| log.write(&filler));
        log.line("last");
        log.close().unwrap();
        let text = fs::read_to_string(path).unwrap();
        assert!(text.starts_with("first\n") && text.ends_with("last\n") && text.contains("bytes left out"));
        assert!(text.len() < 18 << 20);
    }
}
