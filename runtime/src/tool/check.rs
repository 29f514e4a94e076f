//! Mending and checking a call's arguments.

use super::input::{Purpose, Trust};
use super::plan::Plan;
use super::{Approval, Body, Exit, Needs, OnDuplicate, Tool};
use crate::arguments::{Review, Reviewer, rejection};
use crate::budget::{self, Spent};
use crate::call::{ErrorKind, Scope, ToolCall, ToolError, ToolResult};
use crate::json::Json;
use crate::schema::CONFIRM_KEY;
use crate::sync::catch;

/// What to do about a type that does not read what its schema asks for.
pub(crate) const MISMATCH_ADVICE: &str =
    "where `deserialize_with` changes a field's type, the tool must name that type with `#[schemars(with = \"..\")]`";

/// A call whose arguments the tool takes.
#[derive(Clone)]
pub(crate) struct Checked {
    pub(crate) for_history: ToolCall,
    pub(crate) for_tool: ToolCall,
    /// Whether the model has said that it means to start a duplicate.
    pub(crate) confirms_duplicate: bool,
}

/// A call whose arguments the tool does not take.
#[derive(Clone)]
pub(crate) struct Rejected {
    pub(crate) for_history: ToolCall,
    pub(crate) error: ToolError,
    /// What is wrong with the arguments, without the words that name the tool.
    pub(crate) faults: String,
}

impl Rejected {
    pub(crate) fn because(for_history: ToolCall, error: ToolError) -> Self {
        Self { for_history, faults: error.text(), error }
    }

    fn invalid(for_history: ToolCall, tool: &Tool, faults: String) -> Self {
        let message = format!("invalid arguments for \"{}\":{faults}", tool.name());
        Self { for_history, error: ToolError::new(ErrorKind::InvalidArguments, message), faults }
    }

    pub(crate) fn into_result(self) -> ToolResult {
        ToolResult::of(self.for_history, Err(self.error))
    }
}

impl Tool {
    /// Mends and checks the arguments on this thread, without running the tool.
    pub(crate) fn check(&self, call: &ToolCall) -> Result<Checked, Rejected> {
        match self.check_within(self.rules().work_limit(call.arguments()), call) {
            Ok(verdict) => verdict,
            Err(spent) => {
                let faults = format!(" checking them takes {spent}; send fewer or simpler values");
                Err(Rejected::invalid(call.presentable(), self, faults))
            }
        }
    }

    /// Like [`check`](Self::check), but a costly check does not hold the async worker.
    pub(crate) async fn check_aside(&self, call: &ToolCall) -> Result<Checked, Rejected> {
        match self.check_quickly(call) {
            Ok(verdict) => verdict,
            Err(_) => self.check_on_a_thread(call).await,
        }
    }

    pub(crate) async fn check_on_a_thread(&self, call: &ToolCall) -> Result<Checked, Rejected> {
        let (tool, own_call) = (self.clone(), call.clone());
        let verdict = self.threads().aside(move || tool.check(&own_call)).await;
        verdict.unwrap_or_else(|error| Err(Rejected::because(call.presentable(), error)))
    }

    pub(crate) fn check_quickly(&self, call: &ToolCall) -> Result<Result<Checked, Rejected>, Spent> {
        self.check_within(self.rules().quick_work_limit(call.arguments()), call)
    }

    fn check_within(&self, steps: usize, call: &ToolCall) -> Result<Result<Checked, Rejected>, Spent> {
        // Asked first, since it may have to make the plan, which is not this call's to pay for.
        if self.flaw().is_some() || self.is_hosted() {
            let why = self.flaw().unwrap_or("the provider runs it");
            let error = ToolError::failed(format_args!("tool \"{}\" cannot be run: {why}", self.name()));
            return Ok(Err(Rejected::because(call.presentable(), error)));
        }
        budget::within(steps, || {
            if let Some(plan) = self.fast_plan(call)
                && let Exit::Checked = self.peek(call, Purpose::Check(plan, Trust::Unchecked))
            {
                return Ok(Checked { for_history: call.clone(), for_tool: call.clone(), confirms_duplicate: false });
            }
            self.mend_and_check(call)
        })
    }

    /// A call that is not run, with its arguments mended as far as they quickly can be.
    pub(crate) fn mend_for_history(&self, call: &ToolCall) -> ToolCall {
        match self.check_quickly(call) {
            Ok(Ok(checked)) => checked.for_history,
            Ok(Err(rejected)) => rejected.for_history,
            Err(_) => call.presentable(),
        }
    }

    /// The result of a call that is not run.
    pub(crate) fn refuse(&self, call: &ToolCall, error: ToolError) -> ToolResult {
        ToolResult::of(self.mend_for_history(call), Err(error))
    }

    /// The plan, unless the call must take the slow path whatever its text says.
    #[inline]
    pub(super) fn fast_plan(&self, call: &ToolCall) -> Option<&Plan> {
        let is_plain = call.arguments().len() <= self.rules().byte_limit()
            && !self.rules().validates_fully()
            && self.attributes().on_duplicate != OnDuplicate::Confirm
            && !self.is_canned()
            && matches!(self.0.definition.body, Body::Function { .. } | Body::Closure(_));
        // An open schema would take a stand-in name as it is, and the tool would miss that argument.
        match self.plan() {
            Ok(plan) if is_plain && plan.stand_in_names.is_empty() => Some(plan),
            _ => None,
        }
    }

    /// The call with arguments that fit the schema, which its types have yet to read. None if that is not quick.
    pub(super) fn mend_quickly(&self, plan: &Plan, call: &ToolCall) -> Option<Result<ToolCall, Rejected>> {
        let mend = || {
            let review = self.review(plan, call);
            let mended = as_reviewed(call, &review);
            match review.refusal {
                Some(faults) => Err(Rejected::invalid(mended, self, faults)),
                None => Ok(mended),
            }
        };
        budget::within(self.rules().half_quick_work_limit(call.arguments()), mend).ok()
    }

    fn mend_and_check(&self, call: &ToolCall) -> Result<Checked, Rejected> {
        let plan = self.plan_or_empty();
        let mut review = self.review(plan, call);
        let for_history = as_reviewed(call, &review);
        if let Some(faults) = review.refusal {
            return Err(Rejected::invalid(for_history, self, faults));
        }

        let mut for_tool = for_history.clone();
        let mut confirms_duplicate = false;
        if self.attributes().on_duplicate == OnDuplicate::Confirm
            && let Some(confirmation) = review.value.remove(CONFIRM_KEY)
        {
            for_tool = for_history.mended(review.value.to_text(), &[]);
            confirms_duplicate = confirmation == Json::Bool(true);
        }

        match self.peek(&for_tool, Purpose::Check(plan, Trust::Checked)) {
            Exit::Checked => Ok(Checked { for_history, for_tool, confirms_duplicate }),
            Exit::Undecoded(undecoded) => {
                let mut message = undecoded.error.to_string();
                if plan.checker.typed && undecoded.error.is_wrong_kind() {
                    message = format!("{message}, although the value fits the schema; {MISMATCH_ADVICE}");
                }
                let faults = rejection(for_tool.arguments(), undecoded.offset, &message);
                Err(Rejected::invalid(for_history, self, faults))
            }
            Exit::Failed(error) => Err(Rejected::because(for_history, error)),
            Exit::Returned(_) | Exit::Asked { .. } | Exit::Described { .. } => {
                Err(Rejected::because(for_history, ToolError::internal("the tool ran during its check")))
            }
        }
    }

    fn review<'a>(&self, plan: &Plan, call: &'a ToolCall) -> Review<'a> {
        let trial = |text: &str| match self.peek(&call.with_arguments(text.to_owned()), Purpose::Try(plan)) {
            Exit::Undecoded(undecoded) => Err(undecoded.error),
            _ => Ok(()),
        };
        let reviewer = Reviewer {
            checker: &plan.checker,
            tool: self.name(),
            rules: *self.rules(),
            destructive: self.is_destructive(),
            parsed: call.was_parsed(),
            aliases: &[&plan.aliases[..], &plan.stand_in_names].concat(),
            trial: if self.attributes().raw_schema.is_none() { Some(&trial) } else { None },
        };
        #[cfg_attr(not(feature = "validate"), expect(unused_mut))]
        let mut review = reviewer.review(call.arguments());
        #[cfg(feature = "validate")]
        if self.rules().validates_fully()
            && review.refusal.is_none()
            && let Some(Ok(full)) = plan.full.get()
        {
            review.refusal = full.faults(&review.value);
        }
        review
    }

    /// Whether the tool itself wants this call approved. It does if its predicate panics, or lacks a state.
    pub(crate) fn asks_approval(&self, checked: &Checked, scope: &Scope) -> bool {
        let call = &checked.for_tool;
        match &self.attributes().approval {
            Approval::Never => false,
            Approval::Always => true,
            Approval::AskBody(_) => {
                let plan = self.plan_or_empty();
                let context = (plan.needs > Needs::Nothing).then(|| self.context(call.clone(), scope, None));
                let exit = self.peek_with(call, context.as_ref(), Purpose::Ask(plan));
                !matches!(exit, Exit::Asked { needs_approval: false })
            }
            Approval::If(predicate) => catch(|| predicate(call)).unwrap_or(true),
        }
    }
}

fn as_reviewed(call: &ToolCall, review: &Review<'_>) -> ToolCall {
    if !review.changed {
        return call.clone();
    }
    // With room for a few quotes more. Of a huge text, little may be left.
    let bytes = call.arguments().len().min(4_096) + 16;
    call.mended(review.value.to_text_of_about(bytes), &review.repairs)
}
