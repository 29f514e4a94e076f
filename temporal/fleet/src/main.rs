//! Shows with real processes and servers that nothing runs twice. `scripts/check-fleet` sets up what it needs.

mod chaos;
mod effects;
mod figures;
mod growth;
mod outage;
mod race;
mod servers;
mod shop;
mod verdict;

use std::path::Path;

use anyhow::{Result, bail};

#[tokio::main]
async fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["check"] => check().await,
        ["figures"] => figures::print().await,
        // These two are the child processes.
        ["replica", store, effects] => race::serve(store, Path::new(effects)).await,
        ["worker", queue, effects] => servers::work(queue, Path::new(effects)).await,
        _ => bail!("usage: fleet check | fleet figures"),
    }
}

async fn check() -> Result<()> {
    let folder = tempfile::tempdir()?;
    let file = |name: &str| folder.path().join(name);

    let on_sqlite = race::check(&file("log.sqlite").to_string_lossy(), &file("race-sqlite")).await?;
    println!("On SQLite, {on_sqlite}.");
    let on_postgres = race::check(&servers::postgres_url()?, &file("race-postgres")).await?;
    println!("On Postgres, {on_postgres}.");
    outage::check(&file("outage")).await?;
    println!("A result outlived its turn, its lease and a crash of Postgres.");
    let chaos = chaos::check(&file("chaos")).await?;
    println!("{chaos}.");
    let growth = growth::check(&file("growth")).await?;
    println!("{growth}.");

    println!("fleet: {on_postgres}; {chaos}; {growth}");
    Ok(())
}
