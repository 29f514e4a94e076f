//! Two replicas, each a process, that approve and resume the same paused runs at the same moment.

use std::path::Path;
use std::process::Stdio;

use anyhow::{Context, Result, bail, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};
use toolwright::log::RunLog;
use toolwright::postgres::PostgresStore;
use toolwright::store::{Filter, RunState, StoreErrorKind};
use toolwright::{Agent, Conversation};

use crate::effects::{Act, Effects};
use crate::servers;
use crate::shop::{self, Plan};
use crate::verdict::Verdict;

const APPROVALS: usize = 200;

pub async fn check(store: &str, effects_file: &Path) -> Result<String> {
    // All three set up the store's tables at once.
    let mut replicas = [Replica::spawn(store, effects_file)?, Replica::spawn(store, effects_file)?];
    let effects = Effects::at(effects_file);
    let agent = agent_on(store, &effects).await?;
    let owner = servers::unique("race");
    for number in 0..APPROVALS {
        let mut conversation = agent.conversation_with_id(format!("{owner}-{number}")).with_owner(&owner);
        conversation.prompt(Plan::default().then(&["refund"], 2).prompt()).await?;
    }

    let waiting = agent.list(Filter::new().owner(&owner).state(RunState::Paused).limit(1_000)).await?;
    ensure!(waiting.len() == APPROVALS, "only {} runs are listed as paused", waiting.len());
    let mut conflicts = 0;
    for (number, listing) in waiting.iter().enumerate() {
        let call = &listing.pending.first().context("a paused run has no pending call")?.call;
        effects.note(&listing.conversation, call.id(), Act::Approved, call.arguments())?;
        // Half of the time both hold a copy before either goes on. Otherwise one may load in the other's turn.
        let answers = race(&mut replicas, &listing.conversation, number % 2 == 0).await?;
        match answers.each_ref().map(String::as_str) {
            ["conflict", "won"] => conflicts += 1,
            ["too late", "won"] if number % 2 == 1 => {}
            other => bail!("the race on {} ended with {other:?}", listing.conversation),
        }
    }

    let ids: Vec<_> = waiting.into_iter().map(|listing| listing.conversation).collect();
    let verdict = Verdict::on(&agent, &ids, &effects, &[]).await?;
    ensure!(verdict.is_clean() && verdict.succeeded == APPROVALS, "{verdict}");
    Ok(format!("{APPROVALS} approvals raced, {} ran once, {conflicts} conflicts", verdict.succeeded))
}

/// Gives what the two said, in alphabetical order.
async fn race(replicas: &mut [Replica; 2], conversation: &str, both_load_first: bool) -> Result<[String; 2]> {
    let [first, second] = replicas;
    let mut answers: [String; 2] = if both_load_first {
        tokio::try_join!(first.load(conversation), second.load(conversation))?;
        tokio::try_join!(first.ask("approve"), second.ask("approve"))?.into()
    } else {
        tokio::try_join!(first.load_and_approve(conversation), second.load_and_approve(conversation))?.into()
    };
    answers.sort();
    Ok(answers)
}

struct Replica {
    _process: Child,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
}

impl Replica {
    fn spawn(store: &str, effects: &Path) -> Result<Self> {
        let mut command = servers::this_program()?;
        let mut process =
            command.args(["replica", store]).arg(effects).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let input = process.stdin.take().context("it has no input")?;
        let output = BufReader::new(process.stdout.take().context("it has no output")?).lines();
        Ok(Self { _process: process, input, output })
    }

    async fn ask(&mut self, line: &str) -> Result<String> {
        self.input.write_all(format!("{line}\n").as_bytes()).await?;
        self.output.next_line().await?.context("a replica has ended")
    }

    async fn load(&mut self, conversation: &str) -> Result<String> {
        self.ask(&format!("load {conversation}")).await
    }

    async fn load_and_approve(&mut self, conversation: &str) -> Result<String> {
        self.load(conversation).await?;
        self.ask("approve").await
    }
}

/// A replica's side: it takes `load ID` and `approve`, and answers each with a line.
pub async fn serve(store: &str, effects: &Path) -> Result<()> {
    let agent = agent_on(store, &Effects::at(effects)).await?;
    let mut lines = BufReader::new(tokio::io::stdin()).lines();
    let mut loaded = None;
    while let Some(line) = lines.next_line().await? {
        if let Some(id) = line.strip_prefix("load ") {
            loaded = agent.load(id).await?;
            println!("loaded");
        } else {
            println!("{}", approve(loaded.take().context("nothing is loaded")?).await?);
        }
    }
    Ok(())
}

async fn approve(mut conversation: Conversation) -> Result<&'static str> {
    let Some(pending) = conversation.run().pending().pop() else { return Ok("too late") };
    conversation.run_mut().approve(pending.call.id())?;
    match conversation.resume().await {
        Ok(_) => Ok("won"),
        Err(error) if error.store_error().is_some_and(|error| error.kind() == StoreErrorKind::Conflict) => {
            Ok("conflict")
        }
        Err(error) => Err(error.into()),
    }
}

async fn agent_on(store: &str, effects: &Effects) -> Result<Agent> {
    let agent = shop::agent(effects)?;
    if store.starts_with("postgres://") {
        Ok(agent.store(PostgresStore::connect(store).await?).build()?)
    } else {
        Ok(agent.store(RunLog::open(store)?).build()?)
    }
}
