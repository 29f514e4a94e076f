//! Responses replies.

use super::{FORMAT, is_call};
use crate::json::{Json, OwnedJson, quoted};
use crate::model::{Delta, Finish, ModelError, Reply};
use crate::providers::failure::{self, bad_reply};
use crate::providers::{StreamReader, wire};

pub(super) fn whole(body: &str) -> Result<Reply, ModelError> {
    let response = failure::parse(body)?;
    if !matches!(response.at("output"), Json::Array(_)) {
        return Err(bad_reply(format!("it has no output: {}", quoted(body))));
    }
    Ok(read(&response, response.at("output"), response.text("status")))
}

fn read(response: &Json<'_>, output: &Json<'_>, status: &str) -> Reply {
    let of_type = |kind: &'static str| output.items().iter().filter(move |item| item.at("type").is(kind));
    let parts = || of_type("message").flat_map(|message| message.at("content").items());
    let thoughts =
        of_type("reasoning").flat_map(|item| item.at("summary").items().iter().chain(item.at("content").items()));
    let finish = match (status, response.at("incomplete_details").text("reason")) {
        _ if parts().any(|part| part.at("type").is("refusal")) => Finish::Refused,
        ("incomplete", "content_filter") => Finish::Refused,
        ("incomplete", "max_output_tokens" | "") => Finish::Cut,
        ("incomplete", other) => Finish::Failed(other.to_owned()),
        _ if of_type("function_call").any(|call| call.at("status").is("incomplete")) => Finish::Cut,
        ("completed" | "", _) => Finish::Complete,
        (other, _) => Finish::Failed(other.to_owned()),
    };
    let calls =
        of_type("function_call").map(|call| wire::call(call.text("call_id"), call.text("name"), call.at("arguments")));
    Reply::new(parts().flat_map(|part| [part.text("text"), part.text("refusal")]).collect::<String>())
        .with_reasoning(thoughts.map(|part| part.text("text")).collect::<Vec<_>>().join("\n\n"))
        .with_calls(calls.collect())
        .with_finish(finish)
        .with_usage(wire::openai_usage(response.at("usage"), "input", "output"))
        .with_model(response.text("model"))
        .with_native(FORMAT, output.to_text())
}

#[derive(Default)]
pub(super) struct Reader {
    /// The items as their `done` events gave them, which may say more than the final response does.
    items: Vec<(u64, OwnedJson)>,
    /// The item id and name of each call that has begun.
    calls: Vec<(String, String)>,
    reply: Option<Reply>,
}

impl StreamReader for Reader {
    fn event(&mut self, data: &str, emit: &dyn Fn(Delta)) -> Result<bool, ModelError> {
        if data == "[DONE]" {
            return Ok(true);
        }
        let event = failure::parse(data)?;
        let (item, delta) = (event.at("item"), event.text("delta").to_owned());
        match event.text("type").trim_start_matches("response.") {
            "output_text.delta" | "refusal.delta" => emit(Delta::Text(delta)),
            "reasoning_summary_text.delta" | "reasoning_text.delta" => emit(Delta::Reasoning(delta)),
            "output_item.added" if is_call(item) => {
                wire::check_room(self.calls.len())?;
                self.calls.push((item.text("id").to_owned(), item.text("name").to_owned()));
            }
            "function_call_arguments.delta" => {
                let named = self.calls.iter().rposition(|(id, _)| id == event.text("item_id"));
                if let Some(index) = named.or(self.calls.len().checked_sub(1)) {
                    emit(Delta::Arguments { index, name: self.calls[index].1.clone(), fragment: delta });
                }
            }
            "output_item.done" if item.is_object() => {
                self.items.push((wire::count(&event, "output_index"), item.clone().into_owned()))
            }
            status @ ("completed" | "incomplete" | "failed") => {
                let response = event.at("response");
                failure::check(response)?;
                self.items.sort_by_key(|(index, _)| *index);
                let gathered: Json<'_> = self.items.drain(..).map(|(_, item)| item).collect();
                let is_fuller = response.at("output").items().len() > gathered.items().len();
                self.reply = Some(read(response, if is_fuller { response.at("output") } else { &gathered }, status));
            }
            _ => {}
        }
        Ok(self.reply.is_some())
    }

    fn finish(self: Box<Self>) -> Result<Reply, ModelError> {
        self.reply.ok_or_else(failure::cut)
    }
}
