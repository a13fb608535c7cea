//! What the syntax tree says about tests and product code, in any language that [`crate::languages`] describes.

pub mod embedded;
mod facts;
#[cfg(test)]
mod frameworks_tests;
pub mod gaming;
pub mod hardcoding;
pub mod marks;
pub mod plain;
mod restatement;
pub mod shape;
pub mod suite;
pub mod test_code;
#[cfg(test)]
mod tests;
pub mod tokens;
pub mod units;
