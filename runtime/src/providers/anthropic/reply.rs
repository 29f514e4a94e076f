//! Messages replies.

use super::{FORMAT, is_call};
use crate::call::ToolCall;
use crate::json::{Json, MAX_DEPTH, OwnedJson, Syntax, object, quoted};
use crate::model::{Delta, Finish, ModelError, Reply, Usage};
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
    Ok(read(content, calls, message.text("stop_reason"))
        .with_usage(usage(None, message.at("usage")))
        .with_model(message.text("model")))
}

fn call(block: &Json<'_>, input: &Json<'_>) -> ToolCall {
    wire::tool_call(block.text("id"), block.text("name"), input)
}

fn read(content: &Json<'_>, calls: Vec<ToolCall>, stop_reason: &str) -> Reply {
    let finish = match stop_reason {
        "end_turn" | "tool_use" | "stop_sequence" | "" => Finish::Complete,
        "pause_turn" => Finish::Continue,
        "max_tokens" | "model_context_window_exceeded" => Finish::Cut,
        "refusal" => Finish::Refused,
        other => Finish::Failed(other.to_owned()),
    };
    let joined = |kind: &str| {
        content
            .items()
            .iter()
            .filter(|block| block.at("type").is(kind))
            .map(|block| block.text(kind))
            .collect::<String>()
    };
    Reply::new(joined("text"))
        .with_reasoning(joined("thinking"))
        .with_calls(calls)
        .with_finish(finish)
        .with_native(FORMAT, content.to_text())
}

/// A stream's counts are running totals, and a later event may leave some out.
fn usage(earlier: Option<Usage>, json: &Json<'_>) -> Option<Usage> {
    if earlier.is_none() && !json.is_object() {
        return None;
    }
    let known = earlier.unwrap_or_default();
    let count = |key, known| json.at(key).as_u64().unwrap_or(known);
    let usage = Usage::new(count("input_tokens", known.input), count("output_tokens", known.output));
    Some(usage.with_cache(
        count("cache_read_input_tokens", known.cache_read),
        count("cache_creation_input_tokens", known.cache_write),
    ))
}

/// A content block, as far as it has been streamed.
struct Block {
    index: u64,
    json: OwnedJson,
    /// The JSON text of a tool's input.
    input: String,
    /// Its position among the calls, if it is one.
    call_index: Option<usize>,
}

#[derive(Default)]
pub(super) struct AnthropicReader {
    blocks: Vec<Block>,
    call_count: usize,
    streamed: StreamedCalls,
    stop_reason: String,
    usage: Option<Usage>,
    model: String,
    is_done: bool,
}

impl StreamReader for AnthropicReader {
    fn event(&mut self, data: &str, emit: &dyn Fn(Delta)) -> Result<bool, ModelError> {
        let event = failure::parse(data)?;
        let index = wire::count(&event, "index");
        match event.text("type") {
            "message_start" => {
                event.at("message").text("model").clone_into(&mut self.model);
                self.usage = usage(None, event.at("message").at("usage"));
            }
            "content_block_start" => {
                wire::check_part_count(self.blocks.len())?;
                let json = event.at("content_block").clone().into_owned();
                emit(Delta::Text(json.text("text").to_owned()));
                let mut call_index = None;
                if is_call(&json) {
                    call_index = Some(self.call_count);
                    self.call_count += 1;
                }
                self.blocks.push(Block { index, json, input: String::new(), call_index });
            }
            "content_block_delta" => {
                let Some(block) = self.blocks.iter_mut().rfind(|block| block.index == index) else {
                    return Err(bad_reply(format!("block {index} was never started")));
                };
                block.extend(event.at("delta"), &mut self.streamed, emit);
            }
            "message_delta" => {
                if let Some(reason) = event.at("delta").at("stop_reason").as_str() {
                    self.stop_reason = reason.to_owned();
                }
                self.usage = usage(self.usage, event.at("usage"));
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
        let mut content = Vec::new();
        let mut calls = Vec::new();
        let mut values_left = failure::MAX_VALUES;
        for Block { mut json, input, call_index, .. } in self.blocks {
            if call_index.is_some() {
                calls.push(if input.is_empty() {
                    call(&json, json.at("input"))
                } else {
                    call(&json, &input.as_str().into())
                });
            }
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
        let reply = read(&content.into(), calls, &self.stop_reason).with_usage(self.usage).with_model(self.model);
        Ok(self.streamed.name_calls(reply))
    }
}

impl Block {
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
