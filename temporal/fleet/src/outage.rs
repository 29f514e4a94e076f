//! Postgres crashes in mid-call, and stays away until the turn has failed and its conversation is dropped.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::time::{sleep, timeout};
use toolwright::store::{Filter, RunState};

use crate::effects::Effects;
use crate::servers;
use crate::shop::{self, Plan};
use crate::verdict::Verdict;

const PATIENCE: Duration = Duration::from_secs(60);

pub async fn check(effects_file: &Path) -> Result<()> {
    let effects = Effects::at(effects_file);
    let agent = shop::agent(&effects)?.store(servers::postgres().await?).build()?;
    let id = servers::unique("outage");

    let mut conversation = agent.conversation_with_id(&id);
    let turn = async move { conversation.prompt(Plan::default().then(&["notify", "notify"], 2_000).prompt()).await };
    let crash = async {
        while effects.read()?.is_empty() {
            sleep(Duration::from_millis(10)).await;
        }
        // The turn tries for the first result, the second call's start and its result, and then its own end.
        servers::crash_postgres(3 * servers::LONG_OUTAGE).await
    };
    let (turn, crash) = timeout(PATIENCE, async { tokio::join!(turn, crash) }).await?;
    crash?;
    ensure!(turn.is_err(), "the turn did not notice the outage");

    let stored_late = async {
        loop {
            let state = agent.list(Filter::new().conversation(&id)).await?.pop().context("it is not listed")?.state;
            if state != RunState::Running {
                ensure!(state == RunState::Failed, "a run whose process lives was listed as {state:?}");
                return Ok(());
            }
            sleep(Duration::from_millis(10)).await;
        }
    };
    timeout(PATIENCE, stored_late).await??;

    agent.load(&id).await?.context("it is not stored")?.resume().await?;
    let verdict = Verdict::on(&agent, &[id], &effects, &[]).await?;
    ensure!(verdict.is_clean() && verdict.succeeded == 1 && verdict.not_run == 1, "{verdict}");
    Ok(())
}
