//! Expands a CI job's matrix, with the entry that is most like a developer's machine first.

use serde_json::{Map, Value};
use vouchsafe_core::pattern;

use super::yaml;

const MAX_ENTRIES: usize = 256;
/// No more entries than this are read for their steps.
const MAX_READ: usize = 24;

pub(super) type Entry = Map<String, Value>;

/// Every combination of the lists' values.
pub(super) fn product<'a>(axes: impl Iterator<Item = (&'a String, &'a Value)>) -> Vec<Entry> {
    let mut entries = vec![Entry::new()];
    for (key, values) in axes {
        let with = |entry: &Entry, value: &Value| {
            entry.clone().into_iter().chain([(key.clone(), value.clone())]).collect::<Entry>()
        };
        let longer =
            entries.iter().flat_map(|entry| yaml::items(values).iter().map(move |it| with(entry, it)));
        entries = longer.take(MAX_ENTRIES).collect();
    }
    entries
}

/// A matrix of GitHub Actions, with its `exclude` and `include`.
pub(super) fn of_github(matrix: &Value) -> Vec<Entry> {
    let is_axis = |key: &String| key != "include" && key != "exclude" && matrix.get(key).is_some();
    let mut entries = product(yaml::entries(matrix).filter(|(key, _)| is_axis(key)));
    let agrees = |entry: &Entry, other: &Value| {
        yaml::entries(other).all(|(key, value)| !is_axis(key) || entry.get(key) == Some(value))
    };
    let (excluded, included) = (yaml::items(&matrix["exclude"]), yaml::items(&matrix["include"]));
    entries.retain(|entry| !excluded.iter().any(|other| agrees(entry, other)));
    entries.retain(|entry| !entry.is_empty() || included.is_empty());
    let original = entries.len();
    for extra in included.iter().take(MAX_ENTRIES) {
        let keys = extra.as_object().cloned().unwrap_or_default();
        let mut extended = entries[..original].iter_mut().filter(|entry| agrees(entry, extra)).peekable();
        if extended.peek().is_some() {
            extended.for_each(|entry| entry.extend(keys.clone()));
        } else {
            entries.push(keys);
        }
    }
    entries
}

/// Each entry comes with whether it is for the same platform and versions as the first. Those that are differ in
/// what they check, such as a package or a shard, so all of them count.
pub(super) fn ranked(mut entries: Vec<Entry>) -> Vec<(Entry, bool)> {
    let is_platform = |key: &str, value: &Value| {
        let name = pattern!(concat!(
            r"(?i)version|toolchain|compiler|^(os|platform|runner|image|arch|target|channel|name|cc|cxx|deps|dependencies)$",
            r"|^(python|py|node|rust|go|ruby|php|java|jdk|gemfile|build_type)$",
        ));
        name.is_match(key) || pattern!(r"\d\.[\dx]").is_match(&yaml::text(value))
    };
    let platform = |entry: &Entry| -> Vec<String> {
        entry
            .iter()
            .filter(|(key, value)| is_platform(key, value))
            .map(|(_, value)| yaml::text(value))
            .collect()
    };
    entries.sort_by_cached_key(|entry| {
        let values = entry.values().map(yaml::text).collect::<Vec<_>>().join(" ");
        let unusual =
            pattern!(r"(?i)\b(nightly|beta|head|dev|lowest|min\w*|msrv|pypy\w*|jruby|truffleruby|arm\w*)\b");
        (unusual.is_match(&values), !values.contains("stable"))
    });
    let first = entries.first().map(platform);
    let is_main = |entry: &Entry| Some(platform(entry)) == first;
    let mut ranked: Vec<_> = entries.iter().map(|entry| (entry.clone(), is_main(entry))).collect();
    ranked.sort_by_key(|(_, is_main)| !is_main);
    ranked.truncate(MAX_READ);
    ranked
}
