mod content;
mod escaping;
mod runs;
