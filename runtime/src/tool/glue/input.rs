//! What a tool's body is handed, and what it hands back.

use super::lock::{Read, Write};
use super::returned::Output;
use super::slot::Fill;
use super::{Guard, Locked, Parameter, SchemaFn};
use crate::arguments::{DecodeError, Decoder};
use crate::sync::catch;
use crate::tool::plan::{EMPTY, Plan};
use crate::tool::{Context, Tool, ToolCall, ToolError, ToolOutput};

/// Why a body is entered.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    Describe,
    /// To learn the fields that the parameter at this position expects.
    Probe(usize),
    /// To learn whether the types take a text.
    Try {
        plan: &'a Plan,
    },
    /// `trusted` says that the slow path has checked the text.
    Check {
        plan: &'a Plan,
        trusted: bool,
    },
    Run {
        plan: &'a Plan,
        trusted: bool,
    },
}

pub enum Exit {
    Returned(ToolOutput),
    Failed(ToolError),
    /// With the offset that decoding had reached.
    Undecoded(DecodeError, usize),
    /// With whether the body's predicate asks for approval.
    Checked(bool),
    Described(Vec<Parameter>, Option<SchemaFn>),
}

pub struct Input<'a> {
    tool: &'a Tool,
    call: &'a ToolCall,
    context: Option<&'a Context>,
    purpose: Purpose<'a>,
    /// Set when the body leaves without calling the function.
    early: Option<Box<Exit>>,
}

type Slots<'s, 'a> = [&'s mut dyn Fill<'a>];

impl<'a> Input<'a> {
    #[inline]
    pub(crate) fn new(tool: &'a Tool, call: &'a ToolCall, context: Option<&'a Context>, purpose: Purpose<'a>) -> Self {
        Self { tool, call, context, purpose, early: None }
    }

    /// True when every slot is filled and the function is to be called.
    pub fn fill(&mut self, slots: &mut Slots<'_, 'a>) -> bool {
        let exit = match self.purpose {
            Purpose::Run { plan, trusted } => match self.decode(slots, plan, trusted) {
                Ok(false) => return true,
                Ok(true) => match slots.iter_mut().try_for_each(|slot| slot.inject(self.call, self.context)) {
                    Ok(()) => return true,
                    Err(error) => Exit::Failed(error),
                },
                Err((error, at)) => Exit::Undecoded(error, at),
            },
            _ => self.look(slots),
        };
        self.early = Some(Box::new(exit));
        false
    }

    #[cold]
    fn look(&self, slots: &mut Slots<'_, 'a>) -> Exit {
        let decoded = match self.purpose {
            Purpose::Describe => return Exit::Described(slots.iter().map(|slot| slot.describe()).collect(), None),
            Purpose::Probe(position) => {
                let mut decoder = Decoder::trusting(self.call.arguments(), &EMPTY.checker);
                slots[position].decode(&mut decoder).map(|()| false).map_err(|error| (error, 0))
            }
            Purpose::Try { plan } => self.decode(slots, plan, true),
            Purpose::Check { plan, trusted } | Purpose::Run { plan, trusted } => self.decode(slots, plan, trusted),
        };
        decoded.map_or_else(|(error, at)| Exit::Undecoded(error, at), |_| Exit::Checked(false))
    }

    /// Gives whether any injection is due.
    #[inline]
    fn decode(&self, slots: &mut Slots<'_, 'a>, plan: &'a Plan, trusted: bool) -> Result<bool, (DecodeError, usize)> {
        let text = self.call.arguments();
        let mut decoder = if trusted {
            Decoder::trusting(text, &plan.checker)
        } else {
            Decoder::checking(text, &plan.checker, self.tool.rules().depth_limit())
        };
        let root = match plan.whole {
            Some(position) if text.trim_start().starts_with('{') => slots[position].decode(&mut decoder),
            _ => decoder.entries(|index, key, decoder| {
                // Models mostly send the keys in the order of the parameters.
                let guess = slots.get_mut(index).and_then(|slot| slot.offer(key, decoder));
                guess
                    .or_else(|| slots.iter_mut().find_map(|slot| slot.offer(key, decoder)))
                    .unwrap_or_else(|| decoder.skip())
            }),
        };
        root.and_then(|()| decoder.end()).map_err(|error| (error, decoder.offset()))?;
        for (position, hidden) in plan.flattened.iter().filter(|_| plan.whole.is_none()) {
            let mut decoder = Decoder::trusting(text, &plan.checker).hiding(hidden);
            slots[*position].decode(&mut decoder).map_err(|error| (error, decoder.offset()))?;
        }
        slots.iter_mut().try_fold(false, |due, slot| Ok(slot.complete()? | due)).map_err(|error| (error, 0))
    }

    /// Asks the body's predicate, when the body was entered for a check that passed.
    pub fn ask_if(&mut self, predicate: impl FnOnce() -> bool) {
        if let (Purpose::Check { .. }, Some(Exit::Checked(asks))) = (self.purpose, self.early.as_deref_mut()) {
            *asks = catch(predicate).unwrap_or(true);
        }
    }

    pub async fn shared<T: 'static>(&mut self) -> Option<Guard<Read<'a, T>>> {
        let guard = self.lock::<T>()?.read().await;
        self.begin().then_some(Guard(guard))
    }

    pub async fn exclusive<T: 'static>(&mut self) -> Option<Guard<Write<'a, T>>> {
        let guard = self.lock::<T>()?.write().await;
        self.begin().then_some(Guard(guard))
    }

    fn lock<T: 'static>(&self) -> Option<&'a Locked<T>> {
        self.tool.owners().iter().find_map(|owner| owner.instance()?.downcast_ref())
    }

    /// A call that was stopped while it waited for the lock must not run after all.
    fn begin(&mut self) -> bool {
        let stop = self.context.and_then(|context| context.begin().err());
        self.early = stop.map(|stop| Box::new(Exit::Failed(stop)));
        self.early.is_none()
    }

    #[inline]
    pub fn exit(self, (schema, output): Output, error: Option<ToolError>) -> Exit {
        match (output, error) {
            (Some(Ok(output)), _) => Exit::Returned(output),
            (Some(Err(error)), _) | (None, Some(error)) => Exit::Failed(error),
            (None, None) => self.exit_early(schema),
        }
    }

    fn exit_early(self, schema: Option<SchemaFn>) -> Exit {
        match self.early.map(|exit| *exit) {
            Some(Exit::Described(parameters, _)) => Exit::Described(parameters, schema),
            Some(exit) => exit,
            None => Exit::Failed(ToolError::internal("the method is not part of an instance of its toolbox")),
        }
    }
}
