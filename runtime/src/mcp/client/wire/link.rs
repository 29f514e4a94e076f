//! JSON-RPC with one server, over any transport.

use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use reqwest::header::HeaderMap;
use tokio::process::Command;
use tokio::runtime::Handle;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{sleep, timeout};

use super::child::Child;
use super::inbox::{Answer, Inbox};
use super::mirror::header_value;
use super::one_stream::OneStream;
use super::remote::add_header;
use super::streamable::{AfterResponse, Streamable, VERSION_HEADER};
use super::{Failure, Mirror, Remote};
use crate::json::{Json, OwnedJson, object};
use crate::mcp::revision::{CAPABILITIES_KEY, CLIENT_KEY, Revision, VERSION_KEY};
use crate::sync::{Raced, lock, race};
use crate::tool::Context;

/// How long the sending of a message may take when no one waits for it.
const COURTESY_TIMEOUT: Duration = Duration::from_secs(5);
/// The wait after each reply to the server, which bounds the work that a flood of pings makes.
const REPLY_PAUSE: Duration = Duration::from_millis(5);

pub(crate) struct Link {
    pub(crate) inbox: Arc<Inbox>,
    transport: Transport,
    /// The version of the protocol that is spoken. There is none during `initialize`.
    version: Mutex<Option<String>>,
}

enum Transport {
    Child(Child),
    Streamable(Arc<Streamable>),
    OneStream(Box<OneStream>),
}

impl Link {
    pub(crate) fn to_child(command: &mut Command) -> Result<Arc<Self>, Failure> {
        let (inbox, replies) = Inbox::new();
        match Child::spawn(command, inbox.clone()) {
            Ok(child) => Ok(Self::start(Transport::Child(child), inbox, replies)),
            Err(error) => {
                let program = command.as_std().get_program().to_string_lossy();
                // What follows a space may be arguments in the wrong place, with a token among them.
                let name = match program.split_once(' ') {
                    Some((first, _)) => format!("{first} …"),
                    None => program.to_string(),
                };
                Err(Failure::Unsent(format!("{name:?} could not be started: {error}")))
            }
        }
    }

    pub(crate) fn streamable(remote: Remote) -> Arc<Self> {
        let (inbox, replies) = Inbox::new();
        Self::start(Transport::Streamable(Arc::new(Streamable::new(remote))), inbox, replies)
    }

    pub(crate) async fn on_one_stream(remote: Remote) -> Result<Arc<Self>, Failure> {
        let (inbox, replies) = Inbox::new();
        let stream = OneStream::open(remote, inbox.clone()).await?;
        Ok(Self::start(Transport::OneStream(Box::new(stream)), inbox, replies))
    }

    fn start(transport: Transport, inbox: Arc<Inbox>, replies: mpsc::Receiver<OwnedJson>) -> Arc<Self> {
        let link = Arc::new(Self { inbox, transport, version: Mutex::default() });
        tokio::spawn(send_replies(Arc::downgrade(&link), replies));
        link
    }

    pub(crate) fn speak(&self, version: Option<&str>) {
        *lock(&self.version) = version.map(str::to_owned);
    }

    pub(crate) fn revision(&self) -> Revision {
        lock(&self.version).as_deref().map(Revision::of).unwrap_or_default()
    }

    /// Over stateless HTTP, parts of a request are repeated in headers, and closing its response cancels it.
    pub(crate) fn is_stateless_http(&self) -> bool {
        matches!(self.transport, Transport::Streamable(_)) && self.revision() == Revision::Stateless
    }

    /// The end of what a child process wrote to a piped standard error.
    pub(crate) fn log(&self) -> String {
        if let Transport::Child(child) = &self.transport { child.log() } else { String::new() }
    }

    pub(crate) async fn request(&self, method: &str, params: Json<'_>) -> Answer {
        let (id, answer) = self.inbox.expect(None);
        let _forgotten = Unanswered { id, inbox: &self.inbox, cancel_on: None };
        self.exchange(id, self.message(method, params), &[], answer).await
    }

    /// A `tools/call`. Its progress goes to `context`, and the server is told if it is given up.
    pub(crate) async fn call(self: &Arc<Self>, mut params: Json<'_>, mirrors: &[Mirror], context: Context) -> Answer {
        let (id, answer) = self.inbox.expect(Some(context));
        let cancel_on = if self.is_stateless_http() { None } else { Some(self) };
        let mut unanswered = Unanswered { id, inbox: &self.inbox, cancel_on };
        params.set("_meta", object! {"progressToken": id});
        let answer = self.exchange(id, self.message("tools/call", params), mirrors, answer).await;
        if !matches!(answer, Err(Failure::Lost(_))) {
            unanswered.cancel_on = None;
        }
        answer
    }

    pub(crate) async fn notify(&self, method: &str, params: Json<'_>) -> Result<(), Failure> {
        self.tell(&self.message(method, params)).await
    }

    /// Hears what the server sends unasked, until that stream ends. On a transport with one stream, this never ends.
    pub(crate) async fn listen(&self) -> Result<(), Failure> {
        match (self.revision(), &self.transport) {
            (Revision::Stateless, _) => {
                let wanted = object! {"notifications": object! {"toolsListChanged": true}};
                self.request("subscriptions/listen", wanted).await.map(drop)
            }
            (Revision::Stateful, Transport::Streamable(http)) => http.listen(self.version_header()?, &self.inbox).await,
            (Revision::Stateful, _) => std::future::pending().await,
        }
    }

    fn message<'m>(&self, method: &'m str, mut params: Json<'m>) -> Json<'m> {
        let version = lock(&self.version).clone().unwrap_or_default();
        if Revision::of(&version) == Revision::Stateless {
            let mut meta = params.remove("_meta").unwrap_or(object! {});
            meta.set(VERSION_KEY, version);
            meta.set(CLIENT_KEY, client_info());
            meta.set(CAPABILITIES_KEY, object! {});
            params.set("_meta", meta);
        }
        object! {"jsonrpc": "2.0", "method": method, "params": params}
    }

    async fn exchange(
        &self,
        id: u64,
        mut request: Json<'_>,
        mirrors: &[Mirror],
        mut answer: oneshot::Receiver<Answer>,
    ) -> Answer {
        if let Some(reason) = self.inbox.why_closed() {
            return Err(Failure::SessionEnded(reason));
        }
        request.set("id", id);
        let headers = self.headers(&request, mirrors)?;
        match race(&mut answer, self.send_until_hopeless(request.to_text(), headers)).await {
            Raced::Finished(answer) => answer.unwrap_or_else(|dropped| Err(Failure::Lost(dropped.to_string()))),
            // The answer may have come in the very response that ended.
            Raced::Interrupted(failure) => answer.try_recv().unwrap_or(Err(failure)),
        }
    }

    /// Sends a request, and ends when no answer can come any more. It gives the failure for the case that none has.
    async fn send_until_hopeless(&self, request: String, headers: HeaderMap) -> Failure {
        let sent = match &self.transport {
            Transport::Child(child) => child.send(request).await,
            Transport::OneStream(http) => http.send(request, headers).await,
            Transport::Streamable(http) => match http.ask(request, headers, &self.inbox).await {
                Ok(AfterResponse::Ended { if_unanswered }) => return if_unanswered,
                Ok(AfterResponse::Accepted) => Ok(()),
                Err(failure) => Err(failure),
            },
        };
        match sent {
            Ok(()) => Failure::Lost(self.inbox.closed().await),
            Err(failure) => failure,
        }
    }

    async fn tell(&self, message: &Json<'_>) -> Result<(), Failure> {
        let headers = self.headers(message, &[])?;
        match &self.transport {
            Transport::Child(child) => child.send(message.to_text()).await,
            Transport::Streamable(http) => http.tell(message.to_text(), headers).await,
            Transport::OneStream(http) => http.send(message.to_text(), headers).await,
        }
    }

    fn headers(&self, message: &Json<'_>, mirrors: &[Mirror]) -> Result<HeaderMap, Failure> {
        let mut headers = self.version_header()?;
        if !self.is_stateless_http() || !message.has("method") {
            return Ok(headers);
        }
        add_header(&mut headers, "mcp-method", message.text("method"))?;
        let params = message.at("params");
        if let Some(name) = params.at("name").as_str() {
            add_header(&mut headers, "mcp-name", &header_value(name))?;
        }
        for mirror in mirrors {
            if let Some((name, value)) = mirror.header(params.at("arguments")) {
                add_header(&mut headers, name, &value)?;
            }
        }
        Ok(headers)
    }

    fn version_header(&self) -> Result<HeaderMap, Failure> {
        let mut headers = HeaderMap::new();
        if let Some(version) = &*lock(&self.version) {
            add_header(&mut headers, VERSION_HEADER, version)?;
        }
        Ok(headers)
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Transport::Streamable(http) = &self.transport
            && let Ok(headers) = self.version_header()
        {
            let http = http.clone();
            as_a_courtesy(async move { http.end_session(headers).await });
        }
    }
}

/// Ends the wait for a request when that is dropped.
struct Unanswered<'l> {
    id: u64,
    inbox: &'l Inbox,
    /// The link on which to tell the server.
    cancel_on: Option<&'l Arc<Link>>,
}

impl Drop for Unanswered<'_> {
    fn drop(&mut self) {
        if self.inbox.forget(self.id)
            && let Some(link) = self.cancel_on.cloned()
        {
            let params = object! {"requestId": self.id};
            as_a_courtesy(async move { _ = link.notify("notifications/cancelled", params).await });
        }
    }
}

pub(crate) fn client_info() -> OwnedJson {
    object! {"name": "toolwright", "version": env!("CARGO_PKG_VERSION")}
}

fn as_a_courtesy(sending: impl Future<Output = ()> + Send + 'static) {
    if let Ok(runtime) = Handle::try_current() {
        runtime.spawn(async { _ = timeout(COURTESY_TIMEOUT, sending).await });
    }
}

async fn send_replies(link: Weak<Link>, mut replies: mpsc::Receiver<OwnedJson>) {
    while let Some(reply) = replies.recv().await
        && let Some(link) = link.upgrade()
    {
        _ = timeout(COURTESY_TIMEOUT, link.tell(&reply)).await;
        sleep(REPLY_PAUSE).await;
    }
}
