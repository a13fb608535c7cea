//! Reads the files that Git LFS keeps outside the commit.

use std::fs;

use super::{blobs::Blob, repo::Repo};

const POINTER_START: &str = "version https://git-lfs.github.com/spec/v1\n";
/// LFS takes nothing longer for a pointer.
const MAX_POINTER_BYTES: usize = 1024;
/// A file is read whole, and those in LFS may be of any size.
const MAX_FILE_BYTES: u64 = 256 << 20;

impl Repo {
    /// The file that `blob` stands for, if it is an LFS pointer, and the file is on this machine and not too large.
    pub fn lfs_file(&self, blob: &Blob) -> Option<Blob> {
        let Blob::Bytes(pointer) = blob else { return None };
        let hash = hash_in(pointer)?;
        let path = self.common_dir().join("lfs/objects").join(&hash[..2]).join(&hash[2..4]).join(hash);
        if path.metadata().ok()?.len() > MAX_FILE_BYTES {
            tracing::debug!(hash, "this LFS file is too large to read");
            return None;
        }
        fs::read(path).ok().map(Blob::Bytes)
    }
}

/// A pointer names its file in a line such as `oid sha256:4d7a…2393`.
fn hash_in(pointer: &[u8]) -> Option<&str> {
    if pointer.len() > MAX_POINTER_BYTES {
        return None;
    }
    let mut lines = str::from_utf8(pointer).ok()?.strip_prefix(POINTER_START)?.lines();
    let hash = lines.find_map(|line| line.strip_prefix("oid sha256:"))?;
    (hash.len() == 64 && hash.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some(hash)
}
