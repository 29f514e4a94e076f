//! Running a tool's body.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{self, Poll, Waker};

use super::input::{Purpose, Trust};
use super::{
    Access, AccessQueue, Body, BodyFuture, Checked, Clock, Context, Exit, Holds, Input, Link, Locking, Needs, Tool,
};
use crate::call::{Scope, ToolCall, ToolError, ToolOutput, ToolResult};
use crate::sync::{BoxFuture, catch, catching};

/// A call on the caller's task. Written by hand so that the common case makes its result once, in place.
pub(crate) struct Invocation<'a> {
    tool: &'a Tool,
    /// As the history keeps it.
    call: &'a ToolCall,
    scope: &'a Scope,
    stage: Stage<'a>,
}

enum Stage<'a> {
    /// The body alone, without a context.
    Plain(BodyFuture<'a>, Arguments<'a>),
    /// With a context, or after mending.
    Full(BoxFuture<'a, ToolResult>),
}

/// The arguments that a plain body reads.
#[derive(Clone, Copy)]
enum Arguments<'a> {
    /// The flag is set for as long as the call waits for its check, when its tool has surely not run.
    AsSent {
        is_checking: &'a AtomicBool,
    },
    Checked,
}

impl Future for Invocation<'_> {
    type Output = ToolResult;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut task::Context<'_>) -> Poll<ToolResult> {
        let body = match &mut self.stage {
            Stage::Plain(body, _) => body,
            Stage::Full(rest) => return rest.as_mut().poll(context),
        };
        let exit = match catch(|| body.as_mut().poll(context)) {
            Ok(Poll::Ready(Exit::Returned(output))) => {
                return Poll::Ready(ToolResult::of(self.call.clone(), Ok(output)).tried_once());
            }
            Ok(Poll::Pending) => return Poll::Pending,
            Ok(Poll::Ready(exit)) => Ok(exit),
            Err(panic) => Err(panic),
        };
        self.go_on(exit, context)
    }
}

impl Invocation<'_> {
    #[cold]
    fn go_on(&mut self, exit: Result<Exit, String>, context: &mut task::Context<'_>) -> Poll<ToolResult> {
        if let Ok(Exit::Undecoded(_)) = exit
            && let Stage::Plain(_, Arguments::AsSent { is_checking }) = self.stage
        {
            self.stage = Stage::Full(Box::pin(self.tool.mend_and_invoke(self.call, self.scope, is_checking)));
            return Pin::new(self).poll(context);
        }
        Poll::Ready(ToolResult::of(self.call.clone(), self.tool.outcome(exit)).tried_once())
    }
}

impl Tool {
    /// Whether a call can be interrupted, or can report, in ways that need a supervisor.
    #[inline]
    pub(crate) fn takes_control(&self) -> bool {
        self.plan().is_ok_and(|plan| plan.needs == Needs::Control)
    }

    /// Whether it takes any injected value, and so may depend on its toolsets' state.
    pub(crate) fn takes_state(&self) -> bool {
        self.plan().is_ok_and(|plan| plan.needs > Needs::Nothing)
    }

    /// Decodes, checks and runs on the caller's task. The caller has dealt with approval.
    #[inline(always)]
    pub(crate) fn invoke<'a>(
        &'a self,
        call: &'a ToolCall,
        scope: &'a Scope,
        is_checking: &'a AtomicBool,
    ) -> Invocation<'a> {
        let stage = match self.fast_plan(call) {
            Some(plan) if plan.is_plain => Stage::Plain(
                self.enter(call, None, Purpose::Run(plan, Trust::Unchecked)),
                Arguments::AsSent { is_checking },
            ),
            _ => Stage::Full(self.invoke_in_full(call, scope, is_checking)),
        };
        Invocation { tool: self, call, scope, stage }
    }

    /// Runs a checked call on the caller's task.
    pub(crate) fn invoke_checked<'a>(&'a self, checked: &'a Checked, scope: &'a Scope) -> Invocation<'a> {
        let plan = self.plan_or_empty();
        let stage = if plan.is_plain {
            Stage::Plain(self.enter(&checked.for_tool, None, Purpose::Run(plan, Trust::Checked)), Arguments::Checked)
        } else {
            Stage::Full(Box::pin(self.invoke_checked_in_context(checked, scope)))
        };
        Invocation { tool: self, call: &checked.for_history, scope, stage }
    }

    #[inline(never)]
    fn invoke_in_full<'a>(
        &'a self,
        call: &'a ToolCall,
        scope: &'a Scope,
        is_checking: &'a AtomicBool,
    ) -> BoxFuture<'a, ToolResult> {
        let Some(plan) = self.fast_plan(call) else { return Box::pin(self.check_and_invoke(call, scope, is_checking)) };
        Box::pin(async move {
            match self.try_in_context(call, scope, Purpose::Run(plan, Trust::Unchecked)).await {
                Some(result) => result,
                None => Box::pin(self.mend_and_invoke(call, scope, is_checking)).await,
            }
        })
    }

    /// For a call that could not be decoded as it was sent. Most can be mended at once, and are then decoded only once.
    async fn mend_and_invoke(&self, call: &ToolCall, scope: &Scope, is_checking: &AtomicBool) -> ToolResult {
        let plan = self.plan_or_empty();
        let purpose = Purpose::Run(plan, Trust::Mended);
        let result = match self.mend_quickly(plan, call) {
            Some(Ok(mended)) if plan.is_plain => self.try_without_context(&mended, purpose).await,
            Some(Ok(mended)) => Box::pin(self.try_in_context(&mended, scope, purpose)).await,
            Some(Err(rejected)) => Some(rejected.into_result()),
            None => None,
        };
        match result {
            Some(result) => result,
            None => Box::pin(self.check_and_invoke(call, scope, is_checking)).await,
        }
    }

    /// None if the text is not decoded, in which case the tool has not run.
    async fn try_without_context(&self, call: &ToolCall, purpose: Purpose<'_>) -> Option<ToolResult> {
        match catching(self.enter(call, None, purpose)).await {
            Ok(Exit::Undecoded(_)) => None,
            exit => Some(ToolResult::of(call.clone(), self.outcome(exit)).tried_once()),
        }
    }

    /// The same for a tool that needs a context.
    async fn try_in_context(&self, call: &ToolCall, scope: &Scope, purpose: Purpose<'_>) -> Option<ToolResult> {
        let context = self.context(call.clone(), scope, None);
        let access = match self.access(&context, Clock::None).await {
            Ok(access) => access,
            Err(refusal) => return Some(self.refuse(call, refusal)),
        };
        let exit = catching(self.enter_to_run(&context, purpose)).await;
        drop(access);
        if matches!(exit, Ok(Exit::Undecoded(_))) {
            return None;
        }
        Some(finished(call, self.checked_outcome(exit).await, &context))
    }

    async fn check_and_invoke(&self, call: &ToolCall, scope: &Scope, is_checking: &AtomicBool) -> ToolResult {
        is_checking.store(true, Ordering::Relaxed);
        let verdict = self.check_aside(call).await;
        is_checking.store(false, Ordering::Relaxed);
        match verdict {
            Ok(checked) => self.invoke_checked(&checked, scope).await,
            Err(rejected) => rejected.into_result(),
        }
    }

    async fn invoke_checked_in_context(&self, checked: &Checked, scope: &Scope) -> ToolResult {
        let context = self.context(checked.for_tool.clone(), scope, None);
        match self.access(&context, Clock::None).await {
            Ok(_access) => finished(&checked.for_history, self.run(&context).await, &context),
            Err(refusal) => ToolResult::of(checked.for_history.clone(), Err(refusal)),
        }
    }

    pub(crate) fn context(&self, call: ToolCall, scope: &Scope, link: Option<Box<dyn Link>>) -> Context {
        let mut holds = Holds::around(scope);
        if let Some(queue) = self.queue() {
            holds.add_own(queue.clone(), self.attributes().locking);
        }
        Context::new(call, holds.added_to(scope.for_tool(self.inherited())), link)
    }

    /// Waits for its toolbox's lock, if it takes one.
    pub(crate) async fn access(&self, context: &Context, clock: Clock) -> Result<Option<Access>, ToolError> {
        let (Some(_), Some(holds)) = (self.queue(), context.scope().state::<Holds>()) else { return Ok(None) };
        match holds.take_own(clock).await {
            Some(access) => Ok(Some(access)),
            None => Err(ToolError::failed(format_args!(
                "tool \"{}\" could never get its toolbox's lock, which the call that waits for it holds",
                self.name()
            ))
            .not_run()),
        }
    }

    fn queue(&self) -> Option<&AccessQueue> {
        if self.attributes().locking == Locking::None { None } else { self.inherited().all().next() }
    }

    /// Runs the context's call, which has been checked and has [access](Self::access).
    pub(crate) async fn run(&self, context: &Context) -> Result<ToolOutput, ToolError> {
        let plan = self.plan_or_empty();
        let body = match &self.0.definition.stand_in {
            Some(stand_in) => Box::pin(async {
                match stand_in(context.clone()).await {
                    Ok(output) => Exit::Returned(output),
                    Err(error) => Exit::Failed(error),
                }
            }),
            None => self.enter_to_run(context, Purpose::Run(plan, Trust::Checked)),
        };
        self.checked_outcome(catching(body).await).await
    }

    fn enter_to_run<'a>(&'a self, context: &'a Context, purpose: Purpose<'a>) -> BodyFuture<'a> {
        let body = self.enter(context.call(), Some(context), purpose);
        match context.scope().state::<Holds>() {
            Some(holds) => holds.during(body),
            None => body,
        }
    }

    #[inline]
    fn enter<'a>(&'a self, call: &'a ToolCall, context: Option<&'a Context>, purpose: Purpose<'a>) -> BodyFuture<'a> {
        let input = Input { surroundings: &self.0.surroundings, call, context, purpose, early: None };
        match &self.0.definition.body {
            Body::Function { run, .. } => run(input),
            Body::Closure(run) => run(input),
            Body::Declared | Body::Hosted(..) => Box::pin(std::future::ready(self.exit_without_body(purpose))),
        }
    }

    #[cold]
    fn exit_without_body(&self, purpose: Purpose<'_>) -> Exit {
        match purpose {
            Purpose::Run(..) => {
                Exit::Failed(ToolError::failed(format_args!("tool \"{}\" has no implementation", self.name())))
            }
            _ => Exit::Checked,
        }
    }

    /// Enters the body for a purpose that ends before the user's function, and so before any await.
    pub(super) fn peek(&self, call: &ToolCall, purpose: Purpose<'_>) -> Exit {
        self.peek_with(call, None, purpose)
    }

    pub(super) fn peek_with(&self, call: &ToolCall, context: Option<&Context>, purpose: Purpose<'_>) -> Exit {
        let mut task = task::Context::from_waker(Waker::noop());
        match catch(|| self.enter(call, context, purpose).as_mut().poll(&mut task)) {
            Ok(Poll::Ready(exit)) => exit,
            Ok(Poll::Pending) => Exit::Failed(ToolError::internal("the tool waited while reading its arguments")),
            Err(panic) => Exit::Failed(ToolError::panicked(panic)),
        }
    }

    /// The outcome, with its output held to any schema that the tool declares.
    async fn checked_outcome(&self, exit: Result<Exit, String>) -> Result<ToolOutput, ToolError> {
        let output = self.outcome(exit)?;
        if self.attributes().output_schema.is_some() { Box::pin(self.check_output(output)).await } else { Ok(output) }
    }

    fn outcome(&self, exit: Result<Exit, String>) -> Result<ToolOutput, ToolError> {
        match exit {
            Ok(Exit::Returned(output)) => Ok(output),
            Ok(Exit::Failed(error)) => Err(self.error_text().apply(error)),
            Ok(_) => Err(ToolError::internal("the arguments passed their check and then failed to decode")),
            Err(panic) => Err(ToolError::panicked(panic)),
        }
    }
}

fn finished(call: &ToolCall, outcome: Result<ToolOutput, ToolError>, context: &Context) -> ToolResult {
    ToolResult::of(call.clone(), outcome).with_updates(context.end()).tried_once()
}
