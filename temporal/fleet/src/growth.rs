//! Long runs with large results, and the size of their histories in Temporal.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use temporalio_client::{Client, WorkflowDescribeOptions, WorkflowExecutionInfo, WorkflowFetchHistoryOptions};
use temporalio_common::protos::temporal::api::history::v1::history_event::Attributes;
use toolwright::Agent;
use toolwright_temporal::{Job, Queue};

use crate::effects::Effects;
use crate::servers;
use crate::shop::{self, Plan};

const RESULT_BYTES: usize = 200_000;

/// Of a workflow and all that it continued as.
#[derive(Default)]
pub struct HistorySize {
    pub bytes: i64,
    pub events: usize,
    executions: usize,
}

pub async fn check(effects_file: &Path) -> Result<String> {
    let name = servers::unique("growth");
    let _workers = [servers::spawn_worker(&name, effects_file)?, servers::spawn_worker(&name, effects_file)?];
    let queue = servers::queue(&name).await?;
    let agent = shop::agent(&Effects::at(effects_file))?.store(servers::postgres().await?).build()?;

    let half = run_of(50, &queue, &agent).await?;
    let whole = run_of(100, &queue, &agent).await?;
    let report = format!(
        "50 and 100 steps of 200 KB made {} and {} bytes of history, the latter in {} executions",
        half.bytes, whole.bytes, whole.executions
    );
    ensure!(whole.bytes * 10 <= half.bytes * 22, "the history grows faster than the run: {report}");
    ensure!(whole.bytes < 2 * RESULT_BYTES as i64, "the history holds results: {report}");
    ensure!(whole.executions > 1, "the workflow never continued as new: {report}");
    Ok(report)
}

async fn run_of(steps: usize, queue: &Queue, agent: &Agent) -> Result<HistorySize> {
    let id = servers::unique("long");
    let run = queue.start(Job::prompt(&id, Plan::of_dumps(steps, RESULT_BYTES).prompt())).await?;
    ensure!(run.outcome().await?.answer.as_deref() == Some("Done."), "the run of {steps} steps has no answer");

    let conversation = agent.load(&id).await?.context("it is not stored")?;
    let whole_results = conversation.run().results().filter(|result| result.text().len() == RESULT_BYTES).count();
    ensure!(whole_results == steps, "only {whole_results} of {steps} results are stored whole");
    history_size(&servers::temporal().await?, &run.workflow_id()).await
}

pub async fn history_size(client: &Client, workflow: &str) -> Result<HistorySize> {
    let mut size = HistorySize::default();
    // From the latest execution back to the first.
    let mut execution = None;
    loop {
        let info = WorkflowExecutionInfo::builder().namespace("default").workflow_id(workflow).maybe_run_id(execution);
        let handle = info.build().bind_untyped(client.clone());
        let description = handle.describe(WorkflowDescribeOptions::default()).await?.into_raw();
        let events = handle.fetch_history(WorkflowFetchHistoryOptions::default()).into_events().await?;
        size.bytes += description.workflow_execution_info.context("it has no description")?.history_size_bytes;
        size.events += events.len();
        size.executions += 1;

        match events.into_iter().next().and_then(|event| event.attributes) {
            Some(Attributes::WorkflowExecutionStartedEventAttributes(start))
                if !start.continued_execution_run_id.is_empty() =>
            {
                execution = Some(start.continued_execution_run_id);
            }
            _ => return Ok(size),
        }
    }
}
