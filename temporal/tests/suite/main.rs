//! Every test of the crate. Those that need a Temporal server run only in `scripts/check-fleet`.

mod cancelling;
mod decisions;
mod failures;
mod histories;
mod payloads;
mod runs;
mod support;

// The payloads' types are private, so their files are compiled here a second time, for `payloads`.
#[allow(dead_code)]
#[path = "../../src/decision.rs"]
mod decision;
#[allow(dead_code)]
#[path = "../../src/job.rs"]
mod job;
#[allow(dead_code)]
#[path = "../../src/report.rs"]
mod report;
