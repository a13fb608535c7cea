//! Opens the tasks of make, just, Task, rake, tox, nox and pre-commit, and the scripts of manifests and files.

use serde_json::Value;
use vouchsafe_core::{pattern, recipes::Recipes, text::file_name};

use super::{
    pre_commit,
    project::{Folder, join, quoted},
    tox::{self, Tox},
    yaml,
};

pub(super) const TASKFILE: &str = "{T,t}askfile{,.dist}.{yml,yaml}";

pub(super) struct Task {
    pub name: String,
    pub folder: String,
    /// Its shell lines, among them a call for each task that it needs. It is `None` if they cannot be read.
    pub lines: Option<Vec<String>>,
}

/// The tasks that these words start, if the program is a task runner.
pub(super) fn started_by(folder: Folder, words: &[&str]) -> Option<Vec<Task>> {
    let (program, arguments) = (file_name(words.first()?), &words[1..]);
    let task = |name: &str, lines| Task { name: name.to_owned(), folder: folder.path.to_owned(), lines };
    let or_default =
        || Some(operands(arguments)).filter(|names| !names.is_empty()).unwrap_or(vec!["default"]);
    if let Some(files) = folder.project.toolchains.recipe_files(program) {
        return recipes(folder, program, files, arguments);
    }
    Some(match program {
        "task" => {
            let file = yaml::parse(&folder.text(folder.find(TASKFILE)?)).ok()?;
            or_default().into_iter().map(|name| task(name, taskfile_lines(&file["tasks"][name]))).collect()
        }
        "rake" => {
            let files = folder.files().filter(|file| *file == "Rakefile" || file.ends_with(".rake"));
            let source: String = files.take(50).map(|file| folder.text(file) + "\n").collect();
            or_default().into_iter().map(|name| task(name, rake_lines(&source, name))).collect()
        }
        "tox" => {
            let file = Tox::read(folder)?;
            let envs = tox::named_envs(arguments).unwrap_or_else(|| file.envs.clone());
            envs.iter().map(|env| task(tox::task_name(env), file.commands(env))).collect()
        }
        "nox" => {
            let at =
                arguments.iter().position(|word| ["-s", "-e", "--session", "--sessions"].contains(word))?;
            let sessions = arguments[at + 1..].iter().take_while(|word| !word.starts_with('-'));
            sessions.map(|name| task(name, None)).collect()
        }
        "pre-commit" | "prek" if arguments.first() == Some(&"run") => {
            // The whole set nearly always has a hook that fixes files, so hooks are only taken one by one.
            let hooks = pre_commit::hooks(folder).into_iter();
            let named = hooks.filter(|hook| arguments.contains(&hook.id.as_str()));
            Some(named.map(|hook| task("", Some(vec![hook.command]))).collect::<Vec<_>>())
                .filter(|tasks| !tasks.is_empty())?
        }
        _ => return None,
    })
}

fn operands<'a>(arguments: &[&'a str]) -> Vec<&'a str> {
    let is_name = |word: &&str| {
        !word.starts_with(|c: char| c == '-' || c == '$' || c.is_ascii_digit()) && !word.contains('=')
    };
    arguments.iter().copied().take_while(|word| *word != "--").filter(is_name).collect()
}

fn option<'a>(arguments: &[&'a str], names: &[&str]) -> Option<&'a str> {
    arguments.windows(2).find(|pair| names.contains(&pair[0])).map(|pair| pair[1])
}

fn recipes(folder: Folder, program: &str, files: &[String], arguments: &[&str]) -> Option<Vec<Task>> {
    let (inside, file) = (option(arguments, &["-C"]), option(arguments, &["-f"]));
    let path = join(folder.path, inside.unwrap_or_default())?;
    let folder = folder.project.folder(&path);
    let name = file.into_iter().chain(files.iter().map(String::as_str)).find(|name| folder.has(name));
    let text = folder.text(name.unwrap_or_default());
    let recipes = Recipes::parse(&text);
    let mut targets = operands(arguments);
    targets.retain(|word| ![inside, file].contains(&Some(word)));
    if targets.is_empty() {
        // A Makefile that a build generates is not there to read.
        targets.push(recipes.default_target().unwrap_or("all"));
    }
    let again = file.map_or(program.to_owned(), |file| format!("{program} -f {}", quoted(file)));
    let lines = |target| {
        let needed = recipes.prerequisites(target).filter(|name| recipes.has(name));
        needed.map(|name| format!("{again} {}", quoted(name))).chain(recipes.commands(target)).collect()
    };
    let task = |target: &str, lines| Task { name: target.to_owned(), folder: path.clone(), lines };
    Some(targets.into_iter().map(|target| task(target, recipes.has(target).then(|| lines(target)))).collect())
}

/// A task is a command, a list of them, or a table with `deps` and `cmds`.
fn taskfile_lines(task: &Value) -> Option<Vec<String>> {
    let call = |name: &Value| format!("task {}", quoted(&yaml::text(name.get("task").unwrap_or(name))));
    let command = |item: &Value| match item.get("task") {
        Some(_) => call(item),
        None => yaml::text(item.get("cmd").or(item.get("defer")).unwrap_or(item)),
    };
    let commands = if task.is_object() { task.get("cmd").unwrap_or(&task["cmds"]) } else { task };
    let lines = yaml::items(&task["deps"]).iter().map(call).chain(yaml::items(commands).iter().map(command));
    (!task.is_null()).then(|| lines.collect())
}

/// A Rakefile is a program, so only its usual forms are read.
fn rake_lines(source: &str, name: &str) -> Option<Vec<String>> {
    // It matches `RSpec::Core::RakeTask.new(:spec)` and `Minitest::TestTask.create`.
    let library = pattern!(
        r#"(RSpec::Core::RakeTask|TestTask|RuboCop::RakeTask)\.(?:new|create)[( ]*(?:[:"']([\w:]+))?"#
    );
    // It matches `task :ci => [:a, "b"]` and `task default: %i[a b]`, with the indented lines below.
    let task =
        pattern!(r#"(?m)^task[( ]+[:"']?(\w+(?::\w+)*)["']?(?:(?::|\s*=>)(.*))?.*((?:\n(?:[ \t].*)?)*)"#);
    let mut lines: Option<Vec<String>> = None;
    for found in library.captures_iter(source) {
        let (usual_name, command) = match &found[1] {
            "RSpec::Core::RakeTask" => ("spec", "rspec"),
            "TestTask" => ("test", "minitest"),
            _ => ("rubocop", "rubocop"),
        };
        if found.get(2).map_or(usual_name, |name| name.as_str()) == name {
            lines.get_or_insert_default().push(command.to_owned());
        }
    }
    for found in task.captures_iter(source).filter(|found| &found[1] == name) {
        let needed = found.get(2).map_or("", |list| list.as_str().split(" do").next().unwrap_or_default());
        let needed = pattern!(r"\w[\w:]+").find_iter(needed).map(|name| format!("rake {}", name.as_str()));
        let commands = pattern!(r#"\b(?:sh|system)[( ]+["'](.*)["']"#).captures_iter(&found[3]);
        lines.get_or_insert_default().extend(needed.chain(commands.map(|command| command[1].to_owned())));
    }
    lines
}

/// The scripts of a manifest, or the script file, that these words start.
pub(super) fn scripts(folder: Folder, words: &[&str]) -> Option<Vec<Task>> {
    let (toolchains, program) = (folder.project.toolchains, *words.first()?);
    let names = operands(&words[1..]);
    if toolchains.is_script_runner(program) {
        let tasks: Vec<_> = names.iter().flat_map(|name| manifest_scripts(folder, words, name)).collect();
        return Some(tasks).filter(|tasks| !tasks.is_empty());
    }
    let task = |name: &str, lines| Task { name: name.to_owned(), folder: folder.path.to_owned(), lines };
    if let Some(inline) = option(words, &["-c", "-ec"]).filter(|_| program.ends_with("sh")) {
        return Some(vec![task("", Some(vec![inline.to_owned()]))]);
    }
    let path = if toolchains.is_interpreter(program) { *names.first()? } else { program };
    let text = Some(folder.text(path)).filter(|text| !text.is_empty())?;
    let is_shell = path.ends_with(".sh") || pattern!(r"\A#!.*\b(ba|da|z)?sh\b").is_match(&text);
    Some(vec![task(path, is_shell.then(|| vec![text]))])
}

fn manifest_scripts(folder: Folder, words: &[&str], name: &str) -> Vec<Task> {
    let manifest = if words[0] == "composer" { "composer.json" } else { "package.json" };
    let name = if name == "t" { "test" } else { name };
    let open = |path: &str| {
        let whole: Value = serde_json::from_str(&folder.text(path)).ok()?;
        let scripts = &whole["scripts"];
        // `run-s lint:*` names several.
        let is_meant =
            |own: &str| name.split_once('*').map_or(own == name, |(start, _)| own.starts_with(start));
        let meant = yaml::entries(scripts).map(|(own, _)| own).filter(|own| is_meant(own));
        let with_hooks = meant.flat_map(|own| ["pre", "", "post"].map(|when| format!("{when}{own}")));
        let lines: Vec<_> =
            with_hooks.flat_map(|own| yaml::texts(&scripts[&own])).map(composer_line).collect();
        let folder = join(folder.path, path.strip_suffix(manifest)?)?;
        (!lines.is_empty()).then(|| Task { name: name.to_owned(), folder, lines: Some(lines) })
    };
    let members =
        ["-r", "--recursive", "--workspace", "-w", "--filter", "--prefix", "-C", "workspace", "turbo"];
    let is_for_members = words.iter().any(|word| members.iter().any(|option| word.starts_with(option)));
    let is_meant = |path: &&str| *path == manifest || is_for_members && file_name(path) == manifest;
    folder.files().filter(is_meant).take(100).filter_map(open).collect()
}

/// In Composer's scripts, `@php` is PHP and any other `@name` is a script.
fn composer_line(line: String) -> String {
    match line.strip_prefix('@') {
        Some(rest) if rest.starts_with("composer ") => rest.to_owned(),
        Some(rest) => rest.strip_prefix("php ").map_or_else(|| format!("composer {rest}"), str::to_owned),
        None => line,
    }
}
