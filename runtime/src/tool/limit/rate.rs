//! Keeping to a rate. It has so many turns, and each is free again one period after its call has really started.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::sync::{Watched, if_any, race};

pub(super) struct Starts {
    turns: usize,
    period: Duration,
    /// Held by the first of those who wait.
    queue: tokio::sync::Mutex<()>,
    log: Watched<Log>,
}

#[derive(Default)]
struct Log {
    /// The starts of the last period, in order.
    started: VecDeque<Instant>,
    /// The calls that have a turn, and wait for something else.
    holding: usize,
    waiting: usize,
}

/// No turn is free. One may be when the oldest start is a period old, or when fewer calls hold one.
struct AllTaken {
    oldest_start: Option<Instant>,
    holding: usize,
}

/// One call's claim to a turn, which it gives back if it is dropped without having [started](Self::start).
pub(super) struct Reservation {
    starts: Arc<Starts>,
    stage: Stage,
    /// How long it will wait, if the calls before it start as soon as they may.
    pub(super) delay: Duration,
}

enum Stage {
    Waiting,
    Holding,
    Started,
}

impl Starts {
    pub(super) fn new(turns: usize, period: Duration) -> Self {
        Self { turns, period, queue: tokio::sync::Mutex::default(), log: Watched::default() }
    }

    pub(super) fn are_all_past(&self) -> bool {
        self.log.read(|log| log.started.back().is_none_or(|last| last.elapsed() >= self.period))
    }

    pub(super) fn reserve(self: Arc<Self>) -> Reservation {
        let delay = self.log.update(|log| {
            self.forget_past(log);
            let delay = self.delay_of_next(log);
            log.waiting += 1;
            delay
        });
        Reservation { starts: self, stage: Stage::Waiting, delay }
    }

    /// Calls take the turns in rotation, so the next one waits a period for each call before it on its own turn.
    fn delay_of_next(&self, log: &Log) -> Duration {
        let calls_ahead = log.started.len() + log.holding + log.waiting;
        let own_turn = calls_ahead % self.turns;
        let ahead_on_own_turn = u32::try_from(calls_ahead / self.turns).unwrap_or(u32::MAX);
        let already_passed = match log.started.get(own_turn) {
            Some(start) => start.elapsed(),
            None => Duration::ZERO,
        };
        self.period.saturating_mul(ahead_on_own_turn).saturating_sub(already_passed)
    }

    async fn take_turn(&self) {
        let _first = self.queue.lock().await;
        while let Err(AllTaken { oldest_start, holding }) = self.log.update(|log| self.try_take_turn(log)) {
            let oldest_expires = oldest_start.map(|start| sleep(self.period.saturating_sub(start.elapsed())));
            let a_holder_goes = self.log.until_true(|log| log.holding < holding);
            race(if_any(oldest_expires), a_holder_goes).await;
        }
    }

    fn try_take_turn(&self, log: &mut Log) -> Result<(), AllTaken> {
        self.forget_past(log);
        if log.started.len() + log.holding >= self.turns {
            return Err(AllTaken { oldest_start: log.started.front().copied(), holding: log.holding });
        }
        log.waiting -= 1;
        log.holding += 1;
        Ok(())
    }

    fn forget_past(&self, log: &mut Log) {
        while log.started.front().is_some_and(|first| first.elapsed() >= self.period) {
            log.started.pop_front();
        }
    }
}

impl Reservation {
    pub(super) async fn wait(&mut self) {
        self.starts.take_turn().await;
        self.stage = Stage::Holding;
    }

    pub(super) fn start(mut self) {
        self.stage = Stage::Started;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.starts.log.update(|log| match self.stage {
            Stage::Waiting => log.waiting -= 1,
            Stage::Holding => log.holding -= 1,
            Stage::Started => {
                log.holding -= 1;
                log.started.push_back(Instant::now());
            }
        });
    }
}
