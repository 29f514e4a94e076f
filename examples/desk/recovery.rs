//! Finishing the turns of replicas that have died.

use std::time::Duration;

use toolwright::store::{Filter, RunState};
use toolwright::{Agent, AgentError};

use crate::turns::for_its_customer;

/// Every replica does this. Where two pick the same ticket, one gets a conflict.
pub async fn keep_resuming(agent: Agent) {
    loop {
        match agent.list(Filter::new().state(RunState::Interrupted)).await {
            Ok(interrupted) => {
                for listing in interrupted {
                    if let Err(error) = resume(&agent, &listing.conversation).await {
                        eprintln!("{:?} was not resumed: {error}", listing.conversation);
                    }
                }
            }
            Err(error) => eprintln!("{error}"),
        }
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}

async fn resume(agent: &Agent, ticket: &str) -> Result<(), AgentError> {
    let Some(conversation) = agent.load(ticket).await? else { return Ok(()) };
    let mut conversation = for_its_customer(conversation);
    conversation.repeat_safe_calls().await?;
    conversation.resume().await?;
    Ok(())
}
