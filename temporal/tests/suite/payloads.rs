//! The JSON of the payloads that no saved history holds. Running workflows read it, so it must stay as it is.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use toolwright::{Need, ToolError, ToolOutput};

use crate::decision::Verdict;
use crate::job::Job;
use crate::report::{Pending, Report};

#[track_caller]
fn assert_json<T: Serialize + DeserializeOwned>(value: T, expected: Value) {
    assert_eq!(json!(value), expected);
    let read: T = serde_json::from_value(expected.clone()).unwrap();
    assert_eq!(json!(read), expected);
}

#[test]
fn a_denial_keeps_its_json() {
    assert_json(Verdict::Deny("too much".to_owned()), json!({"deny": "too much"}));
}

#[test]
fn an_answer_keeps_its_json() {
    assert_json(Verdict::Answer(Ok(ToolOutput::new("Blue."))), json!({"answer": {"Ok": {"text": "Blue."}}}));
}

#[test]
fn an_answer_that_is_an_error_keeps_its_json() {
    let expected = json!({"answer": {"Err": {"kind": "failed", "message": "nobody is there"}}});
    assert_json(Verdict::Answer(Err(ToolError::failed("nobody is there"))), expected);
}

#[test]
fn a_report_of_a_failure_keeps_its_json() {
    assert_json(Report::Failed("no such model".to_owned()), json!({"failed": "no such model"}));
}

#[test]
fn a_nested_call_that_waits_for_an_answer_keeps_its_json() {
    let pending = Pending {
        id: "c1/0".to_owned(),
        name: "ask".to_owned(),
        arguments: None,
        need: Need::Answer,
        parent: Some("c1".to_owned()),
    };
    assert_json(pending, json!({"id": "c1/0", "tool": "ask", "arguments": null, "need": "answer", "parent": "c1"}));
}

#[test]
fn a_jobs_profile_keeps_its_json() {
    let expected = json!({"prompt": null, "owner": null, "profile": "staff", "settings": {}, "refreshes": false});
    assert_json(Job::resume("ticket-7").profile("staff").opening, expected);
}
