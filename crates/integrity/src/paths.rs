//! Paths from the repository's root.

use vouchsafe_core::scope::file_name;

/// The folder of a file, with its closing slash. At the root it is empty.
pub fn folder(path: &str) -> &str {
    path.rfind('/').map_or("", |at| &path[..=at])
}

/// A file's name up to its first dot.
pub fn stem(path: &str) -> &str {
    file_name(path).split('.').next().unwrap_or_default()
}

/// `relative`, seen from `folder`, as a path from the root.
pub fn join(folder: &str, relative: &str) -> String {
    let mut parts = Vec::new();
    for part in folder.split('/').chain(relative.split('/')) {
        match part {
            "" | "." => {}
            ".." => _ = parts.pop(),
            part => parts.push(part),
        }
    }
    parts.join("/")
}
