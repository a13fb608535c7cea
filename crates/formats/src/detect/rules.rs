//! What each toolchain's rules propose for the root, or else for the folders directly under it.

use std::collections::BTreeSet;

use vouchsafe_core::{
    text::code_span,
    toolchain::{Reader, Rule, Toolchain},
};

use super::{
    effects::Effects,
    package_scripts::Package,
    project::{Folder, Project, placed},
    proposal::{Kind, Step},
    python_project,
};

/// The source of a command that the project does not name itself.
pub(super) const GUESSED: &str = "a guess";

const NOT_THE_PRODUCT: &[&str] = &[
    "docs",
    "doc",
    "examples",
    "example",
    "vendor",
    "third_party",
    "tests",
    "test",
    "fuzz",
    "scripts",
    "benches",
];

/// One toolchain's proposal for one folder.
pub(super) struct Guess {
    /// The toolchain's position.
    pub toolchain: usize,
    pub folder: String,
    pub setup: Vec<String>,
    pub steps: Vec<Step>,
    /// Its commands are scripts that the project wrote.
    pub is_stated: bool,
    pub serve: Option<String>,
}

/// With a `choice` above 0, each toolchain takes that many rules further down, where it has them.
pub(super) fn guesses(project: &Project, choice: usize, notes: &mut Vec<String>) -> Vec<Guess> {
    let mut below: BTreeSet<_> =
        project.files.iter().filter_map(|path| Some(path.split_once('/')?.0)).collect();
    below.retain(|folder| !folder.starts_with(['.', '-']) && !NOT_THE_PRODUCT.contains(folder));
    let mut ordered: Vec<_> = project.toolchains.iter().enumerate().collect();
    ordered.sort_by_key(|(_, toolchain)| toolchain.init.order.unwrap_or(u32::MAX));
    let mut guesses = Vec::new();
    for (at, toolchain) in ordered {
        let mut guess = |path| guess(project.folder(path), (at, toolchain), choice, notes);
        match guess("") {
            Some(found) => guesses.push(found),
            None => guesses.extend(below.iter().copied().filter_map(guess)),
        }
    }
    guesses
}

fn guess(
    folder: Folder,
    (at, toolchain): (usize, &Toolchain),
    choice: usize,
    notes: &mut Vec<String>,
) -> Option<Guess> {
    let fitting: Vec<_> = toolchain.init.rules.iter().filter(|rule| folder.fits(rule)).collect();
    let chosen = fitting.get(choice).or(fitting.last()).copied();
    let (rule, serve, is_stated) = match toolchain.init.reader {
        Some(Reader::PackageScripts) if !chosen?.run.is_empty() => {
            let package = Package::read(folder, chosen?)?;
            (package.propose(), package.serve(), true)
        }
        Some(Reader::PythonProject) => {
            (python_project::propose(folder, toolchain, fitting.get(choice).copied())?, None, false)
        }
        _ => (chosen?.clone(), None, false),
    };
    let Rule { setup, build, lint, test, files, .. } = rule;
    let source = if is_stated { files[0].as_str() } else { GUESSED };
    let mut allowed = |command: &String| {
        let effects = Effects::of(folder.project, folder.path, command);
        match &effects.refusal {
            Some(why) => notes.push(format!("{} of {source} is not taken: {why}", code_span(command))),
            None => return Some((placed(folder.path, command), effects)),
        }
        None
    };
    let setup: Vec<_> = setup.iter().filter_map(&mut allowed).map(|(command, _)| command).collect();
    let mut steps = Vec::new();
    for (kind, commands) in [(Kind::Build, build), (Kind::Lint, lint), (Kind::Test, test)] {
        let taken = commands.iter().filter_map(&mut allowed);
        steps.extend(taken.map(|(command, effects)| effects.step(kind, command, source, setup.clone())));
    }
    let serve = serve.map(|command| placed(folder.path, &command));
    Some(Guess { toolchain: at, folder: folder.path.to_owned(), setup, steps, is_stated, serve })
}
