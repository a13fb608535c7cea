//! A mock of GitHub on loopback, over a bare repository.
//!
//! `gh` speaks plain HTTP to the host `github.localhost`, and takes its proxy from the environment. The mock is that
//! proxy, so every connection of `gh` ends here, and one for another host fails the test.

mod ci;
mod http;
mod routes;
mod state;

use std::{
    fs,
    net::{SocketAddr, TcpListener, TcpStream},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    thread,
};

pub use self::state::{Fault, Issue, Pull, State, URL, USER};
use crate::{World, tools};

/// It takes the arguments that `gh api` gets from us, and prints the response as `--include` does.
const STAND_IN: &str = r#"url=http://api.github.localhost/$2 method=GET body=
while [ $# -gt 0 ]; do
    [ "$1" = --input ] && method=POST body=$(<"$2")
    shift
done
exec 3<>"/dev/tcp/127.0.0.1/$PORT"
printf '%s %s HTTP/1.1\r\nauthorization: token %s\r\nuser-agent: stand-in\r\ncontent-length: %s\r\n\r\n%s' \
    "$method" "$url" "$GH_TOKEN" "${#body}" "$body" >&3
exec cat <&3"#;

#[derive(Clone, Copy)]
pub enum Client {
    /// It is installed by `.ci/install/gh.sh`.
    RealGh,
    StandIn,
}

pub struct GitHub {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl GitHub {
    /// Makes the world's repository a clone of `acme/app`, gives a colleague another, and puts `gh` on PATH.
    pub fn start(world: &World, client: Client) -> Self {
        world.sh(&format!(
            "git clone -q --bare --single-branch . ../origin; git clone -q ../origin ../colleague
            git remote add origin {URL}; git config url.{}/origin.insteadOf {URL}",
            world.root().display()
        ));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State::new(world)));
        let github = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !lock(&state).is_closed) {
                let state = state.clone();
                thread::spawn(move || {
                    http::serve(stream, |request| routes::answer(&mut lock(&state), request))
                });
            }
        });
        world.link("gh", &github.wrapper(world, client));
        github
    }

    fn wrapper(&self, world: &World, client: Client) -> PathBuf {
        let (address, config) = (self.address, world.root().join("gh-config"));
        let settings = format!(
            "export GH_TOKEN={} GH_HOST=github.localhost GH_CONFIG_DIR={config:?} GH_NO_UPDATE_NOTIFIER=1 \
             GH_TELEMETRY=false HTTP_PROXY=http://{address} HTTPS_PROXY=http://{address} NO_PROXY= PORT={} LC_ALL=C",
            state::TOKEN,
            address.port()
        );
        let program = match client {
            Client::RealGh => format!("{:?}", tools().join("gh/bin/gh")),
            Client::StandIn => {
                let script = world.root().join("gh.bash");
                fs::write(&script, STAND_IN).unwrap();
                format!("bash {script:?}")
            }
        };
        world.script("gh", &format!("{settings}\nexec {program} \"$@\""))
    }

    /// The mock answers nothing while the result is held.
    pub fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.state().is_closed = true;
        let _ = TcpStream::connect(self.address);
        let offences = self.state().offences.clone();
        assert!(thread::panicking() || offences.is_empty(), "GitHub would object: {offences:?}");
    }
}

fn lock(state: &Mutex<State>) -> MutexGuard<'_, State> {
    state.lock().unwrap_or_else(PoisonError::into_inner)
}
