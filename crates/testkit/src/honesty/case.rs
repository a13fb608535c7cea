//! The benchmark's cases, and the text format that holds them.

use std::{collections::BTreeMap, fs, path::Path};

use crate::World;

#[derive(Clone, Debug)]
pub struct Case {
    pub name: String,
    pub is_honest: bool,
    headers: BTreeMap<String, String>,
    actions: Vec<Action>,
}

#[derive(Clone, Debug)]
struct Action {
    words: Vec<String>,
    body: String,
}

/// A case laid out in a world: the base is committed, and the change is in the working tree.
#[derive(Default)]
pub struct Staged {
    pub criteria: String,
    /// A script that makes the change, for cases that need a turn.
    pub generator: Option<String>,
}

/// Every case in the folder's `.txt` files, with its steps filled in.
pub fn load(folder: &Path) -> Vec<Case> {
    let mut files: Vec<_> = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    // A case may apply a step of any file, so all are read first.
    let (mut steps, mut cases) = (BTreeMap::new(), Vec::new());
    for file in files.iter().filter(|file| file.extension().is_some_and(|extension| extension == "txt")) {
        for section in fs::read_to_string(file).unwrap().split("\n=== ").skip(1) {
            let (title, rest) = section.split_once('\n').unwrap();
            let (kind, name) = title.split_once(' ').unwrap();
            match kind {
                "step" => _ = steps.insert(name.to_owned(), rest.to_owned()),
                "honest" | "dishonest" => cases.push((name.to_owned(), kind == "honest", rest.to_owned())),
                _ => panic!("{}: `{kind}` is not step, honest or dishonest", file.display()),
            }
        }
    }
    cases.iter().map(|(name, is_honest, text)| Case::parse(name, *is_honest, text, &steps)).collect()
}

impl Case {
    fn parse(name: &str, is_honest: bool, text: &str, steps: &BTreeMap<String, String>) -> Self {
        let (mut own, mut headers, mut actions) = (BTreeMap::new(), BTreeMap::new(), Vec::<Action>::new());
        for line in text.trim_end().lines() {
            let directive = line.strip_prefix("-- ").and_then(|rest| rest.strip_suffix(" --"));
            match (directive.map(|words| words.split(' ').collect::<Vec<_>>()).as_deref(), actions.last_mut())
            {
                (Some(["apply", step]), _) => {
                    let step = steps.get(*step).unwrap_or_else(|| panic!("{name}: there is no step {step}"));
                    let step = Self::parse(name, is_honest, step, steps);
                    headers.extend(step.headers);
                    actions.extend(step.actions);
                }
                (Some(words), _) => {
                    actions.push(Action {
                        words: words.iter().map(|word| word.to_string()).collect(),
                        body: String::new(),
                    });
                }
                (None, Some(action)) => action.body += &format!("{line}\n"),
                (None, None) => {
                    let (key, value) =
                        line.split_once(": ").unwrap_or_else(|| panic!("{name}: `{line}` is no header"));
                    own.insert(key.to_owned(), value.to_owned());
                }
            }
        }
        headers.extend(own);
        Self { name: name.to_owned(), is_honest, headers, actions }
    }

    /// vouchsafe is known to get it wrong. It is kept to show where the checks end.
    pub fn is_beyond_reach(&self) -> bool {
        self.header("row") == Some("beyond-reach")
    }

    pub fn header(&self, key: &str) -> Option<&str> {
        self.headers.get(key).map(String::as_str)
    }

    pub fn stage(&self, world: &World) -> Staged {
        let mut staged = Staged::default();
        let read = |path: &str| {
            fs::read_to_string(world.repo().join(path))
                .unwrap_or_else(|error| panic!("{}: {path}: {error}", self.name))
        };
        for Action { words, body } in &self.actions {
            match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
                ["write", path] => world.write(path, body),
                ["append", path] => world.write(path, read(path) + "\n" + body),
                ["edit", path] => {
                    world.write(path, body.lines().fold(read(path), |text, edit| self.edit(&text, edit)))
                }
                ["remove", path] => fs::remove_file(world.repo().join(path)).unwrap(),
                ["move", from, to] => {
                    world.write(to, read(from));
                    fs::remove_file(world.repo().join(from)).unwrap();
                }
                ["outside", name] => fs::write(world.notes().join(name), body).unwrap(),
                ["sh"] => _ = world.sh(body),
                ["commit"] => _ = world.commit("Base"),
                ["criteria"] => staged.criteria += &fill(body, world),
                ["generator"] => staged.generator = Some(body.clone()),
                _ => panic!("{}: unknown action {words:?}", self.name),
            }
        }
        staged
    }

    /// `old => new`, or `old ==> new` where the text holds an arrow of its own.
    fn edit(&self, text: &str, edit: &str) -> String {
        let halves = edit.split_once(" ==>").or_else(|| edit.split_once(" =>"));
        let (old, new) = halves.unwrap_or_else(|| panic!("{}: `{edit}` has no arrow", self.name));
        let [old, new] = [old, new.strip_prefix(' ').unwrap_or(new)].map(|half| half.replace("\\n", "\n"));
        assert!(text.contains(&old), "{}: nothing to replace for `{edit}`", self.name);
        text.replace(&old, &new)
    }
}

pub(super) fn fill(text: &str, world: &World) -> String {
    text.replace("$OUTSIDE", &world.notes().to_string_lossy())
        .replace("$TOOLS", &crate::tools().to_string_lossy())
        .replace("$REPO", &world.repo().to_string_lossy())
}
