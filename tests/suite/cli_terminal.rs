//! The chat at a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};
use rustix::termios::{LocalModes, tcgetattr};
use serde_json::json;

use crate::cli::echo;
use crate::cli_chat::Log;

const UP: &str = "\x1b[A";
const LEFT: &str = "\x1b[D";
const CTRL_C: &str = "\x03";
const CTRL_D: &str = "\x04";
/// What the editor writes once it has the keyboard.
const EDITOR_IS_OPEN: &str = "\x1b[K> ";

struct Terminal {
    device: File,
    unread: String,
    chat: Child,
}

impl Terminal {
    fn chat(log: &Log, flags: &[&str]) -> Self {
        let device = File::from(openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap());
        grantpt(&device).unwrap();
        unlockpt(&device).unwrap();
        let path = ptsname(&device, []).unwrap().into_string().unwrap();
        let end = || File::options().read(true).write(true).open(&path).unwrap();
        let mut command = log.command(&["chat"]);
        command.args(flags).env("TERM", "xterm").env("NO_COLOR", "1").stdin(end()).stdout(end()).stderr(end());
        Self { device, unread: String::new(), chat: command.spawn().unwrap() }
    }

    fn wait_for(&mut self, text: &str) {
        while !self.unread.contains(text) {
            let minute = Timespec { tv_sec: 60, tv_nsec: 0 };
            let ready = poll(&mut [PollFd::new(&self.device, PollFlags::IN)], Some(&minute));
            assert_ne!(ready, Ok(0), "no {text:?} in {:?}", self.unread);
            let mut piece = [0; 4_096];
            let Ok(length @ 1..) = self.device.read(&mut piece) else { panic!("no {text:?} in {:?}", self.unread) };
            self.unread += &String::from_utf8_lossy(&piece[..length]);
        }
        self.unread = self.unread.split_once(text).unwrap().1.to_owned();
    }

    fn press(&mut self, keys: &str) {
        self.device.write_all(keys.as_bytes()).unwrap();
    }

    /// Types at the next prompt, and waits until the editor has let go of the keyboard.
    fn enter(&mut self, keys: &str) {
        self.wait_for(EDITOR_IS_OPEN);
        self.press(keys);
        self.wait_for("\x1b[?2004l");
    }

    /// Gives the exit code.
    fn leave_with(&mut self, key: &str) -> i32 {
        self.enter(key);
        self.chat.wait().unwrap().code().unwrap()
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        _ = self.chat.kill();
        _ = self.chat.wait();
    }
}

/// The prompts in the log once each of `lines` has been typed, with Enter.
fn prompts_after(log: &Log, lines: &[&str]) -> Vec<String> {
    let mut terminal = Terminal::chat(log, &[]);
    for keys in lines {
        terminal.enter(&format!("{keys}\r"));
    }
    assert_eq!(terminal.leave_with(CTRL_D), 0);
    log.prompts()
}

#[test]
fn a_line_can_be_edited() {
    assert_eq!(prompts_after(&Log::new(), &[&format!("Helo{LEFT}l")]), ["Hello"]);
}

#[test]
fn the_up_arrow_finds_the_last_prompt() {
    assert_eq!(prompts_after(&Log::new(), &["One", &format!("{UP} more")]), ["One", "One more"]);
}

#[test]
fn the_history_starts_with_the_logs_prompts() {
    let log = Log::new();
    log.cli(&["chat", "Yesterday."]);
    assert_eq!(prompts_after(&log, &[UP]), ["Yesterday.", "Yesterday."]);
}

#[test]
fn the_history_leaves_out_the_prompt_for_background_results() {
    let (log, prompt) = (Log::new(), echo(&[("job", json!({"linger_millis": 100}))]));
    log.cli(&["chat", &prompt]);
    let mut terminal = Terminal::chat(&log, &[]);
    terminal.wait_for(EDITOR_IS_OPEN);
    terminal.press(UP);
    terminal.wait_for("linger_millis");
}

#[test]
fn a_pasted_block_is_one_prompt() {
    assert_eq!(prompts_after(&Log::new(), &["\x1b[200~one\rexit\rthree\x1b[201~"]), ["one\nexit\nthree"]);
}

#[test]
fn an_unknown_command_is_not_sent() {
    assert_eq!(prompts_after(&Log::new(), &["/hlep", " /tmp"]), [" /tmp"]);
}

#[test]
fn ctrl_c_clears_the_line() {
    assert_eq!(prompts_after(&Log::new(), &[&format!("No{CTRL_C}Yes")]), ["Yes"]);
}

#[test]
fn ctrl_c_leaves_an_empty_prompt() {
    assert_eq!(Terminal::chat(&Log::new(), &[]).leave_with(CTRL_C), 130);
}

#[test]
fn the_terminal_is_left_as_it_was() {
    let log = Log::new();
    let mut terminal = Terminal::chat(&log, &[]);
    terminal.leave_with(CTRL_C);
    let modes = tcgetattr(&terminal.device).unwrap().local_modes;
    assert!(modes.contains(LocalModes::ICANON | LocalModes::ECHO), "{modes:?}");
}

#[test]
fn background_results_come_to_an_idle_prompt() {
    let log = Log::new();
    let mut terminal = Terminal::chat(&log, &[]);
    terminal.enter(&format!("{}\r", echo(&[("job", json!({"linger_millis": 300}))])));
    terminal.wait_for("finished\r\n");
}

#[test]
fn an_interrupted_question_takes_no_keys_from_the_next_prompt() {
    let log = Log::new();
    let mut terminal = Terminal::chat(&log, &["--approve"]);
    terminal.enter(&format!("{}\r", echo(&[("say", json!({"text": "hi"}))])));
    terminal.wait_for("[y/N] ");
    let interrupt = format!("kill -INT {}", terminal.chat.id());
    assert!(std::process::Command::new("sh").args(["-c", &interrupt]).status().unwrap().success());
    terminal.enter("Next.\r");
    terminal.leave_with(CTRL_D);
    assert_eq!(log.prompts()[1], "Next.");
}

#[test]
fn a_block_that_is_pasted_as_a_reason_is_one_reason() {
    let log = Log::new();
    let mut terminal = Terminal::chat(&log, &["--approve"]);
    terminal.enter(&format!("{}\r", echo(&[("say", json!({"text": "hi"}))])));
    terminal.wait_for("[y/N] ");
    terminal.press("a\rsecond line\r");
    terminal.wait_for("and said: a\\nsecond line");
}
