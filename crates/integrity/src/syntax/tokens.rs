//! Code as a tree of tokens, without what formatting, a move or a change of calling convention alters.

use crate::languages::{Arguments, MAX_DEPTH, Node, Source, Tag, Words};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Token {
    Word(String),
    Literal(String),
    Sign(String),
    /// An opening bracket, and the comma-separated items up to its partner.
    Group(char, Vec<Vec<Token>>),
}

impl Token {
    /// Whether it is a list of nothing but literals.
    pub fn is_list(&self) -> bool {
        matches!(self, Self::Group('[', items) if items.iter().all(|item| matches!(item[..], [Self::Literal(_)])))
    }

    /// Whether it is a subscript with a range in it.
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
    pub fn of(tokens: &'a [Token], words: &Words) -> Self {
        let mut values = Self::default();
        values.add(tokens, words);
        values
    }

    pub fn add(&mut self, tokens: &'a [Token], words: &Words) {
        for (at, token) in tokens.iter().enumerate() {
            let before = at.checked_sub(1).map(|before| &tokens[before]);
            let takes_input = match (before, token) {
                (Some(Token::Word(name)), Token::Group('(' | '[', _)) => {
                    !words.is_checker(name) && !words.frames.matches(name)
                }
                (Some(Token::Word(_)), Token::Group('{', _)) => {
                    matches!(tokens.get(at + 1), Some(Token::Sign(sign)) if sign == ".")
                }
                (Some(Token::Group(..)), Token::Group('[', items)) => items.len() == 1,
                _ => false,
            };
            match token {
                _ if takes_input => self.given.extend(literals(std::slice::from_ref(token))),
                Token::Group(_, items) => items.iter().for_each(|item| self.add(item, words)),
                Token::Literal(value) => self.stated.push(value),
                Token::Word(_) | Token::Sign(_) => {}
            }
        }
    }
}

pub fn tokens(source: &Source, node: &Node) -> Vec<Token> {
    let mut flat = Vec::new();
    flatten(node, source.words(), &mut flat);
    simplify(source, group(flat))
}

fn flatten(node: &Node, words: &Words, out: &mut Vec<Token>) {
    if node.is_prose() || node.has(Tag::Import) || node.has(Tag::Ignored) || node.is_skip() {
        return;
    }
    let text = node.text().trim();
    if let Some(value) = node.literal() {
        out.push(Token::Literal(value));
    } else if node.has(Tag::Parenthesized) {
        node.parts().for_each(|part| flatten(part, words, out));
    } else if node.has(Tag::Array) {
        flatten_list(node, ["[", "]"], words, out);
    } else if node.has(Tag::Arguments) && node.children.first().is_some_and(|first| first.text() != "(") {
        flatten_list(node, ["(", ")"], words, out);
    } else if !node.children.is_empty() && !node.has(Tag::Variable) {
        node.children.iter().for_each(|child| flatten(child, words, out));
    } else if !text.is_empty() && !words.noise.matches(text) {
        let is_word = text.starts_with(|c: char| c.is_alphabetic() || c == '_' || c == '$');
        out.push(if is_word { Token::Word(text.to_owned()) } else { Token::Sign(text.to_owned()) });
    }
}

/// Puts the parts of `node` in brackets that it is not written with.
fn flatten_list(node: &Node, [open, close]: [&str; 2], words: &Words, out: &mut Vec<Token>) {
    out.push(Token::Sign(open.to_owned()));
    for part in node.parts() {
        flatten(part, words, out);
        out.push(Token::Sign(",".to_owned()));
    }
    out.push(Token::Sign(close.to_owned()));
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

/// Drops module paths, adapters, messages and signs that mean nothing, and joins a minus to its number.
fn simplify(source: &Source, raw: Vec<Token>) -> Vec<Token> {
    use Token::{Group, Literal, Sign, Word};
    let words = source.words();
    let is_sign = |token: Option<&Token>, sign: &str| matches!(token, Some(Sign(it)) if it == sign);
    let is_operand = |token: Option<&Token>| matches!(token, Some(Word(_) | Literal(_) | Group(..)));
    let mut out: Vec<Token> = Vec::with_capacity(raw.len());
    let mut rest = raw.into_iter().peekable();
    let mut in_path = false;
    while let Some(token) = rest.next() {
        let follows_dot = is_sign(out.last(), ".");
        let follows_keyword = matches!(out.last(), Some(Word(word)) if word == "if" || word == "return");
        let was_in_path = std::mem::take(&mut in_path);
        // A dot also follows a variable, so there only an imported name can be a module.
        let is_module = |word: &String| {
            !word.starts_with(char::is_uppercase)
                && !words.is_checker(word)
                && (words.module_sign != "."
                    || !follows_dot && (was_in_path || source.imported.contains(word)))
        };
        match token {
            Word(word) if follows_dot && words.adapters.matches(&word) => {
                out.pop();
                rest.next_if(|next| matches!(next, Group('(', _)));
            }
            Word(word) if is_sign(rest.peek(), words.module_sign) && is_module(&word) => {
                rest.next();
                in_path = true;
            }
            Sign(sign) if is_operand(out.last()) && !follows_keyword && words.noise_after.matches(&sign) => {}
            Sign(sign) if !is_operand(out.last()) && words.noise_before.matches(&sign) => {}
            Literal(value) if is_sign(out.last(), "-") && !is_operand(out.iter().nth_back(1)) => {
                out.pop();
                out.push(Literal(format!("-{value}")));
            }
            Group(bracket, mut items) => {
                if let (Some(Word(callee)), '(') = (out.last(), bracket) {
                    drop_wording(source.language.arguments_of(callee, &source.imported), &mut items);
                }
                out.push(Group(bracket, items.into_iter().map(|item| simplify(source, item)).collect()));
            }
            token => out.push(token),
        }
    }
    out
}

/// Drops the arguments that are messages, titles or module paths.
fn drop_wording(meaning: Arguments, arguments: &mut Vec<Vec<Token>>) {
    let text_at = |at: usize| match arguments.get(at).map(Vec::as_slice) {
        Some([Token::Literal(value)]) => value.strip_prefix('"').map(str::to_owned),
        _ => None,
    };
    match meaning {
        Arguments::MessageAt(at) if text_at(at).is_some() => arguments.truncate(at),
        Arguments::MessageBefore(values) if text_at(0).is_some() && arguments.len() > values => {
            _ = arguments.remove(0)
        }
        Arguments::TitleFirst | Arguments::NameFirst if text_at(0).is_some() => _ = arguments.remove(0),
        Arguments::MemberSecond => {
            if let Some(name) = text_at(1) {
                arguments[1] = vec![Token::Word(name.trim_start_matches(':').to_owned())];
            }
        }
        _ => {}
    }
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

/// Whether `whole` has each of `part`, in any order and at least as often.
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

/// What a change of interface allows in a test.
pub struct InterfaceChange<'a> {
    pub words: &'a Words,
    pub is_rename: &'a dyn Fn(&str, &str) -> bool,
}

impl InterfaceChange<'_> {
    /// Whether `new` is `old` with other names, and with more arguments or fields.
    pub fn explains(&self, old: &[Token], new: &[Token]) -> bool {
        old.len() == new.len()
            && old.iter().zip(new).enumerate().all(|(at, pair)| match pair {
                (Token::Word(old), Token::Word(new)) => old == new || (self.is_rename)(old, new),
                (Token::Group(bracket, old_items), Token::Group(other, new_items)) if bracket == other => {
                    let may_grow = self.may_grow(&new[..at], *bracket);
                    let fits = |old: &[Token], new: &[Token]| {
                        self.explains(old, new) || may_grow && self.is_option_of(old, new)
                    };
                    let mut rest = new_items.iter();
                    (may_grow || old_items.len() == new_items.len())
                        && old_items.iter().all(|old| rest.any(|new| fits(old, new)))
                }
                (old, new) => old == new,
            })
    }

    /// Whether the brackets after `before` may gain items: those of a call to the product, or of one of its types.
    fn may_grow(&self, before: &[Token], bracket: char) -> bool {
        let Some(Token::Word(name)) = before.last() else { return false };
        let known = self.words;
        // Another argument makes "raises" stricter, and "does not raise" looser.
        let is_negated = || name.contains("Not") || words(before).any(|word| known.weakeners.matches(word));
        match bracket {
            _ if known.logic.matches(name) => false,
            '(' => !known.is_checker(name) || known.raises.matches(name) && !is_negated(),
            '{' => name.starts_with(char::is_alphabetic) && !known.incidental.matches(name),
            _ => false,
        }
    }

    /// Whether an argument gained a keyword, or an object of options gained a key.
    fn is_option_of(&self, old: &[Token], new: &[Token]) -> bool {
        match (old, new) {
            ([Token::Group('{', old)], [Token::Group('{', new)]) => {
                new.len() > old.len() && old.iter().all(|old| new.contains(old))
            }
            (_, [Token::Word(_), Token::Sign(sign), value @ ..]) if sign == "=" || sign == ":" => {
                self.explains(old, value)
            }
            _ => false,
        }
    }
}
