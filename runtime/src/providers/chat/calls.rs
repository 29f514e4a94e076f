//! Gathering a stream's pieces into calls. Servers leave out, reuse, repeat and change the index, the id and the name.
//!
//! Where pieces could be one call or two, they are one: a model can repeat a lost call, and none can undo one it never
//! meant.

use crate::budget;
use crate::json::{Json, MAX_DEPTH, OwnedJson, is_valid, object};
use crate::model::{Delta, ModelError};
use crate::providers::streamed_calls::{StreamedCall, StreamedCalls};
use crate::providers::wire;

/// Some servers give this to every call, so it does not show that two are one.
const ID_OF_EVERY_CALL: &str = "0";
/// How many calls back the first part of a call is looked for.
const KIN_WITHIN: usize = 256;

/// A call as far as it has come, or one piece of it.
#[derive(Default)]
struct Call {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    /// Gemini's signature.
    extra_content: OwnedJson,
    /// Whether it has gone on under a new id, after which ids say nothing.
    has_changing_id: bool,
}

/// What a piece's id or name says, beside a call's.
#[derive(Clone, Copy, PartialEq)]
enum Sign {
    Absent,
    Same,
    Other,
}

impl Sign {
    fn of(piece: &str, call: &str) -> Self {
        if piece.is_empty() || call.is_empty() {
            Self::Absent
        } else if piece == call {
            Self::Same
        } else {
            Self::Other
        }
    }
}

#[derive(PartialEq)]
enum Kinship {
    /// It adds nothing.
    Repeat,
    /// It has the rest of the arguments.
    Rest,
    Distinct,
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

    pub(super) fn is_empty(&self) -> bool {
        self.calls.is_empty()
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
        let same_id =
            self.calls.iter().rposition(|call| has_its_index(call) && Sign::of(&piece.id, &call.id) != Sign::Other);
        let index = same_id.or_else(|| self.calls.iter().rposition(has_its_index))?;
        if self.calls[index].goes_on_with(piece) { Some(index) } else { None }
    }

    /// The calls as a whole message would have had them. One that came under two indexes is joined.
    pub(super) fn finish(self) -> Vec<OwnedJson> {
        let mut joined: Vec<Call> = Vec::new();
        for (index, mut call) in self.calls.into_iter().enumerate() {
            if let Some(id) = self.streamed.made_up_id(index) {
                id.clone_into(&mut call.id);
            }
            let is_kin = |earlier: &&mut Call| {
                Sign::of(&call.id, &earlier.id) == Sign::Same || (call.index.is_some() && call.index == earlier.index)
            };
            match joined.iter_mut().rev().take(KIN_WITHIN).find(is_kin) {
                Some(earlier) if earlier.kinship(&call) == Kinship::Repeat => {}
                Some(earlier) if earlier.kinship(&call) == Kinship::Rest => earlier.extend(call),
                _ => joined.push(call),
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
            has_changing_id: false,
        }
    }

    /// Whether a piece under this call's index is more of it, rather than another call.
    fn goes_on_with(&self, piece: &Self) -> bool {
        let id = if self.has_changing_id { Sign::Absent } else { Sign::of(&piece.id, &self.id) };
        match (id, Sign::of(&piece.name, &self.name)) {
            (Sign::Other, Sign::Other) => false,
            (Sign::Absent, Sign::Other) if piece.index.is_none() => false,
            // It may be more of the name.
            (_, Sign::Other) => !self.is_whole(),
            (Sign::Other, Sign::Same) => !self.is_whole() && !self.is_followed_by(piece),
            // The same call, sent again.
            (Sign::Same, Sign::Same) if self.arguments.starts_with(&piece.arguments) => true,
            (Sign::Same | Sign::Absent, Sign::Absent) => true,
            // Some servers send `{}` before the true arguments.
            _ => self.arguments == "{}" || !self.is_followed_by(piece) || !self.is_whole(),
        }
    }

    /// Whether one object ends here, and the piece begins another.
    fn is_followed_by(&self, piece: &Self) -> bool {
        self.arguments.ends_with('}') && piece.arguments.starts_with('{')
    }

    /// What a later call with this one's id, or else its index, is to it.
    fn kinship(&self, later: &Self) -> Kinship {
        let id = Sign::of(&later.id, &self.id);
        if Sign::of(&later.name, &self.name) == Sign::Other {
            Kinship::Distinct
        } else if later.arguments.is_empty() {
            Kinship::Repeat
        } else if id != Sign::Same {
            Kinship::Distinct
        } else if !self.is_whole() {
            Kinship::Rest
        } else if self.id == ID_OF_EVERY_CALL {
            Kinship::Distinct
        } else if later.arguments == self.arguments {
            Kinship::Repeat
        } else if self.arguments == "{}" {
            Kinship::Rest
        } else {
            Kinship::Distinct
        }
    }

    fn is_whole(&self) -> bool {
        let text = &self.arguments;
        text.ends_with(['}', '\n', ' ']) && budget::affords(text.len()) && is_valid(text, MAX_DEPTH)
    }

    fn extend(&mut self, piece: Self) {
        self.has_changing_id |= Sign::of(&piece.id, &self.id) == Sign::Other;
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
