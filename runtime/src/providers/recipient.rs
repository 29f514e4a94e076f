//! The model that a request is written for.

use super::facts::ModelFacts;
use crate::json::{Json, OwnedJson, object};
use crate::model::{Native, Reply};

/// Public only so that the adapter's trait can name it.
pub struct Recipient {
    pub(super) model: String,
    /// None where an adapter is used without the transport.
    pub(super) provider: Option<String>,
    pub(super) facts: ModelFacts,
    pub(super) body_fields: OwnedJson,
}

impl Recipient {
    pub(super) fn named(model: &str) -> Self {
        Self { model: model.to_owned(), provider: None, facts: ModelFacts::of(model), body_fields: object! {} }
    }

    /// The provider's own form of a reply, if this provider wrote it in this format and it can be sent back.
    pub(super) fn native<'r>(&self, reply: &'r Reply, format: &str) -> Option<&'r Native> {
        reply.native(format)?;
        let native = reply.any_native()?;
        match (&native.author, &self.provider) {
            (Some(author), Some(provider)) if author.provider != *provider => None,
            _ => Some(native),
        }
    }

    /// That form as JSON, if it still has as many calls as the reply.
    pub(super) fn native_json<'r>(
        &self,
        reply: &'r Reply,
        format: &str,
        count_calls: impl Fn(&Json<'r>) -> usize,
    ) -> Option<Json<'r>> {
        let json = Json::parse(&self.native(reply, format)?.json).ok()?;
        if count_calls(&json) == reply.calls().len() { Some(json) } else { None }
    }

    /// Whether this very model may have written the reply.
    pub(super) fn is_author_of(&self, reply: &Reply) -> bool {
        let author = reply.any_native().and_then(|native| native.author.as_ref());
        self.provider.is_none() || author.is_none_or(|author| author.model == self.model)
    }

    /// The body with the user's own fields.
    pub(super) fn with_body_fields<'a>(&self, mut body: Json<'a>) -> Json<'a> {
        overlay(&mut body, &self.body_fields);
        body
    }
}

/// Merges `fields` into `body`, where null removes a field.
fn overlay<'a>(body: &mut Json<'a>, fields: &Json<'a>) {
    for (name, value) in fields.entries() {
        if value.is_null() {
            body.remove(name);
            continue;
        }
        match body.get_mut(name) {
            Some(known) if known.is_object() && value.is_object() => overlay(known, value),
            _ => body.set(name.clone(), value.clone()),
        }
    }
}
