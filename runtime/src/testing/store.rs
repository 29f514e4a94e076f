//! The checks that any store must pass.

use std::sync::Arc;
use std::time::Instant;

use futures_util::future::join_all;

use crate::agent::Run;
use crate::agent::store::{Entry, Filter, Listing, Recorder, RunState, Store, StoreErrorKind, entries_of};
use crate::call::{Attachment, ToolCall, ToolOutput, ToolResult, fresh_id};
use crate::model::{Reply, Settings};

/// Checks that a [`Store`] keeps its side of the contract. It writes a few conversations under new ids, and leaves them.
///
/// It checks `append` and `read`, and `list`, `delete` and the lease if the store has them. It does not check that an
/// append survives a crash, or wait for a lease to run out.
///
/// ```
/// use toolwright::testing::{MemoryStore, check_store};
///
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// check_store(MemoryStore::new()).await;
/// # });
/// ```
///
/// # Panics
///
/// If the store breaks a rule, with a message that names the rule.
pub async fn check_store(store: impl Store) {
    let store = Arc::new(store);
    an_unknown_conversation_is_empty(&store).await;
    entries_come_back_whole_and_in_order(&store).await;
    an_append_elsewhere_than_at_the_end_is_a_conflict(&store).await;
    conversations_are_kept_apart(&store).await;
    one_of_several_racing_appends_wins(&store).await;
    a_run_loads_as_it_was_recorded(&store).await;

    let listed = store.list(&Filter::new().limit(1)).await;
    if listed.is_err_and(|error| error.kind() == StoreErrorKind::Rejected) {
        assert!(store.lease().is_none(), "a store with a lease must list conversations");
    } else {
        a_list_has_only_what_passes_its_filter(&store).await;
        pages_give_each_conversation_once(&store).await;
        a_run_is_live_within_its_lease(&store).await;
    }
    a_deleted_conversation_is_gone_for_good(&store).await;
}

/// Text that a store might mangle, or take for part of a query.
const AWKWARD: &str = "'); DROP TABLE entries; -- \"%_\\ \0 é 🫖\r\n";

/// A finished run with more than ten entries, so that a store which sorts positions as text is found out.
fn sample_run() -> Run {
    let mut run = Run::new(AWKWARD, Settings::new().temperature(0.5)).expect("the settings are valid");
    for step in 0..4 {
        let call = ToolCall::new("look", r#"{"z": 18446744073709551615, "a": 1.50}"#).with_id(format!("call_{step}"));
        let text = if step == 0 { "long ".repeat(20_000) } else { AWKWARD.to_owned() };
        let output = ToolOutput::new(text).with_attachment(Attachment::from_bytes("image/png", [0, 255]));
        run.receive(Reply::default().with_call(call.clone())).expect("the run is waiting for a reply");
        run.settle(ToolResult::new(&call, Ok(output))).expect("the call is due");
        run.next();
    }
    run.receive(Reply::new("Done.")).expect("the run is waiting for a reply");
    run
}

fn sample_entries(writer: &str) -> Vec<Entry> {
    entries_of(&sample_run(), writer).expect("a new run conflicts with nothing")
}

async fn append(store: &impl Store, conversation: &str, position: usize, entries: &[Entry]) {
    if let Err(error) = store.append(conversation, position as u64, entries).await {
        panic!("an append at the end of a conversation must succeed: {error}");
    }
}

async fn read(store: &impl Store, conversation: &str, position: usize) -> Vec<Entry> {
    store.read(conversation, position as u64).await.unwrap_or_else(|error| panic!("a read must succeed: {error}"))
}

async fn record<S: Store>(store: &Arc<S>, run: &Run) {
    if let Err(error) = Recorder::new(store.clone()).record(run).await {
        panic!("a new run must be recorded: {error}");
    }
}

async fn list(store: &impl Store, filter: Filter) -> Vec<Listing> {
    store.list(&filter).await.unwrap_or_else(|error| panic!("a list must succeed: {error}"))
}

/// A new run that waits for its first reply, and so is listed as ready.
fn run_of(owner: &str) -> Run {
    let mut run = Run::new("Go.", Settings::new()).expect("the settings are valid");
    run.set_owner(owner).expect("a new run has no owner");
    run
}

async fn an_unknown_conversation_is_empty(store: &impl Store) {
    assert!(read(store, &fresh_id("cv_"), 0).await.is_empty(), "an unknown conversation must have no entries");
}

async fn entries_come_back_whole_and_in_order(store: &impl Store) {
    let (id, entries) = (fresh_id("cv_"), sample_entries("writer"));
    append(store, &id, 0, &entries[..3]).await;
    append(store, &id, 3, &entries[3..]).await;
    assert!(read(store, &id, 0).await == entries, "entries must come back unchanged and in order");
    for position in [1, 3, entries.len(), entries.len() + 5] {
        let rest = entries.get(position..).unwrap_or_default();
        assert!(read(store, &id, position).await == rest, "a read must give the entries from its position on");
    }
}

async fn an_append_elsewhere_than_at_the_end_is_a_conflict(store: &impl Store) {
    let (id, entries) = (fresh_id("cv_"), sample_entries("writer"));
    append(store, &id, 0, &entries[..2]).await;
    for position in [0, 1, 3] {
        let refusal = store.append(&id, position, &entries[2..5]).await.map_err(|error| error.kind());
        assert_eq!(refusal, Err(StoreErrorKind::Conflict), "an append at {position} of 2 entries must be a conflict");
        assert!(read(store, &id, 0).await == entries[..2], "an append that is refused must write nothing");
    }
}

async fn conversations_are_kept_apart(store: &impl Store) {
    let start = fresh_id("cv_");
    let ids = ["a", "A", "a ", "%", "'; -- é"].map(|end| format!("{start}{end}"));
    for id in &ids {
        assert!(read(store, id, 0).await.is_empty(), "conversations with similar ids must be kept apart");
        append(store, id, 0, &sample_entries(id)[..2]).await;
    }
}

async fn one_of_several_racing_appends_wins(store: &impl Store) {
    for _ in 0..10 {
        let id = fresh_id("cv_");
        let rivals: Vec<_> = (0..4).map(|rival| sample_entries(&format!("rival {rival}"))).collect();
        let outcomes = join_all(rivals.iter().map(|entries| store.append(&id, 0, &entries[..3]))).await;
        let mut winners = Vec::new();
        for (entries, outcome) in rivals.iter().zip(outcomes) {
            match outcome {
                Ok(()) => winners.push(&entries[..3]),
                Err(error) => {
                    assert_eq!(error.kind(), StoreErrorKind::Conflict, "an append that loses a race must be a conflict")
                }
            }
        }
        assert_eq!(winners.len(), 1, "of several appends at one position, exactly one must succeed");
        assert!(read(store, &id, 0).await == winners[0], "only the append that won a race may be stored");
    }
}

async fn a_run_loads_as_it_was_recorded<S: Store>(store: &Arc<S>) {
    let run = sample_run();
    record(store, &run).await;
    let loaded = Recorder::new(store.clone()).load(run.conversation_id()).await;
    assert!(matches!(loaded, Ok(Some(loaded)) if loaded == run), "a run must load as it was recorded");
}

async fn a_list_has_only_what_passes_its_filter<S: Store>(store: &Arc<S>) {
    let owner = fresh_id("owner_");
    let ready = run_of(&owner);
    let mut stopped = run_of(&owner);
    stopped.abandon();
    for run in [&ready, &stopped, &run_of(&fresh_id("owner_"))] {
        record(store, run).await;
    }
    let owned = Filter::new().owner(&owner);
    assert_eq!(list(store, owned.clone()).await.len(), 2, "a list must have an owner's conversations, and no others");
    for filter in [owned.state(RunState::Ready), Filter::new().conversation(ready.conversation_id())] {
        let ids: Vec<_> = list(store, filter).await.into_iter().map(|listing| listing.conversation).collect();
        assert_eq!(ids, [ready.conversation_id()], "a list must have only the state or the id that is asked for");
    }
}

async fn pages_give_each_conversation_once<S: Store>(store: &Arc<S>) {
    let owner = fresh_id("owner_");
    // All at once, so that some are likely to share a millisecond.
    let runs: Vec<_> = (0..5).map(|_| run_of(&owner)).collect();
    join_all(runs.iter().map(|run| record(store, run))).await;

    let whole = list(store, Filter::new().owner(&owner)).await;
    let places: Vec<_> = whole.iter().map(|listing| (listing.updated_at, &listing.conversation)).collect();
    assert!(places.iter().rev().is_sorted(), "a list must be by descending time, and then by descending id");

    let mut filter = Filter::new().owner(&owner).limit(2);
    for expected in whole.chunks(2) {
        assert!(list(store, filter.clone()).await == expected, "pages must give each conversation once");
        let last = &expected[expected.len() - 1];
        filter = filter.after(last.updated_at, &last.conversation);
    }
    assert!(list(store, filter).await.is_empty(), "pages must give each conversation once");
}

async fn a_run_is_live_within_its_lease<S: Store>(store: &Arc<S>) {
    let Some(lease) = store.lease() else { return };
    let mut run = run_of(&fresh_id("owner_"));
    run.receive(Reply::default().with_call(ToolCall::new("look", "{}").with_id("call"))).expect("a reply is due");
    run.start_call("call").expect("the call is due");
    record(store, &run).await;

    let before_renewal = Instant::now();
    if let Err(error) = store.renew(run.conversation_id()).await {
        panic!("a renewal must succeed: {error}");
    }
    let running = list(store, Filter::new().conversation(run.conversation_id()).state(RunState::Running)).await;
    // On a slow machine, a short lease may really have run out.
    if before_renewal.elapsed() < lease / 2 {
        assert_eq!(running.len(), 1, "a run must be listed as running within its lease");
    }
}

async fn a_deleted_conversation_is_gone_for_good(store: &impl Store) {
    let (id, entries) = (fresh_id("cv_"), sample_entries("writer"));
    append(store, &id, 0, &entries[..2]).await;
    match store.delete(&id).await {
        Ok(was_there) => assert!(was_there, "deleting must say that there was a conversation"),
        Err(error) if error.kind() == StoreErrorKind::Rejected => return,
        Err(error) => panic!("deleting must succeed: {error}"),
    }
    assert!(read(store, &id, 0).await.is_empty(), "a deleted conversation must have no entries");
    for position in [0, 2] {
        let refusal = store.append(&id, position, &entries[..2]).await.map_err(|error| error.kind());
        assert_eq!(refusal, Err(StoreErrorKind::Deleted), "an append to a deleted conversation must fail as deleted");
    }
}
