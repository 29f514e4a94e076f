//! Gathering a stream's pieces into calls. Servers leave out, reuse, repeat and change the index, the id and the name.

use std::collections::HashMap;

use crate::budget;
use crate::json::{Json, MAX_DEPTH, OwnedJson, is_valid, object};
use crate::model::{Delta, ModelError};
use crate::providers::streamed_calls::{StreamedCall, StreamedCalls};
use crate::providers::wire;

/// A call as far as it has come, or one piece of it.
#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Gemini's signature.
    extra_content: OwnedJson,
}

#[derive(Default)]
pub(super) struct Calls {
    calls: Vec<Call>,
    streamed: StreamedCalls,
}

impl Calls {
    pub(super) fn add(&mut self, delta: &Json<'_>, emit: &dyn Fn(Delta)) -> Result<(), ModelError> {
        let piece = Call::read(delta);
        let index = match self.continued_by(&piece) {
            Some(index) => index,
            // Some servers end with a piece that has nothing but an index.
            None if piece.id.is_empty() && piece.name.is_empty() && piece.arguments.is_empty() => return Ok(()),
            None => {
                wire::check_part_count(self.calls.len())?;
                self.announce_newest(emit);
                self.calls.push(Call { index: piece.index, ..Call::default() });
                self.calls.len() - 1
            }
        };
        let fragment = piece.arguments.clone();
        self.calls[index].extend(piece);
        // Until its arguments begin, more of its name may come.
        if !fragment.is_empty() {
            self.emit(index, fragment, emit);
        }
        Ok(())
    }

    /// For a call that may get no arguments.
    pub(super) fn announce_newest(&mut self, emit: &dyn Fn(Delta)) {
        if let Some(index) = self.calls.len().checked_sub(1) {
            self.emit(index, String::new(), emit);
        }
    }

    fn emit(&mut self, index: usize, fragment: String, emit: &dyn Fn(Delta)) {
        let Call { id, name, .. } = &self.calls[index];
        self.streamed.emit(&StreamedCall { index, id, name }, fragment, emit);
    }

    fn continued_by(&self, piece: &Call) -> Option<usize> {
        let has_its_index = |call: &Call| {
            budget::charge(budget::VALUE / 4 + call.id.len().min(piece.id.len()) / 8);
            piece.index.is_none() || call.index == piece.index
        };
        let same_id = self.calls.iter().rposition(|call| has_its_index(call) && !call.has_other_id_than(piece));
        let index = same_id.or_else(|| self.calls.iter().rposition(has_its_index))?;
        if self.calls[index].goes_on_with(piece) { Some(index) } else { None }
    }

    /// The calls as a whole message would have had them. One that came under two indexes is joined.
    pub(super) fn finish(self) -> Vec<OwnedJson> {
        let mut joined: Vec<Call> = Vec::new();
        let mut positions = HashMap::new();
        for (index, mut call) in self.calls.into_iter().enumerate() {
            if let Some(id) = self.streamed.made_up_id(index) {
                id.clone_into(&mut call.id);
            }
            let earlier: Option<&mut Call> = positions.get(&call.id).map(|position| &mut joined[*position]);
            match earlier {
                Some(earlier) if earlier.is_repeated_by(&call) => {}
                Some(earlier) if earlier.is_completed_by(&call) => earlier.extend(call),
                _ => {
                    if !call.id.is_empty() {
                        positions.insert(call.id.clone(), joined.len());
                    }
                    joined.push(call);
                }
            }
        }
        joined.into_iter().map(Call::into_json).collect()
    }
}

impl Call {
    fn read(delta: &Json<'_>) -> Self {
        let arguments = match delta.at("function").at("arguments") {
            Json::Null => String::new(),
            Json::String(text) => text.to_string(),
            parsed => parsed.to_text(),
        };
        Self {
            index: delta.at("index").as_u64(),
            id: delta.text("id").to_owned(),
            name: delta.at("function").text("name").to_owned(),
            arguments,
            extra_content: delta.at("extra_content").clone().into_owned(),
        }
    }

    /// Whether a piece under this call's index is more of it, rather than another call.
    fn goes_on_with(&self, piece: &Self) -> bool {
        let has_new_id = self.has_other_id_than(piece);
        if self.has_other_name_than(piece) {
            let is_placed = piece.index.is_some() || !piece.id.is_empty();
            return is_placed && !has_new_id && !self.is_whole();
        }
        if has_new_id && !piece.name.is_empty() {
            // Arguments that are not JSON may be over all the same.
            let looks_over = self.arguments.ends_with('}') && piece.arguments.chars().next().is_none_or(|c| c == '{');
            return !looks_over && !self.is_whole();
        }
        // Under the same id, the same arguments are the same call sent again.
        let is_resent = !piece.id.is_empty() && !has_new_id && self.arguments.starts_with(&piece.arguments);
        let opens_call = (has_new_id || !piece.name.is_empty()) && piece.arguments.starts_with('{') && !is_resent;
        // Some servers send `{}` before the true arguments.
        !(opens_call && self.arguments.len() > 2 && self.is_whole())
    }

    fn is_repeated_by(&self, later: &Self) -> bool {
        !self.has_other_name_than(later) && (later.arguments.is_empty() || later.arguments == self.arguments)
    }

    fn is_completed_by(&self, later: &Self) -> bool {
        !self.has_other_name_than(later) && (self.arguments == "{}" || !self.is_whole())
    }

    fn has_other_id_than(&self, other: &Self) -> bool {
        !self.id.is_empty() && !other.id.is_empty() && self.id != other.id
    }

    fn has_other_name_than(&self, other: &Self) -> bool {
        !self.name.is_empty() && !other.name.is_empty() && self.name != other.name
    }

    fn is_whole(&self) -> bool {
        let text = &self.arguments;
        text.ends_with(['}', '\n', ' ']) && budget::affords(text.len()) && is_valid(text, MAX_DEPTH)
    }

    fn extend(&mut self, piece: Self) {
        if self.id.is_empty() {
            self.id = piece.id;
        }
        // A name comes again, or comes as far as it has got, or comes in pieces.
        if piece.name.starts_with(&self.name) {
            self.name = piece.name;
        } else {
            self.name += &piece.name;
        }
        self.arguments += &piece.arguments;
        if !piece.extra_content.is_null() {
            self.extra_content = piece.extra_content;
        }
    }

    fn into_json(self) -> OwnedJson {
        let function = object! {"name": self.name, "arguments": self.arguments};
        let mut json = object! {"id": self.id, "type": "function", "function": function};
        json.set_filled("extra_content", self.extra_content);
        json
    }
}
