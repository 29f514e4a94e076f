//! Finishing the turns of replicas that have died.

use std::time::Duration;

use toolwright::store::{Filter, RunState};
use toolwright::{Agent, AgentError};

use crate::turns::with_customer;

/// Every replica does this. Where two pick the same ticket, one gets a conflict.
pub async fn keep_resuming(agent: Agent) {
    loop {
        if let Err(error) = resume_interrupted_tickets(&agent).await {
            eprintln!("{error}");
        }
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}

async fn resume_interrupted_tickets(agent: &Agent) -> Result<(), AgentError> {
    let interrupted = Filter::new().state(RunState::Interrupted);
    for listing in agent.list(interrupted).await? {
        let ticket = &listing.conversation;
        // One ticket's failure must not hold up the others.
        if let Err(error) = resume(agent, ticket).await {
            eprintln!("{ticket:?} was not resumed: {error}");
        }
    }
    Ok(())
}

async fn resume(agent: &Agent, ticket: &str) -> Result<(), AgentError> {
    let Some(conversation) = agent.load(ticket).await? else {
        // It was deleted after it was listed.
        return Ok(());
    };
    let mut conversation = with_customer(conversation);
    // A call that was in flight starts again only if that is safe. A refund is not, so its outcome stays unknown.
    conversation.repeat_safe_calls().await?;
    conversation.resume().await?;
    Ok(())
}
