//! OpenAI Chat Completions and Responses.

use super::{Declaration, PLAIN, Rules, Strict, is_common_format, is_simple_pattern};
use crate::json::{Json, OwnedJson, object};
use crate::schema::keywords::{branches, visit};

pub(super) const RULES: Rules = PLAIN;

pub(super) const STRICT_RULES: Rules =
    Rules { keeps, strict: Some(Strict { all_required: true, bare_references: true, obstacle }), ..PLAIN };

fn keeps(keyword: &str, value: &OwnedJson) -> bool {
    match keyword {
        "const" | "minimum" | "maximum" | "exclusiveMinimum" | "exclusiveMaximum" | "multipleOf" | "minItems"
        | "maxItems" | "minLength" | "maxLength" => true,
        "pattern" => is_simple_pattern(value),
        "format" => is_common_format(value),
        _ => false,
    }
}

fn obstacle(schema: &OwnedJson) -> Option<String> {
    let (mut properties, mut values, mut characters, mut longest_enum) = (0, 0, 0, 0);
    visit(&mut schema.clone(), &mut |schema| {
        let listed = schema.at("enum").items();
        let listed_length: usize =
            listed.iter().chain(schema.get("const")).filter_map(Json::as_str).map(str::len).sum();
        let names = schema.at("properties").entries().iter().chain(schema.at("$defs").entries());
        properties += schema.at("properties").entries().len();
        values += listed.len();
        characters += listed_length + names.map(|(name, _)| name.len()).sum::<usize>();
        if listed.len() > 250 {
            longest_enum = longest_enum.max(listed_length);
        }
    });
    let definitions = schema.at("$defs").entries().iter().map(|(_, definition)| 1 + levels(definition));
    let limits = [
        (definitions.fold(levels(schema), usize::max), 10, "levels of objects"),
        (properties, 5_000, "properties"),
        (values, 1_000, "enum values"),
        (characters, 120_000, "characters in names and values"),
        (longest_enum, 15_000, "characters in one long enum"),
    ];
    limits.iter().find(|(count, most, _)| count > most).map(|(_, most, what)| format!("more than {most} {what}"))
}

fn levels(schema: &OwnedJson) -> usize {
    let properties = schema.at("properties").entries().iter().map(|(_, property)| 1 + levels(property));
    let others = branches(schema).iter().chain(schema.get("items")).map(levels);
    properties.chain(others).max().unwrap_or(usize::from(schema.has("properties")))
}

/// Some compatible servers refuse the `strict` key, so the plain dialect leaves it out.
pub(super) fn declare_chat<'a>(tool: &Declaration<'a>, says_strict: bool) -> Json<'a> {
    let mut function = tool.basics(object! {}, "parameters");
    function.set_some("strict", says_strict.then_some(tool.strict));
    object! {"type": "function", "function": function}
}

/// Without the `strict` key, Responses would try strict mode and make optional properties required.
pub(super) fn declare_responses<'a>(tool: &Declaration<'a>) -> Json<'a> {
    let mut function = tool.basics(object! {"type": "function"}, "parameters");
    function.set("strict", tool.strict);
    function
}
