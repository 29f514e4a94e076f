//! The few environment variables that a server needs to start.

use std::ffi::OsString;
use std::process::Command;

#[cfg(not(windows))]
const INHERITED: &[&str] = &["HOME", "LANG", "LC_ALL", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];
#[cfg(windows)]
const INHERITED: &[&str] = &[
    "APPDATA",
    "COMSPEC",
    "HOMEDRIVE",
    "HOMEPATH",
    "LOCALAPPDATA",
    "PATH",
    "PATHEXT",
    "PROCESSOR_ARCHITECTURE",
    "PROGRAMFILES",
    "SYSTEMDRIVE",
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "USERNAME",
    "USERPROFILE",
];

/// Makes the command inherit only those. What was set or removed on it stays so.
pub(super) fn inherit_little(command: &mut Command) {
    let own: Vec<(OsString, Option<OsString>)> =
        command.get_envs().map(|(name, value)| (name.into(), value.map(Into::into))).collect();
    command.env_clear();
    for name in INHERITED {
        if let Some(value) = std::env::var_os(name) {
            command.env(name, value);
        }
    }
    for (name, value) in own {
        match value {
            Some(value) => command.env(name, value),
            None => command.env_remove(name),
        };
    }
}

/// The values of the other variables that are set on the command.
pub(super) fn own_values(command: &Command) -> Vec<&str> {
    let own = command.get_envs().filter(|(name, _)| !INHERITED.iter().any(|inherited| name == inherited));
    own.filter_map(|(_, value)| value?.to_str()).collect()
}
