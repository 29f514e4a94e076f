//! The chat's commands, approvals and conversations, through pipes.

use serde_json::{Value, json};
use toolwright::log::{LoggedRun, RunLog};

use crate::cli::{Outcome, cli, echo, outcome};
use crate::support::*;

/// A log that several runs of the program share.
pub struct Log(tempfile::TempDir);

impl Log {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn command(&self, arguments: &[&str]) -> std::process::Command {
        let mut command = probe(arguments);
        command.env("TOOLWRIGHT_LOG", self.0.path().join("log.sqlite"));
        command
    }

    pub fn cli(&self, arguments: &[&str]) -> Outcome {
        outcome(self.command(arguments), "")
    }

    fn chat(&self, input: &str) -> Outcome {
        outcome(self.command(&["chat"]), input)
    }

    fn runs(&self) -> Vec<LoggedRun> {
        RunLog::open(self.0.path().join("log.sqlite")).unwrap().runs(100, &[]).unwrap()
    }

    pub fn prompts(&self) -> Vec<String> {
        self.runs().into_iter().map(|run| run.prompt).collect()
    }

    /// The id of a new conversation.
    fn start(&self, prompt: &str) -> String {
        self.cli(&["chat", prompt]);
        self.runs().pop().unwrap().conversation
    }
}

#[test]
fn help_lists_the_commands() {
    assert_has(&Log::new().chat("/help\n").stdout, &["/tools", "/clear", "/exit"]);
}

#[test]
fn tools_lists_the_chosen_tools() {
    let chat = outcome(probe(&["chat", "-T", "say"]), "/tools\n");
    assert_eq!(chat.stdout, "say(text, times?)\n    Repeat a text.\n");
}

#[test]
fn exit_leaves() {
    assert_eq!(Log::new().chat("One.\n/exit\nTwo.\n").stdout, "One.\n");
}

#[test]
fn clear_starts_a_new_conversation() {
    let log = Log::new();
    log.chat("One.\nTwo.\n/clear\nThree.\n");
    let runs = log.runs();
    assert_eq!(runs[0].conversation, runs[1].conversation);
    assert_ne!(runs[1].conversation, runs[2].conversation);
}

#[test]
fn a_piped_path_is_a_prompt() {
    assert_eq!(Log::new().chat("/tmp\n").stdout, "/tmp\n");
}

fn chat_with_approval(calls: &[(&str, Value)], answers: &str) -> Outcome {
    outcome(probe(&["chat", &echo(calls), "--approve", "--no-log"]), answers)
}

#[test]
fn a_typed_reason_reaches_the_model() {
    let chat = chat_with_approval(&[("say", json!({"text": "hi"}))], "Say it in French.\n");
    assert_has(&chat.stdout, &["denied", "Say it in French."]);
}

#[test]
fn always_allows_that_tool_alone() {
    let say = |text| ("say", json!({"text": text}));
    let chat = chat_with_approval(&[say("one"), say("two"), ("multiply", json!({"a": 6, "b": 7}))], "a\nn\n");
    assert!(chat.stdout.starts_with("one\ntwo\nError"), "{chat:?}");
    assert_eq!(chat.stderr.matches("Allow ").count(), 2);
}

#[test]
fn long_arguments_are_shown_with_a_line_for_each_part() {
    let chat = chat_with_approval(&[("say", json!({"text": "# Tea\ntimes: 1\u{1b}[2J", "times": 9}))], "n\n");
    assert_has(&chat.stderr, &["Allow say\n  text:\n    │ # Tea\n    │ times: 1\\u001b[2J\n  times: 9\n"]);
}

#[test]
fn a_call_that_ran_shows_its_time() {
    let chat = chat_with_approval(&[("say", json!({"text": "hi"}))], "y\n");
    assert!(chat.stderr.ends_with("s)\n"), "{chat:?}");
}

#[test]
fn a_denied_call_shows_no_time() {
    let chat = chat_with_approval(&[("say", json!({"text": "hi"}))], "n\n");
    assert!(chat.stderr.ends_with("the user did not approve it\n"), "{chat:?}");
}

#[test]
fn continue_takes_an_id_wherever_it_stands() {
    let log = Log::new();
    let id = log.start("First.");
    let with_equals = format!("--continue={id}");
    let forms = [vec!["--continue", &id, "Go on."], vec!["Go on.", "-c", &id], vec![&with_equals, "Go on."]];
    for form in forms {
        log.start("Another.");
        log.cli(&[&["chat"], &form[..]].concat());
        let run = log.runs().pop().unwrap();
        assert_eq!(run.conversation, id, "{form:?}");
        assert_eq!(run.prompt, "Go on.", "{form:?}");
    }
}

#[test]
fn continue_before_a_prompt_means_the_latest_conversation() {
    let log = Log::new();
    let id = log.start("First.");
    assert_eq!(log.cli(&["chat", "-cm", "echo", "Hello"]).stdout, "Hello\n");
    assert_eq!(log.runs()[1].conversation, id);
}

#[test]
fn a_mistyped_id_is_not_sent_as_a_prompt() {
    let log = Log::new();
    log.start("First.");
    assert_has(&log.cli(&["chat", "--continue", "cv_0123"]).stderr, &["there is no conversation \"cv_0123\""]);
    assert_eq!(log.prompts(), ["First."]);
}

#[test]
fn two_prompts_are_a_usage_error() {
    assert_eq!(cli(&["chat", "Hello", "there"]).code, 2);
}

#[test]
fn continue_remembers_the_chosen_tools() {
    let log = Log::new();
    log.cli(&["chat", "First.", "-T", "say", "-T", "version"]);
    let chat = log.cli(&["chat", "-c", &echo(&[("version", json!({})), ("multiply", json!({"a": 6, "b": 7}))])]);
    assert_has(&chat.stdout, &["probe 1.2.3", "does not exist"]);
}

#[test]
fn tools_that_are_chosen_anew_replace_the_remembered_ones() {
    let log = Log::new();
    log.cli(&["chat", "First.", "-T", "say"]);
    log.cli(&["chat", "-c", "Second.", "-T", "die"]);
    assert_eq!(outcome(log.command(&["chat", "-c"]), "/tools\n").stdout, "die()\n    End the process.\n");
}

#[test]
fn logs_shows_each_calls_id() {
    let log = Log::new();
    log.start(&echo(&[("say", json!({"text": "hi"}))]));
    let id = log.runs()[0].results[0].call().id().to_owned();
    assert_has(&log.cli(&["logs"]).stdout, &[&id]);
}

#[test]
fn logs_keeps_to_one_conversation() {
    let log = Log::new();
    let id = log.start("First.");
    log.start("Second.");
    let runs = json(&log.cli(&["logs", "--json", "-n", "1", "--conversation", &id]).stdout);
    assert_eq!(runs[0]["prompt"], "First.");
}

#[test]
fn logs_fails_on_an_unknown_conversation() {
    let log = Log::new();
    log.start("First.");
    assert_eq!(log.cli(&["logs", "--conversation", "nope"]).code, 1);
}

#[test]
fn a_line_that_is_too_wide_keeps_a_bar() {
    let text = format!("ok{}times: 1", " ".repeat(92));
    let chat = chat_with_approval(&[("say", json!({"text": text}))], "n\n");
    assert_has(&chat.stderr, &["\n    ┆ times: 1\n"]);
}

#[test]
fn continue_warns_of_a_chosen_tool_that_is_gone_and_offers_no_others() {
    let log = Log::new();
    log.cli(&["chat", "First.", "-T", "say"]);
    let chat = outcome(log.command(&["chat", "-c", "--profile", "conformance"]), "/tools\n");
    assert_has(&chat.stderr, &["warning: ", "\"say\""]);
    assert_eq!(chat.stdout, "");
}
