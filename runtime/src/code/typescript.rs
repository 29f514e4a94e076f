//! A tool as a TypeScript signature.

use std::collections::HashSet;

use crate::json::{Json, OwnedJson};
use crate::schema::{Dialect, is_never, lower_output, reference};
use crate::tool::Tool;

const MAX_DEPTH: usize = 32;
const INDENT: &str = "  ";
/// The keywords that a type cannot say, and that a script must know in order to be right the first time.
const NOTED: &[&str] = &[
    "format",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "default",
];

pub(super) struct Signature {
    /// The aliases that the method refers to, each on a line of its own.
    pub(super) types: String,
    /// A member of `tools`.
    pub(super) method: String,
}

/// Writes the types of one schema.
struct Types {
    /// Before the name of each alias, since two tools may define one name differently.
    prefix: String,
}

/// One property of an object type.
struct Member {
    /// For the comment above it.
    notes: String,
    /// Such as `limit?: number`.
    code: String,
}

pub(super) fn signature(tool: &Tool) -> Signature {
    let input = &tool.lowered(Dialect::Mcp).schema.0;
    let inputs = Types { prefix: format!("{}_", identifier(tool.name())) };
    let outputs = Types { prefix: format!("{}_out_", identifier(tool.name())) };
    let mut types = inputs.aliases(input);

    let takes_nothing =
        input.at("additionalProperties") == &Json::Bool(false) && input.at("properties").entries().is_empty();
    let parameter = if takes_nothing { String::new() } else { format!("args: {}", inputs.of(input, 1)) };
    let returned = match tool.output_schema().map(|schema| lower_output(&schema.0)) {
        Some(output) => {
            types += &outputs.aliases(&output);
            outputs.of(&output, 1)
        }
        None => "any".to_owned(),
    };
    let docs = comment(tool.description().unwrap_or_default(), 1);
    Signature { types, method: format!("{docs}{INDENT}{}({parameter}): Promise<{returned}>;\n", key(tool.name())) }
}

impl Types {
    fn aliases(&self, root: &OwnedJson) -> String {
        let mut text = String::new();
        for (name, schema) in root.at("$defs").entries() {
            text += &format!("type {}{} = {};\n", self.prefix, identifier(name), self.of(schema, 0));
        }
        text
    }

    /// `depth` is how far its lines are indented.
    fn of(&self, schema: &OwnedJson, depth: usize) -> String {
        let alternatives = self.alternatives(schema, depth);
        if alternatives.is_empty() { "any".to_owned() } else { alternatives.join(" | ") }
    }

    /// Empty for a schema that allows anything.
    fn alternatives(&self, schema: &OwnedJson, depth: usize) -> Vec<String> {
        if depth > MAX_DEPTH {
            return Vec::new();
        }
        if is_never(schema) {
            return vec!["never".to_owned()];
        }
        if let Some(name) = reference(schema) {
            return vec![format!("{}{}", self.prefix, identifier(name))];
        }
        if let Some(only) = schema.get("const") {
            return vec![only.to_text()];
        }
        if let Some(values) = schema.get("enum") {
            return values.items().iter().map(Json::to_text).collect();
        }
        if let Some(branches) = schema.get("anyOf").or(schema.get("oneOf")) {
            let branches: Vec<_> = branches.items().iter().map(|branch| self.of(branch, depth)).collect();
            if schema.at("properties").entries().is_empty() {
                return branches;
            }
            return vec![format!("{} & ({})", self.object(schema, depth), branches.join(" | "))];
        }
        schema.at("type").one_or_many().iter().filter_map(|kind| self.of_kind(kind.as_str()?, schema, depth)).collect()
    }

    fn of_kind(&self, kind: &str, schema: &OwnedJson, depth: usize) -> Option<String> {
        Some(match kind {
            "string" | "number" | "boolean" | "null" => kind.to_owned(),
            "integer" => "number".to_owned(),
            "array" => self.array(schema, depth),
            "object" => self.object(schema, depth),
            _ => return None,
        })
    }

    fn array(&self, schema: &OwnedJson, depth: usize) -> String {
        if let Some(members) = schema.get("prefixItems") {
            let mut members: Vec<_> = members.items().iter().map(|member| self.of(member, depth)).collect();
            let is_fixed = schema.at("maxItems").as_u64() == Some(members.len() as u64);
            if !is_fixed && schema.at("items").is_object() {
                members.push(format!("...Array<{}>", self.of(schema.at("items"), depth)));
            }
            return format!("[{}]", members.join(", "));
        }
        match self.of(schema.at("items"), depth) {
            item if item.contains(' ') => format!("Array<{item}>"),
            item => format!("{item}[]"),
        }
    }

    fn object(&self, schema: &OwnedJson, depth: usize) -> String {
        let properties = schema.at("properties").entries();
        if properties.is_empty() {
            return format!("Record<string, {}>", self.of(schema.at("additionalProperties"), depth));
        }
        let required: HashSet<_> = schema.at("required").items().iter().filter_map(Json::as_str).collect();
        let mut members = Vec::new();
        for (name, property) in properties {
            let mark = if required.contains(&**name) { "" } else { "?" };
            let code = format!("{}{mark}: {}", key(name), self.of(property, depth + 1));
            members.push(Member { notes: notes(property), code });
        }
        let others = schema.at("additionalProperties");
        if others.is_object() {
            let code = format!("[key: string]: {}", self.of(others, depth + 1));
            members.push(Member { notes: String::new(), code });
        }
        let fits_one_line = members.iter().all(|member| member.notes.is_empty() && !member.code.contains('\n'));
        if fits_one_line {
            let members: Vec<_> = members.into_iter().map(|member| member.code).collect();
            return format!("{{ {} }}", members.join("; "));
        }
        let mut text = "{\n".to_owned();
        for Member { notes, code } in members {
            text += &format!("{}{}{code};\n", comment(&notes, depth + 1), INDENT.repeat(depth + 1));
        }
        text + &INDENT.repeat(depth) + "}"
    }
}

fn notes(schema: &OwnedJson) -> String {
    let mut notes = schema.text("description").to_owned();
    // A tuple's type shows its length.
    if schema.has("prefixItems") {
        return notes;
    }
    for keyword in NOTED {
        if let Some(value) = schema.get(keyword) {
            notes += &format!(" @{keyword} {}", value.to_text());
        }
    }
    match schema.get("items").map(self::notes) {
        Some(of_items) if !of_items.is_empty() => format!("{notes} Each: {}", of_items.trim()),
        _ => notes,
    }
}

/// The text stays inside the comment, whatever it holds.
fn comment(text: &str, depth: usize) -> String {
    if text.trim().is_empty() {
        return String::new();
    }
    let indent = INDENT.repeat(depth);
    format!("{indent}/** {} */\n", text.trim().replace("*/", "*\\/").replace('\n', &format!("\n{indent}")))
}

fn identifier(name: &str) -> String {
    name.chars().map(|character| if character.is_ascii_alphanumeric() { character } else { '_' }).collect()
}

/// In quotes, unless it can follow a dot.
fn key(name: &str) -> String {
    let is_plain = identifier(name) == name && name.starts_with(|first: char| !first.is_ascii_digit());
    // In a type, `new(..)` would be a constructor.
    if is_plain && name != "new" { name.to_owned() } else { Json::from(name).to_text() }
}
