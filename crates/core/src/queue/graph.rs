//! Which task waits for which.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
};

use serde::{Deserialize, Serialize};

use crate::graph::{self, Cycle};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Task {
    /// The name is unique in its queue. It is the contract's `id`, or else its path.
    pub name: String,
    pub title: String,
    pub path: Option<String>,
    /// After [`arrange`], these are the names of earlier tasks.
    pub depends_on: Vec<String>,
    /// The accounts and agents that this task uses. Tasks that share one are paused together.
    pub providers: Vec<String>,
    /// The hash of its run request, which is stored apart from the journal since config may hold secrets.
    pub order: String,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum GraphError {
    #[error("{first} and {second} are both named `{name}`")]
    Duplicate { name: String, first: String, second: String },
    #[error("{task} depends on `{dependency}`, which is neither among the tasks nor accepted already")]
    Unknown { task: String, dependency: String },
    #[error("{task} depends on `{dependency}`, which could be {}", candidates.join(" or "))]
    Ambiguous { task: String, dependency: String, candidates: Vec<String> },
    #[error("these tasks depend on each other in a cycle: {}", .0.join(" → "))]
    Cycle(Vec<String>),
}

impl GraphError {
    pub fn hint(&self) -> &'static str {
        match self {
            Self::Duplicate { .. } => "give each contract an `id` of its own",
            Self::Unknown { .. } => "name a contract's `id` or file, and run that contract with this one",
            Self::Ambiguous { .. } => "name it by its `id` or its whole path",
            Self::Cycle(_) => "take one of them out of a `depends_on`",
        }
    }
}

impl Task {
    fn place(&self) -> String {
        self.path.clone().unwrap_or_else(|| self.name.clone())
    }
}

/// Whether `name` is the end of a contract's path, with or without `.md`.
pub fn is_filed_as(path: Option<&str>, name: &str) -> bool {
    let name = name.trim_start_matches("./");
    let is_end = |path: &Path| path.ends_with(name) || path.with_extension("").ends_with(name);
    !name.is_empty() && path.map(Path::new).is_some_and(is_end)
}

/// Resolves dependencies, and puts each task after its own. Otherwise the order is kept.
pub fn arrange(mut tasks: Vec<Task>) -> Result<Vec<Task>, GraphError> {
    for (index, task) in tasks.iter().enumerate() {
        if let Some(first) = tasks[..index].iter().find(|other| other.name == task.name) {
            let name = task.name.clone();
            return Err(GraphError::Duplicate { name, first: first.place(), second: task.place() });
        }
    }
    for index in 0..tasks.len() {
        let task = &tasks[index];
        let names = task.depends_on.iter().map(|dependency| resolve(&tasks, task, dependency));
        let names = names.collect::<Result<BTreeSet<_>, _>>()?;
        tasks[index].depends_on = names.into_iter().collect();
    }
    let index_of: BTreeMap<_, _> =
        tasks.iter().enumerate().map(|(index, task)| (&task.name, index)).collect();
    match graph::sorted(tasks.len(), |index| tasks[index].depends_on.iter().map(|name| index_of[name])) {
        Ok(order) => Ok(order.into_iter().map(|index| tasks[index].clone()).collect()),
        Err(Cycle(trail)) => {
            Err(GraphError::Cycle(trail.iter().map(|index| tasks[*index].name.clone()).collect()))
        }
    }
}

fn resolve(tasks: &[Task], task: &Task, dependency: &str) -> Result<String, GraphError> {
    if tasks.iter().any(|other| other.name == dependency) {
        return Ok(dependency.to_owned());
    }
    let filed: Vec<_> = tasks.iter().filter(|other| is_filed_as(other.path.as_deref(), dependency)).collect();
    let (task, dependency) = (task.place(), dependency.to_owned());
    match filed[..] {
        [only] => Ok(only.name.clone()),
        [] => Err(GraphError::Unknown { task, dependency }),
        _ => {
            let candidates = filed.iter().map(|other| other.place()).collect();
            Err(GraphError::Ambiguous { task, dependency, candidates })
        }
    }
}
