//! The TAP that bats gives its formatters, in which a line `suite PATH` comes before the tests of each file.

use vouchsafe_core::inventory::{Inventory, Runner};

use super::{LineReader, relative, tap::Tap};

pub const RUNNER: Runner = Runner::new("bats");

pub struct Bats {
    root: String,
    tap: Box<Tap>,
}

impl Bats {
    pub fn new(root: &str) -> Self {
        Self { root: root.to_owned(), tap: Box::new(Tap::of(RUNNER)) }
    }
}

impl LineReader for Bats {
    fn line(&mut self, line: &str) {
        if let Some(file) = line.strip_prefix("suite ") {
            return self.tap.enter_file(relative(file, &self.root));
        }
        // With `--timing` or a time limit, a line is like `not ok 2 adds in 12ms # timeout after 1s`.
        let timing =
            vouchsafe_core::pattern!(r"^((?:not )?ok \d+ .*?)(?: in \d+ms)?(?: # timeout .*)?( # skip.*)?$");
        self.tap.line(&timing.replace(line, "$1$2").replace(&format!("{}/", self.root), ""));
    }

    fn finish(self: Box<Self>) -> Option<Inventory> {
        self.tap.finish()
    }
}
