//! The servers that `scripts/check-fleet` has started, and the workers.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use temporalio_client::{Client, ClientOptions, Connection, ConnectionOptions};
use tokio::process::{Child, Command};
use toolwright::postgres::PostgresStore;
use toolwright_temporal::Queue;

use crate::effects::Effects;
use crate::shop;

/// Shorter than the defaults, so that the checks wait less for the dead.
pub const LEASE: Duration = Duration::from_secs(5);
const STORE_TIMEOUT: Duration = Duration::from_secs(4);
/// Longer than both, so that turns fail and leases would run out.
pub const LONG_OUTAGE: Duration = Duration::from_secs(7);

fn setting(name: &str) -> Result<String> {
    std::env::var(name).with_context(|| format!("{name} is not set; run scripts/check-fleet"))
}

pub fn postgres_url() -> Result<String> {
    setting("TOOLWRIGHT_POSTGRES")
}

pub async fn postgres() -> Result<PostgresStore> {
    Ok(PostgresStore::builder(&postgres_url()?).lease(LEASE).timeout(STORE_TIMEOUT).connect().await?)
}

/// Stops it as a crash would, and starts it again after `downtime`.
pub async fn crash_postgres(downtime: Duration) -> Result<()> {
    run(&setting("TOOLWRIGHT_STOP_POSTGRES")?).await?;
    tokio::time::sleep(downtime).await;
    run(&setting("TOOLWRIGHT_START_POSTGRES")?).await
}

async fn run(command: &str) -> Result<()> {
    ensure!(Command::new("sh").args(["-c", command]).status().await?.success(), "`{command}` failed");
    Ok(())
}

pub async fn temporal() -> Result<Client> {
    let url: temporalio_client::Url = setting("TOOLWRIGHT_TEMPORAL")?.parse()?;
    let connection = Connection::connect(ConnectionOptions::new(url).build()).await?;
    Ok(Client::new(connection, ClientOptions::new("default").build())?)
}

pub async fn queue(name: &str) -> Result<Queue> {
    Ok(Queue::new(temporal().await?, name).with_heartbeat_timeout(LEASE))
}

/// A name that no earlier check on the same servers has used.
pub fn unique(name: &str) -> String {
    format!("{name}-{:08x}", fastrand::u32(..))
}

/// This program again, killed when the child is dropped.
pub fn this_program() -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command.kill_on_drop(true);
    Ok(command)
}

pub fn spawn_worker(queue: &str, effects: &Path) -> Result<Child> {
    Ok(this_program()?.args(["worker", queue]).arg(effects).spawn()?)
}

pub async fn work(queue_name: &str, effects: &Path) -> Result<()> {
    // It may be started while Postgres is down.
    let store = loop {
        match postgres().await {
            Ok(store) => break store,
            Err(_) => tokio::time::sleep(Duration::from_millis(200)).await,
        }
    };
    let agent = shop::agent(&Effects::at(effects))?.store(store).build()?;
    Ok(queue(queue_name).await?.worker(agent).run().await?)
}
