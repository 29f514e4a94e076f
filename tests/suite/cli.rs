//! The command line, as a child process.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, ExitCode, Stdio};

use serde_json::{Value, json};

use crate::server::{Received, Response, Server};
use crate::support::*;

/// How a run of the program ended.
#[derive(Debug)]
pub struct Outcome {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

pub fn outcome(mut command: Command, input: &str) -> Outcome {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    // The program may end without reading its input.
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    Outcome {
        code: output.status.code().unwrap(),
        stdout: String::from_utf8(output.stdout).unwrap(),
        stderr: String::from_utf8(output.stderr).unwrap(),
    }
}

pub fn cli(arguments: &[&str]) -> Outcome {
    outcome(probe(arguments), "")
}

/// A prompt that makes the echo model call these tools.
pub fn echo(calls: &[(&str, Value)]) -> String {
    let calls: Vec<_> = calls.iter().map(|(name, arguments)| json!({"name": name, "arguments": arguments})).collect();
    json!({"tool_calls": calls}).to_string()
}

pub fn wait_for_lines(path: &Path, lines: usize) {
    for _ in 0..6_000 {
        std::thread::sleep(std::time::Duration::from_millis(10));
        if let Ok(text) = std::fs::read_to_string(path)
            && text.matches('\n').count() >= lines
        {
            return;
        }
    }
    panic!("{path:?} never had {lines} lines");
}

#[test]
fn list_shows_each_tools_signature_and_description() {
    let listed = cli(&["list"]);
    assert_has(&listed.stdout, &["multiply(a, b) [read_only]\n    Multiply two integers.\n", "say(text, times?)"]);
}

#[test]
fn list_gives_the_chosen_tools_as_json() {
    let tools = json(&cli(&["list", "--json", "-T", "say", "-T", "time"]).stdout);
    let names: Vec<_> = tools.as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(names, ["say", "time"]);
}

#[test]
fn schema_prints_the_chosen_dialect() {
    let definitions = json(&cli(&["schema", "--dialect", "openai-responses-strict"]).stdout);
    assert_eq!(definitions[0]["strict"], true);
}

#[test]
fn an_unknown_dialect_is_a_usage_error() {
    assert_eq!(cli(&["schema", "--dialect", "nope"]).code, 2);
}

#[test]
fn choosing_an_unknown_tool_is_a_usage_error() {
    assert_eq!(cli(&["list", "-T", "nope"]).code, 2);
}

#[test]
fn a_missing_subcommand_is_a_usage_error() {
    assert_eq!(cli(&[]).code, 2);
}

#[test]
fn check_passes_sound_tools() {
    assert_eq!(cli(&["check"]).code, 0);
}

#[test]
fn check_fails_on_a_fault() {
    let checked = cli(&["check", "--profile", "faulty"]);
    assert_eq!(checked.code, 1);
    assert_has(&checked.stdout, &["fault: odd: a b"]);
}

#[test]
fn call_prints_only_the_result() {
    let called = cli(&["call", "multiply", "{a: 6, b: 7}"]);
    assert_eq!(called.code, 0);
    assert_eq!(called.stdout, "{\"product\":42}\n");
    assert_eq!(called.stderr, "");
}

#[test]
fn call_reads_arguments_from_standard_input() {
    let called = outcome(probe(&["call", "say", "-"]), "\u{feff}{\"text\": \"hi\"}\r\n");
    assert_eq!(called.stdout, "hi\n");
}

#[test]
fn call_prints_updates_on_standard_error() {
    let called = cli(&["call", "job"]);
    assert_eq!(called.code, 0);
    assert_eq!(called.stdout, "finished\n");
    assert_eq!(called.stderr, "… nearly\n");
}

#[test]
fn call_fails_on_an_error_result() {
    let called = cli(&["call", "multiply"]);
    assert_eq!(called.code, 1);
    assert_eq!(called.stdout, "");
    assert_has(&called.stderr, &["a: missing"]);
}

#[test]
fn the_time_tool_tells_the_local_time() {
    let mut command = probe(&["call", "time"]);
    command.env("TZ", "IST-5:30");
    let time = json(&outcome(command, "").stdout);
    assert_eq!(time["offset"], "+05:30");
    assert_eq!(time["daylight_saving"], false);
    assert_eq!(time["zone"], "IST");
    assert_ne!(time["utc"], time["local"]);
}

#[test]
fn the_version_tool_tells_the_programs_version() {
    let prompt = echo(&[("version", json!({}))]);
    assert_eq!(cli(&["chat", &prompt, "-T", "version"]).stdout, "probe 1.2.3\n");
}

#[test]
fn chat_has_no_built_in_tool_that_was_not_chosen() {
    let prompt = echo(&[("version", json!({}))]);
    assert_has(&cli(&["chat", &prompt]).stdout, &["does not exist"]);
}

/// The command must ask before it writes to `marks`, and write only after a yes.
#[track_caller]
fn assert_only_a_yes_runs(command: &[&str], marks: &Path) {
    let question = ["Allow ", &json!({"path": marks}).to_string()];
    for answer in ["", "yep\n"] {
        assert_has(&outcome(probe(command), answer).stderr, &question);
        assert!(!marks.exists(), "the tool ran after {answer:?}");
    }
    assert_has(&outcome(probe(command), "y\n").stderr, &question);
    assert!(marks.exists(), "the tool did not run after a yes");
}

#[test]
fn call_runs_a_guarded_tool_only_after_a_yes() {
    let folder = tempfile::tempdir().unwrap();
    let marks = folder.path().join("marks");
    let arguments = json!({"path": marks}).to_string();
    assert_only_a_yes_runs(&["call", "guarded", &arguments], &marks);
}

#[test]
fn chat_runs_a_guarded_tool_only_after_a_yes() {
    let folder = tempfile::tempdir().unwrap();
    let marks = folder.path().join("marks");
    let prompt = echo(&[("guarded", json!({"path": marks}))]);
    assert_only_a_yes_runs(&["chat", &prompt], &marks);
}

#[test]
fn with_approve_chat_runs_an_ordinary_tool_only_after_a_yes() {
    let folder = tempfile::tempdir().unwrap();
    let marks = folder.path().join("marks");
    let prompt = echo(&[("mark", json!({"path": marks}))]);
    assert_only_a_yes_runs(&["chat", &prompt, "--approve"], &marks);
}

const ESCAPE: char = '\u{1b}';

#[test]
fn control_characters_are_escaped() {
    let prompt = echo(&[("say", json!({"text": "\u{1b}[2J\r\u{9b}\u{202e}"})), ("\u{1b}]0;", json!({}))]);
    let chat = cli(&["chat", &prompt, "--debug"]);
    assert!(chat.stdout.starts_with("\\u001b[2J\\u000d\\u009b\\u202e\n"), "{chat:?}");
    for control in [ESCAPE, '\r', '\u{9b}', '\u{202e}'] {
        assert!(!chat.stdout.contains(control), "{control:?} is in {:?}", chat.stdout);
        assert!(!chat.stderr.contains(control), "{control:?} is in {:?}", chat.stderr);
    }
}

#[test]
fn clicolor_force_sends_colour_down_a_pipe() {
    let mut command = probe(&["call", "nope"]);
    command.env("CLICOLOR_FORCE", "1");
    assert!(outcome(command, "").stderr.contains(ESCAPE));
}

#[test]
fn no_color_wins_over_clicolor_force() {
    let mut command = probe(&["call", "nope"]);
    command.env("CLICOLOR_FORCE", "1").env("NO_COLOR", "1");
    assert!(!outcome(command, "").stderr.contains(ESCAPE));
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut child = probe(&["call", "say", r#"{"text": "x", "times": 2000000}"#])
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    child.stdout.take().unwrap().read_exact(&mut [0]).unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert!(output.stderr.is_empty(), "{output:?}");
}

/// A home folder for the program, which runs there without a model of its own.
struct Home(tempfile::TempDir);

impl Home {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn cli(&self, arguments: &[&str], input: &str) -> Outcome {
        let mut command = probe(arguments);
        command.env("HOME", self.0.path()).env("PROBE_PLAIN", "1");
        outcome(command, input)
    }

    /// Types a greeting, then a prompt on which `multiply` succeeds and `say` is refused, and leaves.
    fn chat_twice(&self) -> Outcome {
        let prompt = echo(&[("multiply", json!({"a": 6, "b": 7})), ("say", json!({}))]);
        self.cli(&["chat", "-m", "echo"], &format!("Hello.\n\n{prompt}\nexit\nunread\n"))
    }
}

#[test]
fn logs_fails_when_there_is_no_log() {
    assert_eq!(Home::new().cli(&["logs"], "").code, 1);
}

#[test]
fn chat_without_a_model_is_a_usage_error() {
    assert_eq!(Home::new().cli(&["chat", "Hi."], "").code, 2);
}

#[test]
fn chat_is_interactive_without_a_prompt() {
    let chat = Home::new().chat_twice();
    assert_eq!(chat.code, 0, "{chat:?}");
    assert!(chat.stdout.starts_with("Hello.\n{\"product\":42}\n"), "{chat:?}");
    assert_has(&chat.stderr, &["✓ multiply"]);
}

#[test]
fn logs_shows_the_runs_of_a_chat() {
    let home = Home::new();
    home.chat_twice();
    assert_has(&home.cli(&["logs"], "").stdout, &["> Hello.", "✓ multiply", "✗ say"]);
}

#[test]
fn logs_gives_the_runs_that_called_a_chosen_tool_as_json() {
    let home = Home::new();
    home.chat_twice();
    let runs = json(&home.cli(&["logs", "--json", "-T", "say"], "").stdout);
    assert_eq!(runs.as_array().unwrap().len(), 1);
    assert_eq!(runs[0]["results"][1]["error"]["kind"], "invalid_arguments");
}

#[test]
fn chat_waits_for_background_work() {
    let chat = cli(&["chat", &echo(&[("job", json!({}))])]);
    assert!(chat.stdout.ends_with("finished\n"), "{chat:?}");
}

#[test]
fn chat_fails_at_its_step_limit() {
    let chat = cli(&["chat", &echo(&[("job", json!({}))]), "--max-steps", "1"]);
    assert_eq!(chat.code, 1);
    assert_has(&chat.stderr, &["step limit"]);
}

/// Chats to the end with a provider on loopback, and gives the first request that the provider received.
async fn first_request(flags: &[&str]) -> Received {
    let server =
        Server::scripted([Response::fixture("chat", "calls.sse"), Response::fixture("chat", "answer.json")]).await;
    let mut command = probe(&["chat", "Go.", "--model", "openai-chat:m", "--base-url", &server.url]);
    command.args(flags).env("OPENAI_API_KEY", "from-env");
    let chat = tokio::task::spawn_blocking(|| outcome(command, "")).await.unwrap();
    assert!(chat.stdout.ends_with("Done.\n"), "{chat:?}");
    server.received().remove(0)
}

#[tokio::test]
async fn chat_sends_the_key_from_the_environment() {
    assert_has(&first_request(&[]).await.head, &["Bearer from-env"]);
}

#[tokio::test]
async fn chat_sends_its_options() {
    let body = first_request(&["-o", "temperature", "0.5", "-o", "seed", "-7"]).await.body();
    assert_eq!(body["temperature"], json!(0.5));
    assert_eq!(body["seed"], json!(-7));
}

#[tokio::test]
async fn chat_sends_its_system_prompt() {
    let body = first_request(&["--system", "Be brief."]).await.body();
    assert_eq!(body["messages"][0]["content"], "Be brief.");
}

#[tokio::test]
async fn chat_offers_only_the_chosen_tools() {
    let body = first_request(&["-T", "multiply"]).await.body();
    assert_eq!(body["tools"].as_array().unwrap().len(), 1);
}

#[tokio::test]
async fn chat_streams_unless_told_not_to() {
    assert_eq!(first_request(&[]).await.body()["stream"], true);
    assert_eq!(first_request(&["--no-stream"]).await.body()["stream"], Value::Null);
}

/// There is no prompt, so nothing would be sent to the provider even if the check were lost.
#[test]
fn chat_names_the_variable_for_a_missing_key() {
    assert_has(&cli(&["chat", "--model", "anthropic:m"]).stderr, &["set ANTHROPIC_API_KEY"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_with_a_valid_history_even_past_a_stuck_tool() {
    let folder = tempfile::tempdir().unwrap();
    let log = folder.path().join("log.sqlite");
    let marks = folder.path().join("marks");
    let prompt = echo(&[("mark", json!({"path": marks, "hang": true})), ("mark", json!({"path": marks}))]);
    let mut child = probe(&["chat", &prompt, "--log", log.to_str().unwrap()]).stderr(Stdio::null()).spawn().unwrap();
    wait_for_lines(&marks, 1);

    let interrupt = Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap();
    assert!(interrupt.success());

    assert_eq!(child.wait().unwrap().code(), Some(130));
    let run = toolwright::log::RunLog::open(&log).unwrap().latest().unwrap().unwrap();
    assert_valid(run.history());
    assert_eq!(run.stop(), Some(&toolwright::Stop::Cancelled));
    assert_eq!(run.results().count(), 2);
}

/// Chats with `--approve`, answering yes, in a program whose own approval handler denies `say`.
fn chat_with_a_handler(calls: &[(&str, Value)]) -> Outcome {
    let mut command = probe(&["chat", &echo(calls), "--model", "echo", "--approve", "--no-log"]);
    command.env("PROBE_STRICT", "1");
    outcome(command, "y\ny\n")
}

#[test]
fn approve_asks_only_about_calls_that_are_not_the_handlers() {
    let chat = chat_with_a_handler(&[("multiply", json!({"a": 6, "b": 7})), ("say", json!({"text": "hi"}))]);
    assert_has(&chat.stdout, &["42", "the handler says no"]);
    assert_eq!(chat.stderr.matches("Allow ").count(), 1);
}

#[test]
fn a_panics_message_is_escaped() {
    let chat = chat_with_a_handler(&[("shout", json!({"text": "\u{1b}[2J"}))]);
    assert_has(&chat.stderr, &["panicked at"]);
    assert!(!chat.stderr.contains(ESCAPE), "{chat:?}");
}

/// Calls a guarded tool at a terminal, typing `early` before the question and `answer` after it.
#[cfg(unix)]
fn runs_at_a_terminal(early: &str, answer: &str) -> bool {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let mut keyboard = std::fs::File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
    grantpt(&keyboard).unwrap();
    unlockpt(&keyboard).unwrap();
    let terminal = std::fs::File::open(ptsname(&keyboard, []).unwrap().to_str().unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let marks = folder.path().join("marks");

    keyboard.write_all(early.as_bytes()).unwrap();
    let mut command = probe(&["call", "guarded", &json!({"path": marks}).to_string()]);
    let mut child = command.stdin(terminal).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    // Wait for the question to begin.
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    keyboard.write_all(answer.as_bytes()).unwrap();
    child.wait().unwrap();
    marks.exists()
}

#[cfg(unix)]
#[test]
fn a_yes_that_was_typed_before_the_question_approves_nothing() {
    assert!(!runs_at_a_terminal("y\ny\n", "n\n"));
}

#[cfg(unix)]
#[test]
fn a_no_that_was_typed_before_the_question_denies_nothing() {
    assert!(runs_at_a_terminal("n\n", "y\n"));
}

#[test]
fn a_command_line_runs_with_given_arguments() {
    let cli = toolwright::cli::Cli::new(registry_of([multiply_tool()]));
    assert_eq!(cli.run_with(["call", "multiply", TWO_AND_THREE]), ExitCode::SUCCESS);
    assert_eq!(cli.run_with(["call"]), ExitCode::from(2));
}
