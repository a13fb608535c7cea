//! What set-up's output looked like after each of its commands, and how to put it back.
//!
//! Checkpoint N is the state after N commands. It is an [`Index`], and a pack with the contents of the files that
//! command N wrote. One pack is much quicker to write than as many copies, and a hard link would share an edit.

use std::{
    ffi::OsStr,
    fs::{self, File, FileType, Permissions},
    io::{self, BufWriter, Read, Seek, SeekFrom, Write},
    os::unix::{
        ffi::OsStrExt,
        fs::{PermissionsExt, symlink},
    },
    path::{Path, PathBuf},
    time::SystemTime,
};

use super::{
    cargo,
    index::{Area, Compared, Index, Record, Stat, Stored, Visit},
};
use crate::{
    error::{IoContext, Result},
    files,
};

const BYTECODE: &str = "__pycache__";

pub(super) struct Checkpoints<'a> {
    /// Where they are stored.
    pub folder: PathBuf,
    /// Their paths are from this folder.
    pub base: &'a Path,
}

impl Checkpoints<'_> {
    /// Records `roots`, and copies up to `budget` bytes of the files that differ from the checkpoint before.
    pub fn save(&self, number: usize, roots: Vec<PathBuf>, mut budget: u64) -> Result<()> {
        let before = match number.checked_sub(1) {
            Some(earlier) => Index::read(&self.index_file(earlier))?,
            None => files::remove(&self.folder).map(|()| Index::default())?,
        };
        let pack_file = self.pack_file(number as u64);
        files::create_private(&self.folder)?;
        let mut pack =
            BufWriter::with_capacity(1 << 16, File::create(&pack_file).doing("write", &pack_file)?);
        let (mut index, mut offset) = (Index::default(), 0);
        before.compare(&self.area(roots), |compared| {
            let (path, stat) = match compared {
                Compared::Missing(_) => return Ok(true),
                Compared::Both(record, now) if record.stat.is_unchanged(now) => {
                    index.push(record);
                    return Ok(true);
                }
                Compared::Both(Record { path, .. }, now) | Compared::New(path, now) => (path, now),
            };
            let mut stored = None;
            // No file may take more than a part of what is left, so a few large ones cannot crowd out the rest.
            if stat.is_link() || (stat.is_file() && stat.size <= budget / 4) {
                let copied = append(&self.base.join(path), stat, &mut pack).doing("write", &pack_file)?;
                stored = Some(Stored { pack: number as u64, offset }).filter(|_| copied == stat.size);
                (offset, budget) = (offset + copied, budget.saturating_sub(copied));
            }
            index.push(Record { path, stat, stored });
            Ok(true)
        })?;
        pack.flush().doing("write", &pack_file)?;
        index.write(&self.index_file(number))
    }

    /// Makes `roots` what they were, and returns the new paths that it removed. It fails if a file was changed of
    /// which there is no copy.
    pub fn restore(&self, number: usize, roots: Vec<PathBuf>) -> Result<Vec<PathBuf>> {
        let (mut index, mut removed, mut restored) = (Index::default(), Vec::new(), 0);
        Index::read(&self.index_file(number))?.compare(&self.area(roots), |compared| {
            let (record, now) = match compared {
                Compared::Both(record, now) if record.stat.is_unchanged(now) => {
                    index.push(record);
                    return Ok(true);
                }
                Compared::New(path, _) => {
                    removed.push(path.to_owned());
                    return cargo::remove_all_but_cache(&self.base.join(path)).map(|()| false);
                }
                Compared::Both(record, now) => (record, Some(now)),
                Compared::Missing(record) => (record, None),
            };
            let path = self.base.join(record.path);
            let keeps_folder = record.stat.is_folder() && now.is_some_and(Stat::is_folder);
            if !keeps_folder {
                files::remove(&path)?;
                // Python goes by a time in whole seconds, so bytecode of the edited file could pass for this one's.
                files::remove(&path.with_file_name(BYTECODE))?;
            }
            index.push(Record { stat: self.put_back(&path, record).doing("restore", &path)?, ..record });
            restored += 1;
            Ok(keeps_folder)
        })?;
        if restored > 0 {
            index.write(&self.index_file(number))?;
        }
        tracing::debug!("checkpoint {number}: restored {restored} paths and removed {}", removed.len());
        Ok(removed)
    }

    fn put_back(&self, path: &Path, Record { stat, stored, .. }: Record) -> io::Result<Stat> {
        let permissions = Permissions::from_mode((stat.mode & 0o7777) as u32);
        if stat.is_folder() {
            if !path.is_dir() {
                fs::create_dir(path)?;
            }
            fs::set_permissions(path, permissions)?;
            return Ok(stat);
        }
        let stored = stored.ok_or_else(|| io::Error::other("no copy of it was kept"))?;
        let mut pack = File::open(self.pack_file(stored.pack))?;
        pack.seek(SeekFrom::Start(stored.offset))?;
        let mut contents = pack.take(stat.size);
        if stat.is_link() {
            let mut target = Vec::new();
            contents.read_to_end(&mut target)?;
            symlink(OsStr::from_bytes(&target), path)?;
        } else {
            let mut file = File::create_new(path)?;
            io::copy(&mut contents, &mut file)?;
            file.set_permissions(permissions)?;
            // A build tool may have cached the edited file, and only a newer time tells it of the change. This time is
            // finer than those that the system gives out, so an edit in the same tick still shows.
            file.set_modified(SystemTime::now())?;
        }
        if contents.limit() > 0 {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        path.symlink_metadata().map(|meta| Stat::of(&meta))
    }

    fn area(&self, roots: Vec<PathBuf>) -> Area<'_> {
        Area { base: self.base, roots, filter: &skip_caches }
    }

    fn index_file(&self, number: usize) -> PathBuf {
        self.folder.join(format!("{number}.index"))
    }

    fn pack_file(&self, number: u64) -> PathBuf {
        self.folder.join(format!("{number}.pack"))
    }
}

/// Leaves out the caches that validate themselves: cargo's, and Python's bytecode, which is used only beside an
/// unchanged source file.
fn skip_caches(path: &Path, kind: FileType) -> Visit {
    if !kind.is_dir() {
        let is_bytecode = path.as_os_str().as_bytes().ends_with(b".pyc")
            && path.parent().is_some_and(|folder| folder.ends_with(BYTECODE));
        return if is_bytecode { Visit::Skip } else { Visit::Compare };
    }
    if path.ends_with(BYTECODE) {
        Visit::Enter
    } else if cargo::is_cache(path) {
        Visit::Skip
    } else {
        Visit::Compare
    }
}

/// Returns how many bytes it wrote, which is none for a file that cannot be opened.
fn append(path: &Path, stat: Stat, pack: &mut impl Write) -> io::Result<u64> {
    if stat.is_link() {
        let target = fs::read_link(path).unwrap_or_default();
        return io::copy(&mut target.as_os_str().as_bytes(), pack);
    }
    let Ok(mut file) = File::open(path) else { return Ok(0) };
    // A small file costs fewer system calls through the pack's buffer than through `io::copy`.
    let mut small = [0; 16 << 10];
    match small.get_mut(..stat.size as usize) {
        Some(contents) => match file.read_exact(contents) {
            Ok(()) => pack.write_all(contents).map(|()| stat.size),
            Err(_) => Ok(0),
        },
        None => io::copy(&mut file.take(stat.size), pack),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every path with its mode and its contents.
    fn picture(root: &Path) -> Vec<(PathBuf, u32, Vec<u8>)> {
        let look = |(path, kind): (PathBuf, FileType)| {
            let contents = match fs::read_link(&path) {
                Ok(target) => target.as_os_str().as_bytes().to_vec(),
                Err(_) if kind.is_file() => fs::read(&path).unwrap(),
                Err(_) => Vec::new(),
            };
            let mode = path.symlink_metadata().unwrap().permissions().mode();
            (path, mode, contents)
        };
        files::walk(root).map(look).collect()
    }

    fn change_something(root: &Path, random: &mut fastrand::Rng) {
        let mut path = root.to_owned();
        for _ in 0..random.usize(0..4) {
            if !path.symlink_metadata().is_ok_and(|meta| meta.is_dir()) {
                break;
            }
            // These sort differently as bytes and as paths.
            path.push(["a", "a.b", "a-", "b"][random.usize(0..4)]);
        }
        let is_file = path.symlink_metadata().is_ok_and(|meta| meta.is_file());
        let text = "x".repeat([0, 1, 2, 20_000][random.usize(0..4)]);
        match random.u8(0..8) {
            0 if is_file => fs::set_permissions(&path, Permissions::from_mode(0o750)).unwrap(),
            1 if is_file => File::options().append(true).open(&path).unwrap().write_all(b"more").unwrap(),
            2 => files::remove(&path).unwrap(),
            3 => files::remove(&path).map(|()| symlink("nowhere", &path).unwrap()).unwrap(),
            4 => files::remove(&path).and_then(|()| files::write(&path, text)).unwrap(),
            _ => _ = fs::create_dir(&path),
        }
    }

    #[test]
    fn any_changes_are_undone_to_any_checkpoint() {
        for seed in 0..20 {
            let (folder, mut random) = (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
            let checkpoints = Checkpoints { folder: folder.path().join("saved"), base: folder.path() };
            let (root, roots) = (folder.path().join("deps"), || vec![PathBuf::from("deps")]);
            let mut pictures = Vec::new();
            for number in 0..2 {
                (0..30).for_each(|_| change_something(&root, &mut random));
                checkpoints.save(number, roots(), 1 << 20).unwrap();
                pictures.push(picture(&root));
            }
            for number in [1, 1, 0] {
                (0..10).for_each(|_| change_something(&root, &mut random));
                checkpoints.restore(number, roots()).unwrap();
                assert_eq!(picture(&root), pictures[number], "seed {seed}");
            }
        }
    }

    #[test]
    fn a_change_to_a_file_without_a_copy_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let checkpoints = Checkpoints { folder: folder.path().join("saved"), base: folder.path() };
        let roots = || vec![PathBuf::from("large")];
        files::write(&folder.path().join("large"), "0123456789").unwrap();
        checkpoints.save(0, roots(), 8).unwrap();
        checkpoints.restore(0, roots()).unwrap();
        files::write(&folder.path().join("large"), "").unwrap();
        assert!(checkpoints.restore(0, roots()).is_err());
    }
}
