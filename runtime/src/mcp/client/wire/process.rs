//! A server's process, which is asked to stop before it is killed.

use std::io;
#[cfg(unix)]
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use tokio::process::{Child, Command};
use tokio::runtime::Handle;

/// How long it gets after its input has closed, and again after the signal to terminate.
const GRACE: Duration = Duration::from_secs(2);

/// Stopped when it is dropped, together with whatever it started, since servers often run behind `npx` or a shell.
pub(super) struct Process(Option<Group>);

/// Its `Drop` blocks until all of it has ended.
struct Group {
    leader: Child,
    #[cfg(unix)]
    id: Option<rustix::process::Pid>,
    _outputs: Outputs,
}

/// Keeps a child's output pipes open, so that a last line of its log does not kill it while it tidies up.
pub(super) struct Outputs {
    #[cfg(unix)]
    _pipes: Vec<OwnedFd>,
}

impl Outputs {
    #[cfg(unix)]
    pub(super) fn of(child: &Child) -> io::Result<Self> {
        let pipes = [child.stdout.as_ref().map(AsFd::as_fd), child.stderr.as_ref().map(AsFd::as_fd)];
        let copies = pipes.iter().flatten().map(BorrowedFd::try_clone_to_owned);
        Ok(Self { _pipes: copies.collect::<io::Result<_>>()? })
    }

    #[cfg(not(unix))]
    pub(super) fn of(_: &Child) -> io::Result<Self> {
        Ok(Self {})
    }
}

impl Process {
    /// Takes a child that was spawned after [`Process::prepare`].
    pub(super) fn new(leader: Child, outputs: Outputs) -> Self {
        #[cfg(unix)]
        let id = leader.id().and_then(|id| rustix::process::Pid::from_raw(id.try_into().ok()?));
        Self(Some(Group {
            leader,
            #[cfg(unix)]
            id,
            _outputs: outputs,
        }))
    }

    pub(super) fn prepare(command: &mut Command) {
        // In a group of its own, it also outlives a Ctrl-C that was meant for one turn.
        #[cfg(unix)]
        command.process_group(0);
        command.kill_on_drop(true);
    }

    pub(super) async fn exited(&mut self) -> io::Result<ExitStatus> {
        match &mut self.0 {
            Some(group) => group.leader.wait().await,
            None => std::future::pending().await,
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let group = self.0.take();
        match Handle::try_current() {
            // A runtime that is shutting down drops the closure at once, so the program waits rather than leave it.
            Ok(runtime) => _ = runtime.spawn_blocking(move || drop(group)),
            Err(_) => drop(group),
        }
    }
}

impl Group {
    fn ends_within_grace(&mut self, has_ended: fn(&mut Self) -> bool) -> bool {
        let started = Instant::now();
        while !has_ended(self) {
            if started.elapsed() > GRACE {
                return false;
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        true
    }

    fn leader_has_ended(&mut self) -> bool {
        !matches!(self.leader.try_wait(), Ok(None))
    }

    #[cfg(unix)]
    fn all_have_ended(&mut self) -> bool {
        self.leader_has_ended() && self.id.is_none_or(|id| rustix::process::test_kill_process_group(id).is_err())
    }

    #[cfg(unix)]
    fn signal(&mut self, signal: rustix::process::Signal) {
        // While any member lives, the group's id cannot go to another process.
        if !self.all_have_ended()
            && let Some(id) = self.id
        {
            _ = rustix::process::kill_process_group(id, signal);
        }
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        // The end of its input, which has closed by now, is how MCP asks a server to stop.
        self.ends_within_grace(Self::leader_has_ended);
        #[cfg(unix)]
        {
            self.signal(rustix::process::Signal::TERM);
            if !self.ends_within_grace(Self::all_have_ended) {
                self.signal(rustix::process::Signal::KILL);
            }
        }
    }
}
