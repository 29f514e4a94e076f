//! Stopping a run for good, whatever calls are open.

use super::{CallState, Phase, Run, Stop};

impl Run {
    /// Stops the run for good. Each open call is answered truthfully, so the history stays valid.
    ///
    /// If it paused under `after_call` hooks or secrets, an [answer](Self::answer_call) that has not passed them yet is
    /// withheld.
    pub fn abandon(&mut self) {
        self.halt(Stop::Cancelled);
    }

    /// Like [`abandon`](Self::abandon), for a copy whose store has answered with a conflict.
    ///
    /// The other process may have run the open calls, whatever this copy decided, so their outcome is unknown.
    pub fn concede(&mut self) {
        if let Phase::Calls(step) = &mut self.phase {
            for state in step.states.iter_mut().filter(|state| !matches!(state, CallState::Done(_))) {
                *state = CallState::Started;
            }
        }
        self.abandon();
    }

    /// Like [`abandon`](Self::abandon), with [`Stop::Condition`] as the reason: for a stop condition of your own.
    pub fn stop_on_condition(&mut self) {
        self.halt(Stop::Condition);
    }

    pub(super) fn halt(&mut self, stop: Stop) {
        self.close_open_step(&stop.to_string());
        if !matches!(self.phase, Phase::Stopped(_)) {
            self.phase = Phase::Stopped(stop);
            self.deliver_inbox();
        }
    }
}
