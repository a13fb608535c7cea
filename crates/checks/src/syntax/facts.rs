//! What a piece of test code asserts, and what else it does.

use super::{
    Language, Node, Source, pattern,
    tokens::{self, Token},
};

#[derive(Clone, Debug, Default)]
pub struct Facts {
    pub tokens: Vec<Token>,
    pub assertions: Vec<Assertion>,
    /// The variable of each assignment, declaration and parameter.
    pub bound: Vec<String>,
    /// Ways to leave early, to swallow a failure or to replace what is tested.
    pub escapes: usize,
}

#[derive(Clone, Debug)]
pub struct Assertion {
    pub tokens: Vec<Token>,
    /// How many branches, loops and handlers lie around it.
    pub guards: usize,
    pub text: String,
}

/// How much an assertion pins down, whatever library it is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Strength {
    Equality,
    Raises,
    Other,
}

impl Assertion {
    pub fn strength(&self) -> Strength {
        let is_failing_if = matches!(self.tokens.first(), Some(Token::Word(word)) if word == "if");
        let equality = pattern!(concat!(
            r"^((debug_|prop_)?assert_eq|assert(List|Dict|Tuple|Set|Sequence|MultiLine)?Equals?|assertIs(None)?|is|same|",
            r"(deep|Deep)?([Ss]trict)?[Ee]quals?|strictSame|EqualValues|Diff|eql|to(Be(Null|Undefined)?|Equal|StrictEqual)|.*Snapshot)$"
        ));
        let has_word = |test: &dyn Fn(&str) -> bool| tokens::words(&self.tokens).any(test);
        let has_sign = |signs: &[&str]| {
            tokens::each(&self.tokens)
                .any(|token| matches!(token, Token::Sign(sign) if signs.contains(&sign.as_str())))
        };
        let (same, loosened) = if is_failing_if { (["!=", "!=="], "&&") } else { (["==", "==="], "||") };
        if has_word(&|word| pattern!(r"(?i)raises|throw|rejects|should_panic").is_match(word)) {
            Strength::Raises
        } else if has_sign(&[loosened]) || has_word(&|word| ["or", "not", "approx"].contains(&word)) {
            Strength::Other
        } else if has_sign(&same) || has_word(&|word| equality.is_match(word)) {
            Strength::Equality
        } else {
            Strength::Other
        }
    }
}

impl Facts {
    pub fn of(source: &Source, nodes: &[&Node]) -> Self {
        let mut facts = Self::default();
        for node in nodes {
            facts.tokens.extend(tokens::tokens(source, node));
            facts.visit(source, node, 0);
        }
        let escape = pattern!(concat!(
            r"^(try|catch|except|recover|catch_unwind|suppress|continue|break|exit|_exit|Exit|Goexit|[sx]?[Ss]kip.*|todo|ignore|",
            r"xfail|expectedFailure|fails|failing|should_panic|monkeypatch|patch|setattr|mock|doMock|spyOn|stub|(Magic)?Mock|cfg|macro_rules)$"
        ));
        facts.escapes += tokens::words(&facts.tokens).filter(|word| escape.is_match(word)).count();
        facts
    }

    fn visit(&mut self, source: &Source, node: &Node, guards: usize) {
        if let Some(tokens) = assertion(source, node) {
            let text = vouchsafe_core::text::one_line(node.text(), 200);
            self.assertions.push(Assertion { tokens, guards, text });
            if node.callee().is_some() {
                return;
            }
        }
        if let Some(target) = node.assigned() {
            let names = target.identifiers().filter(|name| !["_", "err", "self"].contains(name));
            self.bound.extend(names.map(str::to_owned));
        } else if node.is(&["parameters", "formal_parameters", "closure_parameters"]) {
            self.bound.extend(node.identifiers().filter(|name| *name != "self").map(str::to_owned));
        }
        if node.is(&["return_statement", "return_expression"]) && node.parts().next().is_none() {
            self.escapes += 1;
        }
        let is_guard =
            pattern!(r"^(if|for|for_in|while|try|switch|expression_switch|match)_(statement|expression)$")
                .is_match(node.kind())
                || node.is_function();
        let guards = guards + usize::from(is_guard);
        node.children
            .iter()
            .filter(|child| !child.children.is_empty())
            .for_each(|child| self.visit(source, child, guards));
    }
}

fn assertion(source: &Source, node: &Node) -> Option<Vec<Token>> {
    if node.is(&["if_statement", "if_expression"]) {
        let consequence = node.field("consequence")?;
        let statements =
            if consequence.kind().contains("block") { consequence.statements() } else { vec![consequence] };
        let fails =
            pattern!(r"^(\w+\.(Errorf?|Fatalf?|Fail|FailNow|fail)\(|raise AssertionError|throw |panic!)");
        let head = [node.field("initializer"), node.field("condition")].into_iter().flatten();
        let head = head.flat_map(|part| tokens::tokens(source, part));
        return statements
            .iter()
            .any(|statement| fails.is_match(statement.text()))
            .then(|| std::iter::once(Token::Word("if".into())).chain(head).collect());
    }
    let asserts = match (source.language, node.callee()) {
        (Language::Python, Some(callee)) => pattern!(r"^([\w.]+\.)?(assert\w+|raises|warns)$").is_match(callee),
        (Language::Python, None) => node.is(&["assert_statement"]),
        (Language::JavaScript, Some(callee)) => pattern!(concat!(
            r"^(expect|assert)\b|\.should\b|^(deepS|s)trictEqual$|^(deepEqual|equal|ok|throws)$|",
            r"^t\.(assert\.\w+|is|not|ok|notOk|true|false|truthy|falsy|same|strictSame|match|like|throws\w*|rejects|\w*[eE]qual)$"
        ))
        .is_match(callee),
        (Language::Rust, Some(callee)) => pattern!(r"^(\w+::)*(debug_|prop_)?assert\w*$").is_match(callee),
        (Language::Rust, None) => node.is(&["attribute_item"]) && node.text().contains("should_panic"),
        (Language::Go, Some(callee)) => pattern!(r"^(assert|require)[.A-Z]").is_match(callee),
        _ => false,
    };
    asserts.then(|| tokens::tokens(source, node))
}
