//! Who may use a toolbox when: its queue, and the locks that the calls around a call hold.

mod holds;
mod queue;

pub(crate) use holds::{Access, Holds};
pub(crate) use queue::{AccessQueue, Clock, Ticket};
