//! This model provider listens on loopback and follows a script, in the wire format of whoever asks.

mod provider;
mod request;
mod step;
mod wire;

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
};

use serde_json::Value;

use self::wire::{Exchange, Response, Wire};
pub use self::{
    provider::Provider,
    request::Request,
    step::{INPUT_TOKENS, OUTPUT_TOKENS, Step},
};

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    requests: Vec<Request>,
    objections: Vec<Value>,
    provider: Provider,
    closed: bool,
}

/// Once the script is over, its last step answers every further request.
pub struct ModelServer {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl ModelServer {
    pub fn start(script: impl IntoIterator<Item = Step>) -> Self {
        Self::imitating(Provider::Generic, script)
    }

    pub fn imitating(provider: Provider, script: impl IntoIterator<Item = Step>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State {
            script: script.into_iter().collect(),
            provider,
            ..State::default()
        }));
        let server = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().closed) {
                let state = state.clone();
                thread::spawn(move || serve(stream, &state));
            }
        });
        server
    }

    /// Returns `http://127.0.0.1:PORT`, without `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// Returns an `[agents.NAME]` table that points the built-in agent at this server.
    pub fn config(&self, name: &str) -> String {
        format!("[agents.{name}]\nkind = \"openai\"\nbase_url = \"{}/v1\"\nmodel = \"mock\"\n", self.url())
    }

    /// Replaces what is left of the script.
    pub fn follow(&self, script: impl IntoIterator<Item = Step>) {
        self.state.lock().unwrap().script = script.into_iter().collect();
    }

    /// Returns the requests that the script answered, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
    }

    /// Returns the errors for the requests that broke the provider's rules. Those took no step of the script.
    pub fn objections(&self) -> Vec<Value> {
        self.state.lock().unwrap().objections.clone()
    }
}

impl Drop for ModelServer {
    fn drop(&mut self) {
        if let Ok(mut state) = self.state.lock() {
            state.closed = true;
        }
        let _ = TcpStream::connect(self.address);
    }
}

fn serve(mut stream: TcpStream, state: &Mutex<State>) -> io::Result<()> {
    let mut request = read_request(&stream)?;
    let Some(wire) = Wire::of(&request) else {
        return write_response(&mut stream, &wire::outside_the_script(&request));
    };
    let provider = state.lock().unwrap().provider;
    if let Some((status, error)) = provider.objection(&request) {
        state.lock().unwrap().objections.push(error.clone());
        return write_response(&mut stream, &Response::json(status, error));
    }
    let input_tokens = provider.read_prompt(&mut request).unwrap_or(INPUT_TOKENS);
    let (mut step, serial) = if wire::is_housekeeping(&request) {
        (Step::say("Title"), 0)
    } else {
        let mut state = state.lock().unwrap();
        state.requests.push(request.clone());
        let step =
            if state.script.len() > 1 { state.script.pop_front() } else { state.script.front().cloned() };
        (step.unwrap_or(Step::Refuse(400)), state.requests.len())
    };
    while let Step::Then(decide) = &step {
        step = decide(&request);
    }
    match wire.respond(step, &Exchange { request: &request, serial, provider, input_tokens }) {
        Some(response) => write_response(&mut stream, &response),
        None => stream.read(&mut [0]).map(drop),
    }
}

fn read_request(stream: &TcpStream) -> io::Result<Request> {
    let mut reader = BufReader::new(stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let path = head.first().and_then(|line| line.split(' ').nth(1)).ok_or(io::ErrorKind::InvalidData)?;
    let headers = head[1..].iter().filter_map(|line| line.split_once(':'));
    let headers = headers.map(|(name, value)| (name.to_lowercase(), value.trim().to_owned())).collect();
    let mut request = Request { path: path.to_owned(), headers, body: Value::Null };
    let mut body =
        vec![0; request.header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    request.body = serde_json::from_slice(&body).unwrap_or_default();
    Ok(request)
}

fn write_response(stream: &mut TcpStream, response: &Response) -> io::Result<()> {
    let Response { status, headers, body, cut } = response;
    let headers: String = headers.iter().map(|(name, value)| format!("{name}: {value}\r\n")).collect();
    let head = format!(
        "HTTP/1.1 {status} Mock\r\n{headers}connection: close\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    let sent = if *cut { body.len() / 3 } else { body.len() };
    stream.write_all(&[head.as_bytes(), &body.as_bytes()[..sent]].concat())
}
