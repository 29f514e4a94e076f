"""Validates the request snapshots. See check-requests."""

import json
import sys
from collections.abc import Iterable
from pathlib import Path

from anthropic.types import message_create_params as messages
from anthropic.types.beta import message_create_params as beta_messages
from google.genai import types as gemini
from openai.types.chat import completion_create_params as chat
from openai.types.responses import response_create_params as responses
from pydantic import TypeAdapter, ValidationError


def walk(value):
    """pydantic checks an Iterable only as it is read."""
    if isinstance(value, Iterable) and not isinstance(value, (str, bytes)):
        for inner in value.values() if isinstance(value, dict) else value:
            walk(inner)


def check(format, body):
    if format == "gemini":
        kinds = {"contents": gemini.Content, "systemInstruction": gemini.Content, "tools": gemini.Tool}
        kinds |= {"toolConfig": gemini.ToolConfig, "generationConfig": gemini.GenerationConfig}
        if "continuationToken" in body:
            gemini.GenerateContentConfig.model_validate_json(json.dumps({"continuationToken": body.pop("continuationToken")}))
        for key, value in body.items():
            for part in value if isinstance(value, list) else [value]:
                kinds[key].model_validate_json(json.dumps(part))
        return
    for message in body["messages"] if format == "chat" else []:
        # The fixture's reply has this field of DeepSeek's, which is rightly replayed and which OpenAI never sends.
        message.pop("reasoning_content", None)
    module = {"chat": chat, "responses": responses, "anthropic": messages}[format]
    if "tool_addition" in json.dumps(body) or "block_binding" in json.dumps(body):
        module = beta_messages
    stem = {"chat": "Completion", "responses": "Response", "anthropic": "Message"}[format]
    adapter = TypeAdapter(getattr(module, f"{stem}CreateParams{'' if body.get('stream') else 'Non'}Streaming"))
    walk(adapter.validate_python(body, extra="forbid"))


for format in ["chat", "responses", "anthropic", "gemini"]:
    lines = (Path(sys.argv[1]) / f"suite__providers__{format}.snap").read_text().splitlines()
    # Gemini's types take a signature as base64, which the fixture's placeholder is not.
    bodies = [json.loads(line.replace("OPAQUE", "T1BBUVVF")) for line in lines if line.startswith("{")]
    for name in ["suite__models__by_model.snap", "suite__deferred_requests__deferred.snap"]:
        by_model = (Path(sys.argv[1]) / name).read_text().replace("OPAQUE", "T1BBUVVF").splitlines()
        bodies += [json.loads(line.removeprefix(format)) for line in by_model if line.startswith(format + " {")]
    for body in bodies:
        check(format, body)
    try:
        check(format, bodies[0] | {"tools": [{"no_such_key": 1}]})
    except ValidationError:
        print(f"{format}: {len(bodies)} bodies are valid, and a spoilt one is not")
    else:
        sys.exit(f"{format}: the check took a spoilt body")
