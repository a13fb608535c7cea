//! The one reader of shell command lines. It finds the simple commands, and expands nothing.

use std::mem::take;

use super::cursor::Cursor;

const KEYWORDS: &[&str] = &[
    "!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done", "for", "case", "esac",
];
/// Substitutions that are nested deeper than this are read as plain text.
const MAX_DEPTH: usize = 16;

/// One simple command, with its quotes removed. Variables and substitutions stay as they were written.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Call {
    /// The reserved words before it, such as `if` or `!`, and `(` where a subshell opens.
    pub keywords: Vec<String>,
    /// The `NAME=value` words before the program.
    pub assignments: Vec<String>,
    /// The program and its arguments, without redirections. It is empty for a line such as `A=1` or `fi`.
    pub words: Vec<String>,
    /// The files that `<`, `>` and the like name.
    pub redirections: Vec<String>,
    pub then: Then,
    /// It is inside `$(…)`, `<(…)` or backticks, so another command reads its output.
    pub is_substituted: bool,
    /// A `)` follows it, so `then` joins the whole subshell to the next command.
    pub closes_subshell: bool,
    /// The offset of its first word that is no keyword, in a script whose lines end in a line feed alone.
    pub start: usize,
    /// The offset after its last word.
    pub end: usize,
}

/// What joins a command to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Then {
    /// `;`, a new line, or the end.
    #[default]
    Next,
    And,
    Or,
    Pipe,
    Background,
}

impl Call {
    pub fn program(&self) -> Option<&str> {
        self.words.first().map(String::as_str)
    }
}

/// The simple commands of a line or a script, in the order in which they start. Any text can be read.
pub fn calls(script: &str) -> Vec<Call> {
    read(script, 0)
}

/// Whether a word has the form `NAME=value`.
pub fn is_assignment(word: &str) -> bool {
    word.split_once('=').is_some_and(|(name, _)| {
        name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    })
}

fn read(script: &str, depth: usize) -> Vec<Call> {
    let script = script.replace("\r\n", "\n");
    let mut reader = Reader {
        chars: Cursor(&script),
        depth,
        calls: Vec::new(),
        call: Call::default(),
        word: None,
        target: Target::Argument,
        documents: Vec::new(),
        start: 0,
        end: 0,
    };
    while let Some(c) = reader.chars.next() {
        if reader.word.is_none() && reader.call.words.is_empty() && reader.call.assignments.is_empty() {
            reader.start = script.len() - reader.chars.0.len() - c.len_utf8();
        }
        reader.step(c);
        if reader.word.is_some() && !reader.call.closes_subshell {
            reader.end = script.len() - reader.chars.0.len();
        }
    }
    reader.end_call(Then::Next);
    reader.calls
}

/// What the next word is.
#[derive(Clone, Copy, Default)]
enum Target {
    #[default]
    Argument,
    File,
    /// A file descriptor or a here-string.
    Ignored,
    /// The line that ends a here-document.
    Delimiter,
}

struct Reader<'a> {
    chars: Cursor<'a>,
    depth: usize,
    calls: Vec<Call>,
    call: Call,
    /// It is `Some` from a word's first character or quote, so that `''` is a word.
    word: Option<String>,
    target: Target,
    /// The delimiters of the here-documents that start on the next line.
    documents: Vec<String>,
    start: usize,
    end: usize,
}

impl Reader<'_> {
    fn step(&mut self, c: char) {
        match c {
            ' ' | '\t' => self.end_word(),
            '\n' => {
                self.end_call(Then::Next);
                self.skip_documents();
            }
            ';' => self.end_call(Then::Next),
            '#' if self.word.is_none() => while self.chars.next_if(|c| *c != '\n').is_some() {},
            '&' if self.eat('&') => self.end_call(Then::And),
            '&' if self.eat('>') => self.redirect('>'),
            '&' => self.end_call(Then::Background),
            '|' if self.eat('|') => self.end_call(Then::Or),
            '|' => {
                self.eat('&');
                self.end_call(Then::Pipe);
            }
            '(' => {
                self.end_word();
                // In `name() {`, the name is defined and not called.
                if self.eat(')') {
                    self.call.words.clear();
                }
                self.call.keywords.push("(".into());
            }
            ')' => {
                self.end_word();
                self.call.closes_subshell = !self.call.words.is_empty();
                // What follows the parenthesis joins the command before it, except after a pattern of `case`.
                while self.eat(' ') {}
                if self.chars.peek().is_some_and(|c| !"&|;)<>0123456789".contains(c)) {
                    self.end_call(Then::Next);
                }
            }
            '<' | '>' if self.eat('(') => self.substitution(&format!("{c}("), ')'),
            '<' | '>' => self.redirect(c),
            '\'' => {
                let quoted: String = self.chars.by_ref().take_while(|c| *c != '\'').collect();
                self.word().push_str(&quoted);
            }
            '"' => self.double_quotes(),
            '$' if self.eat('\'') => self.escaping_quotes(),
            '\\' => match self.chars.next() {
                Some('\n') | None => {}
                Some(escaped) => self.word().push(escaped),
            },
            _ => self.expansion_or_text(c),
        }
    }

    fn double_quotes(&mut self) {
        self.word();
        while let Some(c) = self.chars.next().filter(|c| *c != '"') {
            if c != '\\' {
                self.expansion_or_text(c);
            } else if !self.eat('\n') {
                let escaped = self.chars.next_if(|c| "\"\\$`".contains(*c));
                self.word().push(escaped.unwrap_or('\\'));
            }
        }
    }

    /// In `$'…'`, a backslash can escape the quote.
    fn escaping_quotes(&mut self) {
        self.word();
        while let Some(c) = self.chars.next().filter(|c| *c != '\'') {
            let escaped = self.chars.next_if(|next| c == '\\' && "\\'".contains(*next));
            self.word().push(escaped.unwrap_or(c));
        }
    }

    fn expansion_or_text(&mut self, c: char) {
        match c {
            '`' => self.substitution("`", '`'),
            '$' if self.eat('(') => self.substitution("$(", ')'),
            '$' if self.eat('{') => {
                let inner = self.until_closed('}');
                self.word().push_str(&format!("${{{inner}}}"));
            }
            _ => self.word().push(c),
        }
    }

    fn substitution(&mut self, open: &str, close: char) {
        let inner = self.until_closed(close);
        let is_arithmetic = inner.starts_with('(') && inner.ends_with(')');
        if self.depth < MAX_DEPTH && !is_arithmetic {
            self.calls.extend(read(&inner, self.depth + 1));
        }
        self.word().push_str(&format!("{open}{inner}{close}"));
    }

    /// The text up to the `close` that is not quoted, escaped or inside other parentheses.
    fn until_closed(&mut self, close: char) -> String {
        let (mut text, mut open, mut quote) = (String::new(), 0_usize, None);
        while let Some(c) = self.chars.next() {
            match (c, quote) {
                _ if c == close && open == 0 && quote.is_none() => break,
                ('\\', None | Some('"')) => {
                    text.push(c);
                    text.extend(self.chars.next());
                    continue;
                }
                ('\'' | '"', None) => quote = Some(c),
                _ if quote == Some(c) => quote = None,
                ('(', None) => open += 1,
                (')', None) => open = open.saturating_sub(1),
                _ => {}
            }
            text.push(c);
        }
        text
    }

    fn redirect(&mut self, sign: char) {
        self.word.take_if(|word| !word.is_empty() && word.chars().all(|c| c.is_ascii_digit()));
        self.end_word();
        let is_doubled = self.eat(sign);
        self.target = if self.eat('&') || is_doubled && self.eat('<') {
            Target::Ignored
        } else if is_doubled && sign == '<' {
            self.eat('-');
            Target::Delimiter
        } else {
            self.eat('|');
            Target::File
        };
    }

    fn skip_documents(&mut self) {
        for delimiter in take(&mut self.documents) {
            while self.chars.peek().is_some() {
                let line: String = self.chars.by_ref().take_while(|c| *c != '\n').collect();
                if line.trim() == delimiter {
                    break;
                }
            }
        }
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.chars.next_if(|c| *c == wanted).is_some()
    }

    fn word(&mut self) -> &mut String {
        self.word.get_or_insert_default()
    }

    fn end_word(&mut self) {
        let Some(word) = self.word.take() else { return };
        let call = &mut self.call;
        // The words after `for` and `case` are no command.
        let is_heading = call.keywords.last().is_some_and(|last| last == "for" || last == "case");
        match take(&mut self.target) {
            Target::File => call.redirections.push(word),
            Target::Delimiter => self.documents.push(word),
            Target::Ignored => {}
            Target::Argument if is_heading => {}
            Target::Argument if !call.words.is_empty() => call.words.push(word),
            Target::Argument if KEYWORDS.contains(&word.as_str()) => call.keywords.push(word),
            Target::Argument if is_assignment(&word) => call.assignments.push(word),
            Target::Argument => call.words.push(word),
        }
    }

    fn end_call(&mut self, then: Then) {
        self.end_word();
        self.target = Target::Argument;
        let call = take(&mut self.call);
        if call != Call::default() {
            let (start, end) = (self.start, self.end);
            self.calls.push(Call { then, is_substituted: self.depth > 0, start, end, ..call });
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn shown(script: &str) -> String {
        let calls = calls(script).into_iter().filter(|call| !call.words.is_empty());
        let show = |call: Call| {
            format!("{}[{}]{:?}", if call.is_substituted { "$" } else { "" }, call.words.join(","), call.then)
        };
        calls.map(show).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn commands_are_found_as_a_shell_finds_them() {
        for (script, expected) in [
            ("CI=1 a 'b; c'&&d|e||f &", "[a,b; c]And [d]Pipe [e]Or [f]Background"),
            ("a >out 2>&1 <in b # c\r\nd \\\r\n e", "[a,b]Next [d,e]Next"),
            ("test \"$(a \"b)\")\" = `c`", "$[a,b)]Next $[c]Next [test,$(a \"b)\"),=,`c`]Next"),
            ("if ! a; then b; fi; for x in 1 2; do c ${x:-1 2}; done", "[a]Next [b]Next [c,${x:-1 2}]Next"),
            ("(cd a && b) | c", "[cd,a]And [b]Pipe [c]Next"),
            ("cat <<'END' | a\nit's b\nEND\nc $((1+2)) ''", "[cat]Pipe [a]Next [c,$((1+2)),]Next"),
            ("f() { a; }; f", "[a]Next [f]Next"),
            ("diff <(a) b", "$[a]Next [diff,<(a),b]Next"),
            ("case $1 in x) a;; esac", "[a]Next"),
        ] {
            assert_eq!(shown(script), expected, "{script}");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn quoted_words_come_back_whatever_follows(words in prop::collection::vec("[ -~é\n]{0,8}", 0..5), rest in "[ -~\n]{0,40}") {
            let quoted: Vec<_> = words.iter().map(|word| format!("'{}'", word.replace('\'', r"'\''"))).collect();
            let found = calls(&format!("run {}; {rest}", quoted.join(" ")));
            prop_assert_eq!(&found[0].words[1..], &words[..]);
        }
    }
}
