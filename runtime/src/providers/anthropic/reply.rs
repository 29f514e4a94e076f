//! Messages replies.

use serde::de::IgnoredAny;

use super::usage::Tokens;
use super::{FORMAT, is_call};
use crate::call::ToolCall;
use crate::json::{Json, MAX_DEPTH, OwnedJson, Syntax, object, quoted};
use crate::model::{Delta, Finish, ModelError, Reply};
use crate::providers::failure::{self, bad_reply};
use crate::providers::streamed_calls::{StreamedCall, StreamedCalls};
use crate::providers::{StreamReader, wire};

/// Fields are searched one by one, so a hostile stream must not add them without end.
const MAX_BLOCK_FIELDS: usize = 64;

pub(super) fn read_body(body: &str) -> Result<Reply, ModelError> {
    let message = failure::parse(body)?;
    let content @ Json::Array(blocks) = message.at("content") else {
        return Err(bad_reply(format!("it has no content: {}", quoted(body))));
    };
    let calls = blocks.iter().filter(|block| is_call(block)).map(|block| call(block, block.at("input"))).collect();
    let mut ending = Ending::default();
    ending.note(&message);
    ending.usage.note(message.at("usage"));
    Ok(read(content, calls, ending).with_model(message.text("model")))
}

/// What a message says besides its content.
#[derive(Default)]
struct Ending {
    stop_reason: String,
    /// Why a refusal was made.
    explanation: String,
    container: Option<String>,
    usage: Tokens,
}

impl Ending {
    /// Takes a message, or a delta of one.
    fn note(&mut self, json: &Json<'_>) {
        if let Some(reason) = json.at("stop_reason").as_str() {
            reason.clone_into(&mut self.stop_reason);
            json.at("stop_details").text("explanation").clone_into(&mut self.explanation);
        }
        if let Some(id) = json.at("container").at("id").as_str() {
            self.container = Some(id.to_owned());
        }
    }
}

fn call(block: &Json<'_>, input: &Json<'_>) -> ToolCall {
    wire::tool_call(block.text("id"), block.text("name"), input)
}

fn read(content: &Json<'_>, calls: Vec<ToolCall>, ending: Ending) -> Reply {
    let finish = match ending.stop_reason.as_str() {
        "end_turn" | "tool_use" | "stop_sequence" | "" => Finish::Complete,
        "pause_turn" | "compaction" => Finish::Continue,
        "max_tokens" | "model_context_window_exceeded" => Finish::Cut,
        "refusal" => Finish::Refused,
        other => Finish::Failed(other.to_owned()),
    };
    let blocks = content.items();
    let preamble = wire::preamble(blocks, |block| block.has("tool_use_id"));
    let mut text = joined(blocks, "text");
    if text.is_empty() && finish == Finish::Refused {
        text = ending.explanation;
    }
    let reply = Reply::new(text)
        .with_preamble(joined(preamble, "text").len())
        .with_reasoning(joined(blocks, "thinking"))
        .with_calls(calls)
        .with_finish(finish)
        .with_usage(ending.usage.total())
        .with_native(FORMAT, content.to_text())
        .resumed_with(ending.container);
    if ending.stop_reason == "tool_use" { wire::expecting_calls(reply, "tool_use") } else { reply }
}

fn joined(blocks: &[Json<'_>], kind: &str) -> String {
    blocks.iter().filter(|block| block.at("type").is(kind)).map(|block| block.text(kind)).collect()
}

/// A content block, as far as it has been streamed.
struct Block {
    index: u64,
    json: OwnedJson,
    /// The JSON text of a tool's input.
    input: String,
    /// Its position among the calls, if it is one.
    call_index: Option<usize>,
    has_stopped: bool,
}

#[derive(Default)]
pub(super) struct AnthropicReader {
    blocks: Vec<Block>,
    call_count: usize,
    streamed: StreamedCalls,
    has_dropped_call: bool,
    ending: Ending,
    model: String,
    is_done: bool,
}

impl StreamReader for AnthropicReader {
    fn event(&mut self, data: &str, emit: &dyn Fn(Delta)) -> Result<bool, ModelError> {
        let event = failure::parse(data)?;
        let index = wire::count(&event, "index");
        match event.text("type") {
            "message_start" => self.start_message(event.at("message"), emit)?,
            "content_block_start" => self.start_block(index, event.at("content_block"), emit)?,
            "content_block_stop" if *event.at("incomplete") == Json::Bool(true) => self.drop_block(index),
            "content_block_stop" => {
                if let Some(position) = self.position_of(index) {
                    self.blocks[position].has_stopped = true;
                }
            }
            "content_block_delta" => {
                let Some(position) = self.position_of(index) else {
                    return Err(bad_reply(format!("block {index} was never started")));
                };
                self.blocks[position].extend(event.at("delta"), &mut self.streamed, emit);
            }
            "message_delta" => {
                self.ending.note(event.at("delta"));
                self.ending.usage.note(event.at("usage"));
            }
            "message_stop" => self.is_done = true,
            _ => {}
        }
        Ok(self.is_done)
    }

    fn finish(self: Box<Self>) -> Result<Reply, ModelError> {
        if !self.is_done {
            return Err(failure::stream_cut());
        }
        let has_abandoned_call = self.blocks.iter().any(Block::is_abandoned_call);
        let calls = self.blocks.iter().filter(|block| block.call_index.is_some()).map(Block::to_call).collect();
        let content = content_of(self.blocks)?;
        let mut reply = read(&content, calls, self.ending).with_model(self.model);
        // After a fallback, another model has had its own say.
        if self.has_dropped_call && *reply.finish() == Finish::Complete {
            reply = wire::expecting_calls(reply, "incomplete");
        }
        if has_abandoned_call && reply.is_sound() {
            reply = wire::with_abandoned_call(reply);
        }
        Ok(self.streamed.name_calls(reply))
    }
}

impl AnthropicReader {
    fn start_message(&mut self, message: &Json<'_>, emit: &dyn Fn(Delta)) -> Result<(), ModelError> {
        if !self.blocks.is_empty() {
            return Err(failure::stream_spliced());
        }
        message.text("model").clone_into(&mut self.model);
        self.ending.note(message);
        self.ending.usage.note(message.at("usage"));
        for (block, index) in message.at("content").items().iter().zip(0..) {
            self.start_block(index, block, emit)?;
        }
        for block in &mut self.blocks {
            block.has_stopped = true;
        }
        Ok(())
    }

    fn start_block(&mut self, index: u64, json: &Json<'_>, emit: &dyn Fn(Delta)) -> Result<(), ModelError> {
        wire::check_part_count(self.blocks.len())?;
        // Ids would not show that a call came twice: a retry has new ones, and some servers give all calls the same.
        if self.blocks.iter().any(|block| block.call_index.is_some() && block.index == index) {
            return Err(failure::stream_spliced());
        }
        let mut call_index = None;
        if is_call(json) {
            call_index = Some(self.call_count);
            self.call_count += 1;
        } else if json.at("type").is("fallback") {
            self.has_dropped_call = false;
        }
        emit(Delta::Text(json.text("text").to_owned()));
        let json = json.clone().into_owned();
        self.blocks.push(Block { index, json, input: String::new(), call_index, has_stopped: false });
        Ok(())
    }

    /// Where the latest block that the stream gave this index is.
    fn position_of(&self, index: u64) -> Option<usize> {
        self.blocks.iter().rposition(|block| block.index == index)
    }

    /// The provider has left the block out of the message, so it must neither run nor be sent back.
    fn drop_block(&mut self, index: u64) {
        let Some(position) = self.position_of(index) else { return };
        let Some(call_index) = self.blocks.remove(position).call_index else { return };
        self.has_dropped_call = true;
        if call_index + 1 == self.call_count {
            self.call_count = call_index;
            self.streamed.forget(call_index);
        }
    }
}

/// The blocks as a whole message has them, with their streamed input in its place.
fn content_of(blocks: Vec<Block>) -> Result<OwnedJson, ModelError> {
    let mut content = Vec::new();
    let mut values_left = failure::MAX_VALUES;
    for Block { mut json, input, .. } in blocks {
        if !input.is_empty() {
            // Input that is not JSON is mended later, and replayed as mended.
            let parsed = match Json::parse_up_to(&input, MAX_DEPTH, values_left) {
                Ok(parsed) => parsed,
                Err(Syntax::TooMany(_)) => return Err(failure::too_many_values()),
                Err(_) => object! {},
            };
            values_left = values_left.saturating_sub(parsed.size());
            json.set("input", parsed.into_owned());
        }
        content.push(json);
    }
    Ok(content.into())
}

impl Block {
    fn to_call(&self) -> ToolCall {
        if self.input.is_empty() {
            call(&self.json, self.json.at("input"))
        } else {
            call(&self.json, &self.input.as_str().into())
        }
    }

    /// Some servers send no stop at all, so whole input is enough.
    fn is_abandoned_call(&self) -> bool {
        if self.call_index.is_none() || self.has_stopped {
            return false;
        }
        let came_with_input = !self.json.at("input").entries().is_empty();
        !came_with_input && serde_json::from_str::<IgnoredAny>(&self.input).is_err()
    }

    fn extend(&mut self, delta: &Json<'_>, streamed: &mut StreamedCalls, emit: &dyn Fn(Delta)) {
        match delta.text("type").strip_suffix("_delta").unwrap_or_default() {
            "input_json" => {
                let fragment = delta.text("partial_json").to_owned();
                self.input += &fragment;
                if let Some(index) = self.call_index {
                    streamed.emit(
                        &StreamedCall { index, id: self.json.text("id"), name: self.json.text("name") },
                        fragment,
                        emit,
                    );
                }
            }
            "citations" => {
                let mut citations = self.json.remove("citations").unwrap_or_default().into_items();
                citations.push(delta.at("citation").clone().into_owned());
                self.json.set("citations", citations);
            }
            kind => {
                // Any other delta, a future kind too, is more text for the fields that it names.
                for (key, value) in delta.entries() {
                    if key != "type"
                        && self.json.entries().len() < MAX_BLOCK_FIELDS
                        && let Some(text) = value.as_str()
                    {
                        wire::append(&mut self.json, key, text);
                    }
                }
                match kind {
                    "text" => emit(Delta::Text(delta.text(kind).to_owned())),
                    "thinking" => emit(Delta::Reasoning(delta.text(kind).to_owned())),
                    _ => {}
                }
            }
        }
    }
}
