//! Calls that a tool makes. They are ordinary calls, under the gates of every executor around them.
//!
//! Each is written into the `Journal` of the outermost call. When one has to wait, the calls around it are suspended,
//! and later replayed against that journal.
//!
//! Every running call has a `Nest`. All the nests inside one outermost call write to one `SharedJournal`. A nest that
//! was resumed also has a `Replay`: the calls that its tool must make again.

mod account;
mod allowance;
mod calls;
mod checkpoint;
mod context;
mod joined;
mod journal;
mod limits;
mod nest;
mod plan;
mod replay;
mod shared;

pub(crate) use allowance::{Allowance, Budget};
pub(crate) use journal::{Journal, NestedCall, Record, RecordKind, Suspension, looks_nested};
pub use limits::NestingLimits;
pub(crate) use nest::Nest;
pub use shared::NestedRecords;
pub(super) use shared::{NestedHook, Place};
