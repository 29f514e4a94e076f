"""Fills corpus/ from the test suite's own data."""

import json
from pathlib import Path

here = Path(__file__).parent
suite = here.parent / "tests" / "suite"


def seed(target, name, text):
    folder = here / "corpus" / target
    folder.mkdir(parents=True, exist_ok=True)
    (folder / name).write_text(text)


for line in (suite / "arguments.jsonl").read_text().splitlines():
    case = json.loads(line)
    seed("arguments", case["id"], case["raw"])
seed("arguments", "unions", '{"shape":{"type":"group","items":[{"type":"circle","r":"1"}]},"id":{"left":1},"counts":{"1":2}}')

node = {"type": "object", "properties": {"a": {"$ref": "#/$defs/N"}, "n": {"type": "integer", "minimum": 1}}}
seed("schema", "recursive", json.dumps({"$ref": "#/$defs/N", "$defs": {"N": node}}) + '\n{"a":{"n":"2"}}')
tagged = [{"properties": {"k": {"const": tag}}, "required": ["k"]} for tag in "ab"]
seed("schema", "unions", json.dumps({"type": "object", "oneOf": tagged, "allOf": [{"anyOf": tagged}]}) + '\n{"k":"A"}')
pair = {"type": ["array", "null"], "prefixItems": [True, {"enum": ["x", 1]}], "items": False, "uniqueItems": True}
keyed = {"patternProperties": {"^a": {"type": "string", "pattern": "b"}}, "additionalProperties": False}
seed("schema", "containers", json.dumps({"properties": {"p": pair, "m": keyed}}) + '\n{"p":"[1,1]","m":{"a":1}}')

for path in (suite / "fixtures").glob("*/*"):
    if path.suffix == ".sse":
        events = [line[5:].strip() for line in path.read_text().splitlines() if line.startswith("data:")]
        seed(path.parent.name, path.name, "\n".join(events))
    elif path.suffix == ".json":
        seed(path.parent.name, path.name, path.read_text())
