//! Giving each warning once, for as long as its cause lasts.

use std::collections::HashSet;
use std::sync::{Arc, Mutex};

use super::McpWarning;
use super::options::ClientOptions;
use crate::call::ToolError;
use crate::sync::lock;

pub(super) struct Reporter {
    options: Arc<ClientOptions>,
    of_tools: Mutex<HashSet<McpWarning>>,
    of_server: Mutex<Option<McpWarning>>,
}

impl Reporter {
    pub(super) fn new(options: Arc<ClientOptions>) -> Self {
        Self { options, of_tools: Mutex::default(), of_server: Mutex::default() }
    }

    /// Takes all the warnings about the newest list.
    pub(super) fn tools_are_missing(&self, warnings: &[McpWarning]) {
        let earlier = std::mem::replace(&mut *lock(&self.of_tools), warnings.iter().cloned().collect());
        for warning in warnings {
            if !earlier.contains(warning) {
                self.options.warn(warning);
            }
        }
    }

    pub(super) fn server_has_failed(&self, error: &ToolError) {
        let warning = McpWarning::unavailable(&self.options.name, error);
        let earlier = lock(&self.of_server).replace(warning.clone());
        if earlier.as_ref() != Some(&warning) {
            self.options.warn(&warning);
        }
    }

    pub(super) fn server_is_up(&self) {
        *lock(&self.of_server) = None;
    }
}
