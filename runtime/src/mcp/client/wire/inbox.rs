//! What a server sends, whichever way it comes.

use std::collections::HashMap;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::sync::{mpsc, oneshot};

use super::Failure;
use super::failure::METHOD_NOT_FOUND;
use crate::arguments::MAX_VALUES;
use crate::call::Progress;
use crate::json::{Json, MAX_DEPTH, OwnedJson, Syntax, clip, object};
use crate::sync::{Watched, lock};
use crate::tool::Context;

pub(super) const MAX_MESSAGE_BYTES: usize = 16 << 20;
pub(super) const TOO_LONG: &str = "a message is longer than the limit of 16 MiB";
/// How many of the server's requests wait for their replies before further ones are ignored.
const REPLY_BACKLOG: usize = 64;
const MAX_ID_BYTES: usize = 1_000;

pub(crate) type Answer = Result<OwnedJson, Failure>;

pub(crate) struct Inbox {
    last_id: AtomicU64,
    waiting: Mutex<HashMap<u64, Waiting>>,
    replies: mpsc::Sender<OwnedJson>,
    /// How often the list of tools has changed, or may have.
    pub(crate) list_changes: Watched<u64>,
    has_had_a_stream: AtomicBool,
    /// Why the session ended, once it has.
    closed: Watched<Option<String>>,
}

/// A request without an answer yet.
struct Waiting {
    answer: oneshot::Sender<Answer>,
    /// Of the call, which hears its progress.
    context: Option<Context>,
}

/// A JSON-RPC message. Its parts are read apart, so that one which cannot be read still finds its request.
#[derive(Deserialize)]
struct Envelope<'m> {
    #[serde(borrow)]
    id: Option<&'m RawValue>,
    method: Option<String>,
    params: Option<&'m RawValue>,
    result: Option<&'m RawValue>,
    error: Option<&'m RawValue>,
}

impl Inbox {
    /// The inbox, and the replies that are due to the server's own requests.
    pub(super) fn new() -> (Arc<Self>, mpsc::Receiver<OwnedJson>) {
        let (replies, due) = mpsc::channel(REPLY_BACKLOG);
        let inbox = Self {
            last_id: AtomicU64::new(0),
            waiting: Mutex::default(),
            replies,
            list_changes: Watched::default(),
            has_had_a_stream: AtomicBool::new(false),
            closed: Watched::default(),
        };
        (Arc::new(inbox), due)
    }

    /// The id for a new request, and where its answer will come.
    pub(super) fn expect(&self, context: Option<Context>) -> (u64, oneshot::Receiver<Answer>) {
        let id = self.last_id.fetch_add(1, Ordering::Relaxed) + 1;
        let (answer, receiver) = oneshot::channel();
        lock(&self.waiting).insert(id, Waiting { answer, context });
        (id, receiver)
    }

    /// Stops waiting, and tells whether the request was still unanswered.
    pub(super) fn forget(&self, id: u64) -> bool {
        let waiting = lock(&self.waiting).remove(&id);
        waiting.is_some()
    }

    /// Takes one message, or a batch. Anything else is ignored, since servers print banners and logs among them.
    pub(super) fn deliver(&self, text: &str) {
        let text = text.trim_start_matches('\u{feff}');
        let Ok(batch) = serde_json::from_str::<Vec<&RawValue>>(text) else { return self.deliver_one(text) };
        for message in batch {
            self.deliver_one(message.get());
        }
    }

    /// For a message that was too long to read: it may have been the answer to any request.
    pub(super) fn fail_all(&self, failure: &Failure) {
        let all = std::mem::take(&mut *lock(&self.waiting));
        for waiting in all.into_values() {
            _ = waiting.answer.send(Err(failure.clone()));
        }
    }

    /// Has the list of tools read again.
    pub(crate) fn doubt_the_list(&self) {
        self.list_changes.update(|count| *count += 1);
    }

    /// The stream that announces changes has opened. The list may have changed while there was none.
    pub(super) fn note_a_stream(&self) {
        self.has_had_a_stream.store(true, Ordering::Relaxed);
        self.doubt_the_list();
    }

    pub(crate) fn has_had_a_stream(&self) -> bool {
        self.has_had_a_stream.load(Ordering::Relaxed)
    }

    pub(crate) fn close(&self, reason: String) {
        self.closed.update(|closed| _ = closed.get_or_insert(reason));
    }

    pub(crate) fn why_closed(&self) -> Option<String> {
        self.closed.read(Option::clone)
    }

    /// Waits for the session's end, and gives the reason.
    pub(crate) async fn closed(&self) -> String {
        self.closed.until(Option::clone).await
    }

    fn deliver_one(&self, text: &str) {
        let Ok(message) = serde_json::from_str::<Envelope<'_>>(text) else { return };
        match (message.method.as_deref(), message.id) {
            (Some(method), Some(id)) => self.reply_to(method, id),
            (Some("notifications/progress"), None) => self.pass_on_progress(message.params),
            (Some("notifications/tools/list_changed"), None) => self.doubt_the_list(),
            (Some("notifications/subscriptions/acknowledged"), None) => self.note_a_stream(),
            (None, Some(id)) => self.pass_on_answer(id, &message),
            (_, None) => {}
        }
    }

    fn reply_to(&self, method: &str, id: &RawValue) {
        if id.get().len() > MAX_ID_BYTES {
            return;
        }
        let Ok(place) = self.replies.try_reserve() else { return };
        let mut reply = object! {"jsonrpc": "2.0", "id": Json::Raw(id.get().to_owned().into())};
        if method == "ping" {
            reply.set("result", object! {});
        } else {
            let code = Json::Number(METHOD_NOT_FOUND.to_string().into());
            reply.set("error", object! {"code": code, "message": "this client only uses tools"});
        }
        place.send(reply);
    }

    fn pass_on_progress(&self, params: Option<&RawValue>) {
        let Some(Ok(report)) = params.map(read) else { return };
        let Some(context) = self.context_of(report.at("progressToken")) else { return };
        let count = |key| Some(report.at(key).as_num()?.as_f64() as u64);
        let message = report.at("message").as_str().map(|message| clip(message, 2_000).into_owned());
        context.progress(Progress { done: count("progress"), total: count("total"), message });
    }

    /// The context of the call that gave this progress token, while that waits.
    fn context_of(&self, token: &Json<'_>) -> Option<Context> {
        let id = request_id(token)?;
        lock(&self.waiting).get(&id)?.context.clone()
    }

    fn pass_on_answer(&self, id: &RawValue, message: &Envelope<'_>) {
        let Ok(id) = read(id) else { return };
        let Some(id) = request_id(&id) else { return };
        let Some(waiting) = lock(&self.waiting).remove(&id) else { return };
        _ = waiting.answer.send(answer_in(message));
    }
}

/// The JSON-RPC error in a text, whichever request it names.
pub(super) fn error_in(text: &str) -> Option<Failure> {
    answer_in(&serde_json::from_str(text).ok()?).err()
}

fn answer_in(message: &Envelope<'_>) -> Answer {
    let unreadable = |syntax: Syntax| Failure::Unreadable(syntax.to_string());
    if let Some(error) = message.error {
        let fields = read(error).map_err(unreadable)?;
        let message = fields.at("message").as_str().unwrap_or(error.get()).to_owned();
        return Err(Failure::Refused { code: fields.at("code").to_text().parse().ok(), message });
    }
    match message.result {
        Some(result) => Ok(read(result).map_err(unreadable)?.into_owned()),
        None => Ok(Json::Null),
    }
}

fn read(part: &RawValue) -> Result<Json<'_>, Syntax> {
    Json::parse_up_to(part.get(), MAX_DEPTH, MAX_VALUES)
}

/// Some servers give a number back as a string.
fn request_id(id: &Json<'_>) -> Option<u64> {
    match id.as_str() {
        Some(text) => text.parse().ok(),
        None => id.as_u64(),
    }
}
