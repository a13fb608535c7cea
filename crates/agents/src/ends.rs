//! The start and the end of a text of any length.

use std::collections::VecDeque;

pub(crate) struct Ends {
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    dropped: usize,
}

impl Ends {
    pub fn new(max_bytes: usize) -> Self {
        Self { half: max_bytes / 2, head: Vec::new(), tail: VecDeque::new(), dropped: 0 }
    }

    pub fn push(&mut self, text: &str) {
        let (head, rest) = text.as_bytes().split_at(text.len().min(self.half - self.head.len()));
        self.head.extend(head);
        self.tail.extend(rest);
        let excess = self.tail.len().saturating_sub(self.half);
        self.tail.drain(..excess);
        self.dropped += excess;
    }

    pub fn into_text(mut self) -> String {
        let mut tail = Vec::from(self.tail);
        if self.dropped > 0 {
            // A cut through a word could leave part of a secret, which no mask would match.
            let broken = |bytes: &mut dyn Iterator<Item = &u8>| {
                bytes.take(256).position(u8::is_ascii_whitespace).unwrap_or(0)
            };
            let (before, after) = (broken(&mut self.head.iter().rev()), broken(&mut tail.iter()));
            self.head.truncate(self.head.len() - before);
            tail.drain(..after);
            self.head.extend(format!("\n[… {} bytes left out …]\n", self.dropped + before + after).bytes());
        }
        self.head.extend(tail);
        vouchsafe_core::encoding::decode(&self.head).text.into_owned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_short_text_is_whole_and_a_long_one_keeps_both_ends() {
        let kept = |pieces: &[&str]| {
            let mut ends = Ends::new(21);
            pieces.iter().for_each(|piece| ends.push(piece));
            ends.into_text()
        };
        assert_eq!(kept(&["aäöüß", "éè"]), "aäöüßéè");
        assert_eq!(
            kept(&["first ", &"filler ".repeat(100), "last"]),
            "first \n[… 699 bytes left out …]\n last"
        );
    }
}
