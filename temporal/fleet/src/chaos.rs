//! Runs on three workers, while those are killed and Postgres crashes.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use temporalio_client::WorkflowFetchHistoryOptions;
use temporalio_common::UntypedWorkflow;
use tokio::process::Child;
use tokio::time::{sleep, timeout};
use toolwright::Stop;
use toolwright_temporal::{ErrorKind, Job, Pending, Queue, RunHandle};

use crate::effects::{Act, Effects};
use crate::servers;
use crate::shop::{self, Plan};
use crate::verdict::Verdict;

const RUNS: u64 = 200;
const WORKERS: usize = 3;
const KILLS: usize = 12;
const REPLAYS: usize = 10;
/// So that the runs go on for as long as the kills do.
const BETWEEN_STARTS: Duration = Duration::from_millis(200);
const BETWEEN_KILLS: Duration = Duration::from_secs(3);
const PATIENCE: Duration = Duration::from_secs(600);

pub async fn check(effects_file: &Path) -> Result<String> {
    let name = servers::unique("chaos");
    let (queue, effects) = (servers::queue(&name).await?, Effects::at(effects_file));
    let mut workers = Vec::new();
    for _ in 0..WORKERS {
        workers.push(servers::spawn_worker(&name, effects_file)?);
    }

    let ids: Vec<_> = (0..RUNS).map(|number| format!("{name}-{number}")).collect();
    let runs = try_join_all(ids.iter().zip(0..).map(|(id, number)| see_through(&queue, id, number, &effects)));
    let kills = kill_workers(&mut workers, &name, effects_file);
    let everything = async { tokio::try_join!(runs, kills, crash_postgres_twice()) };
    let (runs, killed, ()) = timeout(PATIENCE, everything).await.context("the runs did not finish")??;

    let agent = shop::agent(&effects)?.store(servers::postgres().await?).build()?;
    let verdict = Verdict::on(&agent, &ids, &effects, &killed).await?;
    ensure!(verdict.is_clean(), "{verdict}");
    ensure!(verdict.unknown > 0 && verdict.read_again > 0, "no kill came in mid-call, so nothing is shown: {verdict}");

    let client = servers::temporal().await?;
    for run in runs.iter().step_by(runs.len() / REPLAYS) {
        let workflow = client.get_workflow_handle::<UntypedWorkflow>(run.workflow_id());
        toolwright_temporal::replay(workflow.fetch_history(WorkflowFetchHistoryOptions::default())).await?;
    }
    let (finished, kills) = (runs.len(), killed.len());
    Ok(format!(
        "{finished} runs finished through {kills} kills and 2 restarts, {verdict}, {REPLAYS} histories replayed"
    ))
}

async fn see_through(queue: &Queue, id: &str, number: u64, effects: &Effects) -> Result<RunHandle> {
    sleep(BETWEEN_STARTS * number as u32).await;
    let mut random = fastrand::Rng::with_seed(number);
    let mut millis = || random.u64(200..1_200);
    let plan = Plan::default()
        .then(&["look_up", "look_up"], millis())
        .then(&["notify"], millis())
        .then(&["refund"], millis())
        .then(&["notify", "notify"], millis());
    let run = queue.start(Job::prompt(id, plan.prompt())).await?;

    loop {
        let outcome = match run.wait_for_pending().await.map(|mut pending| pending.pop()) {
            Ok(None) => break,
            Ok(Some(call)) => decide(&run, id, number, &call, effects).await?,
            Err(error) => Err(error),
        };
        // A request can fail with the worker that had it.
        if let Err(error) = outcome {
            ensure!(matches!(error.kind(), ErrorKind::Temporal | ErrorKind::Rejected | ErrorKind::NotFound), error);
            sleep(Duration::from_millis(500)).await;
        }
    }
    let outcome = run.outcome().await?;
    ensure!(outcome.stop == Stop::Answer, "{id} ended with {outcome:?}");
    Ok(run)
}

/// Of four refunds, one is denied and one is edited.
async fn decide(
    run: &RunHandle,
    id: &str,
    number: u64,
    call: &Pending,
    effects: &Effects,
) -> Result<Result<(), toolwright_temporal::Error>> {
    const EDITED: &str = r#"{"millis":150}"#;
    Ok(match number % 4 {
        0 => run.deny(&call.id, "not this one").await,
        1 => {
            effects.note(id, &call.id, Act::Approved, EDITED)?;
            run.approve_edited(&call.id, EDITED).await
        }
        _ => {
            effects.note(id, &call.id, Act::Approved, call.arguments.as_deref().unwrap_or_default())?;
            run.approve(&call.id).await
        }
    })
}

/// Each in turn gets SIGKILL, and another takes its place. Gives their process ids.
async fn kill_workers(workers: &mut [Child], queue: &str, effects: &Path) -> Result<Vec<u32>> {
    let mut killed = Vec::new();
    for kill in 0..KILLS {
        sleep(BETWEEN_KILLS).await;
        let worker = &mut workers[kill % WORKERS];
        ensure!(worker.try_wait()?.is_none(), "a worker has ended by itself");
        killed.push(worker.id().context("a worker has no id")?);
        worker.kill().await?;
        *worker = servers::spawn_worker(queue, effects)?;
    }
    Ok(killed)
}

/// The second time comes after the last kill, so that no lost result can hide behind one.
async fn crash_postgres_twice() -> Result<()> {
    let second_time = sleep(BETWEEN_KILLS * (KILLS as u32 + 1));
    sleep(Duration::from_secs(10)).await;
    servers::crash_postgres(Duration::ZERO).await?;
    second_time.await;
    servers::crash_postgres(servers::LONG_OUTAGE).await
}
