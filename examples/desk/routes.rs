//! The routes. Each loads its ticket from the store, so any replica can take any request.

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::{Deserialize, Serialize};
use toolwright::model::Message;
use toolwright::store::{Filter, Listing, RunState};
use toolwright::{Agent, Conversation};

use crate::turns::{Refusal, Start, stream_turn};
use crate::users::{Staff, User};

pub fn router(agent: Agent) -> Router {
    Router::new()
        .route("/tickets", get(list))
        .route("/tickets/{ticket}", get(read).post(write).delete(delete))
        .route("/approvals", get(list_waiting))
        .route("/approvals/{ticket}/{call}/{verdict}", post(decide))
        .with_state(agent)
}

async fn list(State(agent): State<Agent>, user: User) -> Result<Json<Vec<Listing>>, Refusal> {
    Ok(Json(agent.list(Filter::new().owner(user.name)).await?))
}

async fn write(
    State(agent): State<Agent>,
    user: User,
    Path(ticket): Path<String>,
    message: String,
) -> Result<Response, Refusal> {
    let conversation = match agent.load(&ticket).await? {
        Some(conversation) => owned_by(conversation, &user)?,
        None => agent.conversation_with_id(ticket).with_owner(user.name),
    };
    stream_turn(conversation, Start::Prompt(message)).await
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Line {
    Customer(String),
    Desk(String),
}

/// What a browser that was disconnected has missed.
async fn read(State(agent): State<Agent>, user: User, Path(ticket): Path<String>) -> Result<Json<Vec<Line>>, Refusal> {
    let conversation = owned_by(load(&agent, &ticket).await?, &user)?;
    let mut lines = Vec::new();
    for message in conversation.history() {
        match message {
            Message::User(prompt) => lines.push(Line::Customer(prompt.text().to_owned())),
            Message::Assistant(reply) => lines.push(Line::Desk(reply.text().to_owned())),
            _ => {}
        }
    }
    Ok(Json(lines))
}

async fn delete(State(agent): State<Agent>, user: User, Path(ticket): Path<String>) -> Result<StatusCode, Refusal> {
    owned_by(load(&agent, &ticket).await?, &user)?;
    agent.delete(&ticket).await?;
    Ok(StatusCode::NO_CONTENT)
}

async fn list_waiting(State(agent): State<Agent>, _: Staff) -> Result<Json<Vec<Listing>>, Refusal> {
    Ok(Json(agent.list(Filter::new().state(RunState::Paused)).await?))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Approve,
    Deny,
}

async fn decide(
    State(agent): State<Agent>,
    _: Staff,
    Path((ticket, call, verdict)): Path<(String, String, Verdict)>,
) -> Result<Response, Refusal> {
    let mut conversation = load(&agent, &ticket).await?;
    match verdict {
        Verdict::Approve => conversation.run_mut().approve(&call)?,
        Verdict::Deny => conversation.run_mut().deny(&call, "the staff said no")?,
    }
    stream_turn(conversation, Start::Resume).await
}

async fn load(agent: &Agent, ticket: &str) -> Result<Conversation, Refusal> {
    agent.load(ticket).await?.ok_or(Refusal::NotFound)
}

fn owned_by(conversation: Conversation, user: &User) -> Result<Conversation, Refusal> {
    if conversation.run().owner() == Some(user.name) { Ok(conversation) } else { Err(Refusal::NotFound) }
}
