//! Notices which tracked files a command reads. Where the platform cannot tell, it notices none.

use std::{collections::BTreeSet, path::Path};

pub(super) const ARE_NOTICED: bool = cfg!(target_os = "linux");
/// Stands for every file, when there were too many to follow.
pub(super) const EVERYTHING: &str = "/";

#[cfg(target_os = "linux")]
pub(super) fn during<T>(
    root: &Path,
    tracked: &BTreeSet<String>,
    work: impl FnOnce() -> T,
) -> (T, Vec<String>) {
    use std::{collections::HashMap, mem::MaybeUninit};

    use rustix::{
        fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags},
        io::Errno,
    };
    use vouchsafe_core::scope::file_name;

    let Ok(watcher) = inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK) else {
        tracing::debug!("inotify has no instance left, so set-up counts as reading every file");
        return (work(), vec![EVERYTHING.to_owned()]);
    };
    let folders: BTreeSet<_> =
        tracked.iter().map(|path| &path[..path.len() - file_name(path).len()]).collect();
    // A hard link, as pnpm makes them, opens nothing, but changes the file's attributes.
    let kinds = WatchFlags::CLOSE_NOWRITE | WatchFlags::ATTRIB;
    let mut watched = HashMap::new();
    for folder in folders {
        match inotify::add_watch(&watcher, root.join(folder), kinds) {
            Ok(watch) => _ = watched.insert(watch, folder),
            Err(Errno::NOSPC | Errno::NOMEM) => return (work(), vec![EVERYTHING.to_owned()]),
            Err(_) => {}
        }
    }
    let result = work();

    let (mut buffer, mut read) = ([MaybeUninit::uninit(); 4096], BTreeSet::new());
    let mut events = inotify::Reader::new(&watcher, &mut buffer);
    while let Ok(event) = events.next() {
        if event.events().contains(ReadFlags::QUEUE_OVERFLOW) {
            return (result, vec![EVERYTHING.to_owned()]);
        }
        let place = watched.get(&event.wd()).zip(event.file_name());
        let path = place.map(|(folder, name)| format!("{folder}{}", name.to_string_lossy()));
        read.extend(path.filter(|path| tracked.contains(path)));
    }
    (result, Vec::from_iter(read))
}

#[cfg(not(target_os = "linux"))]
pub(super) fn during<T>(_: &Path, _: &BTreeSet<String>, work: impl FnOnce() -> T) -> (T, Vec<String>) {
    (work(), Vec::new())
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn more_reads_than_inotify_can_queue_count_as_reading_everything() {
        let root = tempfile::tempdir().unwrap();
        let tracked = BTreeSet::from(["a", "b", "c"].map(String::from));
        tracked.iter().for_each(|name| fs::write(root.path().join(name), "").unwrap());
        let read_both = |times: u32| {
            let read = |name| drop(fs::File::open(root.path().join(name)).unwrap());
            during(root.path(), &tracked, || (0..times).for_each(|_| ["a", "b"].into_iter().for_each(read))).1
        };
        let limit = fs::read_to_string("/proc/sys/fs/inotify/max_queued_events").unwrap();
        assert_eq!(read_both(1), ["a", "b"]);
        assert_eq!(read_both(limit.trim().parse().unwrap()), [EVERYTHING]);
    }
}
