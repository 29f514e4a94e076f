//! The order in which readers and writers get a toolbox. It guards no data, so a call can wait here without a thread.
//!
//! Writers go one at a time, in order of arrival, and all readers that wait go in between two of them. A writer lets
//! new readers pass for as long as one that was there before it stays, since it could not go in anyway. Then it closes
//! the door. If those that passed keep it waiting long, it lets readers pass again, but each time with twice the patience.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, OwnedMutexGuard, oneshot};

use crate::sync::{Watched, alongside};

const FIRST_PATIENCE: Duration = Duration::from_secs(1);

/// Clones are the same queue.
#[derive(Clone, Default)]
pub(crate) struct AccessQueue {
    room: Arc<Watched<Room>>,
    /// Held by the one writer that is at the door or inside.
    writers: Arc<Mutex<()>>,
}

#[derive(Default)]
struct Room {
    /// Readers are numbered in order of arrival.
    next_number: u64,
    inside: BTreeSet<u64>,
    waiting: BTreeMap<u64, oneshot::Sender<()>>,
    writer: Option<Writer>,
}

/// It is inside once no reader is.
struct Writer {
    /// New readers pass while one with a lower number is inside.
    yields_below: u64,
}

/// Whether a waiting writer can set a timer. An executor has one; other callers may have no runtime at all.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Clock {
    Tokio,
    None,
}

/// A place in the queue, and then inside. Dropping it gives up either.
pub(crate) struct Ticket {
    room: Arc<Watched<Room>>,
    role: Role,
}

enum Role {
    Reader(u64),
    Writer { _turn: OwnedMutexGuard<()> },
}

impl AccessQueue {
    pub(crate) async fn read(&self) -> Ticket {
        let (admit, admitted) = oneshot::channel();
        let number = self.room.update(|room| {
            let number = room.take_number();
            room.waiting.insert(number, admit);
            room.admit_readers();
            number
        });
        let ticket = Ticket { room: self.room.clone(), role: Role::Reader(number) };
        _ = admitted.await;
        ticket
    }

    /// For a call that a reader inside waits for, and which therefore must not wait for a writer.
    pub(super) fn read_at_once(&self) -> Ticket {
        let number = self.room.update(|room| {
            let number = room.take_number();
            room.inside.insert(number);
            number
        });
        Ticket { room: self.room.clone(), role: Role::Reader(number) }
    }

    pub(crate) async fn write(&self, clock: Clock) -> Ticket {
        let role = Role::Writer { _turn: self.writers.clone().lock_owned().await };
        let ticket = Ticket { room: self.room.clone(), role };
        self.room.update(Room::yield_to_readers);
        let is_empty = self.room.until_true(|room| room.inside.is_empty());
        match clock {
            Clock::Tokio => alongside(is_empty, self.reopen_now_and_then()).await,
            Clock::None => is_empty.await,
        }
        ticket
    }

    async fn reopen_now_and_then(&self) {
        let mut patience = FIRST_PATIENCE;
        loop {
            self.room.until_true(|room| !room.is_open()).await;
            tokio::time::sleep(patience).await;
            self.room.update(Room::yield_to_readers);
            patience = patience.saturating_mul(2);
        }
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.room, &other.room)
    }
}

impl Room {
    fn take_number(&mut self) -> u64 {
        self.next_number += 1;
        self.next_number - 1
    }

    fn is_open(&self) -> bool {
        match &self.writer {
            None => true,
            Some(writer) => self.inside.first().is_some_and(|oldest| *oldest < writer.yields_below),
        }
    }

    /// Makes the writer at the door yield to those who are inside now.
    fn yield_to_readers(&mut self) {
        let yields_below = self.inside.last().map_or(0, |newest| newest + 1);
        self.writer = Some(Writer { yields_below });
        self.admit_readers();
    }

    fn admit_readers(&mut self) {
        if !self.is_open() {
            return;
        }
        for (number, admit) in std::mem::take(&mut self.waiting) {
            self.inside.insert(number);
            _ = admit.send(());
        }
    }
}

impl Drop for Ticket {
    fn drop(&mut self) {
        self.room.update(|room| match self.role {
            Role::Reader(number) => {
                room.waiting.remove(&number);
                room.inside.remove(&number);
            }
            Role::Writer { .. } => {
                room.writer = None;
                room.admit_readers();
            }
        });
    }
}
