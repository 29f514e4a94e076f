//! Messages requests.

use smallvec::smallvec;

use super::blocks::{Blocks, MEDIA};
use super::thinking::Reasoning;
use super::{Anthropic, FORMAT, rules};
use crate::json::{Json, object};
use crate::model::{Addition, Message, ModelError, ModelErrorKind, Request, ToolChoice};
use crate::providers::entry_list::{Around, EntryList};
use crate::providers::facts::{Quirk, word};
use crate::providers::history::{self, Entry, Part, PartKind, Placed};
use crate::providers::loaded::Loaded;
use crate::providers::media::Media;
use crate::providers::recipient::Recipient;
use crate::providers::wire;
use crate::schema::{Dialect, Family, StrictCost};
use crate::tool::Tool;

const DEFAULT_MAX_TOKENS: u64 = 16_000;
const PLACEHOLDER: &str = "deferred_placeholder";
const AROUND_REPLIES: Around = Around { open: r#"{"role":"assistant","content":["#, close: "]}" };

/// How the reasoning that was signed in earlier replies is kept valid.
#[derive(Clone, Copy, PartialEq)]
enum Signatures {
    /// Nothing that they cover has changed, or the model does not mind.
    Intact,
    /// Tools that came late are deferred and announced, so that the request's prefix stays as it was.
    KeptByAnnouncing,
    /// The tools, instructions or messages have changed, and the reasoning that was signed under others is dropped.
    Void,
}

impl Signatures {
    fn of(recipient: &Recipient, request: &Request<'_>, late: &[Addition], has_changed_messages: bool) -> Self {
        let tools = request.tools();
        if !recipient.facts.has(Quirk::BindsSignatures) {
            Self::Intact
        } else if request.has_changed_prefix || has_changed_messages {
            Self::Void
        } else if late.is_empty() {
            Self::Intact
        } else if request.additions.len() == tools.len() || late.iter().any(|addition| tools[addition.tool].is_hosted())
        {
            // The provider refuses a list in which every tool is deferred, and only functions can be announced.
            Self::Void
        } else {
            Self::KeptByAnnouncing
        }
    }
}

/// The body, and the beta that it needs.
pub(super) fn body(
    options: &Anthropic,
    recipient: &Recipient,
    request: &Request<'_>,
) -> Result<(String, Option<&'static str>), ModelError> {
    check_hosted_tools(request)?;
    let loaded = Loaded::of(recipient, request);
    let name_of = |addition: &Addition| request.tools()[addition.tool].name();
    let late: Vec<_> =
        request.additions.iter().filter(|addition| !loaded.contains(name_of(addition))).cloned().collect();
    let writer = Blocks { recipient, media: Media::of(request, &MEDIA)?, loaded: &loaded };
    let placed = history::write(&writer, recipient, request.history());
    let has_changed_messages = writer.media.has_crowded_out_any() || rules::gives_up_a_hosted_call(&placed);
    let signatures = Signatures::of(recipient, request, &late, has_changed_messages);
    let announced = if signatures == Signatures::KeptByAnnouncing { &late[..] } else { &[] };
    let max_tokens = request.max_output_tokens().unwrap_or(DEFAULT_MAX_TOKENS);
    let mut reasoning = Reasoning::of(&recipient.facts, request, max_tokens);

    let announcements = announcements(request, announced);
    let mut entries = entries(&placed, &announcements);
    let mut beta = (!announced.is_empty()).then_some("mid-conversation-tool-changes-2026-07-01");
    if signatures == Signatures::Void {
        if reasoning.ask_to_drop_void_blocks() {
            beta = Some("thinking-binding-controls-2026-08-01");
        } else {
            rules::drop_all_reasoning(&mut entries);
        }
    }
    rules::apply(&mut entries);

    let mut body = object! {"model": recipient.model.as_str(), "max_tokens": max_tokens};
    body.set_some("system", request.instructions());
    body.set("messages", Json::GAP);
    let definitions = request.definitions(if options.strict { Dialect::AnthropicStrict } else { Dialect::Anthropic });
    if !definitions.is_empty() {
        let is_deferred = |name: &str| loaded.contains(name) || announced.iter().any(|late| name_of(late) == name);
        let has_search = recipient.facts.has(Quirk::DeferredLoading) && request.tools().iter().any(Tool::is_search);
        let tools = if has_search {
            with_placeholder(with_deferred(definitions.as_json(), is_deferred))
        } else if announced.is_empty() && loaded.is_empty() {
            Json::Raw(definitions.as_json().into())
        } else {
            with_deferred(definitions.as_json(), is_deferred)
        };
        body.set("tools", tools);
        body.set_some("tool_choice", tool_choice(request));
    }
    if options.caching.unwrap_or(!definitions.is_empty()) {
        body.set("cache_control", object! {"type": "ephemeral"});
    }
    body.set_some("container", container(recipient, request.history()));
    body.set_some("thinking", reasoning.thinking);
    let mut output = object! {};
    output.set_some("effort", reasoning.effort.map(word));
    output.set_some("format", answer_format(request));
    body.set_filled("output_config", output);
    body.set_some("temperature", request.temperature());
    body.set_some("top_p", request.top_p());
    body.set_some("stream", request.is_streaming().then_some(true));
    let messages = EntryList { entries: &entries, around_replies: AROUND_REPLIES };
    Ok((messages.written_into(body, recipient), beta))
}

fn check_hosted_tools(request: &Request<'_>) -> Result<(), ModelError> {
    let may_pick_any_tool = matches!(request.tool_choice(), ToolChoice::Auto | ToolChoice::Required);
    if may_pick_any_tool && let Some(tool) = wire::hosted_tools(request, Family::Anthropic).withheld.first() {
        let message = format!("the hosted tool {:?} cannot be withheld from one step; use a profile", tool.name());
        return Err(ModelError::new(ModelErrorKind::Unsupported, message));
    }
    Ok(())
}

/// The block for each late tool, and after how many of the history's messages it came.
fn announcements(request: &Request<'_>, announced: &[Addition]) -> Vec<(usize, Part)> {
    let mut blocks = Vec::new();
    for addition in announced {
        let tool = object! {"type": "tool_reference", "name": request.tools()[addition.tool].name()};
        blocks.push((addition.after, Part::new(PartKind::Other, &object! {"type": "tool_addition", "tool": tool})));
    }
    blocks
}

fn entries<'w>(placed: &'w [Placed], announcements: &'w [(usize, Part)]) -> Vec<Entry<'w>> {
    let mut entries = Vec::with_capacity(2 * placed.len());
    let mut announcements = announcements.iter().peekable();
    for step in placed {
        step.push_entries(&mut entries);
        while let Some((_, block)) = announcements.next_if(|(after, _)| *after <= step.end) {
            entries.push(Entry::Announcement(smallvec![block]));
        }
    }
    entries
}

/// The container in which the turn that is going on runs its code. That of an earlier turn may have expired.
fn container<'a>(recipient: &Recipient, history: &'a [Message]) -> Option<&'a str> {
    match history {
        [.., Message::Assistant(reply)] | [.., Message::Assistant(reply), Message::Results(_)] => {
            recipient.native(reply, FORMAT)?.resume_with.as_deref()
        }
        _ => None,
    }
}

fn answer_format<'a>(request: &Request<'a>) -> Option<Json<'a>> {
    let (schema, is_strict) = request.answer_schema(Dialect::AnthropicStrict)?;
    let is_enforced = is_strict && StrictCost::default().admit(&schema.0);
    is_enforced.then(|| object! {"type": "json_schema", "schema": schema.0.clone()})
}

fn with_deferred(declarations: &str, is_deferred: impl Fn(&str) -> bool) -> Json<'_> {
    let mut tools = Json::parse(declarations).unwrap_or_default();
    for tool in tools.items_mut() {
        if is_deferred(tool.text("name")) {
            tool.set("defer_loading", true);
        }
    }
    tools
}

/// Deferred tools lie outside the cache, but the first of them can move it. So there is one from the start, which
/// nothing refers to and the model never sees.
fn with_placeholder(tools: Json<'_>) -> Json<'_> {
    let mut tools = tools.into_items();
    if !tools.iter().any(|tool| tool.at("name").is(PLACEHOLDER)) {
        let first_deferred = tools.iter().position(|tool| tool.has("defer_loading")).unwrap_or(tools.len());
        let schema = object! {"type": "object", "properties": object! {}};
        tools.insert(first_deferred, object! {"name": PLACEHOLDER, "input_schema": schema, "defer_loading": true});
    }
    tools.into()
}

fn tool_choice<'a>(request: &Request<'a>) -> Option<Json<'a>> {
    let is_serial = request.parallel_calls() == Some(false);
    let mut choice = match request.tool_choice() {
        ToolChoice::None => return Some(object! {"type": "none"}),
        ToolChoice::Auto if !is_serial => return None,
        ToolChoice::Auto => object! {"type": "auto"},
        ToolChoice::Required => object! {"type": "any"},
        ToolChoice::Tool(name) => object! {"type": "tool", "name": name.as_str()},
    };
    choice.set_some("disable_parallel_tool_use", is_serial.then_some(true));
    Some(choice)
}
