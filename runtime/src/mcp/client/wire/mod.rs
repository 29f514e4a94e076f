//! Messages to and from a server.
//!
//! This is not rmcp's client, which reads a message into its own types or not at all. That loses what a server says
//! of tasks, and does not tell whether a request that failed was ever sent.

mod body;
mod child;
mod failure;
mod inbox;
mod link;
mod mirror;
mod one_stream;
mod process;
mod remote;
mod streamable;

pub(super) use failure::{Failure, UNSUPPORTED_VERSION};
pub(super) use link::{Link, client_info};
pub(super) use mirror::Mirror;
pub(super) use remote::{Remote, Token};
