//! A stored list of files with their metadata, and its comparison with the files that are there now.
//!
//! A comparison reads no contents, so a folder of 50,000 files costs one `lstat` for each.

use std::{
    ffi::OsStr,
    fs::{FileType, Metadata},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use crate::{
    error::{IoContext, Result},
    files,
};

/// A record is eight numbers and then the path.
const HEADER_BYTES: usize = 64;
const NO_PACK: u64 = u64::MAX;

/// What changes when a file does.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stat {
    /// The type and the permissions.
    pub mode: u64,
    pub size: u64,
    /// In nanoseconds since 1970.
    modified: i64,
    inode: u64,
    /// The time of the last change to the inode, which no program can set back. It is 0 for a file with several
    /// names, since there it moves whenever a package manager links the file into another worktree.
    changed: i64,
}

impl Stat {
    pub fn of(meta: &Metadata) -> Self {
        let nanoseconds = |seconds: i64, rest: i64| seconds.wrapping_mul(1_000_000_000).wrapping_add(rest);
        Self {
            mode: meta.mode().into(),
            size: meta.size(),
            modified: nanoseconds(meta.mtime(), meta.mtime_nsec()),
            inode: meta.ino(),
            changed: if meta.nlink() > 1 { 0 } else { nanoseconds(meta.ctime(), meta.ctime_nsec()) },
        }
    }

    pub fn is_folder(self) -> bool {
        self.mode & 0o170_000 == 0o040_000
    }

    pub fn is_link(self) -> bool {
        self.mode & 0o170_000 == 0o120_000
    }

    pub fn is_file(self) -> bool {
        self.mode & 0o170_000 == 0o100_000
    }

    /// A folder's entries are compared one by one, so only its mode counts.
    pub fn is_unchanged(self, now: Self) -> bool {
        let is_same_file = (self.size, self.modified, self.inode) == (now.size, now.modified, now.inode)
            && (self.changed == 0 || self.changed == now.changed);
        self.mode == now.mode && (self.is_folder() || is_same_file)
    }
}

/// Where a copy of a file's contents is.
#[derive(Clone, Copy, Debug)]
pub(super) struct Stored {
    pub pack: u64,
    pub offset: u64,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Record<'a> {
    /// From the base of the [`Area`].
    pub path: &'a Path,
    pub stat: Stat,
    pub stored: Option<Stored>,
}

/// What a walk does with a path.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Visit {
    Compare,
    /// The folder is left out, and its contents are visited.
    Enter,
    Skip,
}

/// The files that an index covers.
pub(super) struct Area<'a> {
    pub base: &'a Path,
    /// Files and folders, from `base`.
    pub roots: Vec<PathBuf>,
    /// It gets the full path.
    pub filter: &'a dyn Fn(&Path, FileType) -> Visit,
}

/// One path of a comparison.
pub(super) enum Compared<'a> {
    New(&'a Path, Stat),
    Missing(Record<'a>),
    Both(Record<'a>, Stat),
}

/// Records in the order of their paths.
#[derive(Default)]
pub(super) struct Index(Vec<u8>);

impl Index {
    pub fn read(file: &Path) -> Result<Self> {
        std::fs::read(file).map(Self).doing("read", file)
    }

    pub fn write(&self, file: &Path) -> Result<()> {
        files::replace(file, &self.0)
    }

    pub fn push(&mut self, Record { path, stat, stored }: Record) {
        let path = path.as_os_str().as_bytes();
        let (pack, offset) = stored.map_or((NO_PACK, 0), |stored| (stored.pack, stored.offset));
        let (modified, changed) = (stat.modified.cast_unsigned(), stat.changed.cast_unsigned());
        for number in [stat.mode, stat.size, modified, stat.inode, changed, pack, offset, path.len() as u64] {
            self.0.extend_from_slice(&number.to_le_bytes());
        }
        self.0.extend_from_slice(path);
    }

    fn records(&self) -> impl Iterator<Item = Record<'_>> {
        let mut rest = &self.0[..];
        std::iter::from_fn(move || {
            let (header, body) = rest.split_first_chunk::<HEADER_BYTES>()?;
            let number = |at: usize| u64::from_le_bytes(header.as_chunks().0[at]);
            let path;
            (path, rest) = body.split_at_checked(number(7) as usize)?;
            let (modified, changed) = (number(2).cast_signed(), number(4).cast_signed());
            Some(Record {
                path: Path::new(OsStr::from_bytes(path)),
                stat: Stat { mode: number(0), size: number(1), modified, inode: number(3), changed },
                stored: Some(Stored { pack: number(5), offset: number(6) }).filter(|it| it.pack != NO_PACK),
            })
        })
    }

    /// Calls `visit` for each path that is in the index or in the area, in order. Where it returns false for a folder,
    /// the folder is not entered, and its recorded contents count as missing.
    pub fn compare(&self, area: &Area, mut visit: impl FnMut(Compared) -> Result<bool>) -> Result<()> {
        let mut roots = area.roots.clone();
        roots.sort();
        roots.dedup_by(|inner, outer| inner.starts_with(outer));
        let (mut records, base_length) = (self.records().peekable(), area.base.join("").as_os_str().len());
        for root in roots {
            let mut walk = files::walk(&area.base.join(root));
            while let Some((full, kind)) = walk.next() {
                let filtered = (area.filter)(&full, kind);
                if filtered == Visit::Skip {
                    walk.skip_folder();
                }
                if filtered != Visit::Compare {
                    continue;
                }
                let Ok(now) = full.symlink_metadata().map(|meta| Stat::of(&meta)) else { continue };
                let path = Path::new(OsStr::from_bytes(&full.as_os_str().as_bytes()[base_length..]));
                let is_this = |record: &Record| record.path.as_os_str() == path.as_os_str();
                while let Some(record) = records.next_if(|record| !is_this(record) && record.path < path) {
                    visit(Compared::Missing(record))?;
                }
                let compared = match records.next_if(is_this) {
                    Some(record) => Compared::Both(record, now),
                    None => Compared::New(path, now),
                };
                if !visit(compared)? {
                    walk.skip_folder();
                }
            }
        }
        records.try_for_each(|record| visit(Compared::Missing(record)).map(drop))
    }
}
