//! Everyday tools inside the sandbox, with the caches that an ordinary user has.

use vouchsafe_testkit::World;

use super::{FIX, project};

/// Runs `command` as the generator and as the check.
fn task<'a>(world: &World, command: &'a str) -> [&'a str; 8] {
    world.commit("Add the project");
    world.generator(&[&format!("(set -e; {command}) >&2 || exit 1; git clean -fdxq; {FIX}")]);
    ["run", "--task", "Find the answer", "--check", command, "--no-review", "--max-cycles", "1"]
}

#[test]
#[ignore = "needs npm, pnpm, yarn, pip, uv and go: see .ci/install"]
fn package_managers_install_and_build() {
    let world = project().with_tools();
    for cache in [
        ".npm/_cacache/x",
        ".cache/pip/x",
        ".cache/uv/x",
        ".cache/go-build/x",
        ".config/go/x",
        "go/pkg/mod/x",
        ".local/share/pnpm/store/x",
    ] {
        world.write_home(cache, "");
    }
    world.write_home(".npmrc", "update-notifier=false\n");
    world.write("dep/package.json", r#"{"name": "dep", "version": "1.0.0"}"#);
    world.write("dep/index.js", "module.exports = 1");
    world.sh("mv dep package; tar czf dep.tgz package; rm -r package");
    world.write(
        "package.json",
        r#"{"name": "app", "version": "1.0.0", "dependencies": {"dep": "file:dep.tgz"}}"#,
    );
    world.write("wheel/dep.py", "def main() -> None: ...\n");
    world.write("wheel/dep-1.dist-info/entry_points.txt", "[console_scripts]\ndep-tool = dep:main\n");
    world.write("wheel/dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n");
    world.write(
        "wheel/dep-1.dist-info/WHEEL",
        "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    );
    world.write("wheel/dep-1.dist-info/RECORD", "");
    world.sh("cd wheel; python3 -m zipfile -c ../dep-1-py3-none-any.whl *; cd ..; rm -r wheel");
    world.write("go.mod", "module example.test/app\n\ngo 1.21\n");
    world.write("tiny/tiny.go", "package tiny\n\nimport _ \"example.test/dep\"\n");
    // The user's module cache has the dependency, and no proxy does.
    let proxy = world.root().join("proxy");
    world.sh(&format!(
        r#"(mkdir -p {proxy:?}/example.test/dep/@v; cd {proxy:?}/example.test/dep/@v; mkdir -p example.test/dep@v1.0.0
        echo 'module example.test/dep' | tee v1.0.0.mod > example.test/dep@v1.0.0/go.mod
        echo 'package dep' > example.test/dep@v1.0.0/dep.go; echo '{{"Version": "v1.0.0"}}' > v1.0.0.info
        python3 -c 'import sys, zipfile; z = zipfile.ZipFile("v1.0.0.zip", "w"); [z.write(f) for f in sys.argv[1:]]; z.close()' example.test/*/*)
        GOPROXY=file://{proxy:?} GOSUMDB=off go get -modcacherw example.test/dep@v1.0.0"#
    ));
    let steps = [
        "for tool in npm pnpm yarn; do rm -rf node_modules; $tool install --offline; node -e 'require(\"dep\")'; done",
        "python3 -m pip install --no-index --target site ./dep-1-py3-none-any.whl",
        "PIP_BREAK_SYSTEM_PACKAGES=1 /usr/bin/python3 -m pip install --no-index ./dep-1-py3-none-any.whl; dep-tool",
        "uv venv --offline --python /usr/bin/python3; uv pip install --offline ./dep-1-py3-none-any.whl",
        ".venv/bin/python -c 'import dep, multiprocessing; multiprocessing.Lock()'",
        "GOPROXY=off go build ./tiny",
    ];
    let script = world.script("tools", &format!("set -e\n{}", steps.join("\n")));
    world.config("[sandbox]\nmode = \"required\"");
    let run = task(&world, script.to_str().unwrap());
    world.vouchsafe_unprivileged(&run).exits(0);
    // Root could write the system's packages, so only the sandbox sends its `pip install` elsewhere.
    world.vouchsafe(&run).exits(0);
}

#[test]
#[ignore = "needs Chromium: see .ci/install"]
fn a_headless_browser_renders_a_page() {
    let world = project().with_tools();
    world.write_home(".config/chromium/Local State", "{}");
    world.write("page.html", "<script>document.write(6 * 7)</script>");
    let quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update \
                 --disable-sync --host-resolver-rules='MAP * ~NOTFOUND'";
    let command = format!("chromium --headless {quiet} --dump-dom file://$PWD/page.html | grep -q 42");
    world.vouchsafe_unprivileged(&task(&world, &command)).exits(0);
}

#[test]
#[ignore = "needs cargo, with this project's own dependencies downloaded"]
fn cargo_builds_offline_from_the_crates_that_the_user_has() {
    let mut world = project().with_tools();
    // Only the registry is lent, and any setting that says where it is.
    let own = std::env::var_os("CARGO_HOME")
        .map_or_else(|| std::env::home_dir().unwrap().join(".cargo"), Into::into);
    let cargo = world.root().join("cargo");
    std::fs::create_dir(&cargo).unwrap();
    for name in ["registry", "config.toml"] {
        std::os::unix::fs::symlink(own.join(name), cargo.join(name)).unwrap();
    }
    world.set_env("CARGO_HOME", cargo);
    world.write(
        "Cargo.toml",
        "[package]\nname = \"app\"\nedition = \"2024\"\n[dependencies]\nstrsim = \"0.11\"\n",
    );
    world.write("src/lib.rs", "pub use strsim::hamming;\n");
    world.vouchsafe(&task(&world, "cargo build --offline")).exits(0);
}
