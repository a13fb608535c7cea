//! An owned syntax tree of bounded depth, with the questions that all four grammars can answer.

use std::{collections::HashMap, ops::Range, rc::Rc};

/// Anything nested deeper becomes one leaf, so that walking a tree cannot exhaust the stack.
pub(super) const MAX_DEPTH: usize = 120;

#[derive(Clone, Debug)]
pub struct Node {
    kind: Rc<str>,
    field: Option<Rc<str>>,
    is_named: bool,
    file: Rc<str>,
    pub range: Range<usize>,
    /// From 1.
    pub line: u32,
    pub children: Vec<Node>,
}

impl Node {
    pub(super) fn from_tree(tree: &tree_sitter::Tree, text: &str) -> Self {
        Self::build(&mut tree.walk(), &Rc::from(text), &mut HashMap::new(), 0)
    }

    fn build<'t>(
        cursor: &mut tree_sitter::TreeCursor<'t>,
        file: &Rc<str>,
        names: &mut HashMap<&'t str, Rc<str>>,
        depth: usize,
    ) -> Self {
        let node = cursor.node();
        let mut shared = |name: &'t str| Rc::clone(names.entry(name).or_insert_with(|| Rc::from(name)));
        let (kind, field) = (shared(node.kind()), cursor.field_name().map(shared));
        let mut children = Vec::new();
        if depth < MAX_DEPTH && cursor.goto_first_child() {
            children.push(Self::build(cursor, file, names, depth + 1));
            while cursor.goto_next_sibling() {
                children.push(Self::build(cursor, file, names, depth + 1));
            }
            cursor.goto_parent();
        }
        let line = u32::try_from(node.start_position().row + 1).unwrap_or(u32::MAX);
        let range = file.floor_char_boundary(node.start_byte())..file.floor_char_boundary(node.end_byte());
        Self { kind, field, is_named: node.is_named(), file: Rc::clone(file), range, line, children }
    }

    pub fn kind(&self) -> &str {
        &self.kind
    }

    pub fn is(&self, kinds: &[&str]) -> bool {
        self.is_named && kinds.contains(&self.kind())
    }

    pub fn text(&self) -> &str {
        &self.file[self.range.clone()]
    }

    pub(super) fn file_text(&self) -> &str {
        &self.file
    }

    pub fn starts_in(&self, ranges: &[Range<usize>]) -> bool {
        ranges.iter().any(|range| range.contains(&self.range.start))
    }

    pub fn field(&self, name: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.field.as_deref() == Some(name))
    }

    pub fn field_text(&self, name: &str) -> &str {
        self.field(name).map_or("", Self::text)
    }

    /// Children other than punctuation and comments.
    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.children.iter().filter(|child| child.is_named && !child.is_comment())
    }

    /// This node and all below it, in source order.
    pub fn walk(&self) -> impl Iterator<Item = &Self> {
        self.walk_where(|_| true)
    }

    /// As [`walk`](Self::walk), without the subtrees that `enter` refuses.
    pub fn walk_where(&self, enter: impl Fn(&Self) -> bool) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let node = stack.pop()?;
            stack.extend(node.children.iter().rev().filter(|child| enter(child)));
            Some(node)
        })
    }

    /// The statements of a block.
    pub fn statements(&self) -> Vec<&Self> {
        let parts = self.parts().filter(|part| !part.is_docstring());
        parts
            .flat_map(|part| if part.is(&["statement_list"]) { part.statements() } else { vec![part] })
            .collect()
    }

    pub fn is_comment(&self) -> bool {
        self.kind.ends_with("comment")
    }

    pub fn is_docstring(&self) -> bool {
        self.is(&["expression_statement"]) && matches!(&self.children[..], [only] if only.is(&["string"]))
    }

    pub fn is_string(&self) -> bool {
        self.is(&[
            "string",
            "concatenated_string",
            "template_string",
            "string_literal",
            "raw_string_literal",
            "interpreted_string_literal",
            "char_literal",
            "rune_literal",
            "regex",
        ])
    }

    pub fn is_import(&self) -> bool {
        let loads = |value: &Self| {
            super::pattern!(r"^(require|await import)\s*\([^()]*\)[\w.]*$").is_match(value.text())
        };
        let extends_search_path = self.is(&["expression_statement"]) && self.text().starts_with("sys.path.");
        extends_search_path
            || self.is(&[
                "import_statement",
                "import_from_statement",
                "future_import_statement",
                "import_declaration",
                "use_declaration",
                "extern_crate_declaration",
                "package_clause",
            ])
            || self.is(&["lexical_declaration", "variable_declaration"])
                && self.parts().all(|declarator| declarator.field("value").is_some_and(loads))
    }

    pub fn is_function(&self) -> bool {
        self.is(&[
            "function_definition",
            "lambda",
            "function_declaration",
            "function_expression",
            "generator_function_declaration",
            "arrow_function",
            "method_definition",
            "function_item",
            "closure_expression",
            "method_declaration",
            "func_literal",
        ])
    }

    /// What a call or macro calls, as written.
    pub fn callee(&self) -> Option<&str> {
        let is_call = self.is(&["call", "call_expression", "macro_invocation"]);
        self.field("function").or(self.field("macro")).filter(|_| is_call).map(Self::text)
    }

    pub fn arguments(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.field("arguments").into_iter().flat_map(Self::parts)
    }

    /// The left side of an assignment or of a variable's declaration.
    pub fn assigned(&self) -> Option<&Self> {
        match self.kind() {
            "assignment"
            | "augmented_assignment"
            | "assignment_expression"
            | "augmented_assignment_expression"
            | "compound_assignment_expr"
            | "assignment_statement"
            | "short_var_declaration" => self.field("left"),
            "variable_declarator" | "var_spec" | "const_spec" | "const_item" | "static_item" => {
                self.field("name")
            }
            "let_declaration" => self.field("pattern"),
            "update_expression" | "inc_statement" | "dec_statement" => self.parts().next(),
            _ => None,
        }
    }

    /// A literal's value, spelt alike in every style. Strings begin with `"`.
    pub fn literal(&self) -> Option<String> {
        if self.is(&["concatenated_string"]) {
            let pieces = self.parts().filter_map(Self::literal);
            return Some(pieces.fold("\"".to_owned(), |whole, piece| whole + &piece[1..]));
        }
        let text = self.text();
        if self.is_string() {
            let quotes =
                super::pattern!(r##"(?s)^[A-Za-z]{0,2}#*(?:"""|'''|["'`])(.*?)(?:"""|'''|["'`])#*$"##);
            let inner =
                quotes.captures(text).and_then(|found| found.get(1)).map_or(text, |inner| inner.as_str());
            return Some(format!(
                "\"{}",
                inner.replace("\\\"", "\"").replace("\\'", "'").replace("\r\n", "\n")
            ));
        }
        if self.is(&["integer", "float", "number", "integer_literal", "float_literal", "int_literal"]) {
            let digits = text.to_lowercase().replace('_', "");
            let suffix = super::pattern!(r"^([\d.]+?)(?:\.0*)?(?:[iuf](?:\d+|size))?$");
            return Some(suffix.replace(&digits, "$1").into_owned());
        }
        match text {
            _ if !self.children.is_empty() && !self.is(&["boolean_literal"]) => None,
            "true" | "True" | "false" | "False" => Some(text.to_lowercase()),
            "None" | "null" | "nil" | "undefined" => Some("null".to_owned()),
            _ => None,
        }
    }

    /// The literals in it, in order.
    pub fn literals(&self) -> Vec<String> {
        match self.literal() {
            Some(value) => vec![value],
            None => {
                self.children.iter().filter(|child| !child.is_docstring()).flat_map(Self::literals).collect()
            }
        }
    }

    /// The names of the variables that it reads or binds.
    pub fn identifiers(&self) -> impl Iterator<Item = &str> {
        let kinds = [
            "identifier",
            "self",
            "this",
            "shorthand_property_identifier",
            "shorthand_property_identifier_pattern",
        ];
        self.walk().filter(move |node| node.is(&kinds)).map(Self::text)
    }
}
