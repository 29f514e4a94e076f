//! Running a turn for a request, and telling the browser how it goes.

use axum::http::StatusCode;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures_util::{StreamExt, stream};
use tokio::sync::mpsc;
use toolwright::store::{StoreError, StoreErrorKind};
use toolwright::{AgentError, AgentErrorKind, ClientEventKind, Conversation};

use crate::clerk::Customer;

pub enum Start {
    Prompt(String),
    Resume,
}

/// State is never stored, so each turn gets it anew. Whoever resumes a ticket, its tools act for its owner.
pub fn for_its_customer(conversation: Conversation) -> Conversation {
    let customer = Customer(conversation.run().owner().unwrap_or_default().to_owned());
    conversation.with_state(customer)
}

pub async fn stream_turn(conversation: Conversation, start: Start) -> Result<Response, Refusal> {
    let (sender, mut receiver) = mpsc::unbounded_channel();
    // On a task of its own, since axum drops the response when the browser goes, and that would cancel the turn.
    let task = tokio::spawn(async move {
        let mut conversation = for_its_customer(conversation);
        let turn = match start {
            Start::Prompt(message) => conversation.prompt(message),
            Start::Resume => conversation.resume(),
        };
        let mut events = turn.stream().for_client();
        while let Some(event) = events.next().await {
            _ = sender.send(event);
        }
        events.finish().await
    });

    // A turn that fails at once, as the loser of a race does, gets a status instead of a stream.
    let first = receiver.recv().await.ok_or(Refusal::Broken)?;
    if let ClientEventKind::Failed { .. } = first.kind {
        task.await.map_err(|_| Refusal::Broken)??;
    }
    let rest = stream::poll_fn(move |context| receiver.poll_recv(context));
    let events = stream::iter([first]).chain(rest).map(|event| Event::default().json_data(event));
    Ok(Sse::new(events).keep_alive(KeepAlive::default()).into_response())
}

pub enum Refusal {
    NotFound,
    Conflict,
    BadName,
    Unavailable,
    Broken,
}

impl From<AgentError> for Refusal {
    fn from(error: AgentError) -> Self {
        eprintln!("{error}");
        match error.store_error().map(StoreError::kind) {
            Some(StoreErrorKind::Conflict) => Self::Conflict,
            Some(StoreErrorKind::Deleted) => Self::NotFound,
            Some(StoreErrorKind::Rejected) => Self::BadName,
            Some(StoreErrorKind::Unavailable) => Self::Unavailable,
            _ if error.kind() == AgentErrorKind::NotPending => Self::Conflict,
            _ => Self::Broken,
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let answer = match self {
            Self::NotFound => (StatusCode::NOT_FOUND, "There is no such ticket.\n"),
            Self::Conflict => (StatusCode::CONFLICT, "The ticket is busy, or has moved on. Look at it again.\n"),
            Self::BadName => (StatusCode::BAD_REQUEST, "A ticket cannot have that name.\n"),
            Self::Unavailable => (StatusCode::SERVICE_UNAVAILABLE, "Try again in a moment.\n"),
            Self::Broken => (StatusCode::INTERNAL_SERVER_ERROR, "Something went wrong.\n"),
        };
        answer.into_response()
    }
}
