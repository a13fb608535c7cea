mod ci;
mod content;
mod digest;
mod escaping;
mod runs;
