//! The slow path from end to end: text in, and out either JSON that fits the schema or the reasons why not.

use super::alias::{self, Trial};
use super::checker::Checker;
use super::lenient::{self, Leniency, Unreadable};
use super::mend::{Aliases, MendOptions, Mender, Tolerance};
use super::repair::{Repair, Repairs};
use super::rules::ArgumentRules;
use super::wording;
use super::wrapper::Unwrapper;
use crate::json::{Json, object};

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

impl Reviewer<'_> {
    pub(crate) fn review<'a>(&self, text: &'a str) -> Review<'a> {
        let unread = |words: String| Review {
            value: object! {},
            changed: true,
            repairs: Vec::new(),
            refusal: Some(format!(" {words}")),
        };
        if text.len() > self.rules.byte_limit() {
            return unread(format!("they are {} bytes long, and the limit is {}", text.len(), self.rules.byte_limit()));
        }
        let leniency = Leniency {
            repair: self.rules.repairs(),
            unclosed_root: !self.destructive,
            depth: self.rules.depth_limit(),
        };
        let mut repairs = Repairs::default();
        let read = read_object(text, leniency, &mut repairs);
        if self.checker.takes_nothing(self.rules.is_open())
            && !read.as_ref().is_ok_and(|value| value.entries().is_empty())
        {
            return Review { value: object! {}, changed: true, repairs: vec![Repair::Ignored], refusal: None };
        }
        let mut value = match read {
            Ok(value) => value,
            Err(words) => return unread(words),
        };
        let coerce = self.rules.coerces();
        let inner = Leniency { unclosed_root: false, ..leniency };
        Unwrapper { checker: self.checker, tool: self.tool, coerce, leniency: inner }.unwrap(&mut value, &mut repairs);
        let refusal = self.mend(&mut value, leniency, &mut repairs);
        Review { value, changed: !repairs.0.is_empty(), repairs: repairs.0, refusal }
    }

    fn mend(&self, value: &mut Json<'_>, leniency: Leniency, repairs: &mut Repairs) -> Option<String> {
        /// An alias may hold an object with aliases of its own, which only the next round can see.
        const ROUNDS: usize = 4;
        let root = self.checker.root;
        let objects = || self.checker.node(root).branches.iter().copied().chain([root]);
        let declared =
            self.aliases.iter().flat_map(|(alias, name)| objects().map(|id| ((id, alias.clone()), name.clone())));
        let mut aliases: Aliases = declared.collect();
        for round in 1.. {
            let options = MendOptions {
                checker: self.checker,
                aliases: &aliases,
                tolerance: if self.rules.coerces() { Tolerance::Coerce } else { Tolerance::Adapt },
                open: self.rules.is_open(),
                parsed: self.parsed,
                leniency,
            };
            let mender = Mender::run(options, root, value);
            repairs.absorb(mender.repairs);
            let trial = self.trial.filter(|_| round < ROUNDS && !mender.unknown_keys.is_empty());
            let found =
                trial.map(|trial| alias::discover(options, value, &mender.unknown_keys, trial)).unwrap_or_default();
            if found.is_empty() {
                return mender.faults.into_words();
            }
            aliases.extend(found);
        }
        None
    }
}

fn read_object<'a>(text: &'a str, leniency: Leniency, repairs: &mut Repairs) -> Result<Json<'a>, String> {
    // Servers send no text for a call without arguments, so this is read even with repair off.
    if text.trim().is_empty() {
        repairs.note(Repair::Empty);
        return Ok(object! {});
    }
    // Encoded twice, and without the outer quotes.
    let unquoted = (leniency.repair && text.trim_start().starts_with("{\\\"")).then(|| format!("\"{}\"", text.trim()));
    let decoded = unquoted.and_then(|quoted| Json::parse(&quoted).ok().map(Json::into_owned));
    match decoded
        .map_or_else(|| lenient::read(text, leniency, repairs), Ok)
        .map_err(|why: Unreadable| why.words(text, leniency.depth))?
    {
        value @ Json::Object(_) => Ok(value),
        Json::Null if leniency.repair => {
            repairs.note(Repair::Empty);
            Ok(object! {})
        }
        // Each level of encoding needs more escapes than the last, so this ends soon.
        Json::String(inner) if leniency.repair && inner.contains('{') && leniency.depth > 1 => {
            repairs.note(Repair::EncodedJson);
            read_object(&inner, Leniency { depth: leniency.depth - 1, ..leniency }, repairs).map(Json::into_owned)
        }
        other => Err(format!("expected a JSON object with a key for each parameter, got {}", wording::got(&other))),
    }
}

/// What history keeps of arguments that no tool looked at: `None` when `text` is a valid object as it is.
pub(crate) fn as_object_text(text: &str) -> Option<(String, Vec<Repair>)> {
    let rules = ArgumentRules::new();
    let leniency = Leniency { repair: true, unclosed_root: false, depth: rules.depth_limit() };
    let mut repairs = Repairs::default();
    let read = (text.len() <= rules.byte_limit()).then(|| read_object(text, leniency, &mut repairs).ok()).flatten();
    read.map_or_else(
        || Some(("{}".into(), Vec::new())),
        |value| (!repairs.0.is_empty()).then(|| (value.to_text(), repairs.0)),
    )
}

/// A line for each way in which a tool's output breaks its schema.
pub(crate) fn output_faults(checker: &Checker, value: &mut Json<'_>) -> Option<String> {
    let leniency = Leniency { repair: false, unclosed_root: false, depth: crate::json::MAX_DEPTH };
    let options = MendOptions {
        checker,
        aliases: &Aliases::new(),
        tolerance: Tolerance::Validate,
        open: true,
        parsed: false,
        leniency,
    };
    Mender::run(options, checker.root, value).faults.into_words()
}
