//! Reads many files' contents through one git process.

use std::{
    io::{self, BufRead, Read, Write},
    os::unix::ffi::OsStrExt,
    path::Path,
};

use vouchsafe_core::{
    encoding::decode,
    id::{BlobId, Treeish},
};

use super::{
    command::{Git, text},
    repo::Repo,
};
use crate::{
    error::{HostError, Result},
    process::{Dialogue, Unanswered},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Blob {
    Bytes(Vec<u8>),
    TooLarge(u64),
}

impl Blob {
    /// `None` only for a file that is too large, so that no byte in a file can hide it from a check.
    pub fn into_text(self) -> Option<String> {
        match self {
            Self::Bytes(bytes) => Some(decode(&bytes).text.into_owned()),
            Self::TooLarge(_) => None,
        }
    }
}

const BATCH: &[&str] = &["cat-file", "--batch"];
/// To skip an object larger than this, it is quicker to start git again than to read on.
const MAX_SKIPPED_BYTES: u64 = 1 << 20;

pub struct Blobs {
    command: Git,
    git: Dialogue,
}

impl Repo {
    pub fn blobs(&self) -> Result<Blobs> {
        let git = self.git.start(BATCH).map_err(|error| failure(&self.git, error))?;
        Ok(Blobs { git, command: self.git.clone() })
    }

    /// One file of a commit or tree, if it is there and at most `max_bytes` long.
    pub fn read_file(&self, tree: &dyn Treeish, path: &Path, max_bytes: u64) -> Result<Option<Blob>> {
        // The batch protocol is one request a line, so a name with a line break is looked up by listing.
        if path.as_os_str().as_bytes().contains(&b'\n') {
            let entry = self.files(tree, &[path])?.into_iter().find(|entry| entry.path == path);
            return entry.map(|entry| self.blobs()?.read(&entry.oid, max_bytes)).transpose();
        }
        self.blobs()?.read_file(tree, path, max_bytes)
    }
}

impl Blobs {
    pub fn read(&mut self, oid: &BlobId, max_bytes: u64) -> Result<Blob> {
        let blob = self
            .request(oid.as_str().as_bytes(), max_bytes)
            .map_err(|error| failure(&self.command, error))?;
        blob.ok_or_else(|| HostError::git("cat-file", format!("the repository has no blob {oid}")))
    }

    /// As [`Repo::read_file`], for a path with no line break.
    pub fn read_file(&mut self, tree: &dyn Treeish, path: &Path, max_bytes: u64) -> Result<Option<Blob>> {
        if path.components().any(|part| !matches!(part, std::path::Component::Normal(_))) {
            return Ok(None);
        }
        let name = [tree.as_str().as_bytes(), b":", path.as_os_str().as_bytes()].concat();
        self.request(&name, max_bytes).map_err(|error| failure(&self.command, error))
    }

    /// `None` unless `name` is a blob.
    fn request(&mut self, name: &[u8], max_bytes: u64) -> io::Result<Option<Blob>> {
        self.git.requests.write_all(&[name, b"\n"].concat())?;
        let mut line = Vec::new();
        if self.git.replies.read_until(b'\n', &mut line)? == 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        // The line is "<oid> blob 12", and the contents and a line feed follow. Or it is "<name> missing".
        let header = text(&line);
        let mut words = header.rsplit(' ');
        let Some(size) = words.next().and_then(|size| size.parse::<u64>().ok()) else { return Ok(None) };
        let is_blob = words.next() == Some("blob");
        if !is_blob || size > max_bytes {
            self.skip(size + 1)?;
            return Ok(is_blob.then_some(Blob::TooLarge(size)));
        }
        let mut bytes = vec![0; size as usize + 1];
        self.git.replies.read_exact(&mut bytes)?;
        bytes.pop();
        Ok(Some(Blob::Bytes(bytes)))
    }

    fn skip(&mut self, bytes: u64) -> io::Result<()> {
        if bytes > MAX_SKIPPED_BYTES {
            self.git = self.command.start(BATCH)?;
            return Ok(());
        }
        io::copy(&mut self.git.replies.by_ref().take(bytes), &mut io::sink()).map(drop)
    }
}

fn failure(git: &Git, error: io::Error) -> HostError {
    git.unanswered("cat-file", error.downcast().unwrap_or_else(Unanswered::Failed))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reading_goes_on_after_objects_that_are_skipped() {
        let folder = tempfile::tempdir().unwrap();
        let files =
            [("large", vec![b'x'; 2 << 20]), ("medium", vec![b'\n'; 100]), ("in/small", b"ok".to_vec())];
        files.iter().for_each(|(name, bytes)| crate::files::write(&folder.path().join(name), bytes).unwrap());
        let mut blobs = Repo::create(folder.path(), "Start").unwrap().blobs().unwrap();
        let names = ["large", "medium", "in", "no blob 7", "in/small"];
        assert_eq!(
            names.map(|name| blobs.request(format!("HEAD:{name}").as_bytes(), 10).unwrap()),
            [
                Some(Blob::TooLarge(2 << 20)),
                Some(Blob::TooLarge(100)),
                None,
                None,
                Some(Blob::Bytes(b"ok".into()))
            ]
        );
    }
}
