//! Reads Ralph's `prd.json` as one contract for each story.

use serde::{Deserialize, Deserializer, de};
use vouchsafe_core::{
    contract::{Contract, Criterion},
    text::one_line,
};

use super::plan::{add_section, chain};
use crate::{
    contract::{criteria::command_in, front_matter},
    error::ReadError,
};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Prd {
    #[serde(default, alias = "branch_name")]
    branch_name: serde_json::Value,
    description: Option<String>,
    #[serde(alias = "user_stories", alias = "stories")]
    user_stories: Vec<Story>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Story {
    id: serde_json::Value,
    title: String,
    description: Option<String>,
    #[serde(default, alias = "acceptance_criteria")]
    acceptance_criteria: Vec<String>,
    #[serde(default, deserialize_with = "perhaps_quoted")]
    priority: Option<f64>,
    #[serde(default, deserialize_with = "perhaps_quoted")]
    passes: Option<bool>,
    #[serde(alias = "depends_on", alias = "dependencies")]
    depends_on: Option<Vec<serde_json::Value>>,
    notes: Option<String>,
    completion_notes: Option<String>,
}

fn perhaps_quoted<'de, D: Deserializer<'de>, T: de::DeserializeOwned>(input: D) -> Result<T, D::Error> {
    front_matter::typed(&serde_json::Value::deserialize(input)?).map_err(de::Error::custom)
}

pub fn read(text: &str, notes: &mut Vec<ReadError>) -> Result<Vec<Contract>, ReadError> {
    let Prd { branch_name, description, user_stories: mut stories } =
        serde_json::from_str(text).map_err(|error| {
            let message = error.to_string();
            let (what, hint) = if error.is_data() {
                (
                    "a Ralph PRD",
                    "it needs `userStories`, each with an `id`, a `title` and `acceptanceCriteria`",
                )
            } else {
                ("valid JSON", "JSON has no comments, and no comma before a closing bracket")
            };
            ReadError::new(format!("this is not {what}: {}", message.split(" at line ").next().unwrap_or("")))
                .at(error.line() as u32)
                .with_hint(hint)
        })?;
    if stories.is_empty() {
        return Err(
            ReadError::new("`userStories` is empty").with_hint("add a story, or use `vouchsafe plan`")
        );
    }
    crate::limits::check_count("stories", stories.len())?;
    stories.sort_by(|a, b| a.priority.unwrap_or(f64::MAX).total_cmp(&b.priority.unwrap_or(f64::MAX)));
    // Every PRD numbers its stories from US-001, so their ids alone do not tell plans apart.
    let names = [branch_name.as_str(), description.as_deref(), Some(stories[0].title.as_str())];
    let plan = names.into_iter().flatten().map(|name| one_line(name, 80)).find(|name| !name.is_empty());
    let of_plan = |story| Contract { plan: plan.clone(), ..contract(story, description.as_deref(), notes) };
    let mut contracts: Vec<_> = stories.iter().map(of_plan).collect();
    // With no dependencies stated, Ralph builds each story on the ones before it.
    if stories.iter().all(|story| story.depends_on.is_none()) {
        chain(&mut contracts);
    }
    let ids: Vec<&str> = contracts.iter().filter_map(|contract| contract.id.as_deref()).collect();
    for (index, (id, contract)) in ids.iter().zip(&contracts).enumerate() {
        if ids[..index].contains(id) {
            return Err(ReadError::new(format!("two stories have the id {id}")).with_hint("renumber one"));
        }
        if let Some(missing) = contract.depends_on.iter().find(|needed| !ids.contains(&needed.as_str())) {
            return Err(ReadError::new(format!("{id} depends on {missing}, which is not a story"))
                .with_hint("correct its `dependsOn`"));
        }
    }
    Ok(contracts)
}

fn contract(story: &Story, project: Option<&str>, notes: &mut Vec<ReadError>) -> Contract {
    let name = |id: &serde_json::Value| id.as_str().map_or_else(|| id.to_string(), inert);
    let objective =
        inert(story.description.as_deref().filter(|text| !text.is_empty()).unwrap_or(&story.title));
    let mut statements: Vec<_> = story.acceptance_criteria.iter().map(|text| inert(text)).collect();
    statements.retain(|text| !text.is_empty());
    if statements.is_empty() {
        notes.push(ReadError::new(format!(
            "{} has no criteria, so its description is the one",
            name(&story.id)
        )));
        statements.push(objective.clone());
    }
    let criterion = |text: String| Criterion {
        check: command_in(&text),
        text,
        ticked: story.passes == Some(true),
        ..Criterion::default()
    };
    let mut context = String::new();
    for (heading, text) in [
        ("Part of", project),
        ("Notes", story.notes.as_deref()),
        ("Completion notes", story.completion_notes.as_deref()),
    ] {
        add_section(&mut context, heading, &inert(text.unwrap_or("")));
    }
    Contract {
        id: Some(name(&story.id)),
        done: story.passes == Some(true),
        title: inert(&story.title),
        objective,
        context,
        criteria: statements.into_iter().map(criterion).collect(),
        depends_on: story.depends_on.iter().flatten().map(name).collect(),
        ..Contract::default()
    }
}

/// Returns `text` as one line that Markdown takes for prose.
fn inert(text: &str) -> String {
    let line = text.lines().map(str::trim).collect::<Vec<_>>().join(" ");
    let line = if line.contains('`') { line } else { line.replace("<!--", "<\\!--") };
    let opens_block = line.starts_with(['#', '<', '>', '~']) || line.starts_with("```");
    format!("{}{}", if opens_block { "\\" } else { "" }, line.trim())
}
