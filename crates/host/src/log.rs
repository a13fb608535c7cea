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
/// Once a large buffer has been freed, glibc holds on to megabytes of its heap. So the tail is held in small pieces.
const PIECE_BYTES: usize = 16 << 10;

/// Appends to a file. A failed write is reported by [`Log::close`].
pub struct Log {
    path: PathBuf,
    file: BufWriter<File>,
    secrets: Arc<Secrets>,
    written: u64,
    tail: VecDeque<String>,
    tail_bytes: usize,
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
            tail_bytes: 0,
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
            self.keep_in_tail(text);
        }
    }

    fn keep_in_tail(&mut self, text: &str) {
        match self.tail.back_mut().filter(|piece| piece.len() + text.len() <= PIECE_BYTES) {
            Some(piece) => piece.push_str(text),
            None => self.tail.push_back(text.to_owned()),
        }
        self.tail_bytes += text.len();
        while self.tail_bytes > TAIL_BYTES && self.tail.len() > 1 {
            let oldest = self.tail.pop_front().map_or(0, |piece| piece.len());
            self.tail_bytes -= oldest;
            self.dropped += oldest as u64;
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
        let gap = std::mem::take(&mut self.dropped);
        let gap = (gap > 0).then(|| format!("\n[… {gap} bytes left out …]\n"));
        for piece in gap.into_iter().chain(std::mem::take(&mut self.tail)) {
            let written = self.file.write_all(self.secrets.redact(&piece).as_bytes());
            self.note(written);
        }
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
