//! Holds a request as the server received it.

use serde_json::Value;

#[derive(Clone, Debug)]
pub struct Request {
    /// It includes the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Returns every string in the body, one after another.
    pub fn text(&self) -> String {
        fn strings(value: &Value) -> Vec<&str> {
            match value {
                Value::String(text) => vec![text],
                Value::Array(items) => items.iter().flat_map(strings).collect(),
                Value::Object(fields) => fields.values().flat_map(strings).collect(),
                _ => Vec::new(),
            }
        }
        strings(&self.body).join("\n")
    }

    /// Returns the names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"][0].get("functionDeclarations").unwrap_or(&self.body["tools"]);
        let tools = tools.as_array().into_iter().flatten();
        tools.filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str())).collect()
    }
}
