//! Where the log is, and `logs`.

use std::path::PathBuf;

use super::console::{self, DIM, out_json, out_line};
use super::display::time_taken;
use super::{Cli, CommandResult, EarlyExit, args};
use crate::agent::Stop;
use crate::call::ToolCall;
use crate::json::clip;
use crate::log::{LoggedRun, RunLog};
use crate::text::escaped_line;

fn path_from_env(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn chosen_path(args: &args::LogFile) -> Option<PathBuf> {
    args.log.clone().or_else(|| path_from_env("TOOLWRIGHT_LOG"))
}

fn default_path(cli: &Cli) -> Result<PathBuf, EarlyExit> {
    let state = if let Some(folder) = path_from_env("XDG_STATE_HOME").or_else(|| path_from_env("LOCALAPPDATA")) {
        folder
    } else if let Some(home) = path_from_env("HOME") {
        home.join(".local/state")
    } else {
        return Err(EarlyExit::usage("there is no home folder for the log; name a file with --log"));
    };
    Ok(state.join(&*crate::name::portable(&cli.name, 64)).join("log.sqlite"))
}

/// The log that the agent came with, unless another is chosen.
fn agent_log(cli: &Cli, args: &args::LogFile) -> Option<RunLog> {
    if chosen_path(args).is_some() {
        return None;
    }
    cli.agent().ok()?.store().cloned()
}

fn open_existing(cli: &Cli, args: &args::LogFile) -> Result<RunLog, EarlyExit> {
    if let Some(log) = agent_log(cli, args) {
        return Ok(log);
    }
    let path = match chosen_path(args) {
        Some(path) => path,
        None => default_path(cli)?,
    };
    if !path.exists() {
        return Err(EarlyExit::failure(format_args!("there is no log at {}", path.display())));
    }
    Ok(RunLog::open(path)?)
}

pub(super) fn for_chat(cli: &Cli, args: &args::ChatArgs) -> Result<Option<RunLog>, EarlyExit> {
    if args.no_log {
        return Ok(None);
    }
    if args.continues.is_some() {
        return Ok(Some(open_existing(cli, &args.log)?));
    }
    if let Some(path) = chosen_path(&args.log) {
        return Ok(Some(RunLog::open(path)?));
    }
    if let Some(log) = agent_log(cli, &args.log) {
        return Ok(Some(log));
    }
    // Nobody asked for this log, so its failure does not stop the chat.
    let opened = open_default(cli);
    if let Err(EarlyExit::Failure(why) | EarlyExit::Usage(why)) = &opened {
        console::note(&[(DIM, &format!("keeping no log: {why}\n"))]);
    }
    Ok(opened.ok())
}

fn open_default(cli: &Cli) -> Result<RunLog, EarlyExit> {
    let path = default_path(cli)?;
    if let Some(folder) = path.parent() {
        std::fs::create_dir_all(folder)?;
    }
    Ok(RunLog::open(path)?)
}

pub(super) fn run(cli: &Cli, args: &args::LogsArgs) -> CommandResult {
    let runs = open_existing(cli, &args.log)?.runs_in(args.conversation.as_deref(), args.count, &args.tools)?;
    if args.json { out_json(&runs) } else { runs.iter().try_for_each(show) }
}

fn show(run: &LoggedRun) -> CommandResult {
    let brief = |text: &str| escaped_line(&clip(text, 200));
    let model = run.model.as_deref().unwrap_or("no reply");
    out_line(&format!("{}  {}  {}  {} tokens", run.started_at, run.conversation, brief(model), run.usage.total()))?;
    out_line(&format!("  > {}", brief(&run.prompt)))?;
    let line_of =
        |call: &ToolCall| format!("{} {} [{}]", brief(call.name()), brief(call.arguments()), brief(call.id()));
    for result in &run.results {
        let mark = if result.is_error() { '✗' } else { '✓' };
        out_line(&format!("  {mark} {} → {}{}", line_of(result.call()), brief(result.text()), time_taken(result)))?;
    }
    for call in &run.unfinished {
        out_line(&format!("  ? {} → no result", line_of(call)))?;
    }
    let ending = match (&run.error, &run.stop) {
        (Some(error), _) => format!("  error: {}\n\n", brief(error)),
        (_, Some(Stop::Answer)) => format!("  {}\n\n", brief(&run.text)),
        (_, Some(stop)) => format!("  stopped: {}\n\n", brief(&stop.to_string())),
        (None, None) => "  not finished\n\n".into(),
    };
    out_line(&ending)
}
