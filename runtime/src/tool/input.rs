//! What a tool's body is handed, and what it hands back.

#![allow(missing_docs, reason = "only generated code names these")]

use super::entries::{Slots, Undecoded, decode_entry, decode_with_flattened, end_of_text};
use super::parameter::Parameter;
use super::plan::{EMPTY, Plan};
use super::{Context, SchemaFn};
use crate::arguments::{ArgumentRules, Audit, Decoder};
use crate::budget;
use crate::call::{StateMap, ToolCall, ToolError, ToolOutput};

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
            Trust::Unchecked => self.surroundings.rules.quick_work_limit(self.call.arguments()),
            Trust::Mended => self.surroundings.rules.half_quick_work_limit(self.call.arguments()),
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
        match plan.whole {
            Some(position) if text.trim_start().starts_with('{') => {
                let decoded = slots[position].decode(&mut decoder);
                end_of_text(decoded, &mut decoder)?;
            }
            _ if plan.flattened.is_empty() => {
                let decoded = decoder.entries(|key, decoder| decode_entry(slots, key, decoder));
                end_of_text(decoded, &mut decoder)?;
            }
            _ => decode_with_flattened(slots, &mut decoder, text, plan, audit)?,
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
