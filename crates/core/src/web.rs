//! Describes a running application: the services that make it, and what was seen of it.

use std::{collections::BTreeMap, fmt, path::PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    graph::{self, Cycle},
    span::Span,
};

/// A service is a process that runs beside the checks, on a port that we assign.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Service {
    /// It runs by `sh -c` at the root, with `PORT` set.
    pub command: String,
    /// This path answers with a status below 400 once the service is ready. With no probe, an open port is enough.
    pub ready_http: Option<String>,
    /// This command exits 0 once the service is ready.
    pub ready_command: Option<String>,
    pub ready_timeout: Option<Span>,
    /// These services must be ready first.
    #[serde(default)]
    pub after: Vec<String>,
    /// The generator gets one of its own during its turns.
    #[serde(default)]
    pub for_generator: bool,
}

pub type Services = BTreeMap<String, Service>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the service `{name}` {problem}")]
pub struct ServiceError {
    pub name: String,
    pub problem: String,
}

impl Service {
    /// Finds what is wrong with it, whatever other services there are.
    pub fn check(&self, name: &str) -> Result<(), ServiceError> {
        let is_word = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
        let problem = match self {
            _ if name.is_empty() || !name.chars().all(is_word) => "needs a name of letters, digits, _ and -",
            Self { command, .. } if command.trim().is_empty() => "has an empty `command`",
            Self { ready_http: Some(path), .. }
                if !path.starts_with('/') || path.contains(char::is_whitespace) =>
            {
                "needs a path such as \"/health\" as `ready_http`, since its port is assigned"
            }
            _ => return Ok(()),
        };
        Err(ServiceError { name: name.to_owned(), problem: problem.to_owned() })
    }
}

/// Returns the names, each after those that it waits for.
pub fn start_order(services: &Services) -> Result<Vec<&str>, ServiceError> {
    let names: Vec<_> = services.keys().collect();
    let mut needs = Vec::new();
    for (name, service) in services {
        let index_of = |needed| {
            names.binary_search(&needed).map_err(|_| ServiceError {
                name: name.clone(),
                problem: format!("starts after `{needed}`, which is not declared"),
            })
        };
        needs.push(service.after.iter().map(index_of).collect::<Result<Vec<_>, _>>()?);
    }
    match graph::sorted(names.len(), |index| needs[index].clone()) {
        Ok(order) => Ok(order.into_iter().map(|index| names[index].as_str()).collect()),
        Err(Cycle(trail)) => Err(ServiceError {
            name: names[trail[0]].clone(),
            problem: "waits, through `after`, for services that wait for each other".to_owned(),
        }),
    }
}

/// Says how close evidence came to the running application.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "UPPERCASE")]
pub enum Contact {
    /// Code was read.
    #[default]
    Source,
    /// A browser showed the page.
    Rendered,
    /// The page was used: clicked, typed in, reloaded.
    Exercised,
}

impl fmt::Display for Contact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Source => "SOURCE",
            Self::Rendered => "RENDERED",
            Self::Exercised => "EXERCISED",
        })
    }
}

/// Says what a row needs beyond the source.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Proof {
    Rendered,
    Exercised,
    /// It needs a figure, such as a contrast ratio or a time, that a command or a script in the page produced.
    Measured,
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Rendered => "rendered",
            Self::Exercised => "exercised",
            Self::Measured => "measured",
        })
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CaptureKind {
    #[default]
    Screenshot,
    Trace,
    ConsoleErrors,
    ServiceLog,
}

impl fmt::Display for CaptureKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Screenshot => "screenshot",
            Self::Trace => "trace",
            Self::ConsoleErrors => "console errors",
            Self::ServiceLog => "service log",
        })
    }
}

/// A capture is a file in the run's folder that shows the application at work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capture {
    pub kind: CaptureKind,
    /// It shows this scenario, test or service.
    pub subject: String,
    pub path: PathBuf,
    pub contact: Contact,
    /// The check with this id made it. It is empty for the evaluator's own.
    pub check: String,
    /// A script ran in the page, so figures about it may be measurements.
    pub measured: bool,
}

#[cfg(test)]
mod tests {
    use super::*;

    fn services(needs: &[(&str, &[&str])]) -> Services {
        let service = |after: &[&str]| Service {
            after: after.iter().map(|it| it.to_string()).collect(),
            ..Service::default()
        };
        needs.iter().map(|(name, after)| (name.to_string(), service(after))).collect()
    }

    #[test]
    fn services_start_after_what_they_need() {
        assert_eq!(start_order(&services(&[("app", &["db"]), ("db", &[])])).unwrap(), ["db", "app"]);
        assert!(start_order(&services(&[("app", &["bd"])])).unwrap_err().problem.contains("`bd`"));
        assert!(
            start_order(&services(&[("a", &["b"]), ("b", &["a"])]))
                .unwrap_err()
                .problem
                .contains("each other")
        );
    }
}
