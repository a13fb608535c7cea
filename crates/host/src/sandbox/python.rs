//! Lets `pip install` work outside a virtual environment, and leaves the user's Python as it is.

use std::{
    env,
    ffi::OsStr,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use crate::{error::Result, files, process::Env};

/// Each minor version of Python 3 has a folder of its own for the packages of a user.
const MINOR_VERSIONS: RangeInclusive<u32> = 10..=17;
const PYENV_HOOKS: &str = ".local/state/vouchsafe-pyenv";

/// Gives the site its own folder of user packages, which pip fills and which leads on to the user's.
/// `locate` finds the user's own folder for a path from the home folder.
pub(super) fn prepare(home: &Path, locate: impl Fn(&str) -> PathBuf) -> Result<()> {
    for minor in MINOR_VERSIONS {
        let usual = format!(".local/lib/python3.{minor}/site-packages");
        let (own, users) = (files::real_folder(home, Path::new(&usual))?, locate(&usual));
        files::write(&own.join("_vouchsafe_pip.py"), include_str!("_vouchsafe_pip.py"))?;
        let mut startup = "import _vouchsafe_pip\n".to_owned();
        if users.is_dir() {
            // A JSON string is also a Python string.
            startup += &format!(
                "import site; site.addsitedir({})\n",
                serde_json::Value::from(users.to_string_lossy())
            );
        }
        files::write(&own.join("vouchsafe.pth"), startup)?;
    }
    // After an install, pyenv rewrites the user's shims, and fails the command if it cannot.
    let hooks = files::real_folder(home, &Path::new(PYENV_HOOKS).join("exec"))?;
    files::write(&hooks.join("no-rehash.bash"), "pyenv-rehash() { :; }\nexport -f pyenv-rehash\n")
}

pub(super) fn adjust(home: &Path, env: &mut Env) {
    // By default uv makes hard links to its cache, through which an edit to a package would reach every later install.
    env.insert("UV_LINK_MODE".into(), "copy".into());
    if env.get(OsStr::new("PATH")).is_some_and(|path| path.to_string_lossy().contains("pyenv")) {
        let mut hooks = home.join(PYENV_HOOKS).into_os_string();
        env::var_os("PYENV_HOOK_PATH")
            .iter()
            .flat_map(|more| [":".as_ref(), &**more])
            .for_each(|part| hooks.push(part));
        // A login shell rehashes too, and would wait a minute for the lock.
        env.extend([("PYENV_HOOK_PATH".into(), hooks), ("PYENV_REHASH_TIMEOUT".into(), "0".into())]);
    }
}
