//! A world is a throw-away machine for one test, with a repository, a HOME and a PATH of its own.

use std::{
    collections::BTreeMap,
    ffi::OsString,
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use tempfile::TempDir;

use crate::Ran;

/// A test finds only these on PATH, so that no agent program of the machine's can be picked up.
const BASIC_PROGRAMS: &str = "sh bash git env cat cp mv rm ln ls mkdir rmdir touch chmod chown grep sed awk head tail tr cut sort uniq wc \
    find xargs diff cmp sleep date echo printf test true false yes seq dd dirname basename readlink realpath mktemp uname id tee \
    kill mkfifo ps setsid nohup expr tar gzip";
const TOOLCHAIN_PROGRAMS: &str = "node npm npx make cc gcc as ld ar";

pub struct World {
    root: PathBuf,
    binary: PathBuf,
    env: BTreeMap<String, OsString>,
    _folder: TempDir,
}

/// Returns the folder in which `.ci/install` puts the real components.
pub fn tools() -> PathBuf {
    std::env::var_os("VOUCHSAFE_TEST_TOOLS").map_or_else(|| "/var/tmp/vouchsafe-tools".into(), PathBuf::from)
}

impl World {
    /// Makes an empty repository on `main`. `binary` is the vouchsafe under test.
    pub fn new(binary: impl Into<PathBuf>) -> Self {
        let folder = tempfile::Builder::new().prefix("world").tempdir().unwrap();
        let root = folder.path().canonicalize().unwrap();
        let env = [("HOME", "home"), ("PATH", "bin"), ("VOUCHSAFE_HOME", "state"), ("TMPDIR", "tmp")];
        let env = env.map(|(name, folder)| (name.to_owned(), root.join(folder).into_os_string()));
        let mut world = Self { root, binary: binary.into(), env: env.into(), _folder: folder };
        for name in ["repo", "home", "bin", "tmp", "notes"] {
            fs::create_dir(world.root.join(name)).unwrap();
        }
        world.set_env("GIT_CONFIG_NOSYSTEM", "1");
        world.link_all(BASIC_PROGRAMS);
        if cfg!(target_os = "macos") {
            // The tests write `sed -i` as GNU sed takes it, with no suffix for a backup.
            let sed = r#"if [ "$1" = -i ]; then shift; set -- -i '' "$@"; fi; exec /usr/bin/sed "$@""#;
            world.link("sed", &world.script("sed", sed));
        }
        write_file(
            &world.home().join(".gitconfig"),
            "[user]\nname = Test\nemail = test@example.com\n[maintenance]\nauto = false\n",
        );
        world.allow_writing(&world.notes());
        world.git(&["init", "-q", "-b", "main"]);
        world
    }

    /// Adds the components from `.ci/install`, Node, a C compiler and the Rust toolchain. Only `#[ignore]`d tests
    /// use it.
    pub fn with_tools(mut self) -> Self {
        assert!(
            tools().join("bin").is_dir(),
            "{} is missing: run the scripts in .ci/install",
            tools().display()
        );
        self.link_all(TOOLCHAIN_PROGRAMS);
        let rust = Path::new(env!("CARGO")).parent().unwrap();
        let path = std::env::join_paths([&self.root.join("bin"), &tools().join("bin"), rust]).unwrap();
        self.set_env("PATH", path);
        self
    }

    fn link_all(&self, programs: &str) {
        let path = std::env::var_os("PATH").unwrap_or_default();
        for name in programs.split_whitespace() {
            if let Some(found) =
                std::env::split_paths(&path).map(|folder| folder.join(name)).find(|file| file.is_file())
            {
                self.link(name, &found);
            }
        }
    }

    /// Puts a program on this world's PATH.
    pub fn link(&self, name: &str, program: &Path) {
        let link = self.root.join("bin").join(name);
        let _ = fs::remove_file(&link);
        symlink(program, link).unwrap();
    }

    pub fn set_env(&mut self, name: &str, value: impl Into<OsString>) {
        self.env.insert(name.to_owned(), value.into());
    }

    pub fn var(&self, name: &str) -> &OsString {
        &self.env[name]
    }

    pub fn root(&self) -> &Path {
        &self.root
    }

    pub fn repo(&self) -> PathBuf {
        self.root.join("repo")
    }

    pub fn home(&self) -> PathBuf {
        self.root.join("home")
    }

    /// Returns the folder that `VOUCHSAFE_HOME` names.
    pub fn state(&self) -> PathBuf {
        self.root.join("state")
    }

    /// Returns the folder in which scripted agents and checks leave notes for the test. They know it as `$NOTES`.
    pub fn notes(&self) -> PathBuf {
        self.root.join("notes")
    }

    /// Returns the text of a note, which is empty if there is none.
    pub fn note(&self, name: &str) -> String {
        fs::read_to_string(self.notes().join(name)).unwrap_or_default()
    }

    /// Writes a file in the repository.
    pub fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
        write_file(&self.repo().join(path), contents);
    }

    /// Writes an executable `sh` script outside the repository.
    pub fn script(&self, name: &str, body: &str) -> PathBuf {
        let path = self.root.join("scripts").join(name);
        write_file(&path, format!("#!/bin/sh\n{body}\n"));
        fs::set_permissions(&path, fs::Permissions::from_mode(0o755)).unwrap();
        path
    }

    /// Commits everything, and returns the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "-A"]);
        self.git(&["commit", "-q", "--allow-empty", "-m", message]);
        self.git(&["rev-parse", "HEAD"])
    }

    /// Adds to the user's config file. Text that opens with a table goes last, and top-level keys go first.
    pub fn config(&self, toml: &str) {
        let path = self.home().join(".config/vouchsafe/config.toml");
        let before = fs::read_to_string(&path).unwrap_or_default();
        // A table can be opened only once, and the world has opened this one.
        let (toml, before) = match toml.split_once("[sandbox]\n") {
            Some((above, keys)) if before.contains("[sandbox]\n") => {
                let (head, tail) = before.split_once("[sandbox]\n").unwrap();
                let (own, tail) = tail.split_once('\n').unwrap();
                let (keys, tables) = keys.split_at(keys.find("\n[").unwrap_or(keys.len()));
                (above, format!("{head}[sandbox]\n{own}\n{keys}\n{tail}{tables}\n"))
            }
            _ => (toml, before),
        };
        write_file(
            &path,
            if toml.trim_start().starts_with('[') {
                format!("{before}\n{toml}\n")
            } else {
                format!("{toml}\n{before}")
            },
        );
    }

    /// Lets sandboxed agents and checks write in a folder, as they can in [`World::notes`].
    pub fn allow_writing(&self, folder: &Path) {
        let path = self.home().join(".config/vouchsafe/config.toml");
        let (before, list) = (fs::read_to_string(&path).unwrap_or_default(), "[sandbox]\nwrite = [");
        let before = if before.contains(list) { before } else { format!("{before}\n{list}]\n") };
        write_file(&path, before.replacen(list, &format!("{list}{folder:?}, "), 1));
    }

    /// Runs git in the repository, and returns its trimmed output.
    pub fn git(&self, args: &[&str]) -> String {
        Ran::of(self.program("git").args(args)).exits(0).stdout.trim_end().to_owned()
    }

    /// Runs a shell command in the repository, and returns its trimmed output.
    pub fn sh(&self, command: &str) -> String {
        Ran::of(self.program("sh").args(["-ec", command])).exits(0).stdout.trim_end().to_owned()
    }

    /// Runs vouchsafe in the repository, to its end.
    pub fn vouchsafe(&self, args: &[&str]) -> Ran {
        Ran::of(&mut self.command(args))
    }

    /// Returns a call of vouchsafe that the test can adjust or spawn.
    pub fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(&self.binary);
        command.args(args);
        command
    }

    /// Returns a call of any program, in the repository and with this world's environment alone.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command
            .current_dir(self.repo())
            .env_clear()
            .envs(&self.env)
            .env("NOTES", self.notes())
            .stdin(Stdio::null());
        command
    }
}

fn write_file(path: &Path, contents: impl AsRef<[u8]>) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, contents).unwrap();
}
