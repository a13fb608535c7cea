//! A model provider on loopback that follows a script, in the wire format of whoever asks.

mod wire;

use std::{
    collections::VecDeque,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use serde_json::Value;

use self::wire::{Response, Wire};

/// What every reply reports.
pub const INPUT_TOKENS: u64 = 1000;
pub const OUTPUT_TOKENS: u64 = 50;

/// The answer to one request.
#[derive(Clone)]
pub enum Step {
    Say(String),
    /// Runs a command, through whichever shell tool the request offers.
    Shell(String),
    Call(String, Value),
    /// A JSON reply, through the client's tool for structured output if it has one.
    Answer(Value),
    /// An error in the provider's own format.
    Refuse(u16),
    /// A subscription's limit, which resets after this long.
    UsageLimit(Duration),
    /// A reply that breaks off in the middle.
    Cut,
    /// No reply, until the client hangs up.
    Hang,
    Raw {
        status: u16,
        headers: Vec<(String, String)>,
        body: String,
    },
    /// Decides when the request has come.
    Then(Arc<dyn Fn(&Request) -> Step + Send + Sync>),
}

impl Step {
    pub fn say(text: &str) -> Self {
        Self::Say(text.to_owned())
    }

    pub fn shell(command: &str) -> Self {
        Self::Shell(command.to_owned())
    }

    pub fn call(tool: &str, input: Value) -> Self {
        Self::Call(tool.to_owned(), input)
    }

    pub fn json(status: u16, body: Value) -> Self {
        let headers = vec![("content-type".into(), "application/json".into())];
        Self::Raw { status, headers, body: body.to_string() }
    }

    pub fn then(decide: impl Fn(&Request) -> Step + Send + Sync + 'static) -> Self {
        Self::Then(Arc::new(decide))
    }
}

#[derive(Clone, Debug)]
pub struct Request {
    /// With the query.
    pub path: String,
    /// Names are in lower case.
    pub headers: Vec<(String, String)>,
    pub body: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(known, _)| known == name).map(|(_, value)| value.as_str())
    }

    /// Every string in the body, one after another.
    pub fn text(&self) -> String {
        fn strings(value: &Value) -> Vec<&str> {
            match value {
                Value::String(text) => vec![text],
                Value::Array(items) => items.iter().flat_map(strings).collect(),
                Value::Object(fields) => fields.values().flat_map(strings).collect(),
                _ => Vec::new(),
            }
        }
        strings(&self.body).join("\n")
    }

    /// The names of the tools on offer.
    pub fn tools(&self) -> Vec<&str> {
        let tools = self.body["tools"][0].get("functionDeclarations").unwrap_or(&self.body["tools"]);
        let tools = tools.as_array().into_iter().flatten();
        tools.filter_map(|tool| tool["name"].as_str().or(tool["function"]["name"].as_str())).collect()
    }
}

#[derive(Default)]
struct State {
    script: VecDeque<Step>,
    requests: Vec<Request>,
    closed: bool,
}

/// Once the script is over, its last step answers every further request.
pub struct ModelServer {
    address: SocketAddr,
    state: Arc<Mutex<State>>,
}

impl ModelServer {
    pub fn start(script: impl IntoIterator<Item = Step>) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let state = Arc::new(Mutex::new(State { script: script.into_iter().collect(), ..State::default() }));
        let server = Self { address: listener.local_addr().unwrap(), state: state.clone() };
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !state.lock().unwrap().closed) {
                let state = state.clone();
                thread::spawn(move || serve(stream, &state));
            }
        });
        server
    }

    /// `http://127.0.0.1:PORT`, without `/v1`.
    pub fn url(&self) -> String {
        format!("http://{}", self.address)
    }

    /// An `[agents.NAME]` table for the built-in agent, talking to this server.
    pub fn config(&self, name: &str) -> String {
        format!("[agents.{name}]\nkind = \"openai\"\nbase_url = \"{}/v1\"\nmodel = \"mock\"\n", self.url())
    }

    /// Replaces what is left of the script.
    pub fn follow(&self, script: impl IntoIterator<Item = Step>) {
        self.state.lock().unwrap().script = script.into_iter().collect();
    }

    /// The requests that the script answered, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        self.state.lock().unwrap().requests.clone()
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
    let request = read_request(&stream)?;
    let Some(wire) = Wire::of(&request) else {
        return write_response(&mut stream, &wire::outside_the_script(&request));
    };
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
    match wire.respond(step, &request, serial) {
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
