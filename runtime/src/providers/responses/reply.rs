//! Responses replies.

use std::collections::HashSet;

use super::{FORMAT, count_calls, is_call, kind_of};
use crate::json::{Json, OwnedJson, quoted};
use crate::model::{Delta, Finish, ModelError, Reply};
use crate::providers::failure::{self, bad_reply};
use crate::providers::history::{HostedPairs, PartKind};
use crate::providers::streamed_calls::{StreamedCall, StreamedCalls};
use crate::providers::{StreamReader, wire};

pub(super) fn read_body(body: &str) -> Result<Reply, ModelError> {
    let response = failure::parse(body)?;
    if !matches!(response.at("output"), Json::Array(_)) {
        return Err(bad_reply(format!("it has no output: {}", quoted(body))));
    }
    Ok(read(&response, response.at("output"), response.text("status")))
}

fn read(response: &Json<'_>, output: &Json<'_>, status: &str) -> Reply {
    let items = output.items();
    let mut calls = Vec::new();
    for call in items.iter().filter(|item| is_call(item)) {
        calls.push(wire::tool_call(call.text("call_id"), call.text("name"), call.at("arguments")));
    }
    let preamble = wire::preamble(items, is_work_in_progress);
    Reply::new(text_of(items))
        .with_preamble(text_of(preamble).len())
        .with_reasoning(reasoning_of(items))
        .with_calls(calls)
        .with_finish(finish_of(response, output, status))
        .with_usage(wire::openai_usage(response.at("usage"), "input", "output"))
        .with_model(response.text("model"))
        .with_native(FORMAT, output.to_text())
}

fn finish_of(response: &Json<'_>, output: &Json<'_>, status: &str) -> Finish {
    if message_parts(output.items()).any(|part| part.at("type").is("refusal")) {
        return Finish::Refused;
    }
    if status == "incomplete" {
        return match response.at("incomplete_details").text("reason") {
            "content_filter" => Finish::Refused,
            "max_output_tokens" | "" => Finish::Cut,
            other => Finish::Failed(other.to_owned()),
        };
    }
    // In a stream, an item's own event and the final response can disagree.
    if output.items().iter().any(is_cut_call) || response.at("output").items().iter().any(is_cut_call) {
        return Finish::Cut;
    }
    if !matches!(status, "completed" | "") {
        return Finish::Failed(status.to_owned());
    }
    match item_for_the_client(output) {
        Some(kind) => Finish::Failed(format!("unanswered {kind}")),
        None => Finish::Complete,
    }
}

fn reasoning_of(items: &[Json<'_>]) -> String {
    let mut thoughts = Vec::new();
    for item in items.iter().filter(|item| item.at("type").is("reasoning")) {
        for part in item.at("summary").items().iter().chain(item.at("content").items()) {
            thoughts.push(part.text("text"));
        }
    }
    thoughts.join("\n\n")
}

fn is_work_in_progress(item: &Json<'_>) -> bool {
    item.at("phase").is("commentary") || item.text("type").ends_with("_call")
}

fn message_parts<'i, 'j>(items: &'i [Json<'j>]) -> impl Iterator<Item = &'i Json<'j>> {
    items.iter().filter(|item| item.at("type").is("message")).flat_map(|message| message.at("content").items())
}

fn text_of(items: &[Json<'_>]) -> String {
    message_parts(items).flat_map(|part| [part.text("text"), part.text("refusal")]).collect()
}

fn is_cut_call(item: &Json<'_>) -> bool {
    let never_got_arguments = item.at("status").is("in_progress") && item.at("arguments").is("");
    is_call(item) && (item.at("status").is("incomplete") || never_got_arguments)
}

/// The type of an item that waits for an answer which only a function's call can get here.
fn item_for_the_client<'o>(output: &'o Json<'_>) -> Option<&'o str> {
    let kinds: Vec<_> = output.items().iter().map(kind_of).collect();
    let pairs = HostedPairs::among(&kinds);
    let position = kinds.iter().position(|kind| matches!(kind, PartKind::HostedCall(_)) && pairs.is_unpaired(kind))?;
    Some(output.items()[position].text("type"))
}

struct DoneItem {
    output_index: u64,
    json: OwnedJson,
}

struct StartedCall {
    item_id: String,
    id: String,
    name: String,
}

#[derive(Default)]
pub(super) struct ResponsesReader {
    /// The items as their `done` events gave them, which may say more than the final response does.
    items: Vec<DoneItem>,
    done_calls: HashSet<[String; 4]>,
    calls: Vec<StartedCall>,
    streamed: StreamedCalls,
    reply: Option<Reply>,
}

impl StreamReader for ResponsesReader {
    fn event(&mut self, data: &str, emit: &dyn Fn(Delta)) -> Result<bool, ModelError> {
        if data == "[DONE]" {
            return Ok(true);
        }
        let event = failure::parse(data)?;
        let item = event.at("item");
        let delta = event.text("delta").to_owned();
        match event.text("type").trim_start_matches("response.") {
            "created" if !self.items.is_empty() || !self.calls.is_empty() => return Err(failure::stream_spliced()),
            "output_text.delta" | "refusal.delta" => emit(Delta::Text(delta)),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => emit(Delta::Reasoning(delta)),
            "output_item.added" if is_call(item) => {
                wire::check_part_count(self.calls.len())?;
                self.calls.push(StartedCall {
                    item_id: item.text("id").to_owned(),
                    id: item.text("call_id").to_owned(),
                    name: item.text("name").to_owned(),
                });
            }
            "function_call_arguments.delta" => {
                let item_id = event.text("item_id");
                let named = self.calls.iter().rposition(|call| call.item_id == item_id);
                let latest = self.calls.len().checked_sub(1);
                if let Some(index) = named.or(latest) {
                    let StartedCall { id, name, .. } = &self.calls[index];
                    self.streamed.emit(&StreamedCall { index, id, name }, delta, emit);
                }
            }
            "output_item.done" if item.is_object() => {
                let output_index = wire::count(&event, "output_index");
                if !self.is_call_sent_again(item) {
                    self.items.push(DoneItem { output_index, json: item.clone().into_owned() });
                }
            }
            status @ ("completed" | "incomplete" | "failed") => {
                self.reply = Some(self.read_end(event.at("response"), status)?);
            }
            _ => {}
        }
        Ok(self.reply.is_some())
    }

    fn finish(self: Box<Self>) -> Result<Reply, ModelError> {
        Ok(self.streamed.name_calls(self.reply.ok_or_else(failure::stream_cut)?))
    }
}

impl ResponsesReader {
    /// Its id alone would not show that, since some servers give every call the same.
    fn is_call_sent_again(&mut self, item: &Json<'_>) -> bool {
        if !is_call(item) || item.text("call_id").is_empty() {
            return false;
        }
        !self.done_calls.insert(["id", "call_id", "name", "arguments"].map(|key| item.at(key).to_text()))
    }

    fn read_end(&mut self, response: &Json<'_>, status: &str) -> Result<Reply, ModelError> {
        failure::check_for_error(response)?;
        self.items.sort_by_key(|item| item.output_index);
        let gathered: Json<'_> = self.items.drain(..).map(|item| item.json).collect();
        let listed = response.at("output");
        // Some servers list nothing at the end. One that lists calls lists them all.
        let listed_calls = count_calls(listed);
        if listed_calls > 0 && listed_calls < count_calls(&gathered) {
            return Err(failure::stream_spliced());
        }
        let output = if listed.items().len() > gathered.items().len() { listed } else { &gathered };
        let reply = read(response, output, status);
        if reply.calls().is_empty() && !self.calls.is_empty() && reply.is_sound() {
            return Ok(wire::with_abandoned_call(reply));
        }
        Ok(reply)
    }
}
