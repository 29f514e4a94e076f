//! The slow path from end to end: text in, and out either JSON that fits the schema or the reasons why not.

use super::alias::{self, Trial};
use super::checker::Checker;
use super::lenient::{self, Leniency};
use super::mend::{Aliases, MendOptions, Mender, Tolerance};
use super::repair::{Repair, Repairs};
use super::rules::ArgumentRules;
use super::wording;
use super::wrapper::Unwrapper;
use crate::budget;
use crate::json::{Json, is_valid_object, object};

/// How often the arguments may have been put into a string. Each time they are read whole again.
const MAX_ENCODINGS: usize = 4;

pub(crate) struct Reviewer<'r> {
    pub(crate) checker: &'r Checker,
    pub(crate) tool: &'r str,
    pub(crate) rules: ArgumentRules,
    pub(crate) destructive: bool,
    /// Whether the text was made from a `Value`, so that its numbers are not what the model wrote.
    pub(crate) parsed: bool,
    /// Pairs of an alias and the root key that it stands for.
    pub(crate) aliases: &'r [(String, String)],
    pub(crate) trial: Option<Trial<'r>>,
}

pub(crate) struct Review<'a> {
    /// Always an object: `{}` when nothing could be read.
    pub(crate) value: Json<'a>,
    /// Whether `value` differs from the text.
    pub(crate) changed: bool,
    pub(crate) repairs: Vec<Repair>,
    /// Why the arguments are refused, worded to follow a colon.
    pub(crate) refusal: Option<String>,
}

impl Review<'_> {
    fn unreadable(reason: &str) -> Self {
        Self { value: object! {}, changed: true, repairs: Vec::new(), refusal: Some(format!(" {reason}")) }
    }
}

impl Reviewer<'_> {
    pub(crate) fn review<'a>(&self, text: &'a str) -> Review<'a> {
        if text.len() > self.rules.byte_limit() {
            return Review::unreadable(&format!(
                "they are {} bytes long, and the limit is {}",
                text.len(),
                self.rules.byte_limit()
            ));
        }
        if !budget::affords(lenient::cost_of_reading(text)) {
            return Review::unreadable("they are too much to read");
        }
        let leniency = Leniency {
            repair: self.rules.repairs(),
            unclosed_root: !self.destructive,
            depth: self.rules.depth_limit(),
        };
        let mut repairs = Repairs::default();
        let read = read_object(text, leniency, &mut repairs);
        let is_empty_object = read.as_ref().is_ok_and(|value| value.entries().is_empty());
        // What a destructive tool ignored might have been `{"dry_run": true}`.
        if self.checker.takes_nothing(self.rules.is_open()) && !is_empty_object && !self.destructive {
            return Review { value: object! {}, changed: true, repairs: vec![Repair::Ignored], refusal: None };
        }
        let mut value = match read {
            Ok(value) => value,
            Err(words) => return Review::unreadable(&words),
        };
        let unwrapper = Unwrapper {
            checker: self.checker,
            tool: self.tool,
            coerce: self.rules.coerces(),
            leniency: Leniency { unclosed_root: false, ..leniency },
        };
        unwrapper.unwrap(&mut value, &mut repairs);
        let refusal = self.mend(&mut value, leniency, &mut repairs);
        Review { value, changed: !repairs.0.is_empty(), repairs: repairs.0, refusal }
    }

    /// Makes `value` fit the schema, or gives the faults that remain.
    fn mend(&self, value: &mut Json<'_>, leniency: Leniency, repairs: &mut Repairs) -> Option<String> {
        /// An alias may hold an object with aliases of its own, which only the next round can see.
        const ROUNDS: usize = 4;
        let mut aliases = self.declared_aliases();
        let mut round = 1;
        loop {
            let options = MendOptions {
                checker: self.checker,
                aliases: &aliases,
                tolerance: if self.rules.coerces() { Tolerance::Coerce } else { Tolerance::Adapt },
                open: self.rules.is_open(),
                parsed: self.parsed,
                leniency,
            };
            let mender = Mender::run(options, self.checker.root, value);
            let found = match self.trial {
                Some(trial) if round < ROUNDS => alias::discover(options, value, &mender, trial),
                _ => Aliases::default(),
            };
            repairs.absorb(mender.repairs);
            if found.keys.is_empty() && found.variants.is_empty() {
                return mender.faults.into_words();
            }
            aliases.keys.extend(found.keys);
            aliases.variants.extend(found.variants);
            round += 1;
        }
    }

    /// The aliases from `#[arg]`, which hold for the root and for each of its branches.
    fn declared_aliases(&self) -> Aliases {
        let root = self.checker.root;
        let mut aliases = Aliases::default();
        for (alias, name) in self.aliases {
            aliases.keys.insert((root, alias.clone()), name.clone());
            for &branch in &self.checker.node(root).branches {
                aliases.keys.insert((branch, alias.clone()), name.clone());
            }
        }
        aliases
    }
}

fn read_object<'a>(text: &'a str, leniency: Leniency, repairs: &mut Repairs) -> Result<Json<'a>, String> {
    read_encoded_object(text, leniency, MAX_ENCODINGS, repairs)
}

fn read_encoded_object<'a>(
    text: &'a str,
    leniency: Leniency,
    encodings_left: usize,
    repairs: &mut Repairs,
) -> Result<Json<'a>, String> {
    // Servers send no text for a call without arguments, so this is read even with repair off.
    if text.trim().is_empty() {
        repairs.note(Repair::Empty);
        return Ok(object! {});
    }
    let value = if leniency.repair
        && let Some(string) = read_unquoted_string(text)
    {
        string
    } else {
        lenient::read(text, leniency, repairs).map_err(|why| why.words(text, leniency.depth))?
    };
    match value {
        Json::Object(_) => Ok(value),
        Json::Null if leniency.repair => {
            repairs.note(Repair::Empty);
            Ok(object! {})
        }
        Json::String(inner) if leniency.repair && inner.contains('{') && leniency.depth > 1 => {
            if encodings_left == 0 {
                return Err(format!("they are encoded as a string more than the limit of {MAX_ENCODINGS} times"));
            }
            repairs.note(Repair::EncodedJson);
            let leniency = Leniency { depth: leniency.depth - 1, ..leniency };
            read_encoded_object(&inner, leniency, encodings_left - 1, repairs).map(Json::into_owned)
        }
        other => Err(format!("expected a JSON object with a key for each parameter, got {}", wording::got(&other))),
    }
}

/// Reads an object that was encoded twice and lost its outer quotes, such as `{\"a\": 1}`, as the string that it was.
fn read_unquoted_string(text: &str) -> Option<Json<'static>> {
    let text = text.trim();
    if !text.starts_with("{\\\"") {
        return None;
    }
    let quoted = format!("\"{text}\"");
    Json::parse(&quoted).ok().map(Json::into_owned)
}

/// What history keeps of arguments that no tool looked at: `None` when `text` is a valid object as it is.
pub(crate) fn as_object_text(text: &str) -> Option<(String, Vec<Repair>)> {
    let rules = ArgumentRules::new();
    let leniency = Leniency { repair: true, unclosed_root: false, depth: rules.depth_limit() };
    if text.len() <= rules.byte_limit() && is_valid_object(text, leniency.depth) {
        return None;
    }
    let mut repairs = Repairs::default();
    if text.len() <= rules.byte_limit()
        && let Ok(value) = read_object(text, leniency, &mut repairs)
    {
        return Some((value.to_text(), repairs.0));
    }
    Some(("{}".into(), Vec::new()))
}

/// A line for each way in which a tool's output breaks its schema.
pub(crate) fn output_faults(checker: &Checker, value: &mut Json<'_>) -> Option<String> {
    let leniency = Leniency { repair: false, unclosed_root: false, depth: crate::json::MAX_DEPTH };
    let options = MendOptions {
        checker,
        aliases: &Aliases::default(),
        tolerance: Tolerance::Validate,
        open: true,
        parsed: false,
        leniency,
    };
    Mender::run(options, checker.root, value).faults.into_words()
}
