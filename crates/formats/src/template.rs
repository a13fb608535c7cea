//! Renders prompts. A template sees only the values that it is given, and an undefined one is an error.

use minijinja::{AutoEscape, Environment, UndefinedBehavior, syntax::SyntaxConfig, value::Serde};
use vouchsafe_core::{frozen::Assets, text};

use crate::error::ReadError;

/// Renders the asset at `path`. The filters `fenced` and `code` set untrusted text apart as a block or a span.
pub fn render(assets: &Assets, path: &str, values: &serde_json::Value) -> Result<String, ReadError> {
    let source = assets.get(path).ok_or_else(|| ReadError::new(format!("there is no template {path}")))?;
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_syntax(
        SyntaxConfig::builder().trim_blocks(true).lstrip_blocks(true).build().unwrap_or_default(),
    );
    environment.add_filter("fenced", text::fenced);
    environment.add_filter("code", text::code_span);
    environment.render_named_str(path, source, Serde(values)).map_err(|error| {
        ReadError::new(format!("cannot render {path}: {error}"))
            .with_hint(format!("fix .vouchsafe/{path}, or remove it to use the bundled one"))
    })
}
