//! The providers' login servers, at their harshest. It is an HTTPS proxy on loopback that answers every host itself.
//!
//! A refresh token works once. Renewing revokes the old access token at once, and using a spent refresh token
//! revokes the whole login. Requests with a valid access token are answered by a [`ModelServer`].

use std::{
    fs,
    io::{self, BufRead, BufReader, Read, Write},
    net::{SocketAddr, TcpListener, TcpStream},
    path::Path,
    process::Command,
    sync::{Arc, Condvar, Mutex},
    thread,
    time::{SystemTime, UNIX_EPOCH},
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use rustls::{
    ServerConfig, ServerConnection, StreamOwned,
    pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject},
};
use serde_json::{Value, json};

use crate::{Ran, World, model_server::ModelServer};

const TOKEN_LIFE_SECONDS: i64 = 8 * 3600;
const HOSTS: &str = "DNS:*.anthropic.com,DNS:*.claude.com,DNS:claude.ai,DNS:*.openai.com,DNS:chatgpt.com,DNS:*.googleapis.com";

#[derive(Default)]
struct State {
    /// How often the login was renewed.
    generation: usize,
    access: String,
    expires_at: i64,
    is_revoked: bool,
    is_held: bool,
    is_closed: bool,
    /// The path of every request so far.
    paths: Vec<String>,
}

#[derive(Clone)]
pub struct Tokens(Arc<(Mutex<State>, Condvar)>);

pub struct LoginServer {
    pub tokens: Tokens,
    address: SocketAddr,
}

impl Tokens {
    /// The first access token expires in `seconds`, which may be negative.
    pub fn expiring_in(seconds: i64) -> Self {
        let mut state = State::default();
        state.issue(seconds);
        Self(Arc::new((Mutex::new(state), Condvar::new())))
    }

    fn with<T>(&self, act: impl FnOnce(&mut State) -> T) -> T {
        let result = act(&mut self.0.0.lock().unwrap());
        self.0.1.notify_all();
        result
    }

    pub fn renewals(&self) -> usize {
        self.with(|state| state.generation)
    }

    /// Refuses the current access token from now on, whatever its holders believe.
    pub fn expire(&self) {
        self.with(|state| state.expires_at = 0);
    }

    pub fn revoke(&self) {
        self.with(|state| state.is_revoked = true);
    }

    /// While it is on, a renewal spends the refresh token, and its answer is kept back.
    pub fn hold_answers(&self, is_held: bool) {
        self.with(|state| state.is_held = is_held);
    }

    /// Returns whether this file holds the one refresh token that still works.
    pub fn is_logged_in(&self, file: &Path) -> bool {
        let saved = fs::read_to_string(file).unwrap_or_default();
        self.with(|state| !state.is_revoked && saved.contains(&state.refresh_token()))
    }

    /// Returns the login as `claude`, `codex`, `gemini`, `opencode` or Anthropic's `console` saves it: the file from
    /// the home folder, and its contents.
    pub fn saved_by(&self, program: &str) -> (&'static str, String) {
        let (access, refresh, millis) =
            self.with(|state| (state.access.clone(), state.refresh_token(), state.expires_at * 1000));
        let (file, login) = match program {
            "claude" => (
                ".claude/.credentials.json",
                json!({"claudeAiOauth": {"accessToken": access, "refreshToken": refresh, "expiresAt": millis,
                       "scopes": ["user:inference", "user:profile"], "subscriptionType": "max"}}),
            ),
            "codex" => (
                ".codex/auth.json",
                json!({"auth_mode": "chatgpt", "last_refresh": "2026-01-01T00:00:00Z", "tokens":
                       {"id_token": access, "access_token": access, "refresh_token": refresh, "account_id": "one"}}),
            ),
            "console" => (
                ".config/anthropic/credentials/default.json",
                json!({"type": "oauth_token", "access_token": access, "refresh_token": refresh, "expires_at": millis / 1000}),
            ),
            "gemini" => (
                ".gemini/oauth_creds.json",
                json!({"access_token": access, "refresh_token": refresh, "token_type": "Bearer", "expiry_date": millis}),
            ),
            _ => (
                ".local/share/opencode/auth.json",
                json!({"openai": {"type": "oauth", "access": access, "refresh": refresh, "expires": millis}}),
            ),
        };
        (file, login.to_string())
    }

    fn renew(&self, request: &str) -> (u16, Value) {
        let answer = self.with(|state| {
            if state.is_revoked || !request.contains(&state.refresh_token()) {
                state.is_revoked |= request.contains("made-up-refresh-");
                // OpenAI, whose clients' ids begin so, words its refusal in its own way.
                if request.contains("app_") {
                    return (401, json!({"error": {"code": "refresh_token_reused"}}));
                }
                return (400, json!({"error": "invalid_grant"}));
            }
            state.generation += 1;
            state.issue(TOKEN_LIFE_SECONDS);
            let tokens = json!({"access_token": state.access, "id_token": state.access, "token_type": "Bearer",
                                "refresh_token": state.refresh_token(), "expires_in": TOKEN_LIFE_SECONDS,
                                "scope": "user:inference user:profile"});
            (200, tokens)
        });
        drop(self.0.1.wait_while(self.0.0.lock().unwrap(), |state| state.is_held));
        answer
    }

    /// Google's refresh token stays the same, so this does not count as a renewal.
    fn renew_at_google(&self) -> (u16, Value) {
        self.with(|state| {
            if state.expires_at <= now() {
                state.issue(TOKEN_LIFE_SECONDS);
            }
            (200, json!({"access_token": state.access, "token_type": "Bearer", "expires_in": 3600}))
        })
    }

    fn accepts(&self, head: &str) -> bool {
        self.with(|state| !state.is_revoked && state.expires_at > now() && head.contains(&state.access))
    }
}

impl State {
    fn refresh_token(&self) -> String {
        format!("made-up-refresh-{}-end", self.generation)
    }

    /// Codex reads the expiry and the plan from the token itself.
    fn issue(&mut self, seconds: i64) {
        self.expires_at = now() + seconds;
        let account =
            json!({"chatgpt_plan_type": "plus", "chatgpt_account_id": "one", "chatgpt_user_id": "user"});
        let claims =
            json!({"n": self.generation, "exp": self.expires_at, "https://api.openai.com/auth": account});
        let [header, claims] =
            [json!({"alg": "none"}), claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        self.access = format!("{header}.{claims}.made-up");
    }
}

fn now() -> i64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() as i64
}

impl LoginServer {
    /// The paths that were asked for since the last call.
    pub fn take_paths(&self) -> Vec<String> {
        self.tokens.with(|state| std::mem::take(&mut state.paths))
    }

    /// Sends all of the world's HTTPS here, with a certificate that only the world trusts. It needs `openssl`.
    pub fn start(world: &mut World, tokens: Tokens, model: &ModelServer) -> Self {
        let folder = world.root().join("certificates");
        let tls = Arc::new(tls_config(&folder));
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self { address: listener.local_addr().unwrap(), tokens: tokens.clone() };
        world.set_env("HTTPS_PROXY", format!("http://{}", server.address));
        for name in ["NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"] {
            world.set_env(name, folder.join("authority.pem"));
        }
        let model = model.url().replace("http://", "");
        thread::spawn(move || {
            for stream in listener.incoming().flatten().take_while(|_| !tokens.with(|state| state.is_closed))
            {
                let (tls, tokens, model) = (tls.clone(), tokens.clone(), model.clone());
                thread::spawn(move || serve(stream, tls, &tokens, &model));
            }
        });
        server
    }
}

impl Drop for LoginServer {
    fn drop(&mut self) {
        self.tokens.with(|state| (state.is_closed, state.is_held) = (true, false));
        let _ = TcpStream::connect(self.address);
    }
}

fn tls_config(folder: &Path) -> ServerConfig {
    fs::create_dir_all(folder).unwrap();
    let new = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2";
    let script = format!(
        "{new} -subj /CN=authority -keyout authority.key -out authority.pem
         {new} -subj /CN=server -keyout server.key -out server.pem -CA authority.pem -CAkey authority.key \
               -addext basicConstraints=CA:FALSE -addext 'subjectAltName={HOSTS}'"
    );
    Ran::of(Command::new("sh").args(["-ec", &script]).current_dir(folder)).exits(0);
    let certificate = CertificateDer::from_pem_file(folder.join("server.pem")).unwrap();
    let key = PrivateKeyDer::from_pem_file(folder.join("server.key")).unwrap();
    #[allow(deprecated, reason = "it is the provider that the product is built with")]
    let provider = Arc::new(rustls::crypto::ring::default_provider());
    let builder =
        ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions().unwrap();
    builder.with_no_client_auth().with_single_cert(vec![certificate], key).unwrap()
}

fn serve(mut stream: TcpStream, tls: Arc<ServerConfig>, tokens: &Tokens, model: &str) -> io::Result<()> {
    read_head(&mut BufReader::new(&stream));
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
    let connection = ServerConnection::new(tls).map_err(io::Error::other)?;
    let mut client = BufReader::new(StreamOwned::new(connection, stream));
    let head = read_head(&mut client);
    let length = head
        .lines()
        .find_map(|line| line.to_lowercase().strip_prefix("content-length:")?.trim().parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    client.read_exact(&mut body)?;

    let path = head.split([' ', '?']).nth(1).unwrap_or_default();
    tokens.with(|state| state.paths.push(path.to_owned()));
    let is_for_model =
        ["/messages", "/responses", ":streamGenerateContent"].iter().any(|end| path.ends_with(end));
    let is_for_account =
        ["/accounts/check", ":loadCodeAssist", "/tokeninfo"].iter().any(|end| path.ends_with(end));
    let json = |(status, body): (u16, Value)| (status, "application/json", body.to_string());
    let (status, content_type, body) = if path.ends_with("/oauth/token") {
        json(tokens.renew(&String::from_utf8_lossy(&body)))
    } else if path == "/token" {
        json(tokens.renew_at_google())
    } else if !is_for_model && !is_for_account {
        json((404, json!({})))
    } else if is_for_model && head.starts_with("GET") {
        // Codex tries a WebSocket first, and this makes it use plain requests.
        json((426, json!({})))
    } else if !tokens.accepts(&head) {
        let error = json!({"type": "authentication_error", "code": "token_expired", "message": "The token has expired."});
        json((401, json!({"type": "error", "error": error})))
    } else if is_for_account {
        let workspace = json!({"id": "one", "workspace_backend_origin": "https://chatgpt.com",
                               "account_routing_override": "NO_CONSTRAINT"});
        let account = json!({"accounts": [workspace], "expires_in": 3600, "scope": "",
                             "currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "project"});
        json((200, account))
    } else {
        (200, "text/event-stream", ask_model(model, path, &body)?)
    };
    let headers =
        format!("content-type: {content_type}\r\ncontent-length: {}\r\nconnection: close", body.len());
    let client = client.get_mut();
    write!(client, "HTTP/1.1 {status} Mock\r\n{headers}\r\n\r\n{body}")?;
    client.conn.send_close_notify();
    client.flush()
}

/// Returns the model's events, as the backend of a subscription sends them.
fn ask_model(address: &str, path: &str, body: &[u8]) -> io::Result<String> {
    // Google's backend wraps each request and each event.
    let is_google = path.ends_with(":streamGenerateContent");
    let request: Value = serde_json::from_slice(body).unwrap_or_default();
    let request = if is_google { &request["request"] } else { &request }.to_string();
    let mut model = TcpStream::connect(address)?;
    write!(model, "POST {path} HTTP/1.1\r\ncontent-length: {}\r\n\r\n{request}", request.len())?;
    let mut events = Vec::new();
    for data in io::read_to_string(model)?.lines().filter_map(|line| line.strip_prefix("data: ")) {
        let mut event: Value = serde_json::from_str(data)?;
        // OpenCode ignores an item that was not announced.
        if event["type"] == "response.output_item.done" {
            (event["output_index"], event["item"]["status"]) = (0.into(), "completed".into());
            event["item"]["id"] = "item".into();
            events.push(
                json!({"type": "response.output_item.added", "output_index": 0, "item": event["item"]}),
            );
            if let Some(text) = event["item"]["content"][0].get("text") {
                events.push(json!({"type": "response.output_text.delta", "item_id": "item", "delta": text}));
            }
        }
        events.push(if is_google { json!({"response": event}) } else { event });
    }
    let frame = |event: &Value| match event["type"].as_str() {
        Some(name) => format!("event: {name}\ndata: {event}\n\n"),
        None => format!("data: {event}\n\n"),
    };
    Ok(events.iter().map(frame).collect())
}

/// Reads up to the empty line, which it leaves out.
fn read_head(reader: &mut impl BufRead) -> String {
    reader
        .lines()
        .map_while(Result::ok)
        .take_while(|line| !line.is_empty())
        .map(|line| line + "\r\n")
        .collect()
}
