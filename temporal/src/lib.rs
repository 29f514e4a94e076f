//! Runs a [toolwright] agent as a Temporal workflow, on any number of workers.
//!
//! Each step is an activity, which loads the conversation from the agent's store and records what it does there. So
//! payloads stay small, and a call that one worker has started is never started by another.
//!
//! ```no_run
//! use toolwright::Agent;
//! use toolwright_temporal::{Error, Job, Queue};
//!
//! // On each worker. The agent needs a store that they all share.
//! async fn work(agent: Agent) -> Result<(), Error> {
//!     let queue = Queue::connect("http://localhost:7233", "support").await?;
//!     queue.worker(agent).run().await
//! }
//!
//! // Anywhere else.
//! async fn refund(queue: &Queue) -> Result<(), Error> {
//!     let run = queue.start(Job::prompt("ticket-7", "Refund order 7.")).await?;
//!     for call in run.wait_for_pending().await? {
//!         run.approve(&call.id).await?;
//!     }
//!     println!("{:?}", run.outcome().await?.answer);
//!     Ok(())
//! }
//! ```

mod activities;
mod decision;
mod error;
mod handle;
mod heartbeat;
mod job;
mod queue;
mod recent;
mod report;
mod runner;
mod trouble;
mod worker;
mod workflow;

pub use error::{Error, ErrorKind};
pub use handle::RunHandle;
pub use job::Job;
pub use queue::Queue;
pub use report::{Outcome, Pending};
pub use worker::{AgentWorker, replay};
/// The versions of Temporal's crates that this one uses.
#[doc(no_inline)]
pub use {temporalio_client, temporalio_sdk};

#[cfg(doctest)]
#[doc = include_str!("../../docs/temporal.md")]
mod manual {}
