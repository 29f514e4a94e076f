//! The conversation that `--continue` means.

use super::args::ChatArgs;
use super::{EarlyExit, builtin, console};
use crate::agent::Run;
use crate::log::RunLog;
use crate::registry::Registry;

/// Loads it. `--continue ID PROMPT` arrives as two prompts, so this takes the id out of `args` and leaves the prompt.
pub(super) fn load(log: Option<&RunLog>, args: &mut ChatArgs) -> Result<Option<Run>, EarlyExit> {
    let mut words: Vec<String> = args.prompt.take().into_iter().chain(args.second_word.take()).collect();
    let run = match (log, args.continues.clone()) {
        (Some(log), Some(given_id)) => Some(find(log, given_id, &mut words)?),
        _ => None,
    };
    if words.len() > 1 {
        return Err(EarlyExit::usage("there is more than one prompt; put its words in quotes"));
    }
    args.prompt = words.pop();
    Ok(run)
}

/// What `-T` had chosen for it. A tool that has gone since is only a warning.
pub(super) async fn chosen_tools(log: &RunLog, run: &Run, registry: &Registry) -> Result<Vec<String>, EarlyExit> {
    let names = log.chosen_tools(run.conversation_id())?;
    if let Err(EarlyExit::Usage(why)) = builtin::check_names(registry, &names).await {
        console::warning(&format!("of the tools that this conversation had, {why}"));
    }
    Ok(names)
}

fn find(log: &RunLog, given_id: Option<String>, words: &mut Vec<String>) -> Result<Run, EarlyExit> {
    if let Some(id) = given_id {
        return Ok(log.load(&id)?);
    }
    if let Some(id) = take_id(words, log)? {
        return Ok(log.load(&id)?);
    }
    log.latest()?.ok_or_else(|| EarlyExit::failure("the log has no conversation to continue"))
}

fn take_id(words: &mut Vec<String>, log: &RunLog) -> Result<Option<String>, EarlyExit> {
    for (index, word) in words.iter().enumerate() {
        // A mistyped id must not go to the model as a prompt. Ours begin with the time, whose first digit stays 0.
        let looks_like_one = word.starts_with("cv_0") && !word.contains(char::is_whitespace);
        if looks_like_one || log.has(word)? {
            return Ok(Some(words.remove(index)));
        }
    }
    Ok(None)
}
