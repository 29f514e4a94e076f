//! `lock` and `lock --check`.

use std::io::ErrorKind;
use std::path::Path;

use super::args::LockArgs;
use super::console::{out, out_line};
use super::servers::IfUnreachable;
use super::{Cli, CommandResult, EarlyExit};
use crate::lock::{LockError, LockFile};

pub(super) async fn run(cli: &Cli, args: &LockArgs) -> CommandResult {
    // Without a server, its tools would be recorded as gone.
    let all = cli.all_tools(&args.select, IfUnreachable::Fail).await?;
    let current = LockFile::of(cli.narrowed(&all, &args.select.tools)?.user_registry()).await?;
    if args.check { check(&current, &args.file) } else { write(&current, &args.file) }
}

fn check(current: &LockFile, path: &Path) -> CommandResult {
    let changes = match LockFile::read(path) {
        Ok(locked) => locked.compare(current),
        Err(LockError::Io { error, .. }) if error.kind() == ErrorKind::NotFound => {
            return Err(EarlyExit::failure(format_args!("there is no {}; `lock` writes it", path.display())));
        }
        Err(error) => return Err(error.into()),
    };
    let printed = if changes.list().is_empty() { out_line("No changes.") } else { out(&changes.to_string()) };
    // The verdict stands even if the reader of the list has left.
    if !changes.is_ok() {
        return Err(EarlyExit::failure("a change is breaking or loosened; if it is meant, run `lock` to record it"));
    }
    printed
}

fn write(current: &LockFile, path: &Path) -> CommandResult {
    let changes = match LockFile::read(path) {
        Ok(locked) => locked.compare(current).to_string(),
        Err(newer @ LockError::Newer { .. }) => return Err(newer.into()),
        // Writing it anew is how a missing file, or one that a merge has damaged, is put right.
        Err(_) => String::new(),
    };
    current.write(path)?;
    out_line(&format!("{changes}Wrote {}.", path.display()))
}
