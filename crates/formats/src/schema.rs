//! Derives the JSON Schemas of the files that users write from the types that they are read into.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Map, Value, json};
use vouchsafe_core::{contract::Contract, settings::Settings};

use crate::contract::{VERSION, front_matter::KEYS};

pub fn config() -> Value {
    derived::<Settings>(
        "vouchsafe configuration",
        "A config.toml: the user's, a project's, or one for --config.",
    )
}

pub fn front_matter() -> Value {
    let mut schema = derived::<Contract>("vouchsafe contract", "The YAML front matter of a contract.");
    let mut fields = schema["properties"].take();
    fields["version"] = json!({"type": "integer", "minimum": 1, "maximum": VERSION});
    let key = |(name, _): &(&str, _)| (name.to_string(), as_people_write_it(name, fields[*name].clone()));
    schema["properties"] = KEYS.iter().map(key).collect::<Map<_, _>>().into();
    schema["additionalProperties"] = false.into();
    schema
}

/// One value stands for a list of one, a number for its digits, and no value for the default.
fn as_people_write_it(name: &str, mut field: Value) -> Value {
    let own = field["type"].get(0).unwrap_or(&field["type"]).clone();
    field["type"] = match own.as_str() {
        Some("array") if name == "allow_flaky" => json!(["array", "string", "boolean", "null"]),
        Some("array") => json!(["array", "string", "number", "null"]),
        Some("string") => json!(["string", "number", "null"]),
        _ => json!([own, "null"]),
    };
    if let Some(items) = field.get_mut("items") {
        items["type"] = json!(["string", "number"]);
    }
    field
}

/// The schema is in draft 7, which editors know best.
fn derived<T: JsonSchema>(title: &str, description: &str) -> Value {
    let mut schema = SchemaSettings::draft07().into_generator().into_root_schema_for::<T>().to_value();
    schema["title"] = title.into();
    schema["description"] = description.into();
    schema
}
