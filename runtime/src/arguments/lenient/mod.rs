//! Reads text that is nearly JSON, where it has exactly one reading. It never looks at the schema.

mod packaging;
mod string;
mod value;

use super::repair::{Repair, Repairs};
use crate::budget;
use crate::json::{Json, Lexer, Syntax, ValueCount, head, quoted};

/// The most values in a text that has to be read into a tree.
pub(crate) const MAX_VALUES: usize = 2_000_000;

/// Why a text has no single reading.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Unreadable {
    Truncated,
    TooDeep,
    TooMany,
    /// What is wrong, and at which byte.
    At(&'static str, usize),
}

impl Unreadable {
    pub(super) fn words(self, text: &str, max_depth: usize) -> String {
        match self {
            Self::Truncated => {
                "the text is cut off; send the whole call again, with less content if it was too long".into()
            }
            Self::TooDeep => format!("they are nested more than {max_depth} levels deep"),
            Self::TooMany => format!("they hold more than the limit of {MAX_VALUES} values"),
            Self::At(what, at) => {
                let near = head(&text[head(text, at).len()..], 24);
                format!("{what}, at {}; send one valid JSON object", quoted(near))
            }
        }
    }
}

#[derive(Clone, Copy)]
pub(super) struct Leniency {
    pub(super) repair: bool,
    /// Whether the root may lack its closing brace.
    pub(super) unclosed_root: bool,
    pub(super) depth: usize,
}

/// Valid JSON is returned as it is. `repairs` is touched only on success.
pub(super) fn read<'a>(text: &'a str, leniency: Leniency, repairs: &mut Repairs) -> Result<Json<'a>, Unreadable> {
    match Json::parse_up_to(text, leniency.depth, MAX_VALUES) {
        Ok(value) => Ok(value),
        Err(Syntax::TooDeep) => Err(Unreadable::TooDeep),
        Err(Syntax::TooMany(_)) => Err(Unreadable::TooMany),
        Err(Syntax::At(at)) if at >= text.len() && !leniency.repair => Err(Unreadable::Truncated),
        Err(Syntax::At(at)) if !leniency.repair => Err(Unreadable::At("this is not valid JSON", at)),
        Err(Syntax::At(at)) => {
            let mut parser = LenientParser {
                lexer: Lexer::new(text),
                leniency,
                repairs: Repairs::default(),
                values: ValueCount::up_to(MAX_VALUES),
                stray_backslash: None,
                has_doubtful_path: false,
            };
            let value = parser.document()?;
            // Without a repair on record, the text itself would be kept in the history as if it were valid.
            if parser.repairs.0.is_empty() {
                return Err(Unreadable::At("this is not valid JSON", at));
            }
            repairs.absorb(parser.repairs);
            Ok(value)
        }
    }
}

/// The steps that it takes to make a tree of `text`, in which every few bytes may be a value.
pub(crate) fn cost_of_reading(text: &str) -> usize {
    text.len().saturating_mul(budget::VALUE / 4)
}

/// Reads a list or object out of a string's content.
pub(super) fn read_encoded(text: &str, leniency: Leniency, repairs: &mut Repairs) -> Result<Json<'static>, Unreadable> {
    if !budget::affords(cost_of_reading(text)) {
        return Err(Unreadable::TooMany);
    }
    let value = read(text, leniency, repairs)?.into_owned();
    repairs.note(Repair::EncodedJson);
    Ok(value)
}

struct LenientParser<'a> {
    lexer: Lexer<'a>,
    leniency: Leniency,
    repairs: Repairs,
    values: ValueCount,
    /// Where a backslash first started no escape.
    stray_backslash: Option<usize>,
    /// Whether a string began with a drive letter and an escape, as `C:\temp` does.
    has_doubtful_path: bool,
}

impl LenientParser<'_> {
    fn fail<T>(&self, what: &'static str) -> Result<T, Unreadable> {
        if self.lexer.rest().trim_start().is_empty() {
            return Err(Unreadable::Truncated);
        }
        Err(Unreadable::At(what, self.lexer.at))
    }
}
