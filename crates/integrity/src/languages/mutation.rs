//! How the code of each language is mutated.

use vouchsafe_core::pattern;

use super::{Language, Mutation, Node, Tag};

pub fn of(language: &dyn Language) -> Option<&'static Mutation> {
    match language.name() {
        "Go" => Some(&GO),
        "JavaScript" => Some(&JAVASCRIPT),
        "Python" => Some(&PYTHON),
        "Rust" => Some(&RUST),
        _ => None,
    }
}

static GO: Mutation = Mutation { early_return: "if true { return $ };", ..Mutation::like_c(go) };

fn go(function: &Node, _path: &str) -> String {
    let zero = |kind: &str| match kind {
        "bool" => "false".to_owned(),
        "string" => "\"\"".to_owned(),
        _ if pattern!(r"^(u?int\d*|float\d+|byte|rune)$").is_match(kind) => "0".to_owned(),
        _ if pattern!(r"^(error$|any$|\*|\[\]|map\[)").is_match(kind) => "nil".to_owned(),
        _ => format!("*new({kind})"),
    };
    let Some(result) = function.field("result") else { return String::new() };
    if !result.is(&["parameter_list"]) {
        return zero(result.text());
    }
    // `(a, b int)` declares two results.
    let zeros =
        result.parts().flat_map(|it| vec![zero(it.field_text("type")); it.parts().count().max(2) - 1]);
    zeros.collect::<Vec<_>>().join(", ")
}

static JAVASCRIPT: Mutation = Mutation::like_c(javascript);

fn javascript(function: &Node, path: &str) -> String {
    let is_typed = path.ends_with("ts") || path.ends_with("tsx");
    match (function.returns_a_value(), is_typed) {
        (false, _) => "",
        (true, false) => "\"\"",
        (true, true) => "\"\" as never",
    }
    .to_owned()
}

static PYTHON: Mutation =
    Mutation { not: "not ", nothing: "pass", early_return: "return $;", constant: python };

fn python(function: &Node, _path: &str) -> String {
    match (function.child_text(Tag::Name), function.field_text("return_type")) {
        _ if !function.returns_a_value() => "",
        ("__bool__", _) | (_, "bool") => "False",
        ("__len__" | "__hash__" | "__int__" | "__index__", _) => "0",
        _ => "\"\"",
    }
    .to_owned()
}

static RUST: Mutation =
    Mutation { nothing: "", early_return: "if true { return $; }", ..Mutation::like_c(rust) };

fn rust(function: &Node, _path: &str) -> String {
    function.field("return_type").map(rust_value).unwrap_or_default()
}

fn rust_value(kind: &Node) -> String {
    let (name, text) =
        (kind.field("type").filter(|_| kind.is(&["generic_type"])).unwrap_or(kind), kind.text());
    if name.text().ends_with("Result") {
        let value = kind.field("type_arguments").and_then(|arguments| arguments.parts().next());
        return format!("Ok({})", value.map_or("()".to_owned(), rust_value));
    }
    match name.text() {
        "()" => "()",
        "bool" => "false",
        "Option" => "None",
        "f32" | "f64" => "0.0",
        _ if pattern!(r"^[iu](\d+|size)$").is_match(text) => "0",
        _ => "Default::default()",
    }
    .to_owned()
}
