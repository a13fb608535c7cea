//! Reads a request as a proxy gets it, and writes the response.

use std::{
    io::{self, BufRead, BufReader, Read, Write},
    net::TcpStream,
};

use serde_json::{Value, json};

pub struct Request {
    pub method: String,
    /// It is whole, as in `http://api.github.localhost/repos/acme/app?page=2`.
    pub url: String,
    /// Each is like `name: value`, in lower case.
    pub headers: Vec<String>,
    pub body: Value,
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    pub fn parameter(&self, name: &str) -> Option<String> {
        let url = url::Url::parse(&self.url).ok()?;
        url.query_pairs().find(|(known, _)| known == name).map(|(_, value)| value.into_owned())
    }
}

pub struct Response {
    pub status: u16,
    pub headers: Vec<String>,
    pub body: String,
    /// It is never sent, and the connection stays open until the client goes.
    pub hangs: bool,
}

impl Response {
    pub fn text(status: u16, body: &str) -> Self {
        Self { status, headers: vec!["Content-Type: text/plain".into()], body: body.into(), hangs: false }
    }

    pub fn json(status: u16, body: &Value) -> Self {
        let headers = vec!["Content-Type: application/json; charset=utf-8".into()];
        Self { headers, ..Self::text(status, &body.to_string()) }
    }

    pub fn error(status: u16, message: &str) -> Self {
        Self::json(status, &json!({"message": message, "status": status.to_string()}))
    }

    pub fn with(mut self, header: String) -> Self {
        self.headers.push(header);
        self
    }
}

pub fn serve(mut stream: TcpStream, answer: impl FnOnce(&Request) -> Response) -> io::Result<()> {
    let mut reader = BufReader::new(&stream);
    let head: Vec<_> =
        (&mut reader).lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
    let mut words = head.first().ok_or(io::ErrorKind::InvalidData)?.split(' ').map(str::to_owned);
    let (method, url) = words.next().zip(words.next()).ok_or(io::ErrorKind::InvalidData)?;
    let headers = head[1..].iter().map(|line| line.to_lowercase()).collect();
    let mut request = Request { method, url, headers, body: Value::Null };
    let mut body =
        vec![0; request.header("content-length").and_then(|length| length.parse().ok()).unwrap_or(0)];
    reader.read_exact(&mut body)?;
    request.body = serde_json::from_slice(&body).unwrap_or_default();

    let Response { status, headers, body, hangs } = answer(&request);
    if hangs {
        return stream.read(&mut [0]).map(drop);
    }
    let headers: String = headers.iter().map(|header| format!("{header}\r\n")).collect();
    let length = body.len();
    let response = format!(
        "HTTP/1.1 {status} Mock\r\n{headers}Connection: close\r\nContent-Length: {length}\r\n\r\n{body}"
    );
    stream.write_all(response.as_bytes())
}
