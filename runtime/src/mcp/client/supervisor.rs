//! The task that connects to a server, and connects again when it dies.

use std::sync::Arc;

use tokio::time::{Instant, sleep, sleep_until};

use super::back_off::{BackOff, LONGEST_BACK_OFF};
use super::follower::{Follower, WeakDestination};
use super::handshake::{Greeted, Greeter};
use super::options::ClientOptions;
use super::reporter::Reporter;
use super::status::{Phase, Session, Status, Usefulness};
use super::wire::Failure;
use crate::call::ToolError;
use crate::sync::{Raced, Watched, race};

pub(super) struct Supervisor {
    options: Arc<ClientOptions>,
    status: Arc<Watched<Status>>,
    destination: WeakDestination,
    greeter: Greeter,
    reporter: Reporter,
}

/// How an attempt ended, which decides when the next is made.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    NeverOpened,
    /// It answered calls, or lasted long. The back-off starts over.
    AfterGoodService,
    OnItsFirstCalls,
    /// Sessions expire on a healthy server too, so a call need not wait for the back-off.
    WhileUnused,
}

/// An attempt that is over. Each ends in an error, if only that of losing its session.
struct Attempt {
    ending: Ending,
    error: ToolError,
}

impl Supervisor {
    pub(super) fn new(options: Arc<ClientOptions>, status: Arc<Watched<Status>>, destination: WeakDestination) -> Self {
        let greeter = Greeter::new(options.clone());
        let reporter = Reporter::new(options.clone());
        Self { options, status, destination, greeter, reporter }
    }

    pub(super) async fn run(mut self) {
        let mut has_connected = false;
        let mut setbacks = BackOff::default();
        let mut unused_sessions = BackOff::default();
        loop {
            let attempt = self.attempt().await;
            let ending = attempt.ending;
            has_connected |= ending != Ending::NeverOpened;
            // A server that is needed and never came up fails its `prepare`, and is tried again by the next.
            if !has_connected && !self.options.is_optional {
                self.enter_after(Phase::Parked, attempt);
                self.until_wanted().await;
                continue;
            }
            self.reporter.server_has_failed(&attempt.error);
            if ending == Ending::AfterGoodService {
                setbacks = BackOff::default();
                unused_sessions = BackOff::default();
            }
            if ending == Ending::WhileUnused {
                self.enter_after(Phase::Parked, attempt);
                race(sleep(unused_sessions.next_wait()), self.until_wanted()).await;
            } else {
                let next_attempt = Instant::now() + setbacks.next_wait();
                self.enter_after(Phase::BackingOff(next_attempt), attempt);
                sleep_until(next_attempt).await;
            }
            self.enter(Phase::Connecting);
        }
    }

    /// Connects, lets calls use the session, and follows its list until it ends.
    async fn attempt(&mut self) -> Attempt {
        let never_opened = |error| Attempt { ending: Ending::NeverOpened, error };
        let Greeted { link, capabilities, started } = match self.greeter.greet().await {
            Ok(greeted) => greeted,
            Err(error) => return never_opened(error),
        };
        let session = Arc::new(Session::new(link, capabilities));
        let mut follower = Follower::new(&self.options, &self.destination, &self.reporter, &session);
        let time_left = self.options.connect_timeout.saturating_sub(started.elapsed());
        if let Err(error) = follower.refresh(time_left).await {
            return never_opened(error);
        }
        if let Some(reason) = session.link.inbox.why_closed() {
            return never_opened(self.options.error(Failure::Lost(reason)));
        }

        let opened = Instant::now();
        self.reporter.server_is_up();
        self.enter(Phase::Open(session.clone()));
        let Raced::Finished(reason) = race(session.link.inbox.closed(), follower.follow()).await;

        let ending = match session.usefulness() {
            _ if opened.elapsed() > LONGEST_BACK_OFF => Ending::AfterGoodService,
            Usefulness::AnsweredACall => Ending::AfterGoodService,
            Usefulness::WasCalled => Ending::OnItsFirstCalls,
            Usefulness::Unused => Ending::WhileUnused,
        };
        Attempt { ending, error: self.options.error(Failure::Lost(reason)) }
    }

    async fn until_wanted(&self) {
        self.status.until_true(|status| matches!(status.phase, Phase::Connecting)).await;
    }

    /// Enters `phase`, and tells the calls that wait how the attempt went.
    fn enter_after(&self, phase: Phase, attempt: Attempt) {
        // Named, so that a session is dropped after the lock is released.
        let _earlier = self.status.update(|status| {
            if attempt.ending == Ending::NeverOpened {
                status.failed_attempts += 1;
            }
            status.last_error = Some(attempt.error);
            std::mem::replace(&mut status.phase, phase)
        });
    }

    fn enter(&self, phase: Phase) {
        let _earlier = self.status.update(|status| std::mem::replace(&mut status.phase, phase));
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.enter(Phase::Unsupervised);
    }
}
