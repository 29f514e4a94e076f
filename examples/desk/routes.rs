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

use crate::refusal::Refusal;
use crate::turns::{Start, stream_turn};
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
    let tickets = agent.list(Filter::new().owner(user.name)).await?;
    Ok(Json(tickets))
}

async fn write(
    State(agent): State<Agent>,
    user: User,
    Path(ticket): Path<String>,
    message: String,
) -> Result<Response, Refusal> {
    let conversation = match agent.load(&ticket).await? {
        Some(conversation) => conversation,
        None => agent.conversation_with_id(ticket).with_owner(user.name),
    };
    check_owner(&conversation, &user)?;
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
    let conversation = load(&agent, &ticket).await?;
    check_owner(&conversation, &user)?;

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
    let conversation = load(&agent, &ticket).await?;
    check_owner(&conversation, &user)?;
    agent.delete(&ticket).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Taking a `Staff` is what keeps customers out, here and in `decide`.
async fn list_waiting(State(agent): State<Agent>, _: Staff) -> Result<Json<Vec<Listing>>, Refusal> {
    let tickets = agent.list(Filter::new().state(RunState::Paused)).await?;
    Ok(Json(tickets))
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Verdict {
    Approve,
    Deny,
}

#[derive(Deserialize)]
struct DecisionPath {
    ticket: String,
    call: String,
    verdict: Verdict,
}

async fn decide(State(agent): State<Agent>, _: Staff, Path(path): Path<DecisionPath>) -> Result<Response, Refusal> {
    let mut conversation = load(&agent, &path.ticket).await?;
    match path.verdict {
        Verdict::Approve => conversation.run_mut().approve(&path.call)?,
        Verdict::Deny => conversation.run_mut().deny(&path.call, "the staff said no")?,
    }
    stream_turn(conversation, Start::Resume).await
}

async fn load(agent: &Agent, ticket: &str) -> Result<Conversation, Refusal> {
    agent.load(ticket).await?.ok_or(Refusal::NotFound)
}

/// Another customer's ticket gets the same answer as one that does not exist.
fn check_owner(conversation: &Conversation, user: &User) -> Result<(), Refusal> {
    if conversation.run().owner() != Some(user.name) {
        return Err(Refusal::NotFound);
    }
    Ok(())
}
