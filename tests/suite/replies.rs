//! Writing a provider's reply, in any of the formats.

use serde_json::{Value, json};

use crate::server::Response;

#[derive(Clone, Debug)]
pub enum Piece {
    Text(String),
    /// With its signature.
    Thinking(String),
    Call {
        id: String,
        name: String,
        arguments: Value,
    },
    /// Of a tool that the provider runs, with its id. Only Messages and Responses have these.
    HostedCall(String),
    HostedResult(String),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum End {
    Done,
    /// The finish says that there are calls, where the format has a word for that.
    Calls,
    Cut,
    Refused,
    /// The provider is to be asked again, where the format has that.
    Paused,
}

pub fn text(text: &str) -> Piece {
    Piece::Text(text.into())
}

pub fn call_of(name: &str, id: &str, arguments: Value) -> Piece {
    Piece::Call { id: id.into(), name: name.into(), arguments }
}

pub fn answer(format: &str) -> Response {
    reply(format, &[text("Done.")], End::Done)
}

pub fn reply(format: &str, pieces: &[Piece], end: End) -> Response {
    let body = match format {
        "chat" => chat(pieces, end),
        "responses" => responses(pieces, end),
        "anthropic" => anthropic(pieces, end),
        _ => gemini(pieces, end),
    };
    Response::json(200, body)
}

/// Each provider's own words for a request that is too long.
pub fn overflow(format: &str) -> Response {
    let error = match format {
        "chat" => json!({"code": "context_length_exceeded", "message": "Too many tokens."}),
        "responses" => json!({"message": "Your input exceeds the context window of this model."}),
        "anthropic" => json!({"type": "invalid_request_error", "message": "prompt is too long: 9 tokens > 8 maximum"}),
        _ => json!({"message": "The input token count (9) exceeds the maximum number of tokens allowed (8)."}),
    };
    Response::json(400, json!({"error": error}))
}

fn chat(pieces: &[Piece], end: End) -> Value {
    let mut message = json!({"role": "assistant", "content": null, "channel": "analysis"});
    let mut calls = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => message["content"] = json!(text),
            Piece::Thinking(signature) => message["reasoning_content"] = json!(signature),
            Piece::Call { id, name, arguments } => {
                calls.push(
                    json!({"index": 0, "id": id, "function": {"name": name, "arguments": arguments.to_string()}}),
                );
            }
            Piece::HostedCall(_) | Piece::HostedResult(_) => {}
        }
    }
    message["tool_calls"] = json!(calls);
    let reason = match end {
        End::Done | End::Paused => "stop",
        End::Calls => "tool_calls",
        End::Cut => "length",
        End::Refused => "content_filter",
    };
    json!({"choices": [{"message": message, "finish_reason": reason}]})
}

fn responses(pieces: &[Piece], end: End) -> Value {
    let item = |piece: &Piece| match piece {
        Piece::Text(text) => {
            json!({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        }
        Piece::Thinking(signature) => json!({"type": "reasoning", "summary": [], "encrypted_content": signature}),
        Piece::Call { id, name, arguments } => {
            json!({"type": "function_call", "call_id": id, "name": name, "arguments": arguments.to_string()})
        }
        Piece::HostedCall(id) => json!({"type": "shell_call", "call_id": id}),
        Piece::HostedResult(id) => json!({"type": "shell_call_output", "call_id": id}),
    };
    let output: Vec<_> = pieces.iter().map(item).collect();
    match end {
        End::Cut => json!({"output": output, "status": "incomplete"}),
        End::Refused => {
            json!({"output": output, "status": "incomplete", "incomplete_details": {"reason": "content_filter"}})
        }
        _ => json!({"output": output, "status": "completed"}),
    }
}

fn anthropic(pieces: &[Piece], end: End) -> Value {
    let block = |piece: &Piece| match piece {
        Piece::Text(text) => json!({"type": "text", "text": text}),
        Piece::Thinking(signature) => json!({"type": "thinking", "thinking": "", "signature": signature}),
        Piece::Call { id, name, arguments } => json!({"type": "tool_use", "id": id, "name": name, "input": arguments}),
        Piece::HostedCall(id) => json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}}),
        Piece::HostedResult(id) => json!({"type": "web_search_tool_result", "tool_use_id": id, "content": []}),
    };
    let reason = match end {
        End::Done => "end_turn",
        End::Calls => "tool_use",
        End::Cut => "max_tokens",
        End::Refused => "refusal",
        End::Paused => "pause_turn",
    };
    json!({"content": pieces.iter().map(block).collect::<Vec<_>>(), "stop_reason": reason})
}

fn gemini(pieces: &[Piece], end: End) -> Value {
    let mut parts = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Text(text) => parts.push(json!({"text": text})),
            Piece::Thinking(signature) => {
                parts.push(json!({"text": "", "thought": true, "thoughtSignature": signature}))
            }
            Piece::Call { name, arguments, .. } => {
                parts.push(json!({"functionCall": {"name": name, "args": arguments}}))
            }
            Piece::HostedCall(_) | Piece::HostedResult(_) => {}
        }
    }
    let reason = match end {
        End::Done | End::Calls => "STOP",
        End::Cut => "MAX_TOKENS",
        End::Refused => "SAFETY",
        End::Paused => "CONTINUATION",
    };
    json!({"candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": reason}]})
}
