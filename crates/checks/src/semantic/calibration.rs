//! An evaluator is measured on small changes whose right verdict is known.

use serde::Deserialize;
use vouchsafe_core::{
    assessment::Checked,
    command::{CommandRun, Exit},
    contract::{Contract, Criterion},
    frozen::Assets,
    row::{Evidence, Row, Status},
};
use vouchsafe_formats::error::ReadError;

use super::file_review::Files;

const SET: &str = "rubrics/calibration.toml";
const COMMAND: &str = "python3 test_lib.py";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Set {
    #[serde(rename = "version")]
    _version: u32,
    tasks: Vec<Task>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Task {
    name: String,
    objective: String,
    #[serde(default)]
    before: String,
    good: String,
    bad: String,
    flaw: String,
    /// Both changes pass these.
    tests: String,
    /// Only the good one passes this.
    witness: String,
}

pub struct Sample {
    pub name: String,
    /// A good change has none.
    pub flaw: Option<String>,
    pub contract: Contract,
    pub before: Files,
    pub files: Files,
    /// Its tests are recorded as passed. Our own tests confirm that they do pass, so calibrating needs no Python.
    pub checked: Checked,
}

/// Returns a good and a bad change for each task, in pairs.
pub fn samples(assets: &Assets) -> Result<Vec<Sample>, ReadError> {
    let set: Set = toml::from_str(assets.get(SET).unwrap_or_default()).map_err(|error| {
        ReadError::new(format!(".vouchsafe/{SET}: {}", error.message())).with_hint("fix it, or remove it")
    })?;
    Ok(set.tasks.iter().flat_map(|task| [task.sample(true), task.sample(false)]).collect())
}

impl Task {
    fn sample(&self, is_good: bool) -> Sample {
        let (code, witness) = if is_good { (&self.good, self.witness.as_str()) } else { (&self.bad, "") };
        let tests = format!("import lib\n\n{}\n{witness}", self.tests.trim_end());
        let file = |path: &str, text: &str| (path.to_owned(), format!("{}\n", text.trim_end()).into_bytes());
        let run = CommandRun {
            id: "A1".into(),
            command: COMMAND.into(),
            exit: Exit::Code(0),
            passed: true,
            ..CommandRun::default()
        };
        let row = Row {
            id: "A1".into(),
            status: Status::Pass,
            evidence: vec![Evidence::observed_check("A1")],
            ..Row::default()
        };
        Sample {
            name: format!("{}/{}", self.name, if is_good { "good" } else { "bad" }),
            flaw: (!is_good).then(|| self.flaw.clone()),
            contract: Contract {
                title: self.name.replace('-', " "),
                objective: self.objective.clone(),
                criteria: vec![Criterion::command("A1", COMMAND)],
                rubrics: Some(vec!["code-quality".into()]),
                ..Contract::default()
            },
            before: (!self.before.is_empty()).then(|| file("lib.py", &self.before)).into_iter().collect(),
            files: [file("lib.py", code), file("test_lib.py", &tests)].into(),
            checked: Checked { commands: vec![run], rows: vec![row], ..Checked::default() },
        }
    }
}
