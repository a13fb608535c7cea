//! Runs a command line as the user's terminal would.

use std::{path::PathBuf, sync::LazyLock};

use vouchsafe_core::{shell, toolchain::Toolchains};

use super::spec::{Spec, find_program};

/// It is looked up on our own PATH, since a site's leads into folders that a commit can fill.
static BASH: LazyLock<Option<PathBuf>> =
    LazyLock::new(|| find_program("bash", std::env::var_os("PATH").as_deref()));

impl Spec {
    /// A command line, run by bash where there is one, and otherwise by `sh`.
    pub fn shell(&self, command: &str) -> Self {
        let Some(bash) = &*BASH else { return self.running("/bin/sh", ["-c", "--", command, "sh"]) };
        let script = functions_for(command) + &shell::with_pipe_statuses(command);
        // Under sshd, bash would read `.bashrc`. The last word is the name that its messages start with.
        self.running(bash, ["--norc", "-c", "--", &script, "bash"])
    }

    /// Has the shell read a command line and run none of it. It fails if the syntax is wrong.
    pub fn syntax_check(&self, command: &str) -> Self {
        match &*BASH {
            // The command may turn extended globs on before it uses them.
            Some(bash) => self.running(bash, ["--norc", "-O", "extglob", "-n", "-c", "--", command, "bash"]),
            None => self.running("/bin/sh", ["-n", "-c", "--", command, "sh"]),
        }
    }
}

/// Defines the tools that a command names and that are functions of the user's shell, as `nvm` is.
fn functions_for(command: &str) -> String {
    let functions = Toolchains::bundled().iter().flat_map(|toolchain| &toolchain.home.shell_functions);
    let is_named =
        |name: &str| command.split(|c: char| c.is_whitespace() || ";&|(".contains(c)).any(|it| it == name);
    functions.filter(|(name, _)| is_named(name)).map(|(_, definition)| format!("{definition}; ")).collect()
}
