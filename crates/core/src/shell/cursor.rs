//! Reads characters one by one and, unlike `Peekable`, can tell how far it has come.

/// The text that is still to be read.
pub struct Cursor<'a>(pub &'a str);

impl Cursor<'_> {
    pub fn peek(&self) -> Option<char> {
        self.0.chars().next()
    }

    pub fn next_if(&mut self, is_wanted: impl FnOnce(&char) -> bool) -> Option<char> {
        let next = self.peek().filter(is_wanted)?;
        self.0 = &self.0[next.len_utf8()..];
        Some(next)
    }
}

impl Iterator for Cursor<'_> {
    type Item = char;

    fn next(&mut self) -> Option<char> {
        self.next_if(|_| true)
    }
}
