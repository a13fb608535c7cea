//! Works out the expressions of GitHub Actions, as far as a workflow's own text decides them.

use serde_json::Value;
use vouchsafe_core::pattern;

use super::yaml;

/// Longer expressions are unknown, which also bounds their nesting.
const MAX_TOKENS: usize = 200;

/// Fills in each `${{ … }}`. It is `None` if one is unknown.
pub(super) fn fill(text: &str, contexts: &Value) -> Option<String> {
    let (mut filled, mut rest) = (String::new(), text);
    while let Some((before, after)) = rest.split_once("${{") {
        let (expression, after) = after.split_once("}}")?;
        filled += before;
        filled += &yaml::text(&evaluate(expression, contexts)?);
        rest = after;
    }
    Some(filled + rest)
}

/// Whether a condition holds, with or without `${{ … }}` around it. It is `None` if that is unknown.
pub(super) fn holds(condition: &Value, contexts: &Value) -> Option<bool> {
    let text = yaml::text(condition).replace("${{", "").replace("}}", "");
    evaluate(&text, contexts).map(|value| is_truthy(&value))
}

fn is_truthy(value: &Value) -> bool {
    !(value.is_null() || *value == false || *value == "" || *value == 0)
}

fn evaluate(expression: &str, contexts: &Value) -> Option<Value> {
    let tokens = pattern!(r"'(?:[^']|'')*'|[\w.-]+|&&|\|\||[=!]=|\S").find_iter(expression);
    let tokens: Vec<_> = tokens.map(|token| token.as_str()).collect();
    if tokens.len() > MAX_TOKENS {
        return None;
    }
    let mut parser = Parser { tokens: &tokens, contexts };
    let value = parser.either();
    value.filter(|_| parser.tokens.is_empty())
}

/// Each method takes its tokens even if the value is unknown.
struct Parser<'a> {
    tokens: &'a [&'a str],
    contexts: &'a Value,
}

impl Parser<'_> {
    fn eat(&mut self, wanted: &str) -> bool {
        let is_next = self.tokens.first() == Some(&wanted);
        self.tokens = &self.tokens[usize::from(is_next)..];
        is_next
    }

    fn either(&mut self) -> Option<Value> {
        let mut value = self.both();
        while self.eat("||") {
            let next = self.both();
            value = value.and_then(|value| if is_truthy(&value) { Some(value) } else { next });
        }
        value
    }

    fn both(&mut self) -> Option<Value> {
        let mut value = self.comparison();
        while self.eat("&&") {
            let next = self.comparison();
            value = match value {
                Some(value) if !is_truthy(&value) => Some(value),
                Some(_) => next,
                None => next.filter(|next| !is_truthy(next)),
            };
        }
        value
    }

    fn comparison(&mut self) -> Option<Value> {
        let left = self.operand();
        let wants_equal = self.eat("==");
        if !wants_equal && !self.eat("!=") {
            return left;
        }
        let right = self.operand();
        Some((yaml::text(&left?).eq_ignore_ascii_case(&yaml::text(&right?)) == wants_equal).into())
    }

    fn operand(&mut self) -> Option<Value> {
        let (&token, rest) = self.tokens.split_first()?;
        self.tokens = rest;
        match token {
            "!" => Some((!is_truthy(&self.operand()?)).into()),
            "(" => {
                let value = self.either();
                self.eat(")");
                value
            }
            _ if token.starts_with('\'') => Some(token.get(1..token.len() - 1)?.replace("''", "'").into()),
            _ if self.eat("(") => {
                let mut arguments = Vec::new();
                while !self.tokens.is_empty() && !self.eat(")") {
                    arguments.push(self.either().map(|value| yaml::text(&value)));
                    self.eat(",");
                }
                call(&token.to_lowercase(), &arguments.into_iter().collect::<Option<Vec<_>>>()?)
            }
            _ => serde_json::from_str(token).ok().or_else(|| self.look_up(token)),
        }
    }

    /// A matrix has only the keys that it lists. Any other context may have more than we know.
    fn look_up(&self, path: &str) -> Option<Value> {
        let found = self.contexts.pointer(&format!("/{}", path.replace('.', "/"))).cloned();
        found.or((path.starts_with("matrix.") && self.contexts["matrix"].is_object()).then_some(Value::Null))
    }
}

fn call(function: &str, arguments: &[String]) -> Option<Value> {
    Some(match (function, arguments) {
        ("always" | "success", []) => true.into(),
        ("failure" | "cancelled", []) => false.into(),
        ("contains", [whole, part]) => whole.contains(part).into(),
        ("startswith", [whole, part]) => whole.starts_with(part).into(),
        ("endswith", [whole, part]) => whole.ends_with(part).into(),
        ("format", [template, values @ ..]) => {
            let value = |found: &regex::Captures| {
                found[1].parse().ok().and_then(|at: usize| values.get(at).cloned()).unwrap_or_default()
            };
            pattern!(r"\{(\d+)\}").replace_all(template, value).into_owned().into()
        }
        _ => return None,
    })
}
