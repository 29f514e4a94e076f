//! Checking a call's arguments, and running the tool's body.

use std::pin::Pin;
use std::task::{self, Poll, Waker};

use super::definition::Body;
use super::glue::{Exit, Input, Pending, Purpose};
use super::plan::{DeclaredOutput, Output, Plan};
use super::settings::Approval;
use super::{
    CONFIRM_KEY, Context, ErrorKind, Needs, OnDuplicate, StateMap, Tool, ToolCall, ToolError, ToolOutput, ToolResult,
};
use crate::arguments::{Review, Reviewer, output_faults, rejection};
use crate::json::Json;
use crate::sync::{BoxFuture, catch, catching};

/// A call whose arguments the tool takes.
#[derive(Clone)]
pub(crate) struct Checked {
    /// As history keeps it.
    pub(crate) shown: ToolCall,
    /// As the function receives it.
    pub(crate) call: ToolCall,
    pub(crate) needs_approval: bool,
    pub(crate) confirmed: bool,
}

/// A call on the caller's task. Written by hand so that the common case makes its result once, in place.
pub(crate) struct Invocation<'a> {
    tool: &'a Tool,
    call: &'a ToolCall,
    state: &'a StateMap,
    stage: Stage<'a>,
}

enum Stage<'a> {
    /// The body, on the text as it came and without a context.
    Plain(&'a Plan, Pending<'a>),
    Full(BoxFuture<'a, ToolResult>),
}

impl Future for Invocation<'_> {
    type Output = ToolResult;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<ToolResult> {
        let (plan, body) = match &mut self.stage {
            Stage::Plain(plan, body) => (*plan, body),
            Stage::Full(rest) => return rest.as_mut().poll(context),
        };
        let exit = match catch(|| body.as_mut().poll(context)) {
            Ok(Poll::Ready(Exit::Returned(output))) if !matches!(plan.output, Some(Output::Declared(_))) => {
                return Poll::Ready(ToolResult::of(self.call.clone(), Ok(output)).tried_once());
            }
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(exit)) => Ok(exit),
            Err(message) => Err(message),
        };
        self.go_on(plan, exit, context)
    }
}

impl Invocation<'_> {
    #[cold]
    fn go_on(&mut self, plan: &Plan, exit: Result<Exit, String>, context: &mut task::Context<'_>) -> Poll<ToolResult> {
        if !matches!(exit, Ok(Exit::Undecoded(..))) {
            return Poll::Ready(ToolResult::of(self.call.clone(), self.tool.outcome(plan, exit)).tried_once());
        }
        self.stage = Stage::Full(self.tool.invoke_in_full(self.call, self.state));
        Pin::new(self).poll(context)
    }
}

impl Tool {
    /// Whether a call can be interrupted, or can report, in ways that need a supervisor.
    #[inline]
    pub(crate) fn takes_control(&self) -> bool {
        self.plan().is_ok_and(|plan| plan.needs == Needs::Control)
    }

    /// Decodes, checks and runs on the caller's task. The caller has dealt with approval.
    #[inline]
    pub(crate) fn invoke<'a>(&'a self, call: &'a ToolCall, state: &'a StateMap) -> Invocation<'a> {
        let stage = match self.fast_plan(call).filter(|plan| plan.needs == Needs::Nothing) {
            Some(plan) => Stage::Plain(plan, self.start(call, None, Purpose::Run { plan, trusted: false })),
            None => Stage::Full(self.invoke_in_full(call, state)),
        };
        Invocation { tool: self, call, state, stage }
    }

    #[inline(never)]
    fn invoke_in_full<'a>(&'a self, call: &'a ToolCall, state: &'a StateMap) -> BoxFuture<'a, ToolResult> {
        Box::pin(self.invoke_with_context(call, state))
    }

    async fn invoke_with_context(&self, call: &ToolCall, state: &StateMap) -> ToolResult {
        if let Some(plan) = self.fast_plan(call).filter(|plan| plan.needs > Needs::Nothing) {
            let context = Context::new(call.clone(), self.clone(), state.clone(), None);
            let exit = catching(self.start(call, Some(&context), Purpose::Run { plan, trusted: false })).await;
            if !matches!(exit, Ok(Exit::Undecoded(..))) {
                return finished(call, self.outcome(plan, exit), &context);
            }
        }
        match self.check_slowly(call) {
            Ok(checked) => self.invoke_checked(&checked, state).await,
            Err(refusal) => *refusal,
        }
    }

    pub(crate) async fn invoke_checked(&self, checked: &Checked, state: &StateMap) -> ToolResult {
        let context = Context::new(checked.call.clone(), self.clone(), state.clone(), None);
        finished(&checked.shown, self.run(&context).await, &context)
    }

    /// Runs the context's call, which has been checked.
    pub(crate) async fn run(&self, context: &Context) -> Result<ToolOutput, ToolError> {
        let plan = self.plan_or_empty();
        let body = match &self.0.definition.stand_in {
            Some(stand_in) => {
                Box::pin(async { stand_in(context.clone()).await.map_or_else(Exit::Failed, Exit::Returned) })
            }
            None => self.start(context.call(), Some(context), Purpose::Run { plan, trusted: true }),
        };
        self.outcome(plan, catching(body).await)
    }

    /// Mends and checks the arguments without running the tool.
    pub(crate) fn check(&self, call: &ToolCall) -> Result<Checked, Box<ToolResult>> {
        if let Some(plan) = self.fast_plan(call)
            && let Exit::Checked(body_asks) = self.peek(call, Purpose::Check { plan, trusted: false })
        {
            return Ok(self.checked(call.clone(), call.clone(), body_asks, false));
        }
        self.check_slowly(call)
    }

    /// The result of a call that is not run, with its arguments mended for the history.
    pub(crate) fn refuse(&self, call: &ToolCall, error: ToolError) -> ToolResult {
        ToolResult::of(self.check(call).map_or_else(|refusal| refusal.call, |checked| checked.shown), Err(error))
    }

    /// The plan, unless the call must take the slow path whatever its text says.
    #[inline]
    fn fast_plan(&self, call: &ToolCall) -> Option<&Plan> {
        let is_plain = call.arguments().len() <= self.rules().byte_limit()
            && !self.rules().validates_fully()
            && self.settings().on_duplicate != OnDuplicate::Confirm
            && self.0.definition.stand_in.is_none()
            && matches!(self.0.definition.body, Body::Function { .. } | Body::Closure(_));
        self.plan().ok().filter(|_| is_plain)
    }

    fn check_slowly(&self, call: &ToolCall) -> Result<Checked, Box<ToolResult>> {
        let failed = |call: ToolCall, error| Box::new(ToolResult::of(call, Err(error)));
        let plan = match (self.plan(), self.flaw()) {
            (Ok(plan), None) if !self.is_hosted() => plan,
            (_, flaw) => {
                let why = flaw.unwrap_or("the provider runs it");
                return Err(failed(
                    call.presentable(),
                    ToolError::failed(format_args!("tool \"{}\" cannot be run: {why}", self.name())),
                ));
            }
        };
        let mut review = self.review(plan, call);
        let shown = if review.changed { call.mended(review.value.to_text(), &review.repairs) } else { call.clone() };
        let invalid = |faults: String| {
            ToolError::new(
                ErrorKind::InvalidArguments,
                format_args!("invalid arguments for \"{}\":{faults}", self.name()),
            )
        };
        if let Some(faults) = review.refusal {
            return Err(failed(shown, invalid(faults)));
        }
        let confirms = self.settings().on_duplicate == OnDuplicate::Confirm;
        let confirmation = if confirms { review.value.remove(CONFIRM_KEY) } else { None };
        let passed = if confirmation.is_some() { shown.mended(review.value.to_text(), &[]) } else { shown.clone() };
        match self.peek(&passed, Purpose::Check { plan, trusted: true }) {
            Exit::Checked(body_asks) => {
                Ok(self.checked(shown, passed, body_asks, confirmation == Some(Json::Bool(true))))
            }
            Exit::Undecoded(error, at) => {
                Err(failed(shown, invalid(rejection(passed.arguments(), at, &error.to_string()))))
            }
            Exit::Failed(error) => Err(failed(shown, error)),
            Exit::Returned(_) | Exit::Described(..) => {
                Err(failed(shown, ToolError::internal("the tool ran during its check")))
            }
        }
    }

    fn review<'a>(&self, plan: &Plan, call: &'a ToolCall) -> Review<'a> {
        let trial = |text: &str| match self.peek(&call.with_arguments(text.to_owned()), Purpose::Try { plan }) {
            Exit::Undecoded(error, _) => Err(error.to_string()),
            _ => Ok(()),
        };
        let reviewer = Reviewer {
            checker: &plan.checker,
            tool: self.name(),
            rules: *self.rules(),
            destructive: self.is_destructive(),
            parsed: call.was_parsed(),
            aliases: &plan.aliases,
            trial: if self.settings().raw_schema.is_none() { Some(&trial) } else { None },
        };
        #[cfg_attr(not(feature = "validate"), expect(unused_mut))]
        let mut review = reviewer.review(call.arguments());
        #[cfg(feature = "validate")]
        if let Some(Ok(full)) = plan.full.get().filter(|_| self.rules().validates_fully() && review.refusal.is_none()) {
            review.refusal = full.faults(&review.value);
        }
        review
    }

    fn checked(&self, shown: ToolCall, call: ToolCall, body_asks: bool, confirmed: bool) -> Checked {
        let needs_approval = match &self.settings().approval {
            Approval::Never => false,
            Approval::Always => true,
            Approval::AskBody => body_asks,
            Approval::If(predicate) => catch(|| predicate(&call)).unwrap_or(true),
        };
        Checked { shown, call, needs_approval, confirmed }
    }

    #[inline]
    fn start<'a>(&'a self, call: &'a ToolCall, context: Option<&'a Context>, purpose: Purpose<'a>) -> Pending<'a> {
        let input = Input::new(self, call, context, purpose);
        match &self.0.definition.body {
            Body::Function { run, .. } => run(input),
            Body::Closure(run) => run(input),
            Body::Declared | Body::Hosted(..) => Box::pin(std::future::ready(match purpose {
                Purpose::Run { .. } => {
                    Exit::Failed(ToolError::failed(format_args!("tool \"{}\" has no implementation", self.name())))
                }
                _ => Exit::Checked(false),
            })),
        }
    }

    /// Enters the body for a purpose that ends before the user's function, and so before any await.
    pub(super) fn peek(&self, call: &ToolCall, purpose: Purpose<'_>) -> Exit {
        let mut context = task::Context::from_waker(Waker::noop());
        match catch(|| self.start(call, None, purpose).as_mut().poll(&mut context)) {
            Ok(Poll::Ready(exit)) => exit,
            Ok(Poll::Pending) => Exit::Failed(ToolError::internal("the tool waited while reading its arguments")),
            Err(message) => Exit::Failed(ToolError::panicked(message)),
        }
    }

    #[inline]
    fn outcome(&self, plan: &Plan, exit: Result<Exit, String>) -> Result<ToolOutput, ToolError> {
        match (exit, &plan.output) {
            (Ok(Exit::Returned(output)), Some(Output::Declared(declared))) => self.check_output(declared, output),
            (Ok(Exit::Returned(output)), _) => Ok(output),
            (Ok(Exit::Failed(error)), _) => Err(error),
            (Ok(_), _) => Err(ToolError::internal("the arguments passed their check and then failed to decode")),
            (Err(message), _) => Err(ToolError::panicked(message)),
        }
    }

    fn check_output(&self, declared: &DeclaredOutput, mut output: ToolOutput) -> Result<ToolOutput, ToolError> {
        let faults_of = |mut value: Json<'_>| {
            #[cfg(feature = "validate")]
            if self.rules().validates_fully() {
                let full = declared.full.get_or_init(|| crate::arguments::FullValidator::compile(&declared.schema.0));
                return full.as_ref().map_or_else(|flaw| Some(format!(" {flaw}")), |full| full.faults(&value));
            }
            output_faults(&declared.checker, &mut value)
        };
        // Text may be the string that the schema asks for, or the JSON of what it asks for.
        if !output.json && faults_of(output.text.as_str().into()).is_none() {
            return Ok(output);
        }
        if let Some(faults) = faults_of(Json::parse(&output.text).unwrap_or_else(|_| output.text.as_str().into())) {
            let message = format!("\"{}\" ran, but its output breaks its schema:{faults}", self.name());
            return Err(ToolError::new(ErrorKind::InvalidOutput, message).with_source(output.text));
        }
        output.json = true;
        Ok(output)
    }
}

fn finished(call: &ToolCall, outcome: Result<ToolOutput, ToolError>, context: &Context) -> ToolResult {
    ToolResult::of(call.clone(), outcome).with_updates(context.end()).tried_once()
}
