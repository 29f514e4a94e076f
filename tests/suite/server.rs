//! A provider on loopback that does as it is told, badly if need be.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use toolwright::providers::{Anthropic, Gemini, HttpModel, HttpModelBuilder, OpenAi, OpenAiChat};

pub const FORMATS: [&str; 4] = ["chat", "responses", "anthropic", "gemini"];

#[derive(Clone, Copy, PartialEq)]
pub enum Ending {
    Whole,
    /// Each byte in a chunk of its own.
    Bytewise,
    /// The connection drops after the body so far.
    Cut,
    /// Silence after the body so far.
    Stall,
    /// Silence from the start.
    Hang,
}

#[derive(Clone)]
pub struct Response {
    pub status: u16,
    pub headers: String,
    pub body: Vec<u8>,
    pub ending: Ending,
}

impl Response {
    pub fn new(status: u16, body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        let is_events = ["data:", "event:", ":"].iter().any(|start| body.starts_with(start.as_bytes()));
        let headers = format!("content-type: {}\r\n", if is_events { "text/event-stream" } else { "application/json" });
        Self { status, headers, body, ending: Ending::Whole }
    }

    pub fn fixture(format: &str, name: &str) -> Self {
        Self::new(200, std::fs::read(format!("{}/suite/fixtures/{format}/{name}", env!("CARGO_MANIFEST_DIR"))).unwrap())
    }

    pub fn header(mut self, line: &str) -> Self {
        self.headers += &format!("{line}\r\n");
        self
    }

    pub fn ending(self, ending: Ending) -> Self {
        Self { ending, ..self }
    }
}

#[derive(Clone)]
pub struct Received {
    /// The request line and the headers.
    pub head: String,
    pub text: String,
}

impl Received {
    pub fn body(&self) -> Value {
        crate::support::json(&self.text)
    }
}

pub struct Server {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Server {
    /// Gives the responses in order, and the last one from then on.
    pub async fn scripted(responses: impl IntoIterator<Item = Response>) -> Self {
        let (responses, received): (Vec<_>, Arc<Mutex<Vec<Received>>>) =
            (responses.into_iter().collect(), Arc::default());
        let record = received.clone();
        let url = Self::answering(move |request| {
            let mut record = record.lock().unwrap();
            record.push(request);
            responses[record.len().min(responses.len()) - 1].clone()
        });
        Self { url: url.await, received }
    }

    /// Gives the URL.
    pub async fn answering(answer: impl Fn(Received) -> Response + Send + Sync + 'static) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let (url, answer) = (format!("http://{}", listener.local_addr().unwrap()), Arc::new(answer));
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                let answer = answer.clone();
                tokio::spawn(async move { _ = serve(connection, &*answer).await });
            }
        });
        url
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub fn model(&self, format: &str) -> HttpModelBuilder {
        model(format, &self.url)
    }
}

pub fn model(format: &str, url: &str) -> HttpModelBuilder {
    let builder = match format {
        "chat" => HttpModel::builder(OpenAiChat::new().allowed_tools(true), "gpt-4.1"),
        "responses" => HttpModel::builder(OpenAi::new(), "gpt-5.6"),
        "anthropic" => HttpModel::builder(Anthropic::new(), "claude-haiku-5-5"),
        _ => HttpModel::builder(Gemini::new(), "gemini-3-flash"),
    };
    builder.base_url(url).api_key("")
}

async fn serve(connection: TcpStream, answer: &(dyn Fn(Received) -> Response + Send + Sync)) -> std::io::Result<()> {
    connection.set_nodelay(true)?;
    let mut connection = BufReader::new(connection);
    loop {
        let mut head = String::new();
        while !head.ends_with("\r\n\r\n") {
            if connection.read_line(&mut head).await? == 0 {
                return Ok(());
            }
        }
        let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
        let mut body = vec![0; length.unwrap_or(0)];
        connection.read_exact(&mut body).await?;
        let Response { status, headers, body, ending } =
            answer(Received { head, text: String::from_utf8(body).unwrap() });
        let mut wire = format!("HTTP/1.1 {status} Status\r\n{headers}transfer-encoding: chunked\r\n\r\n").into_bytes();
        for chunk in body.chunks(if ending == Ending::Bytewise { 1 } else { usize::MAX }) {
            wire.extend([format!("{:x}\r\n", chunk.len()).as_bytes(), chunk, b"\r\n"].concat());
        }
        match ending {
            Ending::Whole | Ending::Bytewise => wire.extend(b"0\r\n\r\n"),
            Ending::Hang => wire.clear(),
            Ending::Cut | Ending::Stall => {}
        }
        connection.write_all(&wire).await?;
        if ending == Ending::Cut {
            return Ok(());
        }
    }
}
