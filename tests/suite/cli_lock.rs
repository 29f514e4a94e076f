//! The `lock` command.

use std::path::Path;

use crate::cli::{Outcome, outcome};
use crate::support::*;

fn lock_in(folder: &Path, arguments: &[&str]) -> Outcome {
    let mut command = probe(&[&["lock"], arguments].concat());
    command.current_dir(folder);
    outcome(command, "")
}

#[test]
fn lock_writes_a_file_that_the_check_then_agrees_with() {
    let folder = tempfile::tempdir().unwrap();
    assert_eq!(lock_in(folder.path(), &[]).stdout, "Wrote tools.lock.json.\n");
    let checked = lock_in(folder.path(), &["--check"]);
    assert_eq!(checked.stdout, "No changes.\n");
    assert_eq!(checked.code, 0);
}

#[test]
fn the_lock_check_prints_a_compatible_change_and_passes() {
    let folder = tempfile::tempdir().unwrap();
    lock_in(folder.path(), &["-T", "say"]);
    let checked = lock_in(folder.path(), &["--check", "-T", "say", "-T", "die"]);
    assert_eq!(checked.stdout, "compatible: die: the tool is new\n");
    assert_eq!(checked.code, 0);
}

#[test]
fn the_lock_check_fails_on_a_breaking_change_and_leaves_the_file_alone() {
    let folder = tempfile::tempdir().unwrap();
    lock_in(folder.path(), &["-T", "say"]);
    for _ in 0..2 {
        let checked = lock_in(folder.path(), &["--check", "-T", "die"]);
        assert_eq!(checked.stdout, "breaking: say: the tool is gone\ncompatible: die: the tool is new\n");
        assert_eq!(checked.code, 1);
    }
}

#[test]
fn the_lock_check_fails_on_a_loosened_change() {
    let folder = tempfile::tempdir().unwrap();
    lock_in(folder.path(), &["-T", "say"]);
    let file = folder.path().join("tools.lock.json");
    let written = std::fs::read_to_string(&file).unwrap();
    let stricter = written.replace(r#""name": "say","#, r#""name": "say", "needs_approval": "always","#);
    std::fs::write(&file, stricter).unwrap();
    let checked = lock_in(folder.path(), &["--check", "-T", "say"]);
    assert_eq!(checked.stdout, "loosened: say: no longer needs approval\n");
    assert_eq!(checked.code, 1);
}

#[test]
fn the_lock_check_fails_without_a_file() {
    let checked = lock_in(tempfile::tempdir().unwrap().path(), &["--check"]);
    assert_has(&checked.stderr, &["there is no tools.lock.json"]);
    assert_eq!(checked.code, 1);
}

#[test]
fn lock_does_not_overwrite_the_file_of_a_later_release() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("next.json");
    std::fs::write(&file, r#"{"version": 2}"#).unwrap();
    assert_eq!(lock_in(folder.path(), &["--file", "next.json"]).code, 1);
    assert_eq!(std::fs::read_to_string(file).unwrap(), r#"{"version": 2}"#);
}
