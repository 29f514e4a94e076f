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

seed("arguments", "deep", '{"formula":`9 {"of":`1`9 ,"name":"n"}`,"shape":`9 {"items":[`{"type":"dot"}`9 ],"type":"group"}`}')
seed("arguments", "wide", '{"ids":[`99 "~",`1],"counts":{`99 "~":"~",`"999":1},"formula":[`99 [~,{"of":~,"by":2}],`1]}')
costly = {
    "tuples": '{"properties":{"a":`9 {"type":"array","maxItems":2,"prefixItems":[{"type":"null"},`{}`9 ]}`}}',
    "chain": '{"$ref":"#/$defs/0","$defs":{`20 "~":{"properties":{"a":{"$ref":"#/$defs/;"},"b":{"$ref":"#/$defs/;","minItems":1}}},`"20":{}}}',
    "repeats": '{"properties":{`99 "k~":{"$ref":"#/$defs/d"},`"a":{}},"$defs":{"d":{"description":"`999 x`"}}}',
    "products": '{"allOf":[`6 {"anyOf":[{"required":["a~"]},{"properties":{"b~":{"const":~}}}]},`{}]}',
    "patterns": '{"properties":{`9 "k~":{"pattern":"^(a{9}|b){1,9}(?=~)"},`"a":{}},"patternProperties":{"x{1,9}":{}}}\n{"k1":"`99 a`"}',
    "choices": '{"properties":{"a":{"items":{"oneOf":[`50 {"enum":["v~",~]},`{"type":"null"}]}}}}\n{"a":[`99 "V~",`1]}',
    "union": '{"properties":{"a":{"anyOf":[`2 {"type":"array","maxItems":;,"items":{"$ref":"#/properties/a"}},`false]}}}\n{"a":`6 [`null`6 ]`}',
    "conditions": '{"$ref":"#/$defs/0","$defs":{`9 "~":{"if":{"$ref":"#/$defs/;"},"then":{"not":{"$ref":"#/$defs/;"}},"unevaluatedProperties":false},`"9":{}}}\n{"a":1}',
}
for name, text in costly.items():
    seed("schema", name, text)
    seed("schema", name + "-full", " " + text)

for path in (suite / "fixtures").glob("*/*"):
    if path.suffix == ".sse":
        events = [line[5:].strip() for line in path.read_text().splitlines() if line.startswith("data:")]
        seed(path.parent.name, path.name, "\n".join(events))
    elif path.suffix == ".json":
        seed(path.parent.name, path.name, path.read_text())

leaks = [
    '<tool_call>{"name":"everything","arguments":{"limit":1}}</tool_call>',
    "So `a` <tool_call><function=everything><parameter=limit>1</parameter></function></tool_call>",
    '<|channel|>commentary to=functions.everything<|message|>{"limit":1}<|call|>',
]
for number, leak in enumerate(leaks):
    seed("chat", f"leak-{number}", json.dumps({"choices": [{"message": {"content": leak}}]}))
