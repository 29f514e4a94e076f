//! Why a request failed, and what the browser is told.

use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use toolwright::store::StoreErrorKind;
use toolwright::{AgentError, AgentErrorKind};

pub enum Refusal {
    NotFound,
    Conflict,
    BadName,
    Unavailable,
    Broken,
}

impl From<AgentError> for Refusal {
    fn from(error: AgentError) -> Self {
        // The details are for the operator, and not for the browser.
        eprintln!("{error}");

        // Someone else has decided on the call already.
        if error.kind() == AgentErrorKind::NotPending {
            return Self::Conflict;
        }
        let Some(store_error) = error.store_error() else {
            return Self::Broken;
        };
        match store_error.kind() {
            StoreErrorKind::Conflict => Self::Conflict,
            StoreErrorKind::Deleted => Self::NotFound,
            StoreErrorKind::Rejected => Self::BadName,
            StoreErrorKind::Unavailable => Self::Unavailable,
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
