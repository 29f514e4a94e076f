//! Each provider's rules for a valid history, written a second time and apart from the library's.

use std::collections::HashSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde_json::Value;

type Verdict = Result<(), &'static str>;

/// The first rule that the request breaks.
pub fn check(format: &str, body: &Value) -> Verdict {
    match format {
        "chat" => chat(list(&body["messages"])),
        "responses" => responses(list(&body["input"])),
        "anthropic" => anthropic(body),
        _ => gemini(list(&body["contents"])),
    }
}

/// What Claude's reasoning is signed with: all that came before it in the request, but for deferred tools.
pub fn signature(body: &Value, messages_before: usize) -> String {
    let mut hasher = DefaultHasher::new();
    let tools = list(&body["tools"]).iter().filter(|tool| tool["defer_loading"] != true);
    for part in [&body["system"]].into_iter().chain(tools).chain(list(&body["messages"]).iter().take(messages_before)) {
        part.to_string().hash(&mut hasher);
    }
    hasher.finish().to_string()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], |items| items)
}

fn require(holds: bool, rule: &'static str) -> Verdict {
    if holds { Ok(()) } else { Err(rule) }
}

fn says_something(text: &Value) -> bool {
    text.as_str().is_some_and(|text| !text.trim().is_empty())
}

fn chat(messages: &[Value]) -> Verdict {
    let mut unanswered = Vec::new();
    for message in messages {
        if message["role"] == "tool" {
            require(unanswered.pop() == Some(&message["tool_call_id"]), "a result answers the next call")?;
            continue;
        }
        require(unanswered.is_empty(), "results follow their calls")?;
        if message["role"] != "assistant" {
            continue;
        }
        let known = ["role", "content", "tool_calls", "reasoning_content"];
        require(message.as_object().unwrap().keys().all(|key| known.contains(&key.as_str())), "no stray field")?;
        let calls = list(&message["tool_calls"]);
        require(calls.iter().all(|call| call["index"].is_null()), "no stray field in a call")?;
        require(says_something(&message["content"]) || !calls.is_empty(), "a reply has text or calls")?;
        require(message["tool_calls"].is_null() || !calls.is_empty(), "no empty list of calls")?;
        unanswered = calls.iter().rev().map(|call| &call["id"]).collect();
    }
    require(unanswered.is_empty(), "results follow their calls")?;
    require(messages.last().unwrap()["role"] != "assistant", "the last message is not the model's")
}

fn responses(items: &[Value]) -> Verdict {
    let mut calls = HashSet::new();
    let mut outputs = HashSet::new();
    for (position, item) in items.iter().enumerate() {
        let kind = item["type"].as_str().unwrap_or_default();
        require(item["role"] != "assistant" || kind == "message", "the model's message has its type")?;
        if kind == "reasoning" {
            let next = items.get(position + 1).unwrap_or(&Value::Null);
            let is_of_the_reply = next["type"].is_string() && next["type"] != "function_call_output";
            require(is_of_the_reply, "a reasoning item has the item that follows it")?;
        } else if kind.ends_with("_call") {
            require(calls.insert(item["call_id"].to_string()), "call ids are unique")?;
        } else if kind.ends_with("_output") {
            outputs.insert(item["call_id"].to_string());
        }
    }
    require(calls == outputs, "calls and outputs are paired")
}

fn ids<'m>(message: &'m Value, kind: &str, key: &str) -> Vec<&'m Value> {
    list(&message["content"]).iter().filter(|block| block["type"] == kind).map(|block| &block[key]).collect()
}

fn anthropic(body: &Value) -> Verdict {
    let messages = list(&body["messages"]);
    let at = |position: Option<usize>| position.and_then(|position| messages.get(position)).unwrap_or(&Value::Null);
    for (position, message) in messages.iter().enumerate() {
        let (before, after) = (at(position.checked_sub(1)), at(Some(position + 1)));
        let blocks = list(&message["content"]);
        require(says_something(&message["content"]) || !blocks.is_empty(), "no empty message")?;
        require(ids(message, "text", "text").into_iter().all(says_something), "no blank text")?;
        require(ids(message, "tool_use", "id") == ids(after, "tool_result", "tool_use_id"), "calls are answered next")?;
        if message["role"] == "system" {
            require(before["role"] == "user", "a system entry follows the user")?;
            require(after.is_null() || after["role"] == "assistant", "a system entry precedes a reply, or is last")?;
        }
        if message["role"] == "assistant" {
            require(blocks.last().unwrap()["type"] != "thinking", "no reply ends in thinking")?;
        }
        if body["thinking"]["block_binding"]["prefix_mismatch_behavior"] != "drop_block" {
            let signed = ids(message, "thinking", "signature");
            require(signed.iter().all(|given| **given == signature(body, position)), "what was signed is unchanged")?;
        }
    }
    anthropic_hosted_calls(messages)
}

fn anthropic_hosted_calls(messages: &[Value]) -> Verdict {
    let all = |kind, key| messages.iter().flat_map(|message| ids(message, kind, key)).collect::<Vec<_>>();
    let (calls, results) = (all("server_tool_use", "id"), all("web_search_tool_result", "tool_use_id"));
    require(results.iter().all(|id| calls.contains(id)), "a hosted result has its call")?;
    let is_prompt = |message: &Value| message["role"] == "user" && ids(message, "tool_result", "content").is_empty();
    let closed = &messages[..messages.iter().rposition(is_prompt).unwrap_or(0)];
    let mut closed_calls = closed.iter().flat_map(|message| ids(message, "server_tool_use", "id"));
    require(closed_calls.all(|id| results.contains(&id)), "a hosted call has its result before the next prompt")
}

fn gemini(contents: &[Value]) -> Verdict {
    let names = |content: &Value, kind: &str| -> Vec<String> {
        list(&content["parts"]).iter().filter_map(|part| Some(part.get(kind)?["name"].to_string())).collect()
    };
    require(contents[0]["role"] == "user", "the user speaks first")?;
    require(contents.last().unwrap()["role"] == "user", "the user speaks last")?;
    for pair in contents.windows(2) {
        require(pair[0]["role"] == "user" || pair[1]["role"] == "user", "the model has no two turns in a row")?;
        require(names(&pair[0], "functionCall") == names(&pair[1], "functionResponse"), "calls are answered next")?;
    }
    for content in contents {
        let parts = list(&content["parts"]);
        require(!parts.is_empty(), "no empty turn")?;
        require(parts.iter().all(|part| part["text"] != "" || part["thoughtSignature"].is_string()), "no empty text")?;
        let first_call = parts.iter().find(|part| part["functionCall"].is_object());
        require(first_call.is_none_or(|part| part["thoughtSignature"].is_string()), "a turn's first call is signed")?;
    }
    Ok(())
}
