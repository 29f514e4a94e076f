//! What stands between a call and its tool. Every call passes the one list of gates, and each fails closed.

use std::sync::Arc;

use super::approval::Verdict;
use super::caller::cancellation;
use super::config::ExecutorConfig;
use super::hooks::{run_before_hook, run_check};
use super::policy::forbidden;
use super::{Caller, Executor, Nest, PendingCall, Suspension, WithoutHandler, limits};
use crate::call::{Approved, ErrorKind, Need, Ruling, Scope, ToolCall, ToolError, ToolResult};
use crate::sync::{Raced, catch, race};
use crate::text::counted;
use crate::tool::{Checked, Rejected, Tool};

#[derive(Clone, Copy, PartialEq)]
enum Gate {
    /// What the scope allows.
    Narrowing,
    Policies,
    PolicyFns,
    /// After the policies, so that a forbidden tool's toolbox is not even prepared.
    Preparation,
    BeforeHooks,
    Approval,
    /// A call that is answered elsewhere goes no further, unless the application makes it itself.
    External,
    /// The caller's record that the call starts.
    Claim,
    /// Last, since the others may take a while.
    Cancellation,
}

const GATES: [Gate; 9] = [
    Gate::Narrowing,
    Gate::Policies,
    Gate::PolicyFns,
    Gate::Preparation,
    Gate::BeforeHooks,
    Gate::Approval,
    Gate::External,
    Gate::Claim,
    Gate::Cancellation,
];

/// A call on its way through the gates.
struct Candidate {
    tool: Tool,
    scope: Scope,
    /// The model's own call, mended. Hooks do not change it.
    for_history: ToolCall,
    /// The arguments as they stand. Even bad ones reach the hooks, which may put them right.
    current: Result<Checked, Rejected>,
    approval: Option<EarlierApproval>,
}

/// What a person approved during a pause.
struct EarlierApproval {
    call: ToolCall,
    was_edited: bool,
}

/// A call that has passed every gate.
pub(super) struct Admitted {
    pub(super) tool: Tool,
    pub(super) scope: Scope,
    pub(super) checked: Checked,
    /// Set if its tool can make calls.
    pub(super) nest: Option<Arc<Nest>>,
}

pub(super) enum Admission {
    Admitted(Admitted),
    Refused(ToolResult),
    Pending(PendingCall),
}

/// Why a call did not pass a gate.
enum Stopped {
    Refused(ToolError),
    Pending(PendingCall),
}

impl From<ToolError> for Stopped {
    fn from(error: ToolError) -> Self {
        Self::Refused(error)
    }
}

impl Gate {
    /// Whether the gate has any say over this tool's calls. One that has none is not passed at all, on any path.
    #[inline(always)]
    fn applies(self, executor: &Executor, tool: &Tool, call: &ToolCall, caller: &Caller<'_>) -> bool {
        let config = &executor.config;
        match self {
            Self::Narrowing => caller.scope.is_narrowed(),
            Self::Policies => config.check_policies(tool).is_err(),
            // The search tool shows only what they allow, and their authors may never have heard of it.
            Self::PolicyFns => !config.policy_fns.is_empty() && !tool.is_search(),
            Self::Preparation => executor.all_tools().must_prepare(tool),
            Self::BeforeHooks => !config.before.is_empty(),
            Self::Approval => tool.may_need_approval() || config.approvers.has_rules() || call.ruling().is_some(),
            Self::External => {
                tool.is_external() && (caller.kind.waits_for_answers() || caller.scope.parent().is_some())
            }
            Self::Claim => caller.on_start.is_some(),
            Self::Cancellation => caller.scope.is_cancelled(),
        }
    }

    async fn pass(self, executor: &Executor, candidate: &mut Candidate, caller: &Caller<'_>) -> Result<(), Stopped> {
        let config = &executor.config;
        match self {
            Self::Narrowing if candidate.scope.allows(&candidate.tool) => Ok(()),
            Self::Narrowing => Err(not_callable(candidate.tool.name()).into()),
            Self::Policies => Ok(config.check_policies(&candidate.tool)?),
            Self::PolicyFns => Ok(config.check_policy_fns(&candidate.tool, &candidate.scope)?),
            Self::Preparation => {
                let preparing = executor.all_tools().prepare_for(&candidate.tool);
                Ok(Box::pin(limits::within(config.timeout, preparing)).await.map_err(ToolError::not_run)??)
            }
            Self::BeforeHooks => Ok(candidate.pass_hooks(config).await?),
            Self::Approval => candidate.pass_approval(config, caller).await,
            Self::External if caller.kind.waits_for_answers() => {
                Err(Stopped::Pending(PendingCall::new(candidate.checked()?.for_tool.clone(), Need::Answer)))
            }
            Self::External => Err(ToolError::denied("it is answered elsewhere, and its caller cannot wait").into()),
            Self::Claim => Ok(candidate.claim(caller).await?),
            Self::Cancellation => Err(cancellation().not_run().into()),
        }
    }

    /// Whether the gate keeps a hosted tool from being offered, since it cannot stop that tool's calls.
    fn withholds_hosted(self, config: &ExecutorConfig, tool: &Tool, scope: &Scope) -> bool {
        match self {
            Self::Policies => config.check_policies(tool).is_err(),
            Self::PolicyFns => config.check_policy_fns(tool, scope).is_err(),
            Self::Approval => {
                let any_call = ToolCall::identified("hosted".into(), tool.name().to_owned(), "{}".into());
                tool.may_need_approval() || config.approvers.a_rule_asks(&any_call, tool, scope)
            }
            // A request lists what narrowing allows, and each adapter withholds the rest for that step.
            Self::Narrowing => false,
            // These are about single calls, and know nothing of a tool in advance.
            Self::Preparation | Self::BeforeHooks | Self::External | Self::Claim | Self::Cancellation => false,
        }
    }
}

impl Executor {
    /// Whether no gate applies, so that there is nothing for [`admit`](Self::admit) to do.
    #[inline]
    pub(super) fn has_no_gates(&self, tool: &Tool, call: &ToolCall, caller: &Caller<'_>) -> bool {
        !GATES.into_iter().any(|gate| gate.applies(self, tool, call, caller))
    }

    pub(super) async fn admit(&self, call: &ToolCall, caller: &Caller<'_>) -> Admission {
        let tool = match self.look_up(call.name()).await {
            Ok(tool) => tool,
            Err(error) => return Admission::Refused(Box::pin(self.refuse_unknown(call, error, &caller.scope)).await),
        };
        // A deploy during the pause may have given the tool effects of its own.
        if call.suspension::<Suspension>().is_some() && !tool.is_replayable() {
            let error = ToolError::new(ErrorKind::Policy, "it was paused, and its tool is no longer replayable");
            return Admission::Refused(tool.refuse(call.original(), error));
        }
        let mut candidate = Candidate::new(tool, call, &caller.scope, &self.config).await;
        let passed = self.pass_gates(&GATES, &mut candidate, call, caller).await;
        let Candidate { tool, scope, for_history, current, .. } = candidate;
        match (passed, current) {
            (Ok(()), Ok(checked)) => {
                Admission::Admitted(Admitted { tool, scope, checked: Checked { for_history, ..checked }, nest: None })
            }
            (Ok(()), Err(Rejected { error, .. })) | (Err(Stopped::Refused(error)), _) => {
                Admission::Refused(ToolResult::of(for_history, Err(error)))
            }
            (Err(Stopped::Pending(pending)), _) => Admission::Pending(pending),
        }
    }

    /// Finds out early whether a call behind a waiting one will wait too, so that a person can decide on both at once.
    ///
    /// It stops after the approval gate. A handler is not asked, since it could approve what may not run yet.
    pub(super) async fn foresee_approval(&self, call: &ToolCall, caller: &Caller<'_>) -> Option<PendingCall> {
        let tool = self.all_tools().get(call.name())?;
        if call.ruling().is_some()
            || self.config.approvers.has_handler()
            || !Gate::Approval.applies(self, &tool, call, caller)
        {
            return None;
        }
        let up_to_approval = &GATES[..=GATES.iter().position(|gate| *gate == Gate::Approval)?];
        let passing = async {
            let mut candidate = Candidate::new(tool, call, &caller.scope, &self.config).await;
            self.pass_gates(up_to_approval, &mut candidate, call, caller).await
        };
        match race(passing, caller.cancelled()).await {
            Raced::Finished(Err(Stopped::Pending(pending))) => Some(pending),
            _ => None,
        }
    }

    async fn pass_gates(
        &self,
        gates: &[Gate],
        candidate: &mut Candidate,
        call: &ToolCall,
        caller: &Caller<'_>,
    ) -> Result<(), Stopped> {
        for gate in gates {
            if gate.applies(self, &candidate.tool, call, caller) {
                gate.pass(self, candidate, caller).await?;
            }
        }
        Ok(())
    }

    /// An unknown name prepares every toolset, since a hook may add it.
    async fn look_up(&self, name: &str) -> Result<Tool, ToolError> {
        if let Some(tool) = self.all_tools().get(name) {
            return Ok(tool);
        }
        let resolving = limits::within(self.config.timeout, self.all_tools().resolve(name));
        Box::pin(resolving).await.map_err(ToolError::not_run)?
    }

    /// Hooks still see a call to an unknown name, and may cancel it in their own words.
    async fn refuse_unknown(&self, call: &ToolCall, error: ToolError, scope: &Scope) -> ToolResult {
        let call = call.original().presentable();
        for hook in &self.config.before {
            if let Err(refusal) = run_before_hook(hook, &call, None, scope).await {
                return ToolResult::of(call, Err(refusal));
            }
        }
        ToolResult::of(call, Err(error))
    }
}

impl Candidate {
    async fn new(tool: Tool, call: &ToolCall, scope: &Scope, config: &ExecutorConfig) -> Self {
        let current = config.check_in_time(&tool, &call.without_ruling()).await;
        let mended = call_of(&current).clone();
        let (for_history, approval) = match call.ruling() {
            Some(Ruling::Approved(Approved { original, was_edited })) => {
                let for_history = call_of(&config.check_in_time(&tool, original).await).clone();
                (for_history, Some(EarlierApproval { call: mended, was_edited: *was_edited }))
            }
            _ => (mended, None),
        };
        Self { scope: scope.for_tool(tool.inherited()), tool, for_history, current, approval }
    }

    fn checked(&self) -> Result<&Checked, ToolError> {
        self.current.as_ref().map_err(|rejected| rejected.error.clone())
    }

    async fn pass_hooks(&mut self, config: &ExecutorConfig) -> Result<(), ToolError> {
        // Arguments that were approved unedited have been through the hooks' rewrites already.
        let may_rewrite = self.approval.as_ref().is_none_or(|approval| approval.was_edited);
        for hook in &config.before {
            let call = call_of(&self.current);
            let rewritten = run_before_hook(hook, call, Some(&self.tool), &self.scope).await?;
            if let Some(arguments) = rewritten
                && may_rewrite
            {
                self.current = config.check_in_time(&self.tool, &call.with_arguments(arguments)).await;
            }
        }
        Ok(())
    }

    async fn pass_approval(&self, config: &ExecutorConfig, caller: &Caller<'_>) -> Result<(), Stopped> {
        let checked = self.checked()?;
        let tool_asks = match &self.approval {
            // An approval holds for exactly the arguments that were shown.
            Some(approval) if approval.call.arguments() == checked.for_history.arguments() => return Ok(()),
            Some(_) => true,
            None => self.tool.asks_approval(checked, &self.scope),
        };
        if !tool_asks && !config.approvers.has_rules() {
            return Ok(());
        }
        let can_wait = match config.approvers.judge(&checked.for_tool, &self.tool, &self.scope, tool_asks).await? {
            Verdict::Go => return Ok(()),
            Verdict::PutOff => caller.kind.waits_for_decisions(),
            Verdict::Unanswered => caller.kind.without_handler() == WithoutHandler::Pause,
        };
        if can_wait {
            Err(Stopped::Pending(PendingCall::new(checked.for_history.clone(), Need::Approval)))
        } else {
            Err(ToolError::denied("it needs approval, and no one is here to give it").into())
        }
    }

    async fn claim(&self, caller: &Caller<'_>) -> Result<(), ToolError> {
        self.checked()?;
        let Some(claim) = &caller.on_start else { return Ok(()) };
        run_check(async { claim(self.for_history.clone()).await }).await?
    }
}

impl ExecutorConfig {
    async fn check_in_time(&self, tool: &Tool, call: &ToolCall) -> Result<Checked, Rejected> {
        if let Ok(verdict) = tool.check_quickly(call) {
            return verdict;
        }
        match Box::pin(limits::within(tool.timeout().or(self.timeout), tool.check_on_a_thread(call))).await {
            Ok(verdict) => verdict,
            Err(timeout) => Err(Rejected::because(call.presentable(), timeout.not_run())),
        }
    }

    pub(super) fn withholds_hosted(&self, tool: &Tool, scope: &Scope) -> bool {
        if !tool.is_hosted() {
            return false;
        }
        let scope = scope.for_tool(tool.inherited());
        GATES.iter().any(|gate| gate.withholds_hosted(self, tool, &scope))
    }

    /// Whether the gates that judge a tool, rather than one call of it, let this caller through.
    pub(super) fn permits(&self, tool: &Tool, scope: &Scope) -> bool {
        let scope = scope.for_tool(tool.inherited());
        scope.allows(tool) && self.check_policies(tool).is_ok() && self.check_policy_fns(tool, &scope).is_ok()
    }

    #[inline]
    fn check_policies(&self, tool: &Tool) -> Result<(), ToolError> {
        for policy in &self.policies {
            policy.check(tool)?;
        }
        Ok(())
    }

    fn check_policy_fns(&self, tool: &Tool, scope: &Scope) -> Result<(), ToolError> {
        for policy in &self.policy_fns {
            match catch(|| policy(tool, scope)) {
                Ok(Ok(())) => {}
                Ok(Err(reason)) => return Err(forbidden(tool, &reason)),
                Err(panic) => return Err(forbidden(tool, "a check on it failed").with_source(panic)),
            }
        }
        Ok(())
    }
}

fn call_of(arguments: &Result<Checked, Rejected>) -> &ToolCall {
    match arguments {
        Ok(checked) => &checked.for_history,
        Err(rejected) => &rejected.for_history,
    }
}

pub(crate) fn not_callable(name: &str) -> ToolError {
    ToolError::new(ErrorKind::Policy, format_args!("tool {} is not available at this step", crate::json::quoted(name)))
}

/// The refusal of a call that was made for another schema or version of its tool.
pub(crate) fn tool_has_changed() -> ToolError {
    ToolError::new(ErrorKind::Policy, "its tool has changed since the call was made").not_run()
}

/// The refusal of a call past its tool's `max_calls_per_run`.
pub(crate) fn past_cap(name: &str, most: usize, advice: &str) -> ToolError {
    let message = format!("tool \"{name}\" is limited to {} in one run; {advice}", counted(most, "call"));
    ToolError::new(ErrorKind::Policy, message).not_run()
}
