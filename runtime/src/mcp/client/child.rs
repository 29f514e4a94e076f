//! A server that runs as a child process.

use std::io;
use std::process::Stdio;

use tokio::process::{ChildStdin, ChildStdout, Command};

/// Killed when it is dropped, together with whatever it started, since servers often run behind `npx` or a shell.
pub(super) struct Child(tokio::process::Child);

impl Child {
    pub(super) fn spawn(command: &mut Command) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        // In a group of its own, it also outlives a Ctrl-C that was meant for one turn.
        #[cfg(unix)]
        command.process_group(0);
        let mut child = Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn()?);
        let (Some(stdout), Some(stdin)) = (child.0.stdout.take(), child.0.stdin.take()) else {
            return Err(io::Error::other("it has no pipes"));
        };
        Ok((child, (stdout, stdin)))
    }
}

#[cfg(unix)]
impl Drop for Child {
    fn drop(&mut self) {
        use rustix::process::{Pid, Signal, kill_process_group};
        // The child has not been waited for, so its id cannot have gone to another process.
        if let Some(group) = self.0.id().and_then(|id| Pid::from_raw(id.try_into().ok()?)) {
            _ = kill_process_group(group, Signal::KILL);
        }
    }
}
