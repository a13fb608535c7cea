//! `include_dir!` does not notice a new file on its own.

fn main() {
    for folder in ["config", "prompts", "rubrics", "templates"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
