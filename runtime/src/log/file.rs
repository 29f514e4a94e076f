//! Opening a log: telling it from other files, and bringing its tables up to date.

use std::path::Path;
use std::time::Duration;

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::{LogErrorKind, LogFault, Result};

/// "TWRL", in the file's header.
const APPLICATION_ID: i32 = 0x5457_524C;
/// Script N takes a file from version N to N + 1. A released script never changes.
const MIGRATIONS: [&str; 4] =
    [include_str!("v1.sql"), include_str!("v2.sql"), include_str!("v3.sql"), include_str!("v4.sql")];
/// How long a lock that another holds on the file is waited for.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) fn open(path: &Path) -> Result<Connection> {
    create_private(path)?;
    // SQLite takes a file of one byte for an empty one.
    if std::fs::metadata(path).is_ok_and(|file| file.len() == 1) {
        return Err(LogFault::new(LogErrorKind::Foreign, "this file is not a run log"));
    }
    // Verified through a connection that cannot write, so that a file which is refused stays as it was.
    let looking = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    let is_verified = match verify(&looking) {
        Ok(()) => true,
        // Only a writer can roll back what a killed process left half done.
        Err(fault) if fault.kind == LogErrorKind::Io => false,
        Err(refusal) => return Err(refusal),
    };
    drop(looking);
    let mut connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    if !is_verified {
        verify(&connection)?;
    }
    if version(&connection)? < MIGRATIONS.len() {
        migrate(&mut connection)?;
    }
    use_write_ahead_log(&connection)?;
    connection.execute_batch("PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON;")?;
    Ok(connection)
}

fn migrate(connection: &mut Connection) -> Result<()> {
    // A table that others refer to can be swapped only while those references are not enforced.
    connection.execute_batch("PRAGMA foreign_keys = OFF")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    // Read again under the lock: another process may have got here first.
    for script in &MIGRATIONS[version(&transaction)?..] {
        transaction.execute_batch(script)?;
    }
    transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
    transaction.pragma_update(None, "user_version", MIGRATIONS.len() as i64)?;
    Ok(transaction.commit()?)
}

/// A second connection to a log that is open. With a write-ahead log, reading waits for no writer.
pub(super) fn open_to_read(path: &Path) -> Result<Connection> {
    // One that was opened read-only could not fold the write-ahead log into the file when it is the last to close.
    let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
    connection.execute_batch("PRAGMA query_only = ON")?;
    Ok(connection)
}

/// A log holds prompts and results, so a new one is for its owner alone.
fn create_private(path: &Path) -> Result<()> {
    let mut options = std::fs::OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    match options.write(true).create_new(true).open(path) {
        Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => Err(LogFault::new(LogErrorKind::Io, error)),
        _ => Ok(()),
    }
}

fn connect(path: &Path, flags: OpenFlags) -> Result<Connection> {
    // Absolute, so that SQLite reads no name as `:memory:` or as a URI.
    let path = std::path::absolute(path).map_err(|error| LogFault::new(LogErrorKind::Io, error))?;
    let connection = Connection::open_with_flags(path, flags | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_timeout(BUSY_TIMEOUT)?;
    Ok(connection)
}

fn verify(connection: &Connection) -> Result<()> {
    let version = version(connection)?;
    if version == 0 {
        return Ok(());
    }
    let verdict: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
    if verdict != "ok" {
        return Err(LogFault::damaged(verdict));
    }
    if version >= 2 {
        connection.execute_batch("SELECT 1 FROM entries LIMIT 0")?;
    }
    Ok(connection.execute_batch(
        "SELECT 1 FROM conversations, runs, tools, declarations, messages, calls, results, attachments, mail LIMIT 0",
    )?)
}

/// 0 for an empty file.
fn version(connection: &Connection) -> Result<usize> {
    let sql = "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_schema)
               FROM pragma_application_id, pragma_user_version";
    let (application_id, version, objects): (i32, i64, i64) = connection.query_row(sql, [], |row| row.try_into())?;
    if application_id == 0 && version == 0 && objects == 0 {
        return Ok(0);
    }
    if application_id != APPLICATION_ID {
        return Err(LogFault::new(LogErrorKind::Foreign, "this is another program's SQLite file, not a run log"));
    }
    if version < 1 {
        return Err(LogFault::damaged("it has no version"));
    }
    let known = MIGRATIONS.len();
    if version as usize > known {
        let message = format!("the log has version {version}, and this toolwright reads up to {known}; upgrade it");
        return Err(LogFault::new(LogErrorKind::Newer, message));
    }
    Ok(version as usize)
}

/// SQLite does not wait for its lock when it changes the journal mode.
fn use_write_ahead_log(connection: &Connection) -> Result<()> {
    let started = std::time::Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < BUSY_TIMEOUT =>
            {
                std::thread::sleep(Duration::from_millis(fastrand::u64(1..20)));
            }
            outcome => return Ok(outcome?),
        }
    }
}
