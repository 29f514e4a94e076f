//! The texts that a tool is found by.

use crate::json::Json;
use crate::tool::Tool;

/// Schemas are small trees, and what lies deeper says little about the tool.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy)]
pub(super) enum Field {
    Name,
    Description,
    Parameters,
}

impl Field {
    pub(super) const ALL: [Self; 3] = [Self::Name, Self::Description, Self::Parameters];

    pub(super) fn weight(self) -> f32 {
        match self {
            Self::Name => 2.0,
            Self::Description => 1.0,
            Self::Parameters => 0.5,
        }
    }

    pub(super) fn texts(self, tool: &Tool) -> Vec<&str> {
        let mut texts = Vec::new();
        match self {
            Self::Name => {
                texts.push(tool.name());
                texts.extend(tool.title());
            }
            Self::Description => {
                texts.extend(tool.description());
                texts.extend(tool.tags().iter().map(String::as_str));
            }
            Self::Parameters => add_texts_of(&tool.schema().0, MAX_DEPTH, &mut texts),
        }
        texts
    }
}

/// The names of its properties, its descriptions and its listed values.
fn add_texts_of<'s>(schema: &'s Json<'_>, depth: usize, texts: &mut Vec<&'s str>) {
    let Some(depth) = depth.checked_sub(1) else { return };
    for (keyword, value) in schema.entries() {
        match &**keyword {
            "description" | "enum" | "const" => texts.extend(value.one_or_many().iter().filter_map(Json::as_str)),
            "properties" | "$defs" | "definitions" => {
                for (name, inner) in value.entries() {
                    texts.push(name);
                    add_texts_of(inner, depth, texts);
                }
            }
            "items" | "prefixItems" | "additionalProperties" | "anyOf" | "oneOf" | "allOf" => {
                for inner in value.one_or_many() {
                    add_texts_of(inner, depth, texts);
                }
            }
            _ => {}
        }
    }
}
