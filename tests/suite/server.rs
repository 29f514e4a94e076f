//! A provider on loopback that does as it is told, badly if need be.

use std::sync::{Arc, LazyLock, Mutex};

use serde_json::Value;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpSocket};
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
        let is_events = body.starts_with(b"data:") || body.starts_with(b"event:") || body.starts_with(b":");
        let content_type = if is_events { "text/event-stream" } else { "application/json" };
        let headers = format!("content-type: {content_type}\r\n");
        Self { status, headers, body, ending: Ending::Whole }
    }

    pub fn json(status: u16, body: Value) -> Self {
        Self::new(status, body.to_string())
    }

    pub fn events(events: impl IntoIterator<Item = Value>) -> Self {
        Self::new(200, events.into_iter().map(|event| format!("data: {event}\n\n")).collect::<String>())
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

    /// The bytes that go on the wire.
    fn encode(&self) -> Vec<u8> {
        if self.ending == Ending::Hang {
            return Vec::new();
        }
        let head = format!("HTTP/1.1 {} Status\r\n{}transfer-encoding: chunked\r\n\r\n", self.status, self.headers);
        let mut wire = head.into_bytes();
        let chunk_size = if self.ending == Ending::Bytewise { 1 } else { usize::MAX };
        for chunk in self.body.chunks(chunk_size) {
            wire.extend(format!("{:x}\r\n", chunk.len()).as_bytes());
            wire.extend(chunk);
            wire.extend(b"\r\n");
        }
        if matches!(self.ending, Ending::Whole | Ending::Bytewise) {
            wire.extend(b"0\r\n\r\n");
        }
        wire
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
        let responses: Vec<Response> = responses.into_iter().collect();
        let received = Arc::new(Mutex::new(Vec::new()));
        let record = received.clone();
        let url = Self::answering(move |request| {
            let mut record = record.lock().unwrap();
            let index = record.len().min(responses.len() - 1);
            record.push(request);
            responses[index].clone()
        });
        Self { url: url.await, received }
    }

    /// Starts a server that answers each request with `answer`, and gives its URL.
    pub async fn answering(answer: impl Fn(Received) -> Response + Send + Sync + 'static) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let url = format!("http://{}", listener.local_addr().unwrap());
        let answer = Arc::new(answer);
        tokio::spawn(async move {
            while let Ok((connection, _)) = listener.accept().await {
                let answer = answer.clone();
                _ = connection.set_nodelay(true);
                tokio::spawn(async move { _ = serve(connection, &*answer).await });
            }
        });
        url
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    pub fn last_body(&self) -> Value {
        self.received().last().unwrap().body()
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

/// The URL of a port that refuses connections. It is bound and not listening, so that nothing else can take it.
pub fn closed_url() -> String {
    static SOCKET: LazyLock<TcpSocket> = LazyLock::new(|| {
        let socket = TcpSocket::new_v4().unwrap();
        socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
        socket
    });
    format!("http://{}", SOCKET.local_addr().unwrap())
}

pub async fn serve(
    connection: impl AsyncRead + AsyncWrite + Unpin,
    answer: &(dyn Fn(Received) -> Response + Send + Sync),
) -> std::io::Result<()> {
    let mut connection = BufReader::new(connection);
    while let Some(request) = read_request(&mut connection).await? {
        let response = answer(request);
        connection.write_all(&response.encode()).await?;
        connection.flush().await?;
        if response.ending == Ending::Cut {
            break;
        }
    }
    Ok(())
}

/// Gives `None` once the client has closed the connection.
async fn read_request(connection: &mut BufReader<impl AsyncRead + Unpin>) -> std::io::Result<Option<Received>> {
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if connection.read_line(&mut head).await? == 0 {
            return Ok(None);
        }
    }
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
    let mut body = vec![0; length.unwrap_or(0)];
    connection.read_exact(&mut body).await?;
    Ok(Some(Received { head, text: String::from_utf8(body).unwrap() }))
}
