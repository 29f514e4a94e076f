//! The kinds of repair that a result reports.

use serde::{Deserialize, Serialize};

/// A kind of change that was made to a model's arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Repair {
    /// A Markdown code fence was removed.
    CodeFence,
    /// A chat template's tokens were removed, or read as quotes.
    TemplateToken,
    /// A byte order mark was removed.
    ByteOrderMark,
    /// A comment was removed.
    Comment,
    /// A comma before a closing bracket was removed.
    TrailingComma,
    /// Single or typographic quotes were read as double quotes.
    QuoteStyle,
    /// `True`, `False` or `None` was read as JSON.
    PythonLiteral,
    /// A key without quotes was read.
    BareKey,
    /// A raw line break or other control character in a string was escaped.
    ControlCharacter,
    /// A backslash that starts no escape was kept, or one between values was removed.
    Backslash,
    /// Quotes inside a string were escaped.
    InnerQuote,
    /// A surplus brace was removed.
    ExtraBrace,
    /// The root's closing brace was added.
    MissingBrace,
    /// An empty or repeated object beside the arguments was removed.
    RepeatedObject,
    /// A key that came twice with one value was kept once.
    RepeatedKey,
    /// No text, or `null`, was read as `{}`.
    Empty,
    /// A tool without parameters ignored what it was sent.
    Ignored,
    /// An object or list was read out of a string.
    EncodedJson,
    /// An object around the arguments was removed.
    Wrapper,
    /// An alias was replaced by its key.
    Alias,
    /// A key in another case or with other separators was respelled.
    KeySpelling,
    /// An enum value in another case or with other separators was respelled.
    ValueSpelling,
    /// A number or boolean was read out of a string.
    QuotedScalar,
    /// A whole number such as `5.0` was read as an integer.
    WholeNumber,
    /// A number was read as its own text.
    NumberAsText,
    /// One value was read as a list of one.
    ListOfOne,
    /// Null, or a word for it, was read as leaving an optional value out.
    NoValue,
}

/// Each kind of repair once, in the order in which it was first made.
#[derive(Clone, Default)]
pub(crate) struct Repairs(pub(crate) Vec<Repair>);

impl Repairs {
    pub(crate) fn note(&mut self, repair: Repair) {
        if !self.has(repair) {
            self.0.push(repair);
        }
    }

    pub(crate) fn has(&self, repair: Repair) -> bool {
        self.0.contains(&repair)
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        if self.0.is_empty() {
            *self = other;
            return;
        }
        for repair in other.0 {
            self.note(repair);
        }
    }
}
