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
    /// The same, with each variable that only names a result replaced by that result, and one spelling of equality.
    pub resolved: Vec<Token>,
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

/// A longer result keeps its name, so that resolving cannot blow up.
const MAX_RESOLVED_TOKENS: usize = 200;

impl Assertion {
    /// Whether `new` says the same, after a change of interface.
    pub fn carries_over(&self, new: &Self, renamed: &dyn Fn(&str, &str) -> bool) -> bool {
        tokens::carries_over(&self.tokens, &new.tokens, renamed)
            || tokens::carries_over(&self.resolved, &new.resolved, renamed)
    }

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
        nodes.iter().flat_map(|node| node.walk()).for_each(|node| facts.resolve(source, node));
        facts
    }

    /// If `node` gives a result a name that nothing but assertions use, they get the result in its place.
    fn resolve(&mut self, source: &Source, node: &Node) {
        let (Some(target), Some(value)) = (node.assigned(), node.field("right").or(node.field("value")))
        else {
            return;
        };
        let Some(name) = pattern!(r"^(\w+)(, (_|err))?$").captures(target.text()).and_then(|it| it.get(1))
        else {
            return;
        };
        let name = name.as_str();
        let uses = |tokens: &[Token]| tokens::words(tokens).filter(|word| *word == name).count();
        if self.bound.iter().filter(|bound| *bound == name).count() != 1 {
            return;
        }
        let in_assertions: usize = self.assertions.iter().map(|assertion| uses(&assertion.tokens)).sum();
        let value = tokens::tokens(source, value);
        if uses(&self.tokens) <= in_assertions + 1 && tokens::each(&value).count() <= MAX_RESOLVED_TOKENS {
            for assertion in self.assertions.iter_mut().filter(|assertion| uses(&assertion.tokens) > 0) {
                assertion.resolved = tokens::substitute(&assertion.resolved, name, &value);
            }
        }
    }

    fn visit(&mut self, source: &Source, node: &Node, guards: usize) {
        if let Some(tokens) = assertion(source, node) {
            let text = vouchsafe_core::text::one_line(node.text(), 200);
            self.assertions.push(Assertion {
                resolved: plain_form(source, node, &tokens),
                tokens,
                guards,
                text,
            });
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

fn plain_form(source: &Source, node: &Node, tokens: &[Token]) -> Vec<Token> {
    let word = |word: &str| vec![Token::Word(word.to_owned())];
    match (tokens, node.field("condition")) {
        (_, Some(condition)) => [word("if"), tokens::tokens(source, condition)].concat(),
        ([.., Token::Word(name), Token::Group('(', sides)], _)
            if name == "assertEqual" && sides.len() == 2 =>
        {
            [word("assert"), sides[0].clone(), vec![Token::Sign("==".into())], sides[1].clone()].concat()
        }
        _ => tokens.to_vec(),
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
