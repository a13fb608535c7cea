//! Secrets stay out of all that is stored and shown, and masking harms nothing. Every value here is made up.

mod finding;
mod grants;
mod masking;

const KEY: &str = "q7Zr2LmW9xB5vNc4Tk";
