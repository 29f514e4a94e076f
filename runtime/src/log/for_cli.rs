//! What only the command line asks of a log.

use super::rows::{read_json, rows};
use super::{LogError, LogFault, LoggedRun, RunLog, report};

impl RunLog {
    pub(crate) fn has(&self, conversation: &str) -> Result<bool, LogError> {
        self.read_here(|log| Ok(log.prepare("SELECT 1 FROM conversations WHERE id = ?")?.exists([conversation])?))
    }

    /// As [`runs`](Self::runs), and in one conversation if that is given.
    pub(crate) fn runs_in(
        &self,
        conversation: Option<&str>,
        most: usize,
        tools: &[String],
    ) -> Result<Vec<LoggedRun>, LogError> {
        if let Some(conversation) = conversation
            && !self.has(conversation)?
        {
            return Err(LogFault::no_conversation(conversation).of(&self.0.path));
        }
        self.read_here(|log| report::runs(log, conversation, most, tools))
    }

    /// The last `most` prompts that may have been typed, oldest first.
    pub(crate) fn prompts(&self, most: usize) -> Result<Vec<String>, LogError> {
        // The one before a background result is the library's own.
        let sql = "SELECT text FROM messages m WHERE role = 'user' AND length(text) <= 10000 AND NOT EXISTS (
                       SELECT 1 FROM messages
                       WHERE (conversation_id, position, role) = (m.conversation_id, m.position + 1, 'background'))
                   ORDER BY rowid DESC LIMIT ?";
        let mut prompts = self.read_here(|log| rows(log, sql, [most as i64], |row| Ok(row.get("text")?)))?;
        prompts.reverse();
        Ok(prompts)
    }

    pub(crate) fn chosen_tools(&self, conversation: &str) -> Result<Vec<String>, LogError> {
        let sql = "SELECT names FROM chosen_tools WHERE conversation_id = ?";
        let mut found = self.read_here(|log| rows(log, sql, [conversation], |row| read_json(row, "names")))?;
        match found.pop() {
            Some(Some(names)) => Ok(names),
            _ => Ok(Vec::new()),
        }
    }

    pub(crate) async fn choose_tools(&self, conversation: &str, names: &[String]) -> Result<(), LogError> {
        let (conversation, names) = (conversation.to_owned(), names.to_vec());
        let written = self.0.writer.transact(move |log| {
            log.execute("REPLACE INTO chosen_tools VALUES (?, ?)", [conversation, serde_json::to_string(&names)?])?;
            Ok(())
        });
        written.await.map_err(|fault| fault.of(&self.0.path))
    }
}
