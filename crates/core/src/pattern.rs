//! Compiles the regular expressions that are written in the source.

/// Compiles a regular expression once. The crate that uses it must depend on `regex`.
#[macro_export]
macro_rules! pattern {
    ($text:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($text).expect("a valid pattern"));
        &*PATTERN
    }};
}
