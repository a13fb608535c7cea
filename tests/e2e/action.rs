//! The GitHub Action downloads a release and gates a pull request with it.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    path::{Path, PathBuf},
    thread,
};

use vouchsafe_testkit::{Ran, World};

use crate::answer::project;

/// Serves the files in `folder` by their names, after a redirect as GitHub does.
fn serve(folder: PathBuf) -> String {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!("http://{}", listener.local_addr().unwrap());
    thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            let lines = BufReader::new(&stream).lines().map_while(Result::ok);
            let head: Vec<_> = lines.take_while(|line| !line.is_empty()).collect();
            let path = head[0].split(' ').nth(1).unwrap();
            let (status, body) = match path.strip_prefix("/releases/download/v0.1.0/") {
                Some(name) => (format!("302 Found\r\nLocation: /{name}"), Vec::new()),
                None => match fs::read(folder.join(&path[1..])) {
                    Ok(body) => ("200 OK".into(), body),
                    Err(_) => ("404 Not Found".into(), Vec::new()),
                },
            };
            let head =
                format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            let _ = stream.write_all(&[head.as_bytes(), &body].concat());
        }
    });
    address
}

fn action(world: &World, releases: &str, inputs: &[(&str, &str)]) -> Ran {
    let mut step = world.program("/bin/bash");
    step.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("packaging/action.sh")).env("RELEASES", releases);
    step.env("PATH", format!("{}:/usr/bin:/bin", world.var("PATH").display()));
    step.env("RUNNER_TEMP", world.notes()).env("GITHUB_OUTPUT", world.notes().join("outputs"));
    let defaults =
        [("CONTRACT", ""), ("CHECKS", "true"), ("ARGS", ""), ("BASE", "HEAD^1"), ("VERSION", "v0.1.0")];
    step.envs(defaults.iter().chain(inputs).map(|(name, value)| (format!("INPUT_{name}"), value)));
    Ran::of(&mut step)
}

#[test]
#[ignore = "needs bash, curl, tar and shasum"]
fn the_action_verifies_with_the_binary_that_it_downloads() {
    let world = project();
    world.write("answer.txt", "7\n");
    world.commit("Change");
    let name = format!("vouchsafe-v0.1.0-{}-unknown-linux-musl", std::env::consts::ARCH);
    let binary = world
        .script(&format!("{name}/vouchsafe"), &format!("exec '{}' \"$@\"", env!("CARGO_BIN_EXE_vouchsafe")));
    let folder = binary.ancestors().nth(2).unwrap();
    let in_folder =
        |script: &str| world.sh(&format!("PATH=/usr/bin:/bin; cd '{}'; {script}", folder.display()));
    in_folder(&format!("tar czf {name}.tar.gz {name}; shasum -a 256 {name}.tar.gz > {name}.tar.gz.sha256"));
    let releases = serve(folder.to_owned());

    let checks = "grep -qx '7' answer.txt\r\n\n test -n \"two words\"";
    action(&world, &releases, &[("CHECKS", checks), ("ARGS", "--no-review")]).exits(0);
    action(&world, &releases, &[("CHECKS", "grep -qx 41 answer.txt")]).exits(1).says("::error");
    let sarif =
        world.note("outputs").lines().find_map(|line| fs::read_to_string(line.strip_prefix("sarif=")?).ok());
    assert!(sarif.unwrap().contains("check-failed"));

    action(&world, &releases, &[("VERSION", "9.9.9")]).exits(2).says("one that was released");
    in_folder(&format!("echo more >> {name}.tar.gz"));
    action(&world, &releases, &[]).exits(1).says("did NOT match");
}
