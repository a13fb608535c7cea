//! Finds the tasks whose work may conflict: neither builds on the other, and both may change the same file.

use std::collections::{BTreeMap, BTreeSet};

use super::Task;
use crate::{contract::Contract, scope::PathGlobs};

#[derive(Debug, PartialEq)]
pub struct Overlap<'a> {
    pub tasks: Vec<&'a str>,
    /// This is one file or pattern that they share. It is `None` if they name no paths, and so may change any.
    pub path: Option<&'a str>,
}

/// `tasks` are in the order in which [`arrange`](super::arrange) returns them, and `files` are those of the base.
pub fn overlaps<'a>(tasks: &[(&'a Task, &'a Contract)], files: &'a [String]) -> Vec<Overlap<'a>> {
    let mut builds_on: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
    for (task, _) in tasks {
        let direct = task.depends_on.iter().map(String::as_str);
        let indirect = direct.clone().filter_map(|name| builds_on.get(name)).flatten().copied();
        let all = direct.chain(indirect).collect();
        builds_on.insert(&task.name, all);
    }
    let are_parallel = |one: &str, other: &str| {
        one != other && !builds_on[one].contains(other) && !builds_on[other].contains(one)
    };
    let parallel = |names: &[&'a str], others: &[&str]| -> Vec<&'a str> {
        names.iter().copied().filter(|name| others.iter().any(|other| are_parallel(name, other))).collect()
    };

    let (mut scopes, mut unlimited, mut all) = (Vec::new(), Vec::new(), Vec::new());
    for &(task, contract) in tasks.iter().filter(|(_, contract)| !contract.done) {
        all.push(task.name.as_str());
        if contract.authorized.is_empty() {
            unlimited.push(task.name.as_str());
        } else if let (Ok(authorized), Ok(forbidden)) =
            (PathGlobs::new(&contract.authorized), PathGlobs::new(&contract.forbidden))
        {
            scopes.push((task.name.as_str(), authorized, forbidden));
        }
    }
    // A pattern, read as a path, stands for the files that do not exist yet.
    let patterns = tasks.iter().flat_map(|&(_, contract)| &contract.authorized);
    let (mut found, mut seen) = (Vec::<Overlap>::new(), BTreeSet::new());
    for path in patterns.chain(files) {
        let plain = path.trim_start_matches("./").trim_matches('/');
        let sharing =
            scopes.iter().filter(|(_, allowed, forbidden)| allowed.covers(plain) && !forbidden.covers(plain));
        let sharing: Vec<_> = sharing.map(|(name, ..)| *name).collect();
        if !seen.insert(sharing.clone()) {
            continue;
        }
        let tasks = parallel(&sharing, &sharing);
        let is_known = found.iter().any(|known| tasks.iter().all(|name| known.tasks.contains(name)));
        if !tasks.is_empty() && !is_known {
            found.push(Overlap { tasks, path: Some(path) });
        }
    }
    let tasks = parallel(&unlimited, &all);
    found.extend((!tasks.is_empty()).then_some(Overlap { tasks, path: None }));
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each task is its name, its dependencies and its paths, of which those after `!` are forbidden.
    fn found(tasks: &[[&str; 3]]) -> Vec<String> {
        let words = |text: &str| text.split_whitespace().map(str::to_owned).collect();
        let build = |[name, depends_on, paths]: &[&str; 3]| {
            let (authorized, forbidden) = paths.split_once('!').unwrap_or((paths, ""));
            let task = Task { name: name.to_string(), depends_on: words(depends_on), ..Task::default() };
            (
                task,
                Contract {
                    authorized: words(authorized),
                    forbidden: words(forbidden),
                    ..Contract::default()
                },
            )
        };
        let tasks: Vec<_> = tasks.iter().map(build).collect();
        let tasks: Vec<_> = tasks.iter().map(|(task, contract)| (task, contract)).collect();
        let describe = |it: &Overlap| format!("{}: {}", it.tasks.join(" "), it.path.unwrap_or("any"));
        overlaps(&tasks, &["src/app.py".to_owned()]).iter().map(describe).collect()
    }

    #[test]
    fn only_tasks_that_may_run_side_by_side_and_share_a_path_overlap() {
        assert_eq!(found(&[["a", "", "src/"], ["b", "", "./src/new/*.py"]]), ["a b: ./src/new/*.py"]);
        assert_eq!(found(&[["a", "", "src/**"], ["b", "", "**/app.py"]]), ["a b: src/app.py"]);
        assert_eq!(found(&[["a", "", "src/"], ["b", "", ""]]), ["b: any"]);
        assert_eq!(found(&[["a", "", "src/"], ["b", "", "docs/"]]), [""; 0]);
        assert_eq!(found(&[["a", "", "src/ ! src/new"], ["b", "", "src/new/"]]), [""; 0]);
        assert_eq!(found(&[["a", "", "src/"], ["b", "a", ""], ["c", "b", "src/"]]), [""; 0]);
    }
}
