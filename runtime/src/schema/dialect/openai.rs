//! OpenAI Chat Completions and Responses.

use super::{Declaration, DialectRules, PLAIN, StrictRules, is_common_format, is_simple_pattern};
use crate::json::{Json, OwnedJson, object};
use crate::schema::keywords::{branches, visit};

pub(super) const RULES: DialectRules = PLAIN;

pub(super) const STRICT_RULES: DialectRules =
    DialectRules { keeps, strict: Some(StrictRules { all_required: true, bare_references: true, obstacle }), ..PLAIN };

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
    let mut properties = 0;
    let mut values = 0;
    let mut characters = 0;
    let mut longest_enum = 0;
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
    let mut deepest = levels(schema);
    for (_, definition) in schema.at("$defs").entries() {
        deepest = deepest.max(1 + levels(definition));
    }
    let limits = [
        (deepest, 10, "levels of objects"),
        (properties, 5_000, "properties"),
        (values, 1_000, "enum values"),
        (characters, 120_000, "characters in names and values"),
        (longest_enum, 15_000, "characters in one long enum"),
    ];
    for (count, limit, what) in limits {
        if count > limit {
            return Some(format!("more than {limit} {what}"));
        }
    }
    None
}

/// How deeply objects nest, without following references.
fn levels(schema: &OwnedJson) -> usize {
    let properties = schema.at("properties").entries().iter().map(|(_, property)| 1 + levels(property));
    let others = branches(schema).iter().chain(schema.get("items")).map(levels);
    properties.chain(others).max().unwrap_or(usize::from(schema.has("properties")))
}

/// Some compatible servers refuse the `strict` key, so the plain dialect leaves it out.
pub(super) fn declare_chat<'a>(tool: &Declaration<'a>, says_strict: bool) -> Json<'a> {
    let mut function = tool.with_basics(object! {}, "parameters");
    if says_strict {
        function.set("strict", tool.strict);
    }
    object! {"type": "function", "function": function}
}

/// Without the `strict` key, Responses would try strict mode and make optional properties required.
pub(super) fn declare_responses<'a>(tool: &Declaration<'a>) -> Json<'a> {
    let mut function = tool.with_basics(object! {"type": "function"}, "parameters");
    function.set("strict", tool.strict);
    function
}
