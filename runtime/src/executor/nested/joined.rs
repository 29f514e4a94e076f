//! An executor whose calls must also pass the gates of the executors around it.

use std::sync::Arc;

use crate::executor::Executor;
use crate::executor::config::ExecutorConfig;

impl Executor {
    /// These tools, with their own scheduling, time-outs and retries, under the gates and hooks of both.
    pub(super) fn inside(&self, outer: &Self) -> Self {
        let mut config = ExecutorConfig::clone(&self.config);
        config.add_gates_of(&outer.config);
        config.secrets = config.secrets.and(outer.user_registry().secrets());
        // Duplicates are judged in the conversation of the outermost call.
        Self { config: Arc::new(config), tools: self.tools.clone(), ..outer.clone() }
    }
}

impl ExecutorConfig {
    /// The outer hooks have the last word, on the way in and on the way out.
    fn add_gates_of(&mut self, outer: &Self) {
        add_new(&mut self.policies, &outer.policies, PartialEq::eq);
        add_new(&mut self.policy_fns, &outer.policy_fns, Arc::ptr_eq);
        add_new(&mut self.before, &outer.before, Arc::ptr_eq);
        add_new(&mut self.after, &outer.after, Arc::ptr_eq);
        let own_around = std::mem::replace(&mut self.around, outer.around.clone());
        add_new(&mut self.around, &own_around, Arc::ptr_eq);
        self.approvers.add_outer(&outer.approvers);
        self.events.add_outer(&outer.events);
        self.secrets = self.secrets.and(&outer.secrets);
        self.nesting = self.nesting.and(outer.nesting);
    }
}

/// Two executors may share a hook, which must still see a call only once.
fn add_new<T: Clone>(list: &mut Vec<T>, more: &[T], is_same: impl Fn(&T, &T) -> bool) {
    for item in more {
        if !list.iter().any(|known| is_same(known, item)) {
            list.push(item.clone());
        }
    }
}
