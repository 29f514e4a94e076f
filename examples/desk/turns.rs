//! Running a turn for a request, and telling the browser how it goes.

use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};
use toolwright::{AgentError, ClientEvent, ClientEventKind, Conversation};

use crate::clerk::Customer;
use crate::refusal::Refusal;

pub enum Start {
    Prompt(String),
    Resume,
}

/// State is never stored, so each turn gets it anew. Whoever resumes a ticket, its tools act for its owner.
pub fn with_customer(conversation: Conversation) -> Conversation {
    let name = conversation.run().owner().unwrap_or_default().to_owned();
    conversation.with_state(Customer { name })
}

pub async fn stream_turn(conversation: Conversation, start: Start) -> Result<Response, Refusal> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    // On a task of its own, since axum drops the response when the browser goes, and that would cancel the turn.
    let task = tokio::spawn(run_turn(conversation, start, sender));

    let Some(first_event) = receiver.recv().await else {
        return Err(Refusal::Broken);
    };
    // A turn that fails at once, as the loser of a race does, gets a status instead of a stream.
    if let ClientEventKind::Failed { .. } = first_event.kind {
        let Ok(outcome) = task.await else {
            return Err(Refusal::Broken);
        };
        outcome?;
    }
    Ok(server_sent_events(first_event, receiver))
}

async fn run_turn(
    conversation: Conversation,
    start: Start,
    sender: UnboundedSender<ClientEvent>,
) -> Result<(), AgentError> {
    let mut conversation = with_customer(conversation);
    let turn = match start {
        Start::Prompt(message) => conversation.prompt(message),
        Start::Resume => conversation.resume(),
    };
    let mut events = turn.stream().for_client();
    while let Some(event) = events.next().await {
        // Sending fails once the browser has gone. The turn goes on without it.
        _ = sender.send(event);
    }
    events.finish().await?;
    Ok(())
}

fn server_sent_events(first_event: ClientEvent, mut receiver: UnboundedReceiver<ClientEvent>) -> Response {
    // axum wants a `Stream`, which a receiver is not.
    let later_events = stream::poll_fn(move |context| receiver.poll_recv(context));
    let all_events = stream::iter([first_event]).chain(later_events);
    let as_json = all_events.map(|event| Event::default().json_data(event));
    Sse::new(as_json).keep_alive(KeepAlive::default()).into_response()
}
