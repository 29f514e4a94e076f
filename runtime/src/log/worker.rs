//! A connection with a thread of its own, so that the log neither waits for tokio's blocking pool nor fills it.

use std::sync::{Arc, Mutex, mpsc};
use std::time::Instant;

use rusqlite::{Connection, Transaction, TransactionBehavior};
use tokio::sync::oneshot;

use super::file::BUSY_TIMEOUT;
use super::{LogErrorKind, LogFault, Result};
use crate::sync::{catch, lock};

type Task = Box<dyn FnOnce() + Send>;

/// The thread ends when this is dropped and its tasks are done.
pub(super) struct Worker {
    connection: Arc<Mutex<Connection>>,
    behaviour: TransactionBehavior,
    tasks: mpsc::Sender<Task>,
}

impl Worker {
    pub(super) fn start(connection: Connection, behaviour: TransactionBehavior) -> Result<Self> {
        let (tasks, queue) = mpsc::channel::<Task>();
        let thread = std::thread::Builder::new().name("toolwright-log".into());
        let serve = move || {
            for task in queue {
                // The caller of a task that panics gets an error, and the others go on.
                _ = catch(task);
            }
        };
        thread.spawn(serve).map_err(|error| LogFault::new(LogErrorKind::Io, error))?;
        Ok(Self { connection: Arc::new(Mutex::new(connection)), behaviour, tasks })
    }

    /// Blocks the calling thread.
    pub(super) fn transact_here<T>(&self, work: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        transact(&self.connection, self.behaviour, Instant::now(), work)
    }

    /// The work is done even if this is dropped.
    pub(super) async fn transact<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (connection, behaviour, asked) = (self.connection.clone(), self.behaviour, Instant::now());
        let (answer, answered) = oneshot::channel();
        _ = self.tasks.send(Box::new(move || {
            let outcome = transact(&connection, behaviour, asked, work);
            // First, so that the file is closed by the time that the caller has dropped its log.
            drop(connection);
            _ = answer.send(outcome);
        }));
        answered.await.unwrap_or_else(|_| Err(LogFault::new(LogErrorKind::Io, "the log's thread has failed")))
    }
}

/// The wait for a locked file counts from when the work was `asked` for, so that waits in a queue do not add up.
fn transact<T>(
    connection: &Mutex<Connection>,
    behaviour: TransactionBehavior,
    asked: Instant,
    work: impl FnOnce(&Transaction<'_>) -> Result<T>,
) -> Result<T> {
    let mut connection = lock(connection);
    connection.busy_timeout(BUSY_TIMEOUT.saturating_sub(asked.elapsed()))?;
    let transaction = connection.transaction_with_behavior(behaviour)?;
    let value = work(&transaction)?;
    transaction.commit()?;
    Ok(value)
}
