//! Notices which tracked files a command reads. Where the platform cannot tell, it notices none.

use std::{collections::BTreeSet, path::Path};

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
