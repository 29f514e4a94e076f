//! Saved histories. They must replay for good, so never write them again.

use temporalio_client::WorkflowHistory;
use toolwright_temporal::{ErrorKind, replay};

/// A setback, a pause, an edit that is refused, an approval, and the run's final answer.
const APPROVED: &str = include_str!("fixtures/history-v1-approved.json");
/// A job that resumes a paused run, and is cancelled.
const CANCELLED: &str = include_str!("fixtures/history-v1-cancelled.json");
/// Steps until it continues as new.
const CONTINUED: &str = include_str!("fixtures/history-v1-continued.json");

fn parsed(history: &str) -> WorkflowHistory {
    WorkflowHistory::from_json(history.as_bytes()).unwrap()
}

#[tokio::test]
async fn histories_of_version_1_replay() {
    for history in [APPROVED, CANCELLED, CONTINUED] {
        replay(parsed(history)).await.unwrap();
    }
}

#[tokio::test]
async fn a_history_with_another_activity_does_not_replay() {
    let changed = APPROVED.replace("toolwright.decide", "toolwright.other");
    assert_eq!(replay(parsed(&changed)).await.unwrap_err().kind(), ErrorKind::Failed);
}
