//! What a worker does with a stored conversation: a step, a decision, or closing its run.

use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;
use toolwright::model::Prompt;
use toolwright::{Agent, AgentError, AgentErrorKind, Conversation, RunEvent, Scope, Stop, Turn};

use crate::decision::Decision;
use crate::heartbeat::Heartbeat;
use crate::job::{Opening, Target};
use crate::recent::Recent;
use crate::report::Report;
use crate::trouble::{Retry, Trouble};

const SCOPE_TIMEOUT: Duration = Duration::from_secs(30);

pub(crate) type BuildScope = Box<dyn Fn(Value) -> BoxFuture<'static, Result<Scope, Trouble>> + Send + Sync>;

pub(crate) struct Runner {
    pub(crate) agent: Agent,
    pub(crate) build_scope: BuildScope,
    pub(crate) recent: Recent,
}

impl Runner {
    pub(crate) async fn take_step(
        &self,
        target: Target,
        opening: Opening,
        heartbeat: &Heartbeat,
    ) -> Result<Report, Trouble> {
        let mut conversation = self.open(&target.conversation, &opening).await?;
        // A step of its own, so that no try of a later one, however late it comes, can take up another run.
        let Some(run) = target.run else { return Ok(Report::Found { run: conversation.run().id().to_owned() }) };
        let new_prompt = unstored_prompt(&conversation, &run, opening.prompt)?;

        let cancel = heartbeat.cancel_token();
        let preparing = async {
            if new_prompt.is_none() {
                conversation.repeat_safe_calls().await?;
            }
            self.scope(target.key).await
        };
        let scope = tokio::select! {
            scope = preparing => scope?,
            () = cancel.cancelled() => return Err(Trouble::new(Retry::AFewTimes, "the step was cancelled")),
        };

        let mut turn = match new_prompt {
            Some(prompt) => conversation.prompt(prompt).run_id(run),
            None => conversation.resume(),
        };
        if let Some(profile) = opening.profile {
            turn = turn.profile(profile);
        }
        if opening.refreshes {
            turn = turn.refresh();
        }
        let report = report_on(turn.settings(opening.settings).scope(scope).cancel_on(cancel), heartbeat).await?;
        if let Report::Ready = report {
            self.recent.keep(conversation);
        }
        Ok(report)
    }

    pub(crate) async fn decide(&self, target: &Target, decision: Decision, attempt: u32) -> Result<(), Trouble> {
        let mut conversation = self.open(&target.conversation, &Opening::default()).await?;
        if target.run.as_deref() != Some(conversation.run().id()) {
            return Err(gone_on());
        }
        match decision.apply(conversation.run_mut()) {
            Ok(()) => Ok(conversation.record().await?),
            // The workflow knew the call to be pending and decides one at a time, so an earlier try has stored this.
            Err(error) if attempt > 1 && error.kind() == AgentErrorKind::NotPending => Ok(()),
            Err(error) => Err(error.into()),
        }
    }

    pub(crate) async fn abandon(&self, target: Target, opening: Opening) -> Result<Report, Trouble> {
        let Some(id) = target.run else { return Err(Trouble::new(Retry::Never, "the job had not taken up a run")) };
        let mut conversation = self.open(&target.conversation, &opening).await?;
        let new_prompt = unstored_prompt(&conversation, &id, opening.prompt)?;
        let run = conversation.run_mut();
        // Stored as a cancelled run, so that a step which a frozen worker still holds cannot begin it later.
        if let Some(prompt) = new_prompt {
            if run.history().is_empty() {
                run.set_profile(opening.profile);
            }
            run.begin(prompt, run.settings().clone())?;
            run.set_ids(target.conversation, id);
        }
        run.abandon();
        let report = Report::stopped(
            run.stop().cloned().unwrap_or(Stop::Cancelled),
            run.answer().map(str::to_owned),
            run.usage(),
        );
        conversation.record().await?;
        Ok(report)
    }

    /// The stored conversation, or a new one for a prompt.
    async fn open(&self, id: &str, opening: &Opening) -> Result<Conversation, Trouble> {
        match (self.load(id).await?, &opening.owner) {
            (Some(stored), Some(owner)) if stored.run().owner() != Some(owner) => {
                Err(Trouble::new(Retry::Never, "the conversation does not belong to the job's owner"))
            }
            (Some(stored), _) => Ok(stored),
            (None, _) if opening.prompt.is_none() => {
                Err(Trouble::new(Retry::Never, format!("the store has no conversation {id:?}")))
            }
            (None, Some(owner)) => Ok(self.agent.conversation_with_id(id).with_owner(owner)),
            (None, None) => Ok(self.agent.conversation_with_id(id)),
        }
    }

    async fn load(&self, id: &str) -> Result<Option<Conversation>, AgentError> {
        match self.recent.take(id) {
            Some(earlier) => earlier.reload().await,
            None => self.agent.load(id).await,
        }
    }

    async fn scope(&self, key: Value) -> Result<Scope, Trouble> {
        match tokio::time::timeout(SCOPE_TIMEOUT, (self.build_scope)(key)).await {
            Ok(scope) => scope,
            Err(_) => Err(Trouble::new(Retry::AFewTimes, format!("the scope was not built in {SCOPE_TIMEOUT:?}"))),
        }
    }
}

/// None if the conversation is in that run already, as it is when an earlier try has stored the prompt.
fn unstored_prompt(conversation: &Conversation, run: &str, prompt: Option<Prompt>) -> Result<Option<Prompt>, Trouble> {
    match prompt {
        _ if conversation.run().id() == run => Ok(None),
        Some(prompt) => Ok(Some(prompt)),
        None => Err(gone_on()),
    }
}

fn gone_on() -> Trouble {
    Trouble::new(Retry::Never, "the conversation has gone on with another run")
}

/// The report is made from the turn's events, since secrets are masked in those.
async fn report_on(turn: Turn<'_>, heartbeat: &Heartbeat) -> Result<Report, Trouble> {
    let mut events = turn.one_step().stream();
    let mut report = Report::Ready;
    let mut failure = String::new();
    while let Some(event) = events.next().await {
        match event {
            RunEvent::Call(event) => heartbeat.note(&event),
            RunEvent::Paused { pending, .. } => report = Report::paused(pending),
            RunEvent::Finished { stop, answer, usage, .. } => report = Report::stopped(stop, answer, usage),
            RunEvent::Failed { message, .. } => failure = message,
            _ => {}
        }
    }
    match events.finish().await {
        Ok(_) => Ok(report),
        Err(error) => Err(Trouble::of(&error, &failure)),
    }
}
