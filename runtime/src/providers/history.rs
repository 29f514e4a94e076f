//! A history in a wire format. Each step is written once, and later requests only check and copy what was written.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use smallvec::SmallVec;

use super::loaded::Loaded;
use super::recipient::Recipient;
use crate::call::ToolResult;
use crate::json::Json;
use crate::model::{Finish, Message, Prompt, Reply};

const GO_ON: &str = "[Go on from where you stopped.]";

/// What a format must say about single messages. The rules between messages are a pass over [`entries`].
pub(super) trait Writer {
    const FORMAT: &'static str;

    fn prompt(&self, prompt: &Prompt) -> String;

    fn step(&self, reply: &Reply, results: &[ToolResult]) -> Written;

    /// Whether the provider goes on with this unfinished turn by itself. Otherwise it is told to.
    fn can_take_up(&self, _: &Reply) -> bool {
        false
    }

    /// The tools that it writes into the history, which a written step depends on.
    fn loaded(&self) -> Option<&Loaded<'_>> {
        None
    }
}

/// A prompt, or a reply and its results, as JSON text.
#[derive(Default)]
pub(super) struct Written {
    /// None for a prompt.
    pub(super) reply: Option<Vec<Part>>,
    /// The messages that answer the reply's calls.
    pub(super) results: Vec<String>,
    /// A prompt, or the attachments for which the results have no place.
    pub(super) user: Option<String>,
}

/// A block, item or field of a reply.
pub(super) struct Part {
    pub(super) kind: PartKind,
    pub(super) json: String,
}

/// What the rules need to know of a part.
#[derive(PartialEq)]
pub(super) enum PartKind {
    Text,
    /// A text or a message that says nothing.
    Blank,
    Reasoning,
    Call,
    /// A call that is not this library's to answer, with its id.
    HostedCall(String),
    /// The provider's own answer to such a call.
    HostedResult(String),
    Other,
}

impl PartKind {
    pub(super) fn is_hosted(&self) -> bool {
        matches!(self, Self::HostedCall(_) | Self::HostedResult(_))
    }
}

impl Part {
    pub(super) fn new(kind: PartKind, json: &Json<'_>) -> Self {
        Self { kind, json: json.to_text() }
    }
}

/// Which hosted calls have their results, and the other way round.
#[derive(Default)]
pub(super) struct HostedPairs<'p> {
    calls: HashSet<&'p str>,
    results: HashSet<&'p str>,
}

impl<'p> HostedPairs<'p> {
    pub(super) fn among(kinds: impl IntoIterator<Item = &'p PartKind>) -> Self {
        let mut pairs = Self::default();
        for kind in kinds {
            match kind {
                PartKind::HostedCall(id) => _ = pairs.calls.insert(id),
                PartKind::HostedResult(id) => _ = pairs.results.insert(id),
                _ => {}
            }
        }
        pairs
    }

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty() && self.results.is_empty()
    }

    pub(super) fn is_unpaired(&self, kind: &PartKind) -> bool {
        match kind {
            PartKind::HostedCall(id) => !self.results.contains(id.as_str()),
            PartKind::HostedResult(id) => !self.calls.contains(id.as_str()),
            _ => false,
        }
    }
}

/// Most replies have few, and a long history has many replies.
pub(super) type PartList<'w> = SmallVec<[&'w Part; 3]>;

/// One message of a request.
pub(super) enum Entry<'w> {
    User(&'w str),
    Reply(PartList<'w>),
    Results(&'w str),
    /// A message of instructions.
    System(&'w str),
    /// Anthropic's blocks that announce late tools.
    Announcement(PartList<'w>),
}

/// What was written, and how many of the history's messages there are up to its end.
pub(super) struct Placed {
    cached: Arc<Cached>,
    pub(super) end: usize,
}

/// What was written, and what that depended on besides its reply.
#[derive(Default)]
struct Cached {
    recipient: u64,
    results: Option<Arc<[ToolResult]>>,
    written: Written,
}

pub(super) fn write<W: Writer>(writer: &W, recipient: &Recipient, history: &[Message]) -> Vec<Placed> {
    let mut hasher = DefaultHasher::new();
    (W::FORMAT, &recipient.model, &recipient.provider, &recipient.facts.quirks, writer.loaded()).hash(&mut hasher);
    let recipient = hasher.finish();

    let mut placed = Vec::with_capacity(history.len());
    for (position, message) in history.iter().enumerate() {
        let end = position + 1;
        match (message, history.get(end)) {
            (Message::User(prompt), _) => placed.push(Placed { cached: write_prompt(writer, prompt), end }),
            (Message::Assistant(reply), Some(Message::Results(results))) => {
                placed.push(Placed { cached: write_step(writer, recipient, reply, Some(results)), end: end + 1 });
            }
            (Message::Assistant(reply), next) => {
                placed.push(Placed { cached: write_step(writer, recipient, reply, None), end });
                let is_taken_up = *reply.finish() == Finish::Continue && !matches!(next, Some(Message::User(_)));
                if is_taken_up && !writer.can_take_up(reply) {
                    placed.push(Placed { cached: write_prompt(writer, &Prompt::new(GO_ON)), end });
                }
            }
            // They went with the reply before them.
            (Message::Results(_), _) => {}
        }
    }
    placed
}

fn write_prompt(writer: &impl Writer, prompt: &Prompt) -> Arc<Cached> {
    Arc::new(Cached {
        written: Written { user: Some(writer.prompt(prompt)), ..Written::default() },
        ..Cached::default()
    })
}

fn write_step(writer: &impl Writer, recipient: u64, reply: &Reply, results: Option<&Arc<[ToolResult]>>) -> Arc<Cached> {
    if let Some(cached) = reply.wire_cache().get::<Cached>()
        && cached.recipient == recipient
        && cached.results.as_ref().map(Arc::as_ptr) == results.map(Arc::as_ptr)
    {
        return cached;
    }
    let answers = results.map_or(&[][..], |results| results);
    let cached = Arc::new(Cached { recipient, results: results.cloned(), written: writer.step(reply, answers) });
    // Whether an attachment is shown depends on the rest of the request, and a second copy of one would be large.
    if answers.iter().all(|result| result.attachments().is_empty()) {
        reply.wire_cache().set(cached.clone());
    }
    cached
}

impl Placed {
    pub(super) fn push_entries<'w>(&'w self, entries: &mut Vec<Entry<'w>>) {
        let Written { reply, results, user } = &self.cached.written;
        if let Some(parts) = reply {
            entries.push(Entry::Reply(parts.iter().collect()));
        }
        for json in results {
            entries.push(Entry::Results(json));
        }
        if let Some(json) = user {
            entries.push(Entry::User(json));
        }
    }

    pub(super) fn has_hosted_parts(&self) -> bool {
        self.cached.written.reply.iter().flatten().any(|part| part.kind.is_hosted())
    }
}

pub(super) fn entries(placed: &[Placed]) -> Vec<Entry<'_>> {
    let mut entries = Vec::with_capacity(2 * placed.len() + 1);
    for step in placed {
        step.push_entries(&mut entries);
    }
    entries
}

/// Takes out the replies that have no part left, which every provider refuses.
pub(super) fn drop_empty_replies(entries: &mut Vec<Entry<'_>>) {
    entries.retain(|entry| !matches!(entry, Entry::Reply(parts) if parts.is_empty()));
}

pub(super) fn drop_trailing_reasoning(parts: &mut PartList<'_>) {
    while parts.last().is_some_and(|part| part.kind == PartKind::Reasoning) {
        parts.pop();
    }
}

pub(super) fn replies<'e, 'w>(entries: &'e mut [Entry<'w>]) -> impl Iterator<Item = &'e mut PartList<'w>> {
    entries.iter_mut().filter_map(|entry| if let Entry::Reply(parts) = entry { Some(parts) } else { None })
}
