//! Holding the stored histories against the record of effects.

use std::collections::HashSet;
use std::fmt;

use anyhow::{Context, Result, bail, ensure};
use toolwright::model::Message;
use toolwright::{Agent, ToolResult};

use crate::effects::{Act, Effect, Effects};
use crate::shop::receipt;

/// Counts of calls.
#[derive(Default)]
pub struct Verdict {
    pub succeeded: usize,
    pub unknown: usize,
    pub not_run: usize,
    /// Started again, as a tool that is `read_only` may be.
    pub read_again: usize,
    repeated: usize,
    unapproved: usize,
    misreported: usize,
    /// Reported as unknown, though the process that ran it lived.
    lost: usize,
}

impl Verdict {
    /// `killed` has the ids of the processes that were killed.
    pub async fn on(agent: &Agent, conversations: &[String], effects: &Effects, killed: &[u32]) -> Result<Self> {
        let mut unexplained = effects.read()?;
        let mut verdict = Self::default();
        for id in conversations {
            let conversation = agent.load(id).await?.with_context(|| format!("{id} is not stored"))?;
            ensure!(conversation.run().answer() == Some("Done."), "{id} has not finished: {:?}", conversation.run());
            for result in results_of_valid(conversation.history()).with_context(|| format!("in {id}"))? {
                let is_of_call = |effect: &mut Effect| effect.conversation == *id && effect.call == result.call().id();
                let effects: Vec<_> = unexplained.extract_if(.., is_of_call).collect();
                verdict.judge(result, &effects, killed);
            }
        }
        verdict.misreported += unexplained.len();
        Ok(verdict)
    }

    pub fn is_clean(&self) -> bool {
        self.repeated + self.unapproved + self.misreported + self.lost == 0
    }

    fn judge(&mut self, result: &ToolResult, effects: &[Effect], killed: &[u32]) {
        let call = result.call();
        let starts: Vec<_> = effects.iter().filter(|effect| effect.act == Act::Started).collect();
        if starts.len() > 1 && call.name() == "look_up" {
            self.read_again += 1;
        } else if starts.len() > 1 {
            self.repeated += 1;
        }
        if let Some(start) = starts.first()
            && call.name() == "refund"
            && (effects[0].act != Act::Approved || effects[0].arguments != start.arguments)
        {
            self.unapproved += 1;
        }

        let is_true = match result.error() {
            None => {
                self.succeeded += 1;
                let finished = effects.iter().find(|effect| effect.act == Act::Finished);
                result.text() == receipt(call) && finished.is_some_and(|effect| effect.arguments == call.arguments())
            }
            Some(error) if error.is_outcome_unknown() => {
                self.unknown += 1;
                self.lost += usize::from(starts.iter().any(|start| !killed.contains(&start.process)));
                true
            }
            Some(_) => {
                self.not_run += 1;
                starts.is_empty()
            }
        };
        self.misreported += usize::from(!is_true);
    }
}

/// Fails unless there is one prompt, and each call has its own id and its result in the very next message.
fn results_of_valid(history: &[Message]) -> Result<Vec<&ToolResult>> {
    let [Message::User(_), steps @ .., Message::Assistant(_)] = history else { bail!("it has no prompt or no answer") };
    let mut all = Vec::new();
    for step in steps.chunks(2) {
        let [Message::Assistant(reply), Message::Results(results)] = step else { bail!("a step is not whole") };
        ensure!(results.iter().map(ToolResult::call).eq(reply.calls()), "results do not match their calls");
        all.extend(results.iter());
    }
    let ids: HashSet<_> = all.iter().map(|result| result.call().id()).collect();
    ensure!(ids.len() == all.len(), "two calls have one id");
    Ok(all)
}

impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { succeeded, unknown, not_run, read_again, repeated, unapproved, misreported, lost } = self;
        write!(f, "{succeeded} calls succeeded, {not_run} did not run, {unknown} unknown, {read_again} read again, ")?;
        write!(f, "{repeated} repeated, {unapproved} unapproved, {misreported} misreported, {lost} lost")
    }
}
