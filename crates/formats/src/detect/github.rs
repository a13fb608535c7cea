//! Reads the jobs that GitHub Actions runs on Linux for a push or a pull request.

use serde_json::{Map, Value, json};
use vouchsafe_core::pattern;

use super::{
    expression::{fill, holds},
    job::{Job, Script, UNKNOWN},
    matrix,
    project::Project,
    yaml,
};

pub(super) fn jobs(project: &Project, notes: &mut Vec<String>) -> Vec<Job> {
    let mut jobs = Vec::new();
    let is_workflow = |path: &&String| pattern!(r"^\.github/workflows/[^/]+\.ya?ml$").is_match(path);
    for path in project.files.iter().filter(is_workflow) {
        match yaml::parse(&project.folder("").text(path)) {
            Ok(workflow) if checks_changes(&workflow["on"]) => {
                jobs.extend(read(project, path, &workflow, None))
            }
            Ok(_) => {}
            Err(error) => notes.push(format!("{path} is not used, as it cannot be read: {error}")),
        }
    }
    jobs
}

fn checks_changes(on: &Value) -> bool {
    let is_for_tags = on["push"].get("tags").is_some() && on["push"].get("branches").is_none();
    let has = |event: &str| on.get(event).is_some() || yaml::items(on).iter().any(|listed| listed == event);
    has("pull_request") || has("merge_group") || has("push") && !is_for_tags
}

/// `given` holds the inputs, if another workflow calls this one.
fn read(project: &Project, path: &str, workflow: &Value, given: Option<&Value>) -> Vec<Job> {
    let declared = yaml::entries(&workflow["on"]["workflow_call"]["inputs"]);
    let inputs: Map<_, _> = declared
        .map(|(name, input)| {
            (name.clone(), given.and_then(|it| it.get(name)).unwrap_or(&input["default"]).clone())
        })
        .collect();
    let mut jobs = Vec::new();
    // A job with an environment deploys.
    for (name, job) in yaml::entries(&workflow["jobs"]).filter(|(_, job)| job["environment"].is_null()) {
        if let Some(called) = job["uses"].as_str().and_then(|uses| uses.strip_prefix("./")) {
            let workflow = yaml::parse(&project.folder("").text(called)).ok().filter(|_| given.is_none());
            jobs.extend(
                workflow.iter().flat_map(|workflow| read(project, called, workflow, Some(&job["with"]))),
            );
            continue;
        }
        let contexts = |entry: &matrix::Entry| {
            let github = json!({"workspace": "."});
            json!({"matrix": entry, "inputs": inputs, "runner": {"os": "Linux"}, "github": github, "env": {}})
        };
        let mut entries = matrix::of_github(&job["strategy"]["matrix"]);
        entries.retain(|entry| {
            let contexts = contexts(entry);
            let machine = fill(&yaml::text(&job["runs-on"]), &contexts).unwrap_or_default();
            counts(job, &contexts) && !pattern!("(?i)windows|macos").is_match(&machine)
        });
        for (entry, is_main) in matrix::ranked(entries) {
            let mut contexts = contexts(&entry);
            // Another job computes this matrix.
            if job["strategy"]["matrix"].is_string() {
                contexts["matrix"] = Value::Null;
            }
            let steps = yaml::items(&job["steps"]).iter();
            let scripts = steps.filter_map(|step| script([workflow, job, step], contexts.clone())).collect();
            jobs.push(Job { source: path.to_owned(), name: name.clone(), is_main, scripts });
        }
    }
    jobs
}

/// Whether a job or a step may run, and its failure fails the workflow.
fn counts(it: &Value, contexts: &Value) -> bool {
    let is_for_releases =
        pattern!(r"refs/tags|== *'(tag|release|schedule)'").is_match(&yaml::text(&it["if"]));
    holds(&it["if"], contexts).unwrap_or(!is_for_releases)
        && holds(&it["continue-on-error"], contexts) != Some(true)
}

/// `levels` are the workflow, the job and the step.
fn script(levels: [&Value; 3], mut contexts: Value) -> Option<Script> {
    let step = levels[2];
    let run = step["run"].as_str()?;
    let is_secret = |text: &str| pattern!(r"\$\{\{[^}]*\b(secrets\b|github\.token)").is_match(text);
    let mut script = Script { uses_secrets: is_secret(run), ..Script::default() };
    for (name, value) in levels.iter().flat_map(|level| yaml::entries(&level["env"])) {
        let value = yaml::text(value);
        script.uses_secrets |= is_secret(&value);
        if let Some(value) = fill(&value, &contexts) {
            contexts["env"][name] = value.clone().into();
            script.env.insert(name.clone(), value);
        }
    }
    let setting = |key: &str| {
        let defaults = levels.iter().rev().find_map(|level| level["defaults"]["run"].get(key));
        step.get(key).or(defaults).map(yaml::text).unwrap_or_default()
    };
    if !counts(step, &contexts) || !pattern!(r"^$|^(ba)?sh\b").is_match(&setting("shell")) {
        return None;
    }
    script.folder = fill(&setting("working-directory"), &contexts)?;
    // An unknown value spoils only its own line.
    let filled = |found: &regex::Captures| fill(&found[0], &contexts).unwrap_or_else(|| UNKNOWN.to_owned());
    script.text = pattern!(r"(?s)\$\{\{.*?\}\}").replace_all(run, filled).into_owned();
    Some(script)
}
