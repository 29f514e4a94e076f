//! What a turn is asked to do.

use crate::agent::driver::Listener;
use crate::agent::{AgentError, Run};
use crate::call::Scope;
use crate::model::{Prompt, Settings};

#[derive(Debug)]
pub(in crate::agent) enum Start {
    Prompt(Prompt),
    Open,
    Resume,
    /// A reply to the background results that are waiting.
    Reply,
}

/// How far a turn goes, and so what becomes of its background calls.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Extent {
    /// To the run's stop or pause. Background calls go on in the conversation.
    #[default]
    Run,
    /// The same, but no conversation outlives it, so background calls are drained.
    LastRun,
    /// One request and its calls. Another process may go on from there, so background calls are waited for.
    Step,
}

type ExpectAnswer = fn(&mut Run, bool) -> Result<(), AgentError>;

#[derive(Default)]
pub(super) struct Options {
    /// Empty until it is chosen.
    pub(super) run_id: String,
    pub(super) profile: Option<String>,
    pub(super) settings: Settings,
    pub(super) scope: Scope,
    pub(super) expect_answer: Option<ExpectAnswer>,
    pub(super) refreshes: bool,
    pub(super) extent: Extent,
    pub(super) listener: Option<Listener>,
}
