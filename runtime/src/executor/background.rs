//! Supervised calls: holding the turn, releasing it at the first update, and reporting from the background.

use std::pin::pin;
use std::sync::Arc;

use futures_util::future::join;
use tracing::Instrument;

use super::attempt::Route;
use super::control::Home;
use super::duplicates::{self, Registration};
use super::emit::{Emitter, Ending};
use super::gates::Admitted;
use super::jobs::{Background, Job, ToolsetJobs};
use super::supervise::Supervision;
use super::templates::{Occasion, TemplateValues};
use super::updates::{Outbox, Reporter, Update, UpdateRole};
use super::{Caller, Executor, Jobs, limits};
use crate::call::{Scope, ToolCall, ToolError, ToolResult};
use crate::sync::{BoxFuture, Raced, Watched, alongside, race};
use crate::tool::{Link, Locking, MAX_LISTED_UPDATES};

/// The result that answers a call.
pub(super) struct FirstResult {
    pub(super) result: ToolResult,
    /// Set when that result is an update, and the tool runs on.
    pub(super) background: Option<Box<Released>>,
}

impl FirstResult {
    pub(super) fn last(result: ToolResult) -> Self {
        Self { result, background: None }
    }
}

/// A call that its first update has answered.
pub(super) struct Released {
    call: RunningCall,
    update: Update,
}

/// A call whose last result has not been given. Dropping it tells the tool to stop.
struct RunningCall {
    registration: Arc<Registration>,
    for_history: ToolCall,
    scope: Scope,
    outbox: Arc<Watched<Outbox>>,
    emitter: Emitter,
    stage: SupervisionState,
}

enum SupervisionState {
    Running(BoxFuture<'static, ToolResult>),
    /// The last result waits behind the updates that came before it.
    Ended(ToolResult),
}

enum Sent {
    Update(Update),
    Last(ToolResult),
}

impl RunningCall {
    fn job(&self) -> &Arc<Job> {
        &self.registration.0
    }

    fn leave_background(&self) {
        drop(self.outbox.update(|outbox| outbox.place.take()));
    }

    /// Each update in turn, and after them all the last result.
    async fn next(&mut self) -> Sent {
        loop {
            if let SupervisionState::Running(supervision) = &mut self.stage {
                let has_update = self.outbox.until_true(|outbox| !outbox.waiting.is_empty());
                if let Raced::Finished(result) = race(supervision, has_update).await {
                    self.stage = SupervisionState::Ended(result);
                }
            }
            if let Some(update) = self.outbox.update(|outbox| outbox.waiting.pop_front()) {
                return Sent::Update(update);
            }
            if let SupervisionState::Ended(result) = &self.stage {
                return Sent::Last(result.clone());
            }
        }
    }
}

impl Drop for RunningCall {
    fn drop(&mut self) {
        let job = self.job();
        job.context.stop(ToolError::cancelled("the call is over"));
        job.context.end();
        self.leave_background();
        job.settle();
    }
}

/// A call that holds the turn. If its caller is dropped once the tool has been uninterruptible, it goes on in the
/// background, so that its true result still reaches the hooks, the history and the store.
struct HeldTurn<'e> {
    executor: &'e Executor,
    call: Option<RunningCall>,
    may_go_on: bool,
}

impl Drop for HeldTurn<'_> {
    fn drop(&mut self) {
        if let Some(call) = self.call.take()
            && self.may_go_on
            && call.job().context.was_ever_critical()
            && tokio::runtime::Handle::try_current().is_ok()
        {
            call.job().context.stop(ToolError::cancelled("its caller went away"));
            self.executor.report_in_background(call, None);
        }
    }
}

impl Executor {
    pub(super) async fn run_supervised(&self, admitted: &Admitted, caller: &Caller<'_>) -> FirstResult {
        let call = match self.launch(admitted, caller) {
            Ok(call) => call,
            Err(error) => return FirstResult::last(ToolResult::of(admitted.checked.for_history.clone(), Err(error))),
        };
        let job = call.job().clone();
        // A tool's own time-out is its supervisor's to keep, since it also binds the background.
        let turn_limit = if job.tool.timeout().is_none() { self.config.timeout } else { None };
        let keep_turn_limit = async {
            job.context.stop(limits::expiry(turn_limit).await);
            job.overdue.cancel();
        };
        let pass_on_cancellation = async { job.context.stop(caller.cancelled().await) };
        let watch = pin!(async { _ = join(keep_turn_limit, pass_on_cancellation).await });

        let mut held = HeldTurn { executor: self, call: None, may_go_on: caller.kind.takes_interim_results() };
        let first = alongside(pin!(self.first_answer(held.call.insert(call))), watch).await;
        match (first, held.call.take()) {
            (Sent::Last(result), _) => FirstResult::last(result),
            (Sent::Update(update), call) => FirstResult {
                result: self.interim_result(&job, &admitted.checked.for_history, &update),
                background: call.map(|call| Box::new(Released { call, update })),
            },
        }
    }

    fn launch(&self, admitted: &Admitted, caller: &Caller<'_>) -> Result<RunningCall, ToolError> {
        let Admitted { tool, scope, checked, nest } = admitted;
        // A `&mut self` method that ran on would keep every other call of its toolbox waiting.
        // And a call that has been answered can no longer pause.
        let must_keep_turn = tool.attributes().locking == Locking::Exclusive || tool.is_replayable();
        let can_release = caller.kind.takes_interim_results() && !must_keep_turn;
        let of_toolset = tool.inherited().all().find_map(|ToolsetJobs(table)| table.upgrade());
        // A toolset's own jobs are one for everyone.
        let user = if of_toolset.is_none() { scope.shared_state() } else { None };
        let owner = of_toolset.unwrap_or_else(|| self.jobs.table().clone());
        let places = self.config.max_background_calls;
        let outbox = Arc::<Watched<Outbox>>::default();
        let emitter = Emitter::new(self, caller);
        let origin = Arc::downgrade(self.jobs.table());
        let mut tools_scope = scope.clone();
        let mut reporter: Option<Box<dyn Link>> = None;
        if tool.takes_state() {
            // A sub-agent has no calls in the background, and those of the conversation are not its own.
            let home = if caller.place.is_some() { None } else { Some(origin.clone()) };
            tools_scope = tools_scope.with_state(Home(home));
        }
        if let Some(nest) = nest {
            tools_scope = tools_scope.with_state(nest.clone());
        }
        if tool.takes_control() {
            reporter = Some(Box::new(Reporter {
                call_id: checked.for_tool.id().to_owned(),
                background: can_release.then(|| Background {
                    owner: Arc::downgrade(&owner),
                    tool: tool.clone(),
                    places,
                }),
                outbox: outbox.clone(),
                emitter: emitter.clone(),
                secrets: self.secrets(scope),
                has_after_hooks: self.has_after_hooks(),
            }));
        }
        let job = Arc::new(Job {
            number: Job::next_number(),
            tool: tool.clone(),
            key: duplicates::key(tool, &checked.for_tool),
            user,
            context: tool.context(checked.for_tool.clone(), &tools_scope, reporter),
            origin,
            owner: Arc::downgrade(&owner),
            settled: false.into(),
            overdue: Default::default(),
        });
        let (registration, replaced) = self.register(&job, &owner, checked, caller.kind)?;
        let supervision = Supervision {
            registration: registration.clone(),
            replaced,
            for_history: checked.for_history.clone(),
            route: Route::of(tool, scope),
            retry: self.config.retry,
            timeout: tool.timeout().or(self.config.timeout),
        };
        Ok(RunningCall {
            registration,
            for_history: checked.for_history.clone(),
            scope: scope.clone(),
            outbox,
            emitter,
            stage: SupervisionState::Running(Box::pin(supervision.run())),
        })
    }

    /// The first update that can answer the call, or else the last result, listing the updates that could not.
    async fn first_answer(&self, call: &mut RunningCall) -> Sent {
        let mut listed = Vec::new();
        loop {
            match call.next().await {
                Sent::Update(update @ Update { role: UpdateRole::Listed, .. }) => {
                    listed.truncate(MAX_LISTED_UPDATES - 1);
                    listed.push(Box::pin(self.finish_listed_update(call, update)).await);
                    tokio::task::coop::consume_budget().await;
                }
                Sent::Update(update) => return Sent::Update(update),
                Sent::Last(result) => return Sent::Last(result.with_updates(listed)),
            }
        }
    }

    /// Finishes the result that answers the call, and leaves the rest of the call to a task.
    pub(super) async fn release(&self, result: ToolResult, released: Box<Released>, ending: Ending) -> ToolResult {
        let Released { call, update } = *released;
        let mut held = HeldTurn { executor: self, call: None, may_go_on: true };
        let result = self.finish_update(held.call.insert(call), result, update).await;
        if let Some(call) = held.call.take() {
            self.report_in_background(call, Some(ending));
        }
        result
    }

    fn report_in_background(&self, call: RunningCall, ending: Option<Ending>) {
        // With jobs of its own, so that the task does not keep this executor's alive.
        let executor = Self { jobs: Jobs::new(), ..self.clone() };
        tokio::spawn(async move { executor.report(call, ending).await }.in_current_span());
    }

    /// Posts each later update, and then the last result, as a call and result of its own.
    async fn report(&self, mut call: RunningCall, ending: Option<Ending>) {
        let job = call.job().clone();
        let last = loop {
            match call.next().await {
                Sent::Update(update @ Update { role: UpdateRole::Listed | UpdateRole::Answer, .. }) => {
                    // The caller went away before any update had answered the call, so only listeners hear this one.
                    self.finish_listed_update(&mut call, update).await;
                }
                Sent::Update(update) => {
                    let result = self.interim_result(&job, &call.for_history, &update);
                    job.post(self.finish_update(&mut call, result, update).await);
                }
                Sent::Last(result) => break result,
            }
            // A tool that floods updates must not keep this task from yielding.
            tokio::task::coop::consume_budget().await;
        };
        // Whoever hears of the end may start another at once.
        call.leave_background();
        let result = self.finish(last.final_of(&call.for_history), &call.scope).await;
        job.post(result.clone());
        if let Some(ending) = ending {
            ending.end(&result);
        }
        if let Some(record) = &self.on_final_result {
            record(result).await;
        }
    }

    fn interim_result(&self, job: &Job, call: &ToolCall, update: &Update) -> ToolResult {
        let values = TemplateValues { name: job.tool.name(), id: call.id(), message: &update.message };
        let text = self.templates.render(Occasion::Update, Some(&job.tool), &values);
        let result = ToolResult::of(call.clone(), Ok(text.into())).tried_once().interim();
        match &update.role {
            UpdateRole::FollowUp(id) => result.following(call, id.clone()),
            UpdateRole::Listed | UpdateRole::Answer => result,
        }
    }

    /// Passes the result that carries an update through the hooks. Listeners then hear what those left of it.
    async fn finish_update(&self, call: &mut RunningCall, result: ToolResult, update: Update) -> ToolResult {
        let before = result.text().to_owned();
        let result = self.finish(result, &call.scope).await;
        if self.has_after_hooks() {
            let update_id = update.id(call.for_history.id());
            let message = if result.full_text() == before { update.message } else { result.full_text().to_owned() };
            call.emitter.updated(call.for_history.id(), update_id, message);
        }
        result
    }

    /// The text of an update that is only listed, once the hooks have seen it.
    async fn finish_listed_update(&self, call: &mut RunningCall, update: Update) -> String {
        if !self.has_after_hooks() {
            return update.message;
        }
        let result = ToolResult::of(call.for_history.clone(), Ok(update.message.clone().into())).tried_once().interim();
        self.finish_update(call, result, update).await.full_text().to_owned()
    }
}
