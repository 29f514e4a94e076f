//! Telling the failures that are worth another try from the rest.

use std::error::Error;
use std::time::Duration;

use deadpool_postgres::PoolError;
use tokio_postgres::error::SqlState;

use crate::agent::store::StoreError;

pub(super) enum Fault {
    /// The server is away, restarting, failing over or full.
    Passing(StoreError),
    Lasting(StoreError),
}

const PASSING: [SqlState; 10] = [
    SqlState::ADMIN_SHUTDOWN,
    SqlState::CRASH_SHUTDOWN,
    SqlState::CANNOT_CONNECT_NOW,
    SqlState::IDLE_SESSION_TIMEOUT,
    SqlState::CONNECTION_FAILURE,
    SqlState::PROTOCOL_VIOLATION, // PgBouncer's code for a server that it has lost
    SqlState::TOO_MANY_CONNECTIONS,
    SqlState::READ_ONLY_SQL_TRANSACTION,
    SqlState::T_R_SERIALIZATION_FAILURE,
    SqlState::T_R_DEADLOCK_DETECTED,
];

/// The classes "data exception" and "program limit exceeded".
const BAD_INPUT: [&str; 2] = ["22", "54"];

impl Fault {
    pub(super) fn timed_out(timeout: Duration) -> Self {
        Self::Passing(StoreError::unavailable(format!("Postgres did not answer in {timeout:?}")))
    }
}

impl From<tokio_postgres::Error> for Fault {
    fn from(error: tokio_postgres::Error) -> Self {
        let Some(answer) = error.as_db_error() else {
            return Self::Passing(StoreError::unavailable(format!("Postgres: {}", with_causes(&error))));
        };
        // Not its detail, which can quote a row.
        let message = format!("Postgres: {}", answer.message());
        if BAD_INPUT.iter().any(|class| answer.code().code().starts_with(class)) {
            return Self::Lasting(StoreError::rejected(message));
        }
        let error = StoreError::unavailable(message);
        if PASSING.contains(answer.code()) { Self::Passing(error) } else { Self::Lasting(error) }
    }
}

impl From<PoolError> for Fault {
    fn from(error: PoolError) -> Self {
        match error {
            PoolError::Backend(error) => error.into(),
            other => Self::Lasting(StoreError::unavailable(other.to_string())),
        }
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Lasting(error)
    }
}

/// The driver's own message names only the kind of failure.
pub(super) fn with_causes(error: &tokio_postgres::Error) -> String {
    match error.source() {
        Some(cause) => format!("{error}: {cause}"),
        None => error.to_string(),
    }
}
