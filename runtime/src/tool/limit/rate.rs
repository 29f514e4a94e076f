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
            let ahead = log.started.len() + log.holding + log.waiting;
            log.waiting += 1;
            let periods = u32::try_from(ahead / self.turns).unwrap_or(u32::MAX);
            let gone = log.started.get(ahead % self.turns).map_or(Duration::ZERO, Instant::elapsed);
            self.period.saturating_mul(periods).saturating_sub(gone)
        });
        Reservation { starts: self, stage: Stage::Waiting, delay }
    }

    async fn take_turn(&self) {
        let _first = self.queue.lock().await;
        loop {
            let (is_taken, oldest, holding) =
                self.log.update(|log| (self.try_take_turn(log), log.started.front().copied(), log.holding));
            if is_taken {
                return;
            }
            let oldest_expires = oldest.map(|oldest| sleep(self.period.saturating_sub(oldest.elapsed())));
            let a_holder_goes = self.log.until(|log| (log.holding < holding).then_some(()));
            race(if_any(oldest_expires), a_holder_goes).await;
        }
    }

    fn try_take_turn(&self, log: &mut Log) -> bool {
        self.forget_past(log);
        let is_free = log.started.len() + log.holding < self.turns;
        if is_free {
            log.waiting -= 1;
            log.holding += 1;
        }
        is_free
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
