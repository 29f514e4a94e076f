//! The conversation that `--continue` means.

use super::EarlyExit;
use super::args::ChatArgs;
use crate::agent::Run;
use crate::log::RunLog;

/// Loads it. Where its id stood in the place of the prompt, only the prompt is left in `args`.
pub(super) fn load(log: Option<&RunLog>, args: &mut ChatArgs) -> Result<Option<Run>, EarlyExit> {
    let mut words: Vec<String> = args.prompt.take().into_iter().chain(args.second_word.take()).collect();
    let mut run = None;
    if let (Some(log), Some(given_id)) = (log, args.continues.clone()) {
        let id = match given_id {
            Some(id) => Some(id),
            None => take_id(&mut words, log)?,
        };
        run = match id {
            Some(id) => Some(log.load(&id)?),
            None => Some(log.latest()?.ok_or_else(|| EarlyExit::failure("the log has no conversation to continue"))?),
        };
    }
    if words.len() > 1 {
        return Err(EarlyExit::usage("there is more than one prompt; put its words in quotes"));
    }
    args.prompt = words.pop();
    Ok(run)
}

fn take_id(words: &mut Vec<String>, log: &RunLog) -> Result<Option<String>, EarlyExit> {
    for (index, word) in words.iter().enumerate() {
        // A mistyped id must not go to the model as a prompt. For the next thousand years, ours begin like this.
        let looks_like_one = word.starts_with("cv_0") && !word.contains(char::is_whitespace);
        if looks_like_one || log.has(word)? {
            return Ok(Some(words.remove(index)));
        }
    }
    Ok(None)
}
