//! Passing on the arguments of a reply's calls as they stream in, under the ids that the calls will have.

use std::collections::BTreeMap;

use crate::call::fresh_id;
use crate::json::head;
use crate::model::{Delta, Reply};

/// How much of a name each fragment carries. No tool has a longer one.
const MAX_REPEATED_NAME: usize = 128;

#[derive(Default)]
pub(super) struct StreamedCalls {
    /// By position in the reply.
    announced: BTreeMap<usize, AnnouncedId>,
}

enum AnnouncedId {
    FromProvider,
    MadeUp(String),
}

/// A call as far as the stream has named it. Its id may be empty.
pub(super) struct StreamedCall<'c> {
    pub(super) index: usize,
    pub(super) id: &'c str,
    pub(super) name: &'c str,
}

impl StreamedCalls {
    /// Emits a fragment, after announcing its call if that is new.
    pub(super) fn emit(&mut self, call: &StreamedCall<'_>, fragment: String, emit: &dyn Fn(Delta)) {
        let StreamedCall { index, id, name } = *call;
        // Until there is a fragment to name, the provider's id may still come.
        if id.is_empty() && fragment.is_empty() {
            return;
        }
        self.announced.entry(index).or_insert_with(|| {
            let announced = if id.is_empty() { fresh_id("tc_") } else { id.to_owned() };
            emit(Delta::Call { index, id: announced.clone(), name: name.to_owned() });
            if id.is_empty() { AnnouncedId::MadeUp(announced) } else { AnnouncedId::FromProvider }
        });
        emit(Delta::Arguments { index, name: head(name, MAX_REPEATED_NAME).to_owned(), fragment });
    }

    /// Lets another call take the position of one that was dropped.
    pub(super) fn forget(&mut self, index: usize) {
        self.announced.remove(&index);
    }

    /// The id that was announced for a call which came without one.
    pub(super) fn made_up_id(&self, index: usize) -> Option<&str> {
        match self.announced.get(&index)? {
            AnnouncedId::MadeUp(id) => Some(id),
            AnnouncedId::FromProvider => None,
        }
    }

    /// Gives the calls that came without an id the ones that were announced for them.
    pub(super) fn name_calls(&self, reply: Reply) -> Reply {
        let mut calls = reply.calls().to_vec();
        for (index, call) in calls.iter_mut().enumerate() {
            if let Some(id) = self.made_up_id(index) {
                *call = call.clone().with_id(id);
            }
        }
        reply.with_calls(calls)
    }
}
