//! The tools that each role is offered, and carrying out a call.

use std::time::Duration;

use async_openai::types::chat::FunctionObject;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};
use vouchsafe_core::turn::{Fault, Role, TurnEnd};
use vouchsafe_host::{error::IoContext, process::Spec};

use super::{file_tools::FileTools, reply::ToolCall, shell};
use crate::{
    agent::TurnRequest,
    fault,
    json::Lenient,
    watch::{ToolOutcome, Watch},
};

const SHELL_TIMEOUT_SECONDS: u64 = 600;

struct Tool {
    name: &'static str,
    purpose: &'static str,
    /// The required arguments are all strings.
    required: &'static [&'static str],
    /// Each optional argument comes with its type.
    optional: &'static [(&'static str, &'static str)],
    roles: &'static [Role],
}

const EVERY_ROLE: &[Role] = &[Role::Generator, Role::Evaluator, Role::Planner];

const TOOLS: &[Tool] = &[
    Tool {
        name: "read",
        purpose: "Read a file's lines from line `offset`, see an image, or list a folder.",
        required: &["path"],
        optional: &[("offset", "integer"), ("limit", "integer")],
        roles: EVERY_ROLE,
    },
    Tool {
        name: "search",
        purpose: "Find the lines that match a regular expression.",
        required: &["pattern"],
        optional: &[("path", "string")],
        roles: EVERY_ROLE,
    },
    Tool {
        name: "edit",
        purpose: "Replace the text `old`, which must occur exactly once in the file, with `new`.",
        required: &["path", "old", "new"],
        optional: &[],
        roles: &[Role::Generator],
    },
    Tool {
        name: "write",
        purpose: "Create or overwrite a file.",
        required: &["path", "content"],
        optional: &[],
        roles: &[Role::Generator],
    },
    Tool {
        name: "shell",
        purpose: "Run a command with sh at the project's root. What it leaves running is ended with it.",
        required: &["command"],
        optional: &[("timeout_seconds", "integer")],
        roles: &[Role::Generator, Role::Evaluator],
    },
];

pub(super) struct Toolbox<'a> {
    request: &'a TurnRequest<'a>,
    file_tools: FileTools,
    surroundings: Spec,
    /// How long a result may be.
    pub output_bytes: usize,
    images: Vec<String>,
}

impl<'a> Toolbox<'a> {
    pub fn new(request: &'a TurnRequest<'a>) -> Result<Self, Fault> {
        let surroundings = request.surroundings.clone();
        let root = &surroundings.folder;
        let file_tools =
            FileTools::new(root, &request.scratch).doing("open", root).map_err(fault::of_machine)?;
        Ok(Self { request, file_tools, surroundings, output_bytes: 0, images: Vec::new() })
    }

    fn offered(&self) -> impl Iterator<Item = &'static Tool> {
        TOOLS.iter().filter(|tool| tool.roles.contains(&self.request.role))
    }

    /// Lists the tools in a form such as `read(path)`.
    pub fn signatures(&self) -> Vec<String> {
        self.offered().map(|tool| format!("{}({})", tool.name, tool.required.join(", "))).collect()
    }

    pub fn definitions(&self) -> Vec<FunctionObject> {
        let define = |tool: &Tool| {
            let typed =
                tool.required.iter().map(|name| (*name, "string")).chain(tool.optional.iter().copied());
            let properties: Map<_, _> =
                typed.map(|(name, kind)| (name.to_owned(), json!({"type": kind}))).collect();
            FunctionObject {
                name: tool.name.to_owned(),
                description: Some(tool.purpose.to_owned()),
                parameters: Some(
                    json!({"type": "object", "properties": properties, "required": tool.required}),
                ),
                strict: None,
            }
        };
        self.offered().map(define).collect()
    }

    pub fn images_of_the_prompt(&self) -> Vec<String> {
        let paths = self.request.images.iter().filter_map(|path| path.to_str());
        paths.filter_map(|path| self.data_url(path, image_type(path)?).ok()).collect()
    }

    fn data_url(&self, path: &str, kind: &str) -> Result<String, String> {
        Ok(format!("data:image/{kind};base64,{}", BASE64_STANDARD.encode(self.file_tools.bytes(path)?)))
    }

    /// The images that were read since the last time, as data URLs.
    pub fn take_images(&mut self) -> Vec<String> {
        std::mem::take(&mut self.images)
    }

    /// Returns what to tell the model, which is a result or an error.
    pub fn run(&mut self, call: &ToolCall, watch: &mut Watch) -> Result<String, TurnEnd> {
        let input = call.input().unwrap_or_default();
        let checked = self.check(&call.name, &input);
        let command = input["command"].as_str().filter(|_| call.name == "shell" && checked.is_ok());
        watch.called(&call.id, &call.name, &input, command);
        let (exit_code, result) = match command {
            Some(command) => {
                let seconds = input["timeout_seconds"].as_u64().filter(|seconds| *seconds > 0);
                let timeout = Duration::from_secs(seconds.unwrap_or(SHELL_TIMEOUT_SECONDS));
                let (code, output) =
                    shell::run(&self.surroundings.shell(command), timeout, self.output_bytes, watch)?;
                (code, if code == Some(0) { Ok(output) } else { Err(output) })
            }
            None => (
                None,
                checked
                    .and_then(|()| self.use_files(&call.name, &input))
                    .map_err(|why| format!("Error: {why}")),
            ),
        };
        let (Ok(output) | Err(output)) = &result;
        let output = self.request.secrets.redact(output).into_owned();
        watch.returned(&call.id, ToolOutcome { failed: Some(result.is_err()), exit_code, output: &output });
        watch.heard();
        Ok(output)
    }

    fn check(&self, name: &str, input: &Value) -> Result<(), String> {
        let Some(tool) = self.offered().find(|tool| tool.name == name) else {
            return Err(format!("there is no tool `{name}`; you have {}", self.signatures().join(", ")));
        };
        if input.is_null() {
            return Err(
                "the arguments are not whole JSON; if they were cut short, work in smaller pieces".into()
            );
        }
        match tool.required.iter().find(|argument| !input[argument].is_string()) {
            Some(missing) => Err(format!("`{name}` needs the string `{missing}`")),
            None => Ok(()),
        }
    }

    fn use_files(&mut self, tool: &str, input: &Value) -> Result<String, String> {
        let path = input["path"].as_str().unwrap_or(".");
        let number =
            |name: &str, default| input[name].as_u64().filter(|n| *n > 0).map_or(default, |n| n as usize);
        match (tool, image_type(path)) {
            ("read", Some(kind)) => {
                self.images.push(self.data_url(path, kind)?);
                Ok("The image follows.".to_owned())
            }
            ("read", None) => self.file_tools.read(
                path,
                number("offset", 1),
                number("limit", usize::MAX),
                self.output_bytes,
            ),
            ("search", _) => self.file_tools.search(input["pattern"].text(), path, self.output_bytes),
            ("edit", _) => self.file_tools.edit(path, input["old"].text(), input["new"].text()),
            _ => self.file_tools.write(path, input["content"].text()),
        }
    }
}

fn image_type(path: &str) -> Option<&'static str> {
    match path.rsplit_once('.')?.1.to_lowercase().as_str() {
        "png" => Some("png"),
        "jpg" | "jpeg" => Some("jpeg"),
        "webp" => Some("webp"),
        _ => None,
    }
}
