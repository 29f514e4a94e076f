//! The command line, as a child process.

use std::io::{Read, Write};
use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::server::{Response, Server};
use crate::support::*;

/// The exit code, standard output and standard error.
fn outcome(mut command: Command, input: &str) -> (i32, String, String) {
    let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

fn cli(arguments: &[&str]) -> (i32, String, String) {
    outcome(probe(arguments), "")
}

/// A prompt that makes the echo model call these tools.
pub fn echo(calls: &[(&str, Value)]) -> String {
    json!({"tool_calls": calls.iter().map(|(name, arguments)| json!({"name": name, "arguments": arguments})).collect::<Vec<_>>()}).to_string()
}

pub fn wait_for_lines(path: &Path, lines: usize) {
    let has_them = |_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        std::fs::read_to_string(path).is_ok_and(|text| text.matches('\n').count() >= lines)
    };
    assert!((0..6_000).any(has_them), "{path:?} never had {lines} lines");
}

#[test]
fn list_schema_and_check() {
    assert_has(&cli(&["list"]).1, &["multiply(a, b) [read_only]\n    Multiply two integers.\n", "say(text, times?)"]);
    assert_eq!(
        json(&cli(&["list", "--json", "-T", "say", "-T", "time"]).1)
            .as_array()
            .unwrap()
            .iter()
            .map(|tool| &tool["name"])
            .collect::<Vec<_>>(),
        ["say", "time"]
    );
    assert_eq!(json(&cli(&["schema", "--dialect", "openai-responses-strict"]).1)[0]["strict"], true);
    assert_eq!(
        (cli(&["check"]).0, cli(&["schema", "--dialect", "nope"]).0, cli(&["list", "-T", "nope"]).0, cli(&[]).0),
        (0, 2, 2, 2)
    );
    let (code, report, _) = cli(&["check", "--profile", "faulty"]);
    assert!(code == 1 && report.contains("fault: odd: a b"), "{report}");
}

#[test]
fn call_prints_the_result_or_fails() {
    assert_eq!(cli(&["call", "multiply", "{a: 6, b: 7}"]), (0, "{\"product\":42}\n".into(), String::new()));
    assert_eq!(outcome(probe(&["call", "say", "-"]), "\u{feff}{\"text\": \"hi\"}\r\n").1, "hi\n");
    assert_eq!(cli(&["call", "job"]), (0, "finished\n".into(), "… nearly\n".into()));
    let (code, output, error) = cli(&["call", "multiply"]);
    assert!(code == 1 && output.is_empty() && error.contains("a: missing"), "{error}");
}

#[test]
fn the_built_in_tools_tell_the_time_and_the_version() {
    let mut command = probe(&["call", "time"]);
    command.env("TZ", "IST-5:30");
    let time = json(&outcome(command, "").1);
    assert!(
        time["offset"] == "+05:30"
            && time["daylight_saving"] == false
            && time["zone"] == "IST"
            && time["utc"] != time["local"],
        "{time}"
    );
    assert_eq!(cli(&["chat", &echo(&[("version", json!({}))]), "-T", "version"]).1, "probe 1.2.3\n");
    assert_has(&cli(&["chat", &echo(&[("version", json!({}))])]).1, &["does not exist"]);
}

#[test]
fn approval_is_asked_for_and_anything_but_yes_denies() {
    let folder = tempfile::tempdir().unwrap();
    let marks = folder.path().join("marks");
    let arguments = json!({"path": marks});
    let (text, guarded, plain) =
        (arguments.to_string(), echo(&[("guarded", arguments.clone())]), echo(&[("mark", arguments)]));
    for command in [&["call", "guarded", &text][..], &["chat", &guarded], &["chat", &plain, "--approve"]] {
        for (answer, runs) in [("", false), ("yep\n", false), ("y\n", true)] {
            assert_has(&outcome(probe(command), answer).2, &["Allow ", &text]);
            assert_eq!(std::fs::remove_file(&marks).is_ok(), runs, "{command:?} {answer:?}");
        }
    }
}

#[test]
fn control_characters_are_escaped_and_a_pipe_gets_no_colour() {
    let (_, output, notes) = cli(&[
        "chat",
        &echo(&[("say", json!({"text": "\u{1b}[2J\r\u{9b}\u{202e}"})), ("\u{1b}]0;", json!({}))]),
        "--debug",
    ]);
    assert!(output.starts_with("\\u001b[2J\\u000d\\u009b\\u202e\n"), "{output}");
    assert!(!(output + &notes).contains(['\u{1b}', '\r', '\u{9b}', '\u{202e}']));
    let coloured = |variables: &[&str]| {
        let mut command = probe(&["call", "nope"]);
        command.envs(variables.iter().map(|name| (name, "1")));
        outcome(command, "").2.contains('\u{1b}')
    };
    assert_eq!([coloured(&["CLICOLOR_FORCE"]), coloured(&["CLICOLOR_FORCE", "NO_COLOR"])], [true, false]);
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
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
}

#[test]
fn chat_is_interactive_without_a_prompt_and_its_runs_are_logged() {
    let home = tempfile::tempdir().unwrap();
    let at_home = |arguments: &[&str], input: &str| {
        let mut command = probe(arguments);
        command.env("HOME", home.path()).env("PROBE_PLAIN", "1");
        outcome(command, input)
    };
    assert_eq!((at_home(&["logs"], "").0, at_home(&["chat", "Hi."], "").0), (1, 2));
    let input =
        format!("Hello.\n\n{}\nexit\nunread\n", echo(&[("multiply", json!({"a": 6, "b": 7})), ("say", json!({}))]));
    let (code, output, notes) = at_home(&["chat", "-m", "echo"], &input);
    assert!(
        code == 0 && output.starts_with("Hello.\n{\"product\":42}\n") && notes.contains("✓ multiply"),
        "{output} {notes}"
    );
    assert_has(&at_home(&["logs"], "").1, &["> Hello.", "✓ multiply", "✗ say"]);
    let runs = json(&at_home(&["logs", "--json", "-T", "say"], "").1);
    assert_eq!(
        (runs.as_array().unwrap().len(), &runs[0]["results"][1]["error"]["kind"]),
        (1, &json!("invalid_arguments"))
    );
}

#[test]
fn chat_waits_for_background_work_and_fails_at_its_step_limit() {
    let prompt = echo(&[("job", json!({}))]);
    assert!(cli(&["chat", &prompt]).1.ends_with("finished\n"));
    let (code, _, notes) = cli(&["chat", &prompt, "--max-steps", "1"]);
    assert!(code == 1 && notes.contains("step limit"), "{notes}");
}

#[tokio::test(flavor = "multi_thread")]
async fn chat_passes_its_flags_and_the_key_to_the_provider() {
    let server =
        Server::scripted([Response::fixture("chat", "calls.sse"), Response::fixture("chat", "answer.json")]).await;
    for extra in [&[][..], &["--no-stream"]] {
        let flags = [
            "chat",
            "Go.",
            "--model",
            "openai-chat:m",
            "--base-url",
            &server.url,
            "--system",
            "Be brief.",
            "-o",
            "temperature",
            "0.5",
            "-o",
            "seed",
            "-7",
            "-T",
            "multiply",
        ];
        let mut command = probe(&[&flags, extra].concat());
        command.env("OPENAI_API_KEY", "from-env");
        assert!(tokio::task::block_in_place(|| outcome(command, "")).1.ends_with("Done.\n"));
    }
    let (first, last) = (server.received()[0].body(), server.received()[2].body());
    assert_has(&server.received()[0].head, &["Bearer from-env"]);
    assert_eq!(
        json!([first["temperature"], first["seed"], first["messages"][0]["content"], first["stream"], last["stream"]]),
        json!([0.5, -7, "Be brief.", true, null])
    );
    assert_eq!(first["tools"].as_array().unwrap().len(), 1);
    assert_has(&cli(&["chat", "Go.", "--model", "anthropic:m"]).2, &["set ANTHROPIC_API_KEY"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_stops_with_a_valid_history_even_past_a_stuck_tool() {
    let folder = tempfile::tempdir().unwrap();
    let (path, marks) = (folder.path().join("log.sqlite"), folder.path().join("marks"));
    let prompt = echo(&[("mark", json!({"path": marks, "hang": true})), ("mark", json!({"path": marks}))]);
    let mut child = probe(&["chat", &prompt, "--log", path.to_str().unwrap()]).stderr(Stdio::null()).spawn().unwrap();
    wait_for_lines(&marks, 1);
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", child.id())]).status().unwrap().success());
    assert_eq!(child.wait().unwrap().code(), Some(130));
    let run = toolwright::log::RunLog::open(&path).unwrap().latest().unwrap().unwrap();
    assert_valid(run.history());
    assert_eq!((run.stop(), run.results().count()), (Some(&toolwright::Stop::Cancelled), 2));
}

fn strict(calls: &[(&str, Value)]) -> (i32, String, String) {
    let mut command = probe(&["chat", &echo(calls), "--model", "echo", "--approve", "--no-log"]);
    command.env("PROBE_STRICT", "1");
    outcome(command, "y\ny\n")
}

#[test]
fn approve_asks_about_ordinary_calls_and_leaves_the_handler_its_own() {
    let (_, output, notes) = strict(&[("multiply", json!({"a": 6, "b": 7})), ("say", json!({"text": "hi"}))]);
    assert_has(&output, &["42", "the handler says no"]);
    assert_eq!(notes.matches("Allow ").count(), 1);
}

#[test]
fn a_panics_message_is_escaped() {
    let (_, _, notes) = strict(&[("shout", json!({"text": "\u{1b}[2J"}))]);
    assert!(notes.contains("panicked at") && !notes.contains('\u{1b}'), "{notes:?}");
}

#[cfg(unix)]
#[test]
fn a_yes_that_was_typed_before_the_question_approves_nothing() {
    use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
    let mut keyboard = std::fs::File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY).unwrap());
    grantpt(&keyboard).and_then(|()| unlockpt(&keyboard)).unwrap();
    let terminal = std::fs::File::open(ptsname(&keyboard, []).unwrap().to_str().unwrap()).unwrap();
    let folder = tempfile::tempdir().unwrap();
    let marks = folder.path().join("marks");
    for (early, answer) in [("y\ny\n", "n\n"), ("n\n", "y\n")] {
        keyboard.write_all(early.as_bytes()).unwrap();
        let mut command = probe(&["call", "guarded", &json!({"path": marks}).to_string()]);
        let mut child =
            command.stdin(terminal.try_clone().unwrap()).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        keyboard.write_all(answer.as_bytes()).unwrap();
        child.wait().unwrap();
        assert_eq!(marks.exists(), answer == "y\n");
    }
}
