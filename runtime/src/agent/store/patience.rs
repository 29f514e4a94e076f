//! How long a turn that is cancelled still waits for its store.

use std::time::Duration;

use super::StoreError;
use crate::call::CancelToken;
use crate::sync::{Raced, race};

/// How long each use of the store may still take. A store that keeps to it gets all of the turn's last writes.
const GRACE: Duration = Duration::from_secs(1);

/// By default it never runs out. Clones run out together.
#[derive(Clone, Default)]
pub(super) struct Patience {
    turn: CancelToken,
    /// Cancelled when the first wait is given up, so that the later ones end at once.
    run_out: CancelToken,
}

impl Patience {
    pub(super) fn until(turn: CancelToken) -> Self {
        Self { turn, run_out: CancelToken::new() }
    }

    pub(super) async fn wait_for<T>(&self, work: impl Future<Output = Result<T, StoreError>>) -> Result<T, StoreError> {
        let grace = async {
            self.turn.cancelled().await;
            tokio::time::sleep(GRACE).await;
            self.run_out.cancel();
        };
        match race(work, race(self.run_out.cancelled(), grace)).await {
            Raced::Finished(outcome) => outcome,
            Raced::Interrupted(_) => {
                Err(StoreError::unavailable(format!("the run was cancelled, and it did not answer in {GRACE:?}")))
            }
        }
    }
}
