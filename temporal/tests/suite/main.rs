//! Every test of the crate. Those that need a Temporal server run only in `scripts/check-fleet`.

mod cancelling;
mod decisions;
mod failures;
mod histories;
mod runs;
mod support;
