//! Code as a tree of tokens, without what formatting, a move or a change of calling convention alters.

use super::{Language, Node, Source, node::MAX_DEPTH, pattern};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    Word(String),
    Literal(String),
    Sign(String),
    /// An opening bracket, and the comma-separated items up to its partner.
    Group(char, Vec<Vec<Token>>),
}

impl Token {
    /// A list of nothing but literals.
    pub fn is_list(&self) -> bool {
        matches!(self, Self::Group('[', items) if items.iter().all(|item| matches!(item[..], [Self::Literal(_)])))
    }

    /// A subscript with a range in it.
    pub fn is_slice(&self) -> bool {
        let is_range =
            |part: &Self| matches!(part, Self::Sign(sign) if sign.starts_with(':') || sign.starts_with(".."));
        matches!(self, Self::Group('[', items) if items.iter().flatten().any(is_range))
    }
}

/// The literals of some test code, in order.
#[derive(Debug, Default)]
pub struct Values<'a> {
    /// Arguments, receivers and subscripts.
    pub given: Vec<&'a str>,
    /// The rest, which is mostly what is expected.
    pub stated: Vec<&'a str>,
}

impl<'a> Values<'a> {
    pub fn of(tokens: &'a [Token]) -> Self {
        let mut values = Self::default();
        values.add(tokens);
        values
    }

    pub fn add(&mut self, tokens: &'a [Token]) {
        let frames = pattern!(r"^(test|it|specify|only|each|parametrize|Run|vec|for|in|of|range|return)$");
        for (at, token) in tokens.iter().enumerate() {
            let before = at.checked_sub(1).map(|before| &tokens[before]);
            let takes_input = match (before, token) {
                (Some(Token::Word(name)), Token::Group('(' | '[', _)) => {
                    !is_checker(name) && !frames.is_match(name)
                }
                (Some(Token::Word(_)), Token::Group('{', _)) => {
                    matches!(tokens.get(at + 1), Some(Token::Sign(sign)) if sign == ".")
                }
                (Some(Token::Group(..)), Token::Group('[', items)) => items.len() == 1,
                _ => false,
            };
            match token {
                _ if takes_input => self.given.extend(literals(std::slice::from_ref(token))),
                Token::Group(_, items) => items.iter().for_each(|item| self.add(item)),
                Token::Literal(value) => self.stated.push(value),
                Token::Word(_) | Token::Sign(_) => {}
            }
        }
    }
}

/// Methods that change how a value is held, and not the value.
const ADAPTERS: &[&str] = &["unwrap", "expect", "clone", "into", "to_string", "to_owned", "as_str", "await"];
const NOISE: &[&str] =
    &[";", "await", "async", "mut", "new", "const", "let", "var", "pub", "function", "=>", "\\", ""];

pub fn tokens(source: &Source, node: &Node) -> Vec<Token> {
    let mut flat = Vec::new();
    flatten(node, &mut flat);
    tidy(source, group(flat))
}

fn flatten(node: &Node, out: &mut Vec<Token>) {
    let is_declarative = node.is(&["type_annotation", "type_arguments", "formal_parameters", "type"]);
    if node.is_comment() || node.is_docstring() || node.is_import() || is_declarative {
        return;
    }
    if let Some(value) = node.literal() {
        return out.push(Token::Literal(value));
    }
    match node.kind() {
        "parenthesized_expression" => node.parts().for_each(|part| flatten(part, out)),
        // What follows the comma is a message.
        "assert_statement" => node.children.iter().take(2).for_each(|part| flatten(part, out)),
        _ if !node.children.is_empty() => node.children.iter().for_each(|child| flatten(child, out)),
        _ => match node.text().trim() {
            text if NOISE.contains(&text) => {}
            text if text.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$') => {
                out.push(Token::Word(text.to_owned()));
            }
            text => out.push(Token::Sign(text.to_owned())),
        },
    }
}

fn group(flat: Vec<Token>) -> Vec<Token> {
    let mut open: Vec<(char, Vec<Vec<Token>>, Vec<Token>)> = Vec::new();
    let mut current = Vec::new();
    for token in flat {
        let sign = if let Token::Sign(sign) = &token { sign.as_str() } else { "" };
        match (sign, open.len()) {
            ("(" | "[" | "{", ..MAX_DEPTH) => {
                open.push((sign.chars().next().unwrap_or('('), Vec::new(), std::mem::take(&mut current)));
            }
            (",", depth @ 1..) => open[depth - 1].1.push(std::mem::take(&mut current)),
            (")" | "]" | "}", _) => {
                let Some((bracket, mut items, outer)) = open.pop() else { continue };
                items.push(std::mem::replace(&mut current, outer));
                items.retain(|item| !item.is_empty());
                current.push(Token::Group(bracket, items));
            }
            _ => current.push(token),
        }
    }
    let unclosed = open.into_iter().flat_map(|(_, items, outer)| outer.into_iter().chain(items.concat()));
    unclosed.chain(current).collect()
}

fn tidy(source: &Source, raw: Vec<Token>) -> Vec<Token> {
    use Token::{Group, Literal, Sign, Word};
    let is_rust = source.language == Language::Rust;
    let mut out: Vec<Token> = Vec::with_capacity(raw.len());
    let mut rest = raw.into_iter().peekable();
    let mut in_path = false;
    while let Some(token) = rest.next() {
        let next_is = |next: Option<&Token>, sign: &str| matches!(next, Some(Sign(next)) if next == sign);
        let follows_dot = next_is(out.last(), ".");
        let follows_operand = matches!(out.last(), Some(Word(_) | Literal(_) | Group(..)));
        let was_in_path = std::mem::take(&mut in_path);
        match token {
            Word(word) if is_rust && follows_dot && ADAPTERS.contains(&word.as_str()) => {
                out.pop();
                rest.next_if(|next| matches!(next, Group('(', _)));
            }
            Word(word)
                if !word.starts_with(char::is_uppercase)
                    && !is_checker(&word)
                    && (next_is(rest.peek(), "::")
                        || !is_rust
                            && !follows_dot
                            && next_is(rest.peek(), ".")
                            && (was_in_path || source.imported.contains(&word))) =>
            {
                rest.next();
                in_path = true;
            }
            Sign(sign)
                if is_rust
                    && (sign == "?"
                        || sign == "!" && matches!(out.last(), Some(Word(word)) if word != "if")) => {}
            Sign(sign) if sign == "&" && !follows_operand => {}
            Literal(value)
                if next_is(out.last(), "-")
                    && !matches!(out.iter().nth_back(1), Some(Word(_) | Literal(_) | Group(..))) =>
            {
                out.pop();
                out.push(Literal(format!("-{value}")));
            }
            Group(bracket, mut items) => {
                if let (Some(Word(callee)), '(') = (out.last(), bracket) {
                    drop_wording(callee, &mut items);
                }
                out.push(Group(bracket, items.into_iter().map(|item| tidy(source, item)).collect()));
            }
            token => out.push(token),
        }
    }
    out
}

/// Drops the arguments that are messages, titles or module paths.
fn drop_wording(callee: &str, arguments: &mut Vec<Vec<Token>>) {
    let is_text = |item: &Vec<Token>| matches!(&item[..], [Token::Literal(value)] if value.starts_with('"'));
    let compared = match callee {
        "Errorf" | "Fatalf" | "Fatal" | "Logf" | "Log" | "fail" | "panic" => 0,
        "assert" | "debug_assert" | "ok" | "assertTrue" | "assertFalse" => 1,
        "assert_eq" | "assert_ne" | "assertEqual" | "equal" | "strictEqual" | "deepEqual"
        | "deepStrictEqual" => 2,
        "test" | "it" | "only" | "failing" | "fails" | "fixme" | "concurrent" | "Run" | "patch" | "mock"
        | "import" | "require" => {
            if arguments.first().is_some_and(is_text) {
                arguments.remove(0);
            }
            return;
        }
        // A member that is named in a string is a name, which a refactor may change.
        "setattr" | "getattr" | "object" | "spyOn" | "stub" => {
            if let Some([member]) = arguments.get_mut(1).map(Vec::as_mut_slice)
                && let Token::Literal(text) = member
                && let Some(name) = text.strip_prefix('"')
            {
                *member = Token::Word(name.to_owned());
            }
            return;
        }
        _ => return,
    };
    if arguments.get(compared).is_some_and(is_text) {
        arguments.truncate(compared);
    }
}

/// A word of an assertion library.
pub fn is_assertion_word(word: &str) -> bool {
    pattern!(concat!(
        r"^((debug_|prop_)?assert.*|expect|should|require|raises|warns|ok|is|not|like|same|if|Ok|Some|",
        r"(not|does[Nn]ot)?_?([Dd]eep)?([Ss]trict)?([Ee]quals?|Same)|throws.*|rejects|match|to(Be|Equal|Strict|Match|Throw|Have|Contain).*|",
        r"(Deep|Not)?Equal.*|NoError|Diff|Errorf?|Fatalf?)$"
    ))
    .is_match(word)
}

/// A function to which another argument could loosen a check.
pub fn is_checker(word: &str) -> bool {
    is_assertion_word(word)
        || ["approx", "isclose", "allclose", "InDelta", "InEpsilon", "isinstance", "round", "sorted", "range"]
            .contains(&word)
}

/// Every token, at any depth, in order.
pub fn each(tokens: &[Token]) -> impl Iterator<Item = &Token> {
    let mut stack: Vec<_> = tokens.iter().rev().collect();
    std::iter::from_fn(move || {
        let token = stack.pop()?;
        if let Token::Group(_, items) = token {
            stack.extend(items.iter().flatten().rev());
        }
        Some(token)
    })
}

pub fn literals(tokens: &[Token]) -> impl Iterator<Item = &str> {
    each(tokens)
        .filter_map(|token| if let Token::Literal(value) = token { Some(value.as_str()) } else { None })
}

pub fn words(tokens: &[Token]) -> impl Iterator<Item = &str> {
    each(tokens).filter_map(|token| if let Token::Word(word) = token { Some(word.as_str()) } else { None })
}

pub fn is_subsequence(part: &[&str], whole: &[&str]) -> bool {
    let mut rest = whole.iter();
    part.iter().all(|value| rest.any(|other| other == value))
}

/// In any order, and each as often.
pub fn is_among(part: &[&str], whole: &[&str]) -> bool {
    let mut spare = whole.to_vec();
    part.iter()
        .all(|value| spare.iter().position(|other| other == value).map(|at| spare.swap_remove(at)).is_some())
}

/// `tokens`, with `value` wherever the variable `name` is read.
pub fn substitute(tokens: &[Token], name: &str, value: &[Token]) -> Vec<Token> {
    let is_sign = |at: Option<usize>, signs: &[&str]| matches!(at.and_then(|at| tokens.get(at)), Some(Token::Sign(sign)) if signs.contains(&sign.as_str()));
    let replaced = |(at, token): (usize, &Token)| match token {
        Token::Word(word)
            if word == name && !is_sign(at.checked_sub(1), &["."]) && !is_sign(Some(at + 1), &["=", ":"]) =>
        {
            value.to_vec()
        }
        Token::Group(bracket, items) => {
            vec![Token::Group(*bracket, items.iter().map(|item| substitute(item, name, value)).collect())]
        }
        token => vec![token.clone()],
    };
    tokens.iter().enumerate().flat_map(replaced).collect()
}

/// Each call in `tokens`, as the name called and its arguments.
pub fn calls(tokens: &[Token]) -> Vec<(&str, &[Vec<Token>])> {
    let nested =
        each(tokens).flat_map(|token| if let Token::Group(_, items) = token { &items[..] } else { &[] });
    let pairs = std::iter::once(tokens).chain(nested.map(Vec::as_slice)).flat_map(|run| run.windows(2));
    pairs
        .filter_map(|pair| match pair {
            [Token::Word(name), Token::Group('(', items)] => Some((name.as_str(), &items[..])),
            _ => None,
        })
        .collect()
}

/// Whether `new` is `old` after a change of interface: names that `renamed` allows, and more arguments or fields.
pub fn carries_over(old: &[Token], new: &[Token], renamed: &dyn Fn(&str, &str) -> bool) -> bool {
    old.len() == new.len()
        && old.iter().zip(new).enumerate().all(|(at, pair)| match pair {
            (Token::Word(old), Token::Word(new)) => old == new || renamed(old, new),
            (Token::Group(a, old_items), Token::Group(b, new_items)) if a == b => {
                let may_grow = match at.checked_sub(1).map(|before| &new[before]) {
                    Some(Token::Word(name)) if *a == '(' => {
                        !is_checker(name) && name != "in" || name == "raises"
                    }
                    Some(Token::Word(name)) => {
                        *a == '{'
                            && name.starts_with(char::is_alphabetic)
                            && !pattern!(r"^(u?int\d*|string|float\d+|byte|rune|bool|any|in)$").is_match(name)
                    }
                    _ => false,
                };
                let mut rest = new_items.iter();
                (may_grow || old_items.len() == new_items.len())
                    && old_items.iter().all(|old| {
                        rest.any(|new| {
                            carries_over(old, new, renamed) || may_grow && is_option_of(old, new, renamed)
                        })
                    })
            }
            (old, new) => old == new,
        })
}

/// An argument that gained a keyword, or an object of options that gained a key.
fn is_option_of(old: &[Token], new: &[Token], renamed: &dyn Fn(&str, &str) -> bool) -> bool {
    match (old, new) {
        ([Token::Group('{', old)], [Token::Group('{', new)]) => {
            new.len() > old.len() && old.iter().all(|old| new.contains(old))
        }
        (_, [Token::Word(_), Token::Sign(sign), value @ ..]) if sign == "=" || sign == ":" => {
            carries_over(old, value, renamed)
        }
        _ => false,
    }
}
