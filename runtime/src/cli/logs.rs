//! Where the log is, and `logs`.

use std::path::PathBuf;

use super::console::{self, DIM, out_json, out_line};
use super::{Cli, Exit, Outcome, args};
use crate::agent::Stop;
use crate::json::clip;
use crate::log::{LoggedRun, RunLog};
use crate::text::escaped_line;

fn variable(name: &str) -> Option<PathBuf> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from)
}

fn chosen(args: &args::LogFile) -> Option<PathBuf> {
    args.log.clone().or_else(|| variable("TOOLWRIGHT_LOG"))
}

fn default_path(cli: &Cli) -> Result<PathBuf, Exit> {
    let state = variable("XDG_STATE_HOME")
        .or_else(|| variable("LOCALAPPDATA"))
        .or_else(|| Some(variable("HOME")?.join(".local/state")));
    let state = state.ok_or_else(|| Exit::usage("there is no home folder for the log; name a file with --log"))?;
    Ok(state.join(&*crate::call::portable(&cli.name, 64)).join("log.sqlite"))
}

/// The log that the agent came with, unless another is chosen.
fn own(cli: &Cli, args: &args::LogFile) -> Option<RunLog> {
    cli.agent().ok()?.recorder().filter(|_| chosen(args).is_none()).cloned()
}

fn existing(cli: &Cli, args: &args::LogFile) -> Result<RunLog, Exit> {
    if let Some(log) = own(cli, args) {
        return Ok(log);
    }
    let path = chosen(args).map_or_else(|| default_path(cli), Ok)?;
    if !path.exists() {
        return Err(Exit::failure(format_args!("there is no log at {}", path.display())));
    }
    Ok(RunLog::open(path)?)
}

pub(super) fn for_chat(cli: &Cli, args: &args::Chat) -> Result<Option<RunLog>, Exit> {
    match (chosen(&args.log), own(cli, &args.log)) {
        _ if args.no_log => Ok(None),
        _ if args.continues => existing(cli, &args.log).map(Some),
        (Some(path), _) => Ok(Some(RunLog::open(path)?)),
        (None, Some(own)) => Ok(Some(own)),
        (None, None) => {
            let opened = default_path(cli).and_then(|path| {
                path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
                Ok(RunLog::open(path)?)
            });
            // Nobody asked for this log, so its failure does not stop the chat.
            if let Err(Exit::Failure(Some(why)) | Exit::Usage(why)) = &opened {
                console::note(&[(DIM, &format!("keeping no log: {why}\n"))]);
            }
            Ok(opened.ok())
        }
    }
}

pub(super) fn run(cli: &Cli, args: &args::Logs) -> Outcome {
    let runs = existing(cli, &args.log)?.runs(args.count, &args.tools)?;
    if args.json { out_json(&runs) } else { runs.iter().try_for_each(show) }
}

fn show(run: &LoggedRun) -> Outcome {
    let brief = |text: &str| escaped_line(&clip(text, 200));
    let model = run.model.as_deref().unwrap_or("no reply");
    out_line(&format!("{}  {}  {}  {} tokens", run.started_at, run.conversation, brief(model), run.usage.total()))?;
    out_line(&format!("  > {}", brief(&run.prompt)))?;
    for result in &run.results {
        let (mark, call) = (if result.is_error() { '✗' } else { '✓' }, result.call());
        out_line(&format!(
            "  {mark} {} {} → {} ({:.1?})",
            brief(call.name()),
            brief(call.arguments()),
            brief(result.text()),
            result.latency()
        ))?;
    }
    run.unfinished.iter().try_for_each(|call| {
        out_line(&format!("  ? {} {} → no result", brief(call.name()), brief(call.arguments())))
    })?;
    out_line(&match (&run.error, &run.stop) {
        (Some(error), _) => format!("  error: {}\n\n", brief(error)),
        (_, Some(Stop::Answer)) => format!("  {}\n\n", brief(&run.text)),
        (_, Some(stop)) => format!("  stopped: {}\n\n", brief(&stop.to_string())),
        (None, None) => "  not finished\n\n".into(),
    })
}
