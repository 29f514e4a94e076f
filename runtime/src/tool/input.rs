//! What a tool's body is handed, and what it hands back.

#![allow(missing_docs, reason = "only generated code names these")]

use super::parameter::Parameter;
use super::plan::{EMPTY, Flattened, Plan};
use super::slot::Fill;
use super::{Context, SchemaFn};
use crate::arguments::{ArgumentRules, Audit, DecodeError, Decoder, RootKey};
use crate::budget;
use crate::call::{StateMap, ToolCall, ToolError, ToolOutput};
use crate::json::Json;

pub type BodyFuture<'a> = std::pin::Pin<Box<dyn Future<Output = Exit> + Send + 'a>>;

/// Why a body is entered.
#[derive(Clone, Copy)]
pub(super) enum Purpose<'a> {
    Describe,
    /// To learn the fields that the parameter at this position expects.
    Probe(usize),
    /// To learn whether the types take a text.
    Try(&'a Plan),
    Check(&'a Plan, Trust),
    /// To learn whether a checked call needs approval.
    Ask(&'a Plan),
    Run(&'a Plan, Trust),
}

/// How far the argument text has been checked before.
#[derive(Clone, Copy)]
pub(super) enum Trust {
    Unchecked,
    /// It fits the schema, but the types have not seen it yet.
    Mended,
    Checked,
}

/// How a body ended.
pub enum Exit {
    Returned(ToolOutput),
    Failed(ToolError),
    Undecoded(Undecoded),
    Checked,
    Asked { needs_approval: bool },
    Described { parameters: Vec<Parameter>, output: Option<SchemaFn> },
}

pub struct Undecoded {
    pub(super) error: DecodeError,
    /// How far into the text decoding had come.
    pub(super) offset: usize,
}

impl Undecoded {
    const UNFIT: Self = Self { error: DecodeError::UNFIT, offset: 0 };
}

/// Whether any slot still waits for an injected value.
enum Injection {
    Due,
    NotNeeded,
}

/// What a tool has from the toolsets around it.
#[derive(Clone, Default)]
pub(crate) struct Surroundings {
    /// The tool's own rules, filled in by its toolsets'.
    pub(super) rules: ArgumentRules,
    /// Innermost first: their state, and each toolset itself.
    pub(crate) inherited: StateMap,
}

/// It is copied into every call's future, so it is kept small.
pub struct Input<'a> {
    pub(crate) surroundings: &'a Surroundings,
    pub(super) call: &'a ToolCall,
    pub(super) context: Option<&'a Context>,
    pub(super) purpose: Purpose<'a>,
    /// Set when the body leaves without calling the function.
    pub(super) early: Option<Early>,
}

/// An [`Exit`] in little room. The common ones need no box.
pub(super) enum Early {
    Checked,
    Asked { needs_approval: bool },
    Other(Box<Exit>),
}

impl From<Exit> for Early {
    #[inline]
    fn from(exit: Exit) -> Self {
        match exit {
            Exit::Checked => Self::Checked,
            other => Self::Other(Box::new(other)),
        }
    }
}

type Slots<'s, 'a> = [&'s mut dyn Fill<'a>];

impl<'a> Input<'a> {
    /// True when every slot is filled and the function is to be called.
    pub fn fill(&mut self, slots: &mut Slots<'_, 'a>) -> bool {
        let exit = match self.purpose {
            Purpose::Run(plan, trust) => match self.decode_to_run(slots, plan, trust) {
                Ok(Injection::NotNeeded) => return true,
                Ok(Injection::Due) => match self.inject(slots) {
                    Ok(()) => return true,
                    Err(error) => Exit::Failed(error),
                },
                Err(undecoded) => Exit::Undecoded(undecoded),
            },
            _ => self.look(slots),
        };
        self.early = Some(exit.into());
        false
    }

    /// A text that has had no full check gets only a quick budget here. If that is not enough, it takes the slow path.
    #[inline]
    fn decode_to_run(&self, slots: &mut Slots<'_, 'a>, plan: &'a Plan, trust: Trust) -> Result<Injection, Undecoded> {
        let steps = match trust {
            Trust::Unchecked | Trust::Mended => self.surroundings.rules.quick_work_limit(self.call.arguments()),
            Trust::Checked => budget::UNLIMITED,
        };
        budget::within(steps, || self.decode(slots, plan, trust)).unwrap_or(Err(Undecoded::UNFIT))
    }

    fn inject(&self, slots: &mut Slots<'_, 'a>) -> Result<(), ToolError> {
        for slot in slots {
            slot.inject(self.call, self.context)?;
        }
        Ok(())
    }

    /// Serves the purposes that end before the function.
    #[inline(never)]
    fn look(&self, slots: &mut Slots<'_, 'a>) -> Exit {
        let failure = match self.purpose {
            Purpose::Describe => {
                return Exit::Described {
                    parameters: slots.iter().map(|slot| slot.describe()).collect(),
                    output: None,
                };
            }
            Purpose::Probe(position) => {
                let mut decoder = Decoder::trusting(self.call.arguments(), &EMPTY.checker);
                slots[position].decode(&mut decoder).err().map(|error| Undecoded { error, offset: 0 })
            }
            Purpose::Try(plan) | Purpose::Ask(plan) => self.decode(slots, plan, Trust::Checked).err(),
            Purpose::Check(plan, trust) | Purpose::Run(plan, trust) => self.decode(slots, plan, trust).err(),
        };
        match failure {
            Some(undecoded) => Exit::Undecoded(undecoded),
            None => Exit::Checked,
        }
    }

    #[inline]
    fn decode(&self, slots: &mut Slots<'_, 'a>, plan: &'a Plan, trust: Trust) -> Result<Injection, Undecoded> {
        let text = self.call.arguments();
        if let Some(backtracking) = &plan.backtracking
            && !backtracking.is_affordable(&plan.checker, text)
        {
            return Err(Undecoded::UNFIT);
        }
        let audit = self.audit(plan);
        let decoder = match trust {
            Trust::Mended | Trust::Checked => Decoder::trusting(text, &plan.checker),
            Trust::Unchecked => Decoder::checking(text, &plan.checker, self.surroundings.rules.depth_limit()),
        };
        let mut decoder = decoder.auditing(audit);
        let root = match plan.whole {
            Some(position) if text.trim_start().starts_with('{') => slots[position].decode(&mut decoder),
            _ => decoder.entries(|key, decoder| decode_entry(slots, key, decoder)),
        };
        if let Err(error) = root.and_then(|()| decoder.end()) {
            return Err(Undecoded { error, offset: decoder.offset() });
        }
        if plan.whole.is_none() {
            for flattened in &plan.flattened {
                decode_flattened(&mut *slots[flattened.position], flattened, text, plan, audit)?;
            }
        }
        let mut injection = Injection::NotNeeded;
        for slot in slots {
            let is_still_empty = slot.complete().map_err(|error| Undecoded { error, offset: 0 })?;
            if is_still_empty {
                injection = Injection::Due;
            }
        }
        Ok(injection)
    }

    /// Only a text that has not passed a check yet can lose anything, and only a derived schema tells what is meant.
    #[inline]
    fn audit(&self, plan: &Plan) -> Audit {
        match self.purpose {
            Purpose::Check(..) | Purpose::Run(_, Trust::Unchecked | Trust::Mended) if plan.checker.typed => {
                if self.surroundings.rules.is_open() { Audit::NamedKeys } else { Audit::AllKeys }
            }
            _ => Audit::Off,
        }
    }

    /// True when the body was entered to ask its approval predicate, and these slots, which that reads, are filled.
    pub fn asks(&self, slots: &mut Slots<'_, 'a>) -> bool {
        matches!(self.purpose, Purpose::Ask(_))
            && matches!(self.early, Some(Early::Checked))
            && self.inject(slots).is_ok()
    }

    pub fn answer(&mut self, needs_approval: bool) {
        self.early = Some(Early::Asked { needs_approval });
    }

    /// Takes the schema of the function's value, the value if it returned one, and its error if it failed.
    #[inline]
    pub fn exit(
        self,
        (schema, output): (Option<SchemaFn>, Option<Result<ToolOutput, ToolError>>),
        error: Option<ToolError>,
    ) -> Exit {
        match (output, error) {
            (Some(Ok(output)), _) => Exit::Returned(output),
            (Some(Err(error)), _) | (None, Some(error)) => Exit::Failed(error),
            (None, None) => self.exit_early(schema),
        }
    }

    pub(super) fn exit_early(self, schema: Option<SchemaFn>) -> Exit {
        match self.early {
            Some(Early::Checked) => Exit::Checked,
            Some(Early::Asked { needs_approval }) => Exit::Asked { needs_approval },
            Some(Early::Other(exit)) => match *exit {
                Exit::Described { parameters, .. } => Exit::Described { parameters, output: schema },
                other => other,
            },
            None => Exit::Failed(ToolError::internal("the method is not part of an instance of its toolbox")),
        }
    }
}

/// Reads the whole text once more, without the keys of the other parameters.
fn decode_flattened<'a>(
    slot: &mut dyn Fill<'a>,
    flattened: &'a Flattened,
    text: &'a str,
    plan: &'a Plan,
    audit: Audit,
) -> Result<(), Undecoded> {
    let says_something = |key: &str, value: &Json<'_>| !value.is_null() || plan.checker.has_distinct_null(key);
    if flattened.is_optional
        && let Ok(arguments) = Json::parse(text)
        && !arguments.entries().iter().any(|(key, value)| flattened.owns(key) && says_something(key, value))
    {
        return Ok(());
    }
    // A key without a name in the schema may be for a map beside it.
    let audit = if audit == Audit::AllKeys { Audit::NamedKeys } else { audit };
    let mut decoder = Decoder::trusting(text, &plan.checker).hiding(&flattened.keys_of_others).auditing(audit);
    slot.decode(&mut decoder).map_err(|error| Undecoded { error, offset: decoder.offset() })
}

#[inline(always)]
fn decode_entry<'a>(slots: &mut Slots<'_, 'a>, key: RootKey<'_>, decoder: &mut Decoder<'a>) -> Result<(), DecodeError> {
    match key {
        RootKey::Parameter(position) => slots[position].decode(decoder),
        RootKey::Other(name, index) => offer_entry(slots, name, index, decoder),
    }
}

fn offer_entry<'a>(
    slots: &mut Slots<'_, 'a>,
    key: &str,
    index: usize,
    decoder: &mut Decoder<'a>,
) -> Result<(), DecodeError> {
    // Models mostly send the keys in the order of the parameters.
    if let Some(slot) = slots.get_mut(index)
        && let Some(decoded) = slot.offer(key, decoder)
    {
        return decoded;
    }
    for slot in slots {
        if let Some(decoded) = slot.offer(key, decoder) {
            return decoded;
        }
    }
    decoder.skip()
}
