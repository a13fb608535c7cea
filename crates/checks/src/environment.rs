//! Tells a machine that lacks something from work that is wrong.

use std::path::Path;

use vouchsafe_core::{
    command::{CommandRun, Exit},
    finding::{Effect, Finding, Layer},
    id::Oid,
    text::code_span,
    toolchain::Toolchains,
};
use vouchsafe_host::{error::Result, git::is_tool_cache, process::find_program, sandbox, site::Site};

use crate::{CheckContext, output::with_excerpt, syntax::pattern};

/// Anything else that a script cannot find may be the very function or file that the task is to write.
const TOOLS: &[&str] = &[
    "node",
    "npm",
    "npx",
    "pnpm",
    "yarn",
    "bun",
    "jest",
    "vitest",
    "mocha",
    "tsc",
    "tsx",
    "eslint",
    "prettier",
    "vite",
    "turbo",
    "playwright",
    "python",
    "python3",
    "pip",
    "uv",
    "poetry",
    "pytest",
    "tox",
    "nox",
    "mypy",
    "ruff",
    "flake8",
    "black",
    "pylint",
    "pyright",
    "coverage",
    "cargo",
    "nextest",
    "clippy",
    "rustc",
    "go",
    "make",
    "cmake",
    "cc",
    "gcc",
    "java",
    "mvn",
    "gradle",
    "ruby",
    "bundle",
    "php",
    "dotnet",
    "docker",
    "source",
];

/// Sets a site up for the commit that it holds, and returns the command that failed, if one did.
pub fn set_up(context: &CheckContext, site: &Site, commit: &Oid, logs: &Path) -> Result<Option<CommandRun>> {
    Ok(site.set_up(commit, logs, context.cancel)?.pop().filter(|run| !run.passed).map(with_excerpt))
}

pub fn failed_setup(run: &CommandRun) -> Finding {
    let message =
        format!("Set-up failed before any change was made: {} {}.", code_span(&run.command), run.exit);
    Finding::new(Layer::Deterministic, Effect::Unavailable, "setup-failed", "setup", message).with_detail(&run.excerpt).with_action(
        "Make `setup` work in a fresh clone. Ignored files that it needs go in `[project] copy`, and tokens in `[project] env`.",
    )
}

/// When the sandbox refused a command the same thing on the base, the work is not to blame.
pub fn denied(run: &CommandRun, on_base: Option<&CommandRun>) -> Option<Finding> {
    // The path may be a new temporary name each time; the folder to allow is not.
    let cure = |run: &CommandRun| Some(sandbox::denial_in(&run.log)?.rsplit_once(". To allow")?.1.to_owned());
    let cure = cure(run).filter(|own| on_base.and_then(cure).as_ref() == Some(own))?;
    let message = format!("The sandbox keeps {} from working, on the base too.", code_span(&run.command));
    let finding = Finding::new(Layer::Deterministic, Effect::Unavailable, "sandbox-denied", &run.id, message);
    Some(finding.with_detail(&run.excerpt).with_action(format!("To allow{cure}, then start the run again.")))
}

pub fn missing(criterion: &str, program: &str) -> Finding {
    let message =
        format!("{criterion} needs {}, which is not installed in a fresh checkout.", code_span(program));
    let action = match program {
        "source" => {
            "Commands run in `sh`, where `source` is written `.`. A virtual environment has to come from `setup`."
        }
        _ => {
            "Install it, or add the command that installs it to `setup`, which `vouchsafe init` detects. \
              Your virtual environment and ignored files are not inherited."
        }
    };
    Finding::new(Layer::Deterministic, Effect::Unavailable, "missing-program", criterion, message)
        .with_action(action)
}

/// With no set-up at all: a package that `run` could not load, and that the project declares or keeps under `src/`.
fn uninstalled_package(context: &CheckContext, run: &CommandRun) -> Option<String> {
    let complaint = pattern!(r"(?:No module named|Cannot find (?:module|package)) '(@[-\w]+/[-\w]+|[-\w]+)'");
    let name = complaint.captures(&run.excerpt).filter(|_| context.frozen.setup().is_empty())?[1].to_owned();
    let declares = |manifest: &&str| {
        let text = std::fs::read_to_string(run.folder.join(manifest)).unwrap_or_default();
        let mut lines = text.lines().filter(|line| !line.trim_start_matches([' ', '"']).starts_with("name"));
        lines.any(|line| {
            line.split(|c: char| "\"' =<>~![".contains(c)).any(|word| word.eq_ignore_ascii_case(&name))
        }) && !context.frozen.contract.objective.contains(&name)
    };
    let is_own = run.folder.join("src").join(&name).join("__init__.py").exists();
    (is_own || ["package.json", "pyproject.toml", "requirements.txt"].iter().any(declares)).then_some(name)
}

/// The programs that the contract's commands name and a site that is set up lacks. It runs none of the commands.
pub fn preflight(context: &CheckContext, site: &Site) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (criterion, check) in
        context.frozen.contract.all_checks().filter(|(_, check)| check.expected_exit != 127)
    {
        for words in certain_calls(&check.command) {
            if let Some(program) =
                lacking(context, site, &words)?.filter(|program| !is_promised(context, program))
            {
                findings.push(missing(&criterion.id, program));
                break;
            }
        }
    }
    Ok(findings)
}

/// The tool whose absence made `run` fail.
pub fn missing_tool(context: &CheckContext, run: &CommandRun) -> Option<String> {
    let complains = ["not found", "No such file", "No module named", "no such command", "Cannot find"]
        .iter()
        .any(|words| run.excerpt.contains(words));
    if run.passed || !complains {
        return None;
    }
    let complaint = pattern!(concat!(
        r"(?m)(?:^|: )([-./0-9A-Z_a-z]+): (?:command )?not found$|^make[^ ]*: ([-0-9A-Z_a-z]+): No such file",
        r"|python[.0-9]*: No module named ([0-9_a-z]+)$|no such command: `([-a-z]+)`|cannot open (\S*env/bin/activate)",
    ));
    let calls = certain_calls(&run.command);
    let is_called = |name: &str| {
        run.exit == Exit::Code(127) && calls.iter().any(|words| words[0] == name && is_installed_kind(name))
    };
    let mut names = complaint
        .captures_iter(&run.excerpt)
        .filter_map(|hit| Some(hit.iter().skip(1).flatten().next()?.as_str()));
    names
        .find(|name| {
            (TOOLS.contains(name) || is_called(name) || name.ends_with("/activate"))
                && !is_promised(context, name)
        })
        .map(str::to_owned)
        .or_else(|| uninstalled_package(context, run))
}

/// The task may be to add this very program, which set-up then installs.
fn is_promised(context: &CheckContext, program: &str) -> bool {
    let mut words =
        context.frozen.contract.objective.split(|c: char| !(c.is_alphanumeric() || "-_".contains(c)));
    !context.frozen.setup().is_empty() && words.any(|word| word == program)
}

/// Other relative paths are the project's own files, which the task may be to write.
fn is_installed_kind(program: &str) -> bool {
    let path = Path::new(program);
    !program.contains('/')
        || path.is_absolute()
        || path.ancestors().any(|folder| {
            folder.ends_with("venv") || is_tool_cache(Toolchains::bundled(), Path::new("/"), folder)
        })
}

fn lacking<'a>(context: &CheckContext, site: &Site, words: &'a [String]) -> Result<Option<&'a str>> {
    let program = &words[0];
    let succeeds = |probe: &[&str]| -> Result<bool> {
        let Ok(command) = shlex::try_join(probe.iter().copied()) else { return Ok(true) };
        Ok(site
            .run("probe", &command, &context.spec.base, &site.temp().join("probe.log"), context.cancel)?
            .passed)
    };
    if !is_installed_kind(program) {
        return Ok(None);
    }
    if find_program(program, site.surroundings().var("PATH")).is_none()
        && !succeeds(&["command", "-v", program])?
    {
        return Ok(Some(program));
    }
    match words {
        [_, flag, module, ..]
            if program.starts_with("python") && flag == "-m" && TOOLS.contains(&module.as_str()) =>
        {
            let look = "import importlib.util, sys; sys.exit(not importlib.util.find_spec(sys.argv[1]))";
            Ok((!succeeds(&[program, "-c", look, module])?).then_some(module))
        }
        _ => Ok(None),
    }
}

/// The simple commands of a shell line that are sure to need their program, each as its words.
/// It stops where the line could install a program, change where they are looked up, or do without one.
fn certain_calls(command: &str) -> Vec<Vec<String>> {
    let mut calls = Vec::new();
    if command.contains("||") {
        return calls;
    }
    let words = shlex::split(command.lines().next().unwrap_or_default()).unwrap_or_default();
    for call in words.split(|word| matches!(word.as_str(), "&&" | "|")) {
        let is_setting = |word: &&String| {
            word.contains('=') && !word.starts_with("PATH=") && !word.contains(['$', '`', ';'])
        };
        let call: Vec<_> = call.iter().skip_while(is_setting).cloned().collect();
        let is_plain = |word: &String| {
            !word.is_empty() && word.chars().all(|c| c.is_alphanumeric() || "-_./+".contains(c))
        };
        let steers = |word: &String| {
            [".", "source", "export", "eval", "cd", "if", "for", "while", "until", "case"]
                .contains(&word.as_str())
        };
        if !call.first().is_some_and(|program| is_plain(program) && !steers(program))
            || call.get(1).is_some_and(|word| word.starts_with('('))
        {
            break;
        }
        let opens_the_rest = call
            .iter()
            .any(|word| word.contains(';') || ["install", "ci", "sync", "venv"].contains(&word.as_str()));
        calls.push(call);
        if opens_the_rest {
            break;
        }
    }
    calls
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_programs_that_are_surely_needed_are_probed() {
        for (command, programs) in [
            ("CI=1 cargo build && cargo test | tee out", vec!["cargo", "cargo", "tee"]),
            ("pip install x && x", vec!["pip"]),
            (". env/bin/activate && pytest", vec![]),
            ("PATH=bin:$PATH tool", vec![]),
            ("nextest run || cargo test", vec![]),
            ("f() { true; }; f", vec![]),
            ("! grep -q x file", vec![]),
        ] {
            assert_eq!(
                certain_calls(command).iter().map(|words| &words[0]).collect::<Vec<_>>(),
                programs,
                "{command}"
            );
        }
    }
}
