//! What a step and a turn cost in each store, and on Temporal.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use futures::future::try_join_all;
use toolwright::Agent;
use toolwright::log::RunLog;
use toolwright::store::Store;
use toolwright::testing::MemoryStore;
use toolwright_temporal::Job;

use crate::effects::Effects;
use crate::shop::{self, Plan};
use crate::{growth, servers};

const STEPS: u32 = 50;
const RESULT_BYTES: usize = 1_000;
const ROUNDS: usize = 9;
const TURNS: usize = 1_000;
const AT_ONCE: u32 = 50;

pub async fn print() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let effects_file = folder.path().join("effects");
    let builder = || shop::agent(&Effects::at(&effects_file));
    let without_store = builder()?.build()?;
    let stored = [
        ("memory", builder()?.store(MemoryStore::new()).build()?),
        ("SQLite", builder()?.store(RunLog::open(folder.path().join("log.sqlite"))?).build()?),
        ("Postgres", builder()?.store(servers::postgres().await?).build()?),
    ];

    let prompt = Plan::of_dumps(STEPS as usize, RESULT_BYTES).prompt();
    print_steps("no store", async || Ok(without_store.run(&prompt).await?)).await?;
    for (name, agent) in &stored {
        print_steps(name, async || Ok(agent.run(&prompt).await?)).await?;
    }

    let store = MemoryStore::new();
    let run = builder()?.store(store.clone()).build()?.run(&prompt).await?;
    let entries = store.read(run.conversation_id(), 0).await?;
    let bytes: usize = entries.iter().map(|entry| entry.to_json().len()).sum();
    println!("any store: {} entries and {bytes} bytes for {STEPS} steps", entries.len());

    let name = servers::unique("figures");
    let (_worker, queue) = (servers::spawn_worker(&name, &effects_file)?, servers::queue(&name).await?);
    let on_temporal = async || {
        let run = queue.start(Job::prompt(servers::unique("run"), &prompt)).await?;
        run.outcome().await?;
        anyhow::Ok(run)
    };
    print_steps("Temporal", &on_temporal).await?;
    let size = growth::history_size(&servers::temporal().await?, &on_temporal().await?.workflow_id()).await?;
    println!("Temporal: {} events and {} bytes of history for {STEPS} steps", size.events, size.bytes);

    for (name, agent) in &stored {
        print_turns(name, agent).await?;
    }
    Ok(())
}

async fn print_steps<T>(name: &str, run: impl AsyncFn() -> Result<T>) -> Result<()> {
    let alone = median(&run).await? / STEPS;
    let started = Instant::now();
    try_join_all((0..AT_ONCE).map(|_| run())).await?;
    let each_second = f64::from(AT_ONCE * STEPS) / started.elapsed().as_secs_f64();
    println!("{name}: a step takes {alone:.2?}; {AT_ONCE} runs at once make {each_second:.0} steps a second");
    Ok(())
}

/// One more turn after a thousand, in each of three copies of that conversation.
async fn print_turns(name: &str, agent: &Agent) -> Result<()> {
    let id = servers::unique("turns");
    let mut conversation = agent.conversation_with_id(&id);
    for _ in 0..TURNS {
        conversation.prompt("Hello.").await?;
    }
    let live = median(async || Ok(conversation.prompt("Hello.").await?)).await?;
    let reloaded = median(async || {
        conversation = conversation.reload().await?.context("it is gone")?;
        Ok(conversation.prompt("Hello.").await?)
    });
    let reloaded = reloaded.await?;
    let load = async || agent.load(&id).await?.context("it is gone");
    let loading = median(&load).await?;
    let loaded = median(async || Ok(load().await?.prompt("Hello.").await?)).await?;
    println!(
        "{name}: turn {TURNS} takes {live:.2?} live, {reloaded:.2?} with a reload, and {loaded:.2?} with a load \
         ({loading:.2?} for the load alone)"
    );
    Ok(())
}

async fn median<T>(mut work: impl AsyncFnMut() -> Result<T>) -> Result<Duration> {
    let mut times = Vec::new();
    for _ in 0..ROUNDS {
        let started = Instant::now();
        work().await?;
        times.push(started.elapsed());
    }
    times.sort();
    Ok(times[ROUNDS / 2])
}
