//! One small change to the result of each line of a function.

use std::collections::BTreeMap;

use vouchsafe_core::{
    pattern,
    text::{code_span, one_line},
};

use super::mutant::Mutant;
use crate::languages::{Node, Source, Tag, identifiers};

const MAX_QUOTED_CHARS: usize = 80;

/// Each comparison becomes its opposite. A boundary that moves by one often changes nothing, as in `max`.
const COMPARISONS: &[(&str, &str)] =
    &[("==", "!="), ("===", "!=="), ("<", ">="), (">", "<="), ("is", "is not"), ("&&", "||"), ("and", "or")];
const ARITHMETIC: &[(&str, &str)] = &[
    ("+", "-"),
    ("-", "+"),
    ("*", "+"),
    ("/", "*"),
    ("//", "*"),
    ("%", "*"),
    ("+=", "-="),
    ("-=", "+="),
    ("*=", "+="),
    ("/=", "*="),
];

/// Where a line allows several changes, it gets the first of these.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Comparison,
    Arithmetic,
    Condition,
    Flag,
    Result,
    Removal,
    Number,
}

struct Search<'a> {
    source: &'a Source,
    is_left_out: &'a dyn Fn(&Node) -> bool,
    by_line: BTreeMap<u32, (Kind, Mutant)>,
}

/// What lies around a node.
#[derive(Clone, Copy)]
struct Around<'a> {
    function: &'a Node,
    /// The expressions that the function returns without a `return`.
    results: &'a [&'a Node],
    /// The first line of the innermost loop that runs on a condition.
    loop_header: &'a str,
}

pub fn mutants(source: &Source, function: &Node, is_left_out: &dyn Fn(&Node) -> bool) -> Vec<Mutant> {
    let mut search = Search { source, is_left_out, by_line: BTreeMap::new() };
    search.function(function);
    search.by_line.into_values().map(|(_, mutant)| mutant).collect()
}

/// Whether a node is logging, a message or a declaration, or a branch with nothing else in it.
fn is_skipped(node: &Node) -> bool {
    let tags = [Tag::Debug, Tag::Import, Tag::Ignored, Tag::Empty, Tag::Assertion, Tag::Stub];
    let call = as_call(node);
    // Examples are `self.logger.info`, `console.warn`, `log.Printf`, `tracing::debug` and `eprintln`.
    let logs = pattern!(
        r"(?i)(^|[._>:$@])(s?log|logger|logging|console|tracing|warnings)(\.|::|->)|^(fmt\.|system\.(out|err)\.)?(e?print(ln|f)?|puts|warn|debug|info|trace|error_log)$"
    );
    let only_logs = || {
        let mut branches = node.parts().filter(|part| !part.has(Tag::Condition));
        branches.all(|branch| {
            branch.body_statements().into_iter().all(|it| as_call(it).is_some() && is_skipped(it))
        })
    };
    node.is_prose()
        || tags.into_iter().any(|tag| node.has(tag))
        || call.is_some_and(|call| call.has(Tag::Debug) || logs.is_match(call.callee().unwrap_or_default()))
        || node.has(Tag::Guard) && node.child(Tag::Consequence).is_some() && only_logs()
}

/// Whether some code only gives zero, an empty value or nothing, so that a constant result may not change it.
pub fn gives_nothing(code: &str) -> bool {
    let empty = pattern!(
        r#"^(return|None|null|nil|undefined|[Ff]alse|0(\.0)?|""|''|Ok|new|Vec|String|[\s,;:(){}\[\]])*$"#
    );
    empty.is_match(code)
}

/// The call that a node is, or that it only wraps, as a statement does.
fn as_call(node: &Node) -> Option<&Node> {
    let inner = unwrapped(node);
    inner.callee().map(|_| inner)
}

fn unwrapped(statement: &Node) -> &Node {
    match statement.parts().collect::<Vec<_>>()[..] {
        [inner] if inner.range.start == statement.range.start => inner,
        _ => statement,
    }
}

fn is_error(node: &Node) -> bool {
    node.has(Tag::Error) || node.child(Tag::Callee).is_some_and(|callee| callee.has(Tag::Error))
}

fn quoted(code: &str) -> String {
    code_span(&one_line(code, MAX_QUOTED_CHARS))
}

impl Search<'_> {
    fn function(&mut self, function: &Node) {
        let results = self.source.language.implicit_results(function);
        if let Some(body) = function.child(Tag::Body) {
            self.visit(body, Around { function, results: &results, loop_header: "" });
        }
    }

    fn visit<'n>(&mut self, node: &'n Node, mut around: Around<'n>) {
        if (self.is_left_out)(node) || is_skipped(node) || is_error(node) || node.has(Tag::String) {
            return;
        }
        if node.is_function() {
            return self.function(node);
        }
        // A loop that never ends would only use up the time, and perhaps the memory.
        if node.has(Tag::Update) && changes_one_of(node, around.loop_header) {
            return;
        }
        self.operator(node);
        self.literal(node);
        self.result(node, around);
        if node.has(Tag::Block) {
            node.statements().into_iter().for_each(|statement| self.removal(statement, around));
        }
        let first_word = node.children.first().map_or("", Node::text);
        let is_loop = node.has(Tag::Guard) && ["while", "for", "until", "do"].contains(&first_word);
        if is_loop {
            around.loop_header = node.text().lines().next().unwrap_or_default();
        }
        for part in node.parts().filter(|part| !is_loop || part.has(Tag::Block)) {
            if part.has(Tag::Condition) {
                self.condition(part);
            }
            self.visit(part, around);
        }
    }

    fn offer(&mut self, kind: Kind, node: &Node, replacement: String) {
        let description = match kind {
            Kind::Removal => format!("{} was left out", quoted(node.text())),
            _ => format!("{} became {}", quoted(node.text()), quoted(&replacement)),
        };
        let mutant = Mutant::replacing(&self.source.path, node, replacement, description);
        self.keep(kind, mutant);
    }

    fn keep(&mut self, kind: Kind, mutant: Mutant) {
        if self.by_line.get(&mutant.line).is_none_or(|(best, _)| kind < *best) {
            self.by_line.insert(mutant.line, (kind, mutant));
        }
    }

    fn operator(&mut self, node: &Node) {
        let [left, sign, right] = &node.children[..] else { return };
        let both_ways = COMPARISONS.iter().flat_map(|&(one, other)| [(one, other), (other, one)]);
        let comparisons = both_ways.map(|pair| (Kind::Comparison, pair));
        // Text that is joined or formatted is no sum.
        let is_text = || node.walk().any(|part| part.has(Tag::String) || part.has(Tag::List));
        let mut all = comparisons.chain(ARITHMETIC.iter().map(|pair| (Kind::Arithmetic, *pair)));
        let Some((kind, (_, other))) = all.find(|(_, (own, _))| *own == sign.text()) else { return };
        if node.parts().count() != 2 || kind == Kind::Arithmetic && is_text() {
            return;
        }
        let after = format!("{} {other} {}", left.text(), right.text());
        let description = format!("{} became {}", quoted(node.text()), quoted(&after));
        self.keep(kind, Mutant::replacing(&self.source.path, sign, other.to_owned(), description));
    }

    fn condition(&mut self, condition: &Node) {
        let inner = condition.parts().next().filter(|_| condition.text().starts_with('('));
        let test = inner.filter(|_| condition.parts().count() == 1).unwrap_or(condition);
        // A pattern that binds names cannot be negated.
        if !identifiers(test.text()).any(|word| word == "let") {
            self.offer(
                Kind::Condition,
                test,
                format!("{}({})", self.source.language.mutation().not, test.text()),
            );
        }
    }

    fn literal(&mut self, node: &Node) {
        let opposite = match node.text() {
            "true" => "false",
            "false" => "true",
            "True" => "False",
            "False" => "True",
            _ => "",
        };
        if !opposite.is_empty() && (node.has(Tag::True) || node.has(Tag::False)) {
            self.offer(Kind::Flag, node, opposite.to_owned());
        } else if let (true, Ok(number)) = (node.has(Tag::Number), node.text().parse::<u32>()) {
            self.offer(Kind::Number, node, (u64::from(number) + 1).to_string());
        }
    }

    fn result(&mut self, node: &Node, around: Around) {
        let is_implicit = around.results.iter().any(|result| std::ptr::eq(*result, node));
        let value = match node.parts().next() {
            Some(value) if node.has(Tag::Return) => value,
            _ if is_implicit => node,
            _ => return,
        };
        let constant =
            self.source.language.constant_result(around.function, &self.source.path).unwrap_or_default();
        if !constant.is_empty() && !gives_nothing(value.text()) && value.text() != constant {
            self.offer(Kind::Result, value, constant);
        }
    }

    /// A call can be left out, and so can an assignment that declares nothing.
    fn removal(&mut self, statement: &Node, around: Around) {
        let inner = unwrapped(statement);
        let is_result = around.results.iter().any(|result| result.range == statement.range);
        let declares = |target: &Node| {
            pattern!(r"^[\w$, ]+$").is_match(target.text())
                && !inner.has(Tag::Update)
                && !inner.child(Tag::Value).is_some_and(|value| changes_one_of(inner, value.text()))
        };
        let can_go = match inner.assigned() {
            Some(target) => target.range.start == statement.range.start && !declares(target),
            None => inner.callee().is_some_and(|callee| callee != "super"),
        };
        let steers_loop = !around.loop_header.is_empty() && changes_one_of(inner, around.loop_header);
        if can_go
            && !is_result
            && !steers_loop
            && !is_skipped(statement)
            && !is_skipped(inner)
            && !is_error(inner)
        {
            self.offer(Kind::Removal, statement, self.source.language.mutation().nothing.to_owned());
        }
    }
}

/// Whether an assignment or a call has as its target a variable that `code` names.
fn changes_one_of(node: &Node, code: &str) -> bool {
    let target = node.assigned().map(Node::text).or(node.callee()).unwrap_or_default();
    identifiers(target).next().is_some_and(|name| identifiers(code).any(|word| word == name))
}
