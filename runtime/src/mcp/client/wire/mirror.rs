//! The parts of a request that revision 2026-07-28 repeats in HTTP headers, so that a gateway can route by them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::HeaderName;

use crate::json::{Json, clip};

const MARK: &str = "x-mcp-header";

/// An argument that its schema marks for a header.
#[derive(Clone)]
pub(crate) struct Mirror {
    path: Vec<String>,
    header: HeaderName,
}

impl Mirror {
    /// All that a tool's schema marks, or why the tool cannot be called.
    pub(crate) fn all_in(schema: &Json<'_>) -> Result<Vec<Self>, String> {
        let mut found = Vec::new();
        find(schema, &mut Vec::new(), &mut found)?;
        Ok(found)
    }

    /// The header's name and value, if the argument is there.
    pub(super) fn header(&self, arguments: &Json<'_>) -> Option<(&str, String)> {
        let mut value = arguments;
        for key in &self.path {
            value = value.get(key)?;
        }
        let text = match value {
            Json::String(text) => header_value(text),
            Json::Number(_) | Json::Bool(_) => value.to_text(),
            _ => return None,
        };
        Some((self.header.as_str(), text))
    }
}

fn find<'s>(schema: &'s Json<'_>, path: &mut Vec<&'s str>, found: &mut Vec<Mirror>) -> Result<(), String> {
    const MOST: usize = 100;
    for (key, property) in schema.at("properties").entries() {
        path.push(key);
        if let Some(mark) = property.get(MARK) {
            let fault = |why| format!("the `{MARK}` of {} {why}", clip(&path.join("."), 100));
            let name = mark.as_str().unwrap_or_default();
            let header = match HeaderName::try_from(format!("mcp-param-{name}")) {
                Ok(header) if !name.is_empty() => header,
                _ => return Err(fault("is no name for a header")),
            };
            if !["string", "integer", "boolean"].contains(&property.text("type")) {
                return Err(fault("is not on a string, an integer or a boolean"));
            }
            if found.iter().any(|other| other.header == header) {
                return Err(fault("is used twice"));
            }
            if found.len() == MOST {
                return Err(format!("more than {MOST} arguments have an `{MARK}`"));
            }
            found.push(Mirror { path: path.iter().map(|key| (*key).to_owned()).collect(), header });
        }
        find(property, path, found)?;
        path.pop();
    }
    Ok(())
}

/// Text that a header cannot carry as it is goes in base64, and so does text that looks like that.
pub(super) fn header_value(text: &str) -> String {
    let is_plain = text.bytes().all(|byte| matches!(byte, b' '..=b'~')) && text.trim() == text;
    let looks_encoded = text.starts_with("=?base64?") && text.ends_with("?=");
    if is_plain && !looks_encoded { text.to_owned() } else { format!("=?base64?{}?=", STANDARD.encode(text)) }
}
