//! A record of what really happened, in a file that neither toolwright nor a server knows of.

use std::fs::OpenOptions;
use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Act {
    Approved,
    Started,
    Finished,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Effect {
    pub conversation: String,
    pub call: String,
    pub act: Act,
    pub arguments: String,
    pub process: u32,
}

#[derive(Clone)]
pub struct Effects(PathBuf);

impl Effects {
    pub fn at(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// One write to the file's end, so that lines of several processes never mix.
    pub fn note(&self, conversation: &str, call: &str, act: Act, arguments: &str) -> Result<()> {
        let effect = Effect {
            conversation: conversation.to_owned(),
            call: call.to_owned(),
            act,
            arguments: arguments.to_owned(),
            process: std::process::id(),
        };
        let line = serde_json::to_string(&effect)? + "\n";
        Ok(OpenOptions::new().create(true).append(true).open(&self.0)?.write_all(line.as_bytes())?)
    }

    /// In the order in which they happened.
    pub fn read(&self) -> Result<Vec<Effect>> {
        if !self.0.exists() {
            return Ok(Vec::new());
        }
        std::fs::read_to_string(&self.0)?.lines().map(|line| Ok(serde_json::from_str(line)?)).collect()
    }
}
