//! A store in memory.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

use tokio::time::Instant;

use crate::agent::store::{DEFAULT_LEASE, Entry, Filter, Listing, RunState, Store, StoreError};
use crate::sync::lock;

/// A [`Store`] that keeps each entry's JSON in memory. Clones are the same store.
///
/// Its leases last 15 seconds on tokio's clock, which a test can pause.
#[derive(Clone, Debug, Default)]
pub struct MemoryStore(Arc<Mutex<Contents>>);

#[derive(Debug, Default)]
struct Contents {
    conversations: HashMap<String, Stored>,
    deleted: HashSet<String>,
}

#[derive(Debug, Default)]
struct Stored {
    entries: Vec<String>,
    listing: Option<Listing>,
    renewed_at: Option<Instant>,
}

impl MemoryStore {
    /// An empty store.
    pub fn new() -> Self {
        Self::default()
    }
}

impl Store for MemoryStore {
    async fn append(&self, conversation: &str, position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        let mut contents = lock(&self.0);
        if contents.deleted.contains(conversation) {
            return Err(StoreError::deleted());
        }
        let stored = contents.conversations.entry(conversation.to_owned()).or_default();
        if stored.entries.len() as u64 != position {
            return Err(StoreError::conflict());
        }
        stored.entries.extend(entries.iter().map(Entry::to_json));
        stored.renewed_at = Some(Instant::now());
        if let Some(listing) = Listing::from_entries(conversation, entries) {
            stored.listing = Some(listing);
        }
        Ok(())
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        let contents = lock(&self.0);
        let Some(stored) = contents.conversations.get(conversation) else { return Ok(Vec::new()) };
        let skipped = position.try_into().unwrap_or(usize::MAX);
        stored.entries.iter().skip(skipped).map(|json| Entry::from_json(json)).collect()
    }

    async fn list(&self, filter: &Filter) -> Result<Vec<Listing>, StoreError> {
        let mut listings: Vec<_> = lock(&self.0).conversations.values().filter_map(Stored::listing).collect();
        listings.retain(|listing| passes(listing, filter));
        listings.sort_by(|left, right| place(right).cmp(&place(left)));
        listings.truncate(filter.limit as usize);
        Ok(listings)
    }

    async fn delete(&self, conversation: &str) -> Result<bool, StoreError> {
        let mut contents = lock(&self.0);
        let was_there = contents.conversations.remove(conversation).is_some();
        if was_there {
            contents.deleted.insert(conversation.to_owned());
        }
        Ok(was_there)
    }

    fn lease(&self) -> Option<Duration> {
        Some(DEFAULT_LEASE)
    }

    async fn renew(&self, conversation: &str) -> Result<(), StoreError> {
        if let Some(stored) = lock(&self.0).conversations.get_mut(conversation) {
            stored.renewed_at = Some(Instant::now());
        }
        Ok(())
    }
}

impl Stored {
    fn listing(&self) -> Option<Listing> {
        let mut listing = self.listing.clone()?;
        if listing.state == RunState::Running && self.renewed_at?.elapsed() >= DEFAULT_LEASE {
            listing.state = RunState::Interrupted;
        }
        Some(listing)
    }
}

fn passes(listing: &Listing, filter: &Filter) -> bool {
    filter.conversation.as_ref().is_none_or(|id| *id == listing.conversation)
        && (filter.owner.is_none() || filter.owner == listing.owner)
        && filter.state.is_none_or(|state| state == listing.state)
        && filter.after.as_ref().is_none_or(|last| place(listing) < (last.updated_at, last.conversation.as_str()))
}

fn place(listing: &Listing) -> (SystemTime, &str) {
    (listing.updated_at, &listing.conversation)
}
