//! Warns, while the user is still there, of tasks whose work may conflict.

use std::collections::BTreeMap;

use vouchsafe_core::{
    contract::Contract,
    queue::{Overlap, Task, arrange, overlaps},
    text::{code_span, list},
};

use crate::{context::Context, failure::Result};

const MAX_WARNINGS: usize = 10;

/// Each task comes with its contract. Tasks that cannot be put in order are refused elsewhere.
pub fn warn_of_overlaps(context: &Context, tasks: Vec<(Task, &Contract)>) -> Result<()> {
    let contracts: BTreeMap<_, _> =
        tasks.iter().map(|(task, contract)| (task.name.clone(), *contract)).collect();
    let Ok(tasks) = arrange(tasks.into_iter().map(|(task, _)| task).collect()) else { return Ok(()) };
    let repo = context.repo()?;
    let Some(head) = repo.resolve("HEAD")?.filter(|_| tasks.len() > 1) else { return Ok(()) };
    let files: Vec<_> = repo.files(&head, &[])?.iter().map(|file| file.name()).collect();
    let tasks: Vec<_> = tasks.iter().map(|task| (task, contracts[&task.name])).collect();
    let found = overlaps(&tasks, &files);
    for Overlap { tasks, path } in found.iter().take(MAX_WARNINGS) {
        let names = list(tasks, 8);
        let message = match path {
            Some(path) => {
                format!("the paths of {names} overlap in {}, so their work may conflict", code_span(path))
            }
            None => {
                format!("{names} may change any path, which overlaps with the tasks that run beside them")
            }
        };
        context.warn(message, Some("give them paths of their own, or order them with `depends_on`".into()));
    }
    if found.len() > MAX_WARNINGS {
        context.warn(format!("and {} more overlaps", found.len() - MAX_WARNINGS), None);
    }
    Ok(())
}
