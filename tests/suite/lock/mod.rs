//! The lock file: what it records, and reading it.

use std::time::Duration;

use futures_util::FutureExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toolwright::lock::ChangeKind::{Breaking, Compatible, Loosened, Reworded};
use toolwright::lock::{ChangeKind, Changes, LockError, LockFile, assert_compatible};
use toolwright::{ArgumentRules, Dialect, DuplicateBy, ErrorText, Limit, OnDuplicate, Registry, Tool, Toolset, tool};

use crate::signatures::hinted_tool;
use crate::support::*;

pub fn lock_of(registry: &Registry) -> LockFile {
    LockFile::of(registry).now_or_never().unwrap().unwrap()
}

/// The changes from one tool to another of the same name, with the older one read back from text.
pub fn changes(old: Tool, new: Tool) -> Changes {
    let [old, new] = [old, new].map(|tool| lock_of(&registry_of([tool.with_name("t")])));
    LockFile::from_json(&old.to_json()).unwrap().compare(&new)
}

fn kinds_of(changes: &Changes) -> Vec<ChangeKind> {
    changes.list().iter().map(|change| change.kind).collect()
}

/// A tool with these parameters and this return type.
macro_rules! taking {
    (($($parameters:tt)*) $(-> $output:ty)?) => {{
        #[tool]
        #[allow(unused_variables)]
        fn function($($parameters)*) $(-> $output)? {
            unreachable!()
        }
        function_tool()
    }};
}

#[derive(Deserialize, JsonSchema)]
#[serde(untagged)]
enum Either<First, Second> {
    First(First),
    Second(Second),
}

#[derive(Deserialize, JsonSchema)]
struct Small {
    _id: u8,
}

#[derive(Deserialize, JsonSchema)]
struct Large {
    _id: u8,
    _force: bool,
}

// After the macro, which it uses.
mod judging;

fn plain() -> Tool {
    taking!((a: u8))
}

fn raw(property: Value) -> Tool {
    Tool::declared("t", json!({"properties": {"x": property}}))
}

#[track_caller]
fn assert_says(old: Tool, new: Tool, expected: &str) {
    assert_eq!(changes(old, new).to_string().trim_end(), expected);
}

#[tool(destructive, needs_approval = |amount| *amount > 100, effects = ["bank"], tags = ["money"], timeout = "30s")]
#[doc = "Refund an order."]
fn refund(#[arg(alias = "cents", max = 9000)] amount: u32, _note: Option<Option<String>>) -> u32 {
    amount
}

/// Between them, these tools and [`limited_tools`] fill every field of the format but the hints of a server.
fn recorded_tools() -> Registry {
    let rules = ArgumentRules::new().repair(false).coerce(false).allow_unknown_keys(true).max_bytes(99).max_depth(9);
    registry_of([
        refund_tool().with_title("Refund").with_version("2").with_error_text(ErrorText::Hidden),
        hinted_tool().needs_approval().on_duplicate(OnDuplicate::Reject).duplicate_by(DuplicateBy::Arguments),
        raw(json!({"type": "number", "maximum": 1.5})).with_argument_rules(rules.full_validation(true)).external(),
        multiply_tool().concurrent().idempotent().cancellable().ends_run().ignore_on_enter().open_world(true),
        taking!((a: Either<Small, Large>)).with_name("hidden_variant"),
        Tool::hosted("web", Dialect::Anthropic, json!({"type": "web_search"})).with_error_text(ErrorText::Causes),
    ])
}

/// It must open, whole, for good, so never write it again.
const VERSION_1: &str = include_str!("../fixtures/state/tools-v1.lock.json");

#[test]
fn a_file_of_version_1_is_read_whole() {
    assert_eq!(LockFile::from_json(VERSION_1).unwrap().to_json(), VERSION_1);
}

fn limited_tools() -> Registry {
    let rate = Limit::rate(10, Duration::from_secs(60)).per(|_| None).max_wait(Duration::from_secs(2));
    let limited = plain().with_limits([rate, Limit::concurrent(4).only_if(|_| true)]).with_max_calls_per_run(9);
    registry_of([
        limited.with_name("limited").with_argument_rules(ArgumentRules::new().max_work(1000)),
        plain().with_name("rare").with_mcp_name("shop.rare").deferred().on_duplicate(OnDuplicate::Replace),
        plain().with_name("relay").replayable().on_duplicate(OnDuplicate::Confirm),
    ])
}

const VERSION_1_LIMITS: &str = include_str!("../fixtures/state/tools-v1-limits.lock.json");

#[test]
fn a_file_of_version_1_with_limits_is_read_whole() {
    assert_eq!(LockFile::from_json(VERSION_1_LIMITS).unwrap().to_json(), VERSION_1_LIMITS);
}

#[test]
fn unchanged_limits_show_no_change_against_a_file_of_version_1() {
    assert_eq!(LockFile::from_json(VERSION_1_LIMITS).unwrap().compare(&lock_of(&limited_tools())).to_string(), "");
}

#[test]
fn limits_are_stored_as_objects() {
    let expected = json!([
        {"concurrent": 4, "conditional": true},
        {"rate": {"calls": 10, "period_ms": 60000}, "per_key": true, "max_wait_ms": 2000},
        {"per_run": 9},
    ]);
    assert_eq!(json(&lock_of(&limited_tools()).to_json())["tools"][0]["limits"], expected);
}

#[test]
fn unchanged_tools_show_no_change_against_a_file_of_version_1() {
    assert_eq!(LockFile::from_json(VERSION_1).unwrap().compare(&lock_of(&recorded_tools())).to_string(), "");
}

#[test]
fn a_file_reads_the_same_with_crlf_and_a_byte_order_mark() {
    let text = format!("\u{feff}{}", VERSION_1.replace('\n', "\r\n"));
    assert_eq!(LockFile::from_json(&text).unwrap(), LockFile::from_json(VERSION_1).unwrap());
}

#[test]
fn the_text_does_not_depend_on_the_order_of_the_tools() {
    let reversed = registry_of(recorded_tools().tools().into_iter().rev());
    assert_eq!(lock_of(&reversed).to_json(), lock_of(&recorded_tools()).to_json());
}

#[test]
fn the_tools_that_hooks_add_are_recorded() {
    let late = Toolset::builder("late").prepare(async || Ok(vec![multiply_tool()])).build();
    assert_has(&lock_of(&registry_of([late])).to_json(), &[r#""name": "multiply""#]);
}

#[test]
fn a_file_from_a_later_release_says_so() {
    assert!(matches!(
        LockFile::from_json(r#"{"version": 2, "shape": "any"}"#),
        Err(LockError::Newer { version: 2, .. })
    ));
}

#[test]
fn a_damaged_file_is_refused_with_the_reason() {
    let cases = [
        (VERSION_1[..200].to_owned(), "EOF"),
        (VERSION_1.replace("needs_approval", "needs_aproval"), "unknown field `needs_aproval`"),
        (VERSION_1.replace(r#""name": "web""#, r#""name": "refund""#), "two tools named \"refund\""),
        (VERSION_1_LIMITS.replace("per_key", "per_kay"), "unknown field `per_kay`"),
        (VERSION_1_LIMITS.replace(r#""calls""#, r#""burst": 2, "calls""#), "unknown field `burst`"),
        (VERSION_1_LIMITS.replace(r#""per_run""#, r#""concurrent": 1, "per_run""#), "unknown field `per_run`"),
    ];
    for (text, reason) in cases {
        assert_has(&LockFile::from_json(&text).unwrap_err().to_string(), &["damaged", reason]);
    }
}

#[tokio::test]
#[should_panic(expected = "loosened: function: no longer needs approval")]
async fn the_assertion_for_tests_fails_with_the_changes() {
    let file = tempfile::NamedTempFile::new().unwrap();
    lock_of(&registry_of([plain().needs_approval()])).write(&file).unwrap();
    assert_compatible(&registry_of([plain()]), &file).await;
}

#[tokio::test]
async fn the_assertion_for_tests_passes_a_compatible_change_and_leaves_the_file_alone() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let locked = lock_of(&registry_of([plain()]));
    locked.write(&file).unwrap();
    assert_compatible(&registry_of([plain(), multiply_tool()]), &file).await;
    assert_eq!(std::fs::read_to_string(&file).unwrap(), locked.to_json());
}

#[tokio::test]
#[ignore = "the next test runs it, in a process with its own environment"]
async fn asserting_in_the_current_folder() {
    assert_compatible(&registry_of([plain()]), "tools.lock.json").await;
}

#[test]
fn the_assertion_for_tests_writes_the_file_when_asked_to() {
    let folder = tempfile::tempdir().unwrap();
    let mut test = std::process::Command::new(std::env::current_exe().unwrap());
    test.args(["--ignored", "asserting_in_the_current_folder"]).env("TOOLWRIGHT_LOCK", "write").current_dir(&folder);
    assert!(test.output().unwrap().status.success());
    let written = std::fs::read_to_string(folder.path().join("tools.lock.json")).unwrap();
    assert_eq!(written, lock_of(&registry_of([plain()])).to_json());
}
