//! Writes output to disk with its secrets masked. Of a flood, only the head and the tail are kept.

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

/// Whether a log is there, and too short to have lost its middle.
pub fn is_whole(log: &Path) -> bool {
    log.metadata().is_ok_and(|meta| meta.len() < HEAD_BYTES)
}

/// Appends to a file. A failed write is reported by [`Log::close`].
pub struct Log {
    path: PathBuf,
    file: BufWriter<File>,
    secrets: Arc<Secrets>,
    written: u64,
    /// This is the end of an unfinished line, which may be the start of a secret.
    held: String,
    /// The oldest piece of the tail starts within a line, and so perhaps within a secret.
    tail_is_cut: bool,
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
            held: String::new(),
            tail_is_cut: false,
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

    pub fn write(&mut self, text: &str) {
        if self.written < HEAD_BYTES {
            self.written += text.len() as u64;
            self.write_masked(text);
        } else {
            self.keep_in_tail(text);
        }
    }

    /// An endless line arrives in pieces, so its last bytes wait until the next piece shows what they are.
    fn write_masked(&mut self, text: &str) {
        let joined = std::mem::take(&mut self.held) + text;
        let last_line = joined.rfind('\n').map_or(0, |end| end + 1);
        let cut = match joined.len().saturating_sub(self.secrets.longest()) {
            limit if limit > last_line => self.secrets.safe_cut(&joined, limit),
            _ => last_line,
        };
        self.held = joined[cut..].to_owned();
        self.write_whole(&joined[..cut]);
    }

    fn write_whole(&mut self, text: &str) {
        let written = self.file.write_all(self.secrets.redact(text).as_bytes());
        self.note(written);
    }

    fn keep_in_tail(&mut self, text: &str) {
        match self.tail.back_mut().filter(|piece| piece.len() + text.len() <= PIECE_BYTES) {
            Some(piece) => piece.push_str(text),
            None => self.tail.push_back(text.to_owned()),
        }
        self.tail_bytes += text.len();
        while self.tail_bytes > TAIL_BYTES && self.tail.len() > 1 {
            let oldest = self.tail.pop_front().unwrap_or_default();
            self.tail_bytes -= oldest.len();
            self.dropped += oldest.len() as u64;
            self.tail_is_cut = !oldest.ends_with('\n');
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
        let mut tail = std::mem::take(&mut self.tail);
        if self.dropped > 0 {
            // Half of a secret cannot be recognised, so the bytes on both sides of the gap go with it.
            let mut gap = std::mem::take(&mut self.dropped) + std::mem::take(&mut self.held).len() as u64;
            if self.tail_is_cut {
                gap += self.drop_start(&mut tail) as u64;
            }
            self.write_whole(&format!("\n[… {gap} bytes left out …]\n"));
        }
        for piece in tail {
            self.write_masked(&piece);
        }
        let rest = std::mem::take(&mut self.held);
        self.write_whole(&rest);
        self.flush();
    }

    /// Drops as many bytes as a secret can have, but no whole line. Returns how many.
    fn drop_start(&self, tail: &mut VecDeque<String>) -> usize {
        let (longest, mut start) = (self.secrets.longest(), String::new());
        while start.len() < 2 * longest
            && let Some(piece) = tail.pop_front()
        {
            start.push_str(&piece);
        }
        let limit = start.ceil_char_boundary(start.find('\n').map_or(longest, |end| longest.min(end + 1)));
        // A whole secret may lie across that cut, and is kept whole so that it is masked.
        let cut = self.secrets.safe_cut(&start, limit);
        tail.push_front(start.split_off(cut));
        cut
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

    #[test]
    fn a_secret_in_an_endless_line_is_masked_wherever_the_line_is_split() {
        const SECRET: &str = "q7Zr2LmW9xB5vNc4Tk";
        let mut secrets = Secrets::default();
        secrets.learn("API_TOKEN", SECRET);
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("endless.log");
        let mut log = Log::append_to(&path, Arc::new(secrets)).unwrap();
        // Every piece ends within the secret, so the head, the gap and the tail all cut one.
        let (first, second) = SECRET.split_at(9);
        let piece = format!("{second}{}{first}", ".".repeat(300_000));
        log.write(first);
        (0..60).for_each(|_| log.write(&piece));
        log.write(second);
        log.close().unwrap();
        let text = fs::read_to_string(path).unwrap();
        let (head, tail) = text.split_once("bytes left out").unwrap();
        assert!(head.starts_with("[redacted].") && tail.ends_with(".[redacted]"));
        assert!(!text.contains(first) && !text.contains(second));
    }
}
