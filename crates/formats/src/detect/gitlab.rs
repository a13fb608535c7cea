//! Reads the jobs that GitLab CI runs for a push or a merge request.

use serde_json::{Map, Value};
use vouchsafe_core::pattern;

use super::{
    job::{Job, Script},
    matrix,
    project::Project,
    yaml,
};

const FILE: &str = ".gitlab-ci.yml";
/// `extends` and `!reference` are followed this many times for one job.
const MAX_FOLLOWED: usize = 50;

pub(super) fn jobs(project: &Project, notes: &mut Vec<String>) -> Vec<Job> {
    let mut read = |path: &str| {
        let parsed = yaml::parse(&project.folder("").text(path));
        parsed
            .inspect_err(|error| notes.push(format!("{path} is not used, as it cannot be read: {error}")))
            .ok()
    };
    let (own, mut file) = (read(FILE).unwrap_or_default(), Value::Object(Map::new()));
    for include in yaml::items(&own["include"]) {
        let path = include.get("local").unwrap_or(include).as_str().unwrap_or_default();
        merge(&mut file, &read(path.trim_start_matches('/')).unwrap_or_default());
    }
    merge(&mut file, &own);
    let mut jobs = Vec::new();
    for (name, job) in yaml::entries(&file).filter(|(name, _)| !name.starts_with('.')) {
        let mut budget = MAX_FOLLOWED;
        let job = extended(&file, job, &mut budget);
        if job["script"].is_null() || !counts(&job) {
            continue;
        }
        let before = [&job, &file["default"], &file].into_iter().find_map(|it| it.get("before_script"));
        let parts = before.into_iter().chain([&job["script"]]);
        let text = parts.flat_map(|part| lines(&file, part, &mut budget)).collect::<Vec<_>>().join("\n");
        let listed = yaml::items(&job["parallel"]["matrix"]).iter();
        let mut entries: Vec<_> = listed.flat_map(|axes| matrix::product(yaml::entries(axes))).collect();
        if entries.is_empty() {
            entries.push(Map::new());
        }
        for (entry, is_main) in matrix::ranked(entries) {
            let variables =
                yaml::entries(&file["variables"]).chain(yaml::entries(&job["variables"])).chain(&entry);
            let env = variables.map(|(name, it)| (name.clone(), yaml::text(it.get("value").unwrap_or(it))));
            let uses_secrets = !job["secrets"].is_null() || !job["id_tokens"].is_null();
            let script = Script { text: text.clone(), env: env.collect(), uses_secrets, ..Script::default() };
            jobs.push(Job { source: FILE.to_owned(), name: name.clone(), is_main, scripts: vec![script] });
        }
    }
    jobs
}

/// Whether it runs for ordinary changes, deploys nothing, and can fail the pipeline.
fn counts(job: &Value) -> bool {
    let is_special = |when: &Value| {
        pattern!(r"CI_COMMIT_TAG|\b(tags|schedules?|manual|never|on_failure)\b").is_match(&when.to_string())
    };
    let only_special = |key: &str| !job[key].is_null() && yaml::items(&job[key]).iter().all(is_special);
    job["environment"].is_null()
        && job["release"].is_null()
        && job["allow_failure"] != true
        && !pattern!("deploy|publish|release").is_match(&yaml::text(&job["stage"]))
        && !["when", "only", "rules"].into_iter().any(only_special)
}

fn extended(file: &Value, job: &Value, budget: &mut usize) -> Value {
    let mut whole = Value::Object(Map::new());
    for parent in yaml::texts(&job["extends"]) {
        if *budget > 0 {
            *budget -= 1;
            merge(&mut whole, &extended(file, &file[&parent], budget));
        }
    }
    merge(&mut whole, job);
    whole
}

/// Tables merge key by key, and anything else is replaced.
fn merge(below: &mut Value, above: &Value) {
    for (key, value) in yaml::entries(above) {
        match &mut below[key] {
            own if own.is_object() && value.is_object() => merge(own, value),
            own => *own = value.clone(),
        }
    }
}

fn lines(file: &Value, script: &Value, budget: &mut usize) -> Vec<String> {
    let Value::Array(items) = script else { return vec![yaml::text(script)] };
    // The parser gives `!reference [.setup, script]` as a plain list.
    match file.pointer(&format!("/{}", yaml::texts(script).join("/"))).filter(|_| items.len() > 1) {
        Some(_) if *budget == 0 => Vec::new(),
        Some(referred) => {
            *budget -= 1;
            lines(file, referred, budget)
        }
        None => items.iter().flat_map(|item| lines(file, item, budget)).collect(),
    }
}
