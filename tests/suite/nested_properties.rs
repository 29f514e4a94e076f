//! Scripts, sub-agents and tools inside each other, paused wherever they can be.

use std::collections::BTreeSet;

use proptest::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};
use toolwright::code::CodeMode;
use toolwright::store::StoreErrorKind;
use toolwright::testing::MemoryStore;
use toolwright::{Agent, Context, Executor, Need, Registry, Run, Scheduling, Stop, ToolCall, ToolError, tool};

use crate::shop::*;
use crate::support::*;

const DEPTH: u32 = 3;
const EFFECTS: [&str; 5] = ["write", "read", "guarded_write", "guarded_read", "external"];

/// Steps that follow each other, each of calls that are made together.
type Steps = Vec<Vec<Node>>;

#[derive(Clone, Debug)]
enum Node {
    Effect(&'static str),
    Script(Steps),
    Agent(Steps),
    Tool(Steps),
}

fn steps_of(node: impl Strategy<Value = Node>) -> impl Strategy<Value = Steps> {
    prop::collection::vec(prop::collection::vec(node, 1..=2), 1..=2)
}

fn node(depth: u32) -> BoxedStrategy<Node> {
    let effect = prop::sample::select(&EFFECTS[..]).prop_map(Node::Effect);
    if depth == 0 {
        return effect.boxed();
    }
    let inner = || steps_of(node(depth - 1));
    let (script, agent, tool) =
        (inner().prop_map(Node::Script), inner().prop_map(Node::Agent), inner().prop_map(Node::Tool));
    prop_oneof![3 => effect, 1 => script, 1 => agent, 1 => tool].boxed()
}

/// What a tree should come to. Each effect has a number of its own.
#[derive(Default)]
struct Expected {
    effects: Vec<&'static str>,
    replies: u64,
}

impl Expected {
    fn plan(&mut self, steps: &Steps) -> Vec<Vec<(&'static str, Value)>> {
        steps.iter().map(|step| step.iter().map(|node| self.call(node)).collect()).collect()
    }

    fn prompt(&mut self, steps: &Steps) -> String {
        self.replies += steps.len() as u64 + 1;
        json!(self.plan(steps)).to_string()
    }

    fn call(&mut self, node: &Node) -> (&'static str, Value) {
        match node {
            Node::Effect(name) => {
                self.effects.push(name);
                (name, json!({"n": self.effects.len() - 1}))
            }
            Node::Script(steps) => {
                let run = "await Promise.allSettled(step.map(([name, args]) => tools[name](args)))";
                ("run_code", json!({"code": format!("for (const step of {}) {run};", json!(self.plan(steps)))}))
            }
            Node::Agent(steps) => ("agent", json!({"prompt": self.prompt(steps)})),
            Node::Tool(steps) => ("steps", json!({"steps": json!(self.plan(steps)).to_string()})),
        }
    }
}

/// Make the calls of each step.
#[tool(replayable)]
async fn steps(steps: &str, context: &Context) -> Result<(), ToolError> {
    for step in serde_json::from_str::<Vec<Vec<(String, Value)>>>(steps)? {
        context.call_tools(step.iter().map(|(name, arguments)| ToolCall::from_value(name, arguments))).await;
    }
    Ok(())
}

fn tools(shop: &Shop, depth: u32) -> Registry {
    let effects = [
        shop.tool("write"),
        shop.tool("read").read_only(),
        shop.tool("guarded_write").needs_approval(),
        shop.tool("guarded_read").read_only().needs_approval(),
        shop.tool("external").external(),
    ];
    let mut builder = Registry::builder().with_all(effects).with(steps_tool());
    if depth > 0 {
        let inner = tools(shop, depth - 1);
        let agent = planner(inner.clone()).build().unwrap().as_tool("agent", "Follows a plan.").concurrent();
        builder = builder.with(agent).with(CodeMode::new(inner));
    }
    builder.build().unwrap()
}

#[derive(Clone, Copy, Debug)]
struct Setup {
    /// Whether every call needs approval, those of scripts and agents too.
    guards_all: bool,
    scheduling: Scheduling,
    has_store: bool,
    seed: u64,
}

struct World {
    setup: Setup,
    shop: Shop,
    store: MemoryStore,
    random: fastrand::Rng,
    approved: BTreeSet<usize>,
    denied: BTreeSet<usize>,
}

#[derive(Deserialize)]
struct Numbered {
    n: usize,
}

impl World {
    /// As a new process would build it.
    fn agent(&self) -> Agent {
        let guards_all = self.setup.guards_all;
        let executor = Executor::builder(tools(&self.shop, DEPTH)).scheduling(self.setup.scheduling);
        let agent = planner(executor.needs_approval_if(move |_, _| guards_all).build()).pause_for_approval();
        if self.setup.has_store { agent.store(self.store.clone()) } else { agent }.build().unwrap()
    }

    /// Decides on one pending call, and on each other by chance.
    fn decide(&mut self, run: &mut Run) {
        let pending = run.pending();
        let chosen = self.random.usize(..pending.len());
        for (position, pending) in pending.iter().enumerate() {
            if position != chosen && self.random.bool() {
                continue;
            }
            let (id, number) = (pending.call.id(), pending.call.parse_arguments::<Numbered>());
            match (pending.need, number) {
                (Need::Answer, _) => run.answer_call(id, Ok("answered".into())).unwrap(),
                (_, Ok(Numbered { n })) if self.random.u8(..4) == 0 => {
                    assert!(self.denied.insert(n), "{n} was asked about twice");
                    run.deny(id, "no").unwrap();
                }
                (_, number) => {
                    if let Ok(Numbered { n }) = number {
                        assert!(self.approved.insert(n), "{n} was asked about twice");
                    }
                    run.approve(id).unwrap();
                }
            }
        }
    }

    async fn resume(&mut self, paused: &Run) -> Run {
        if !self.setup.has_store {
            let mut run = reloaded(paused);
            self.decide(&mut run);
            return self.agent().resume(reloaded(&run)).await.unwrap();
        }
        let mut conversation = self.agent().load(paused.conversation_id()).await.unwrap().unwrap();
        assert_eq!(conversation.run(), paused);
        self.decide(conversation.run_mut());
        let stale = conversation.save();
        let run = conversation.resume().await.unwrap();
        // A second replica with the same decisions runs nothing: it has lost, or the decided calls are still held.
        match self.agent().resume(stale).await {
            Ok(still_held) => still_held,
            Err(error) => {
                assert_eq!(error.store_error().unwrap().kind(), StoreErrorKind::Conflict);
                run
            }
        }
    }

    /// The numbers of the effects so far, each of which must be new and allowed.
    fn checked_effects(&self) -> BTreeSet<usize> {
        let mut numbers = BTreeSet::new();
        for effect in self.shop.effects() {
            let (name, arguments) = effect.split_once(' ').unwrap();
            let Numbered { n } = serde_json::from_str(arguments).unwrap();
            assert!(numbers.insert(n), "{effect} ran twice");
            let needs_approval = self.setup.guards_all || name.starts_with("guarded");
            assert!(!needs_approval || self.approved.contains(&n), "{effect} ran unapproved");
        }
        numbers
    }
}

async fn check(steps: Steps, setup: Setup) {
    let mut expected = Expected::default();
    let prompt = expected.prompt(&steps);
    let mut world = World {
        setup,
        shop: Shop::default(),
        store: MemoryStore::new(),
        random: fastrand::Rng::with_seed(setup.seed),
        approved: BTreeSet::new(),
        denied: BTreeSet::new(),
    };
    let mut run = world.agent().run(prompt).await.unwrap();
    while run.stop() == Some(&Stop::Paused) {
        world.checked_effects();
        run = world.resume(&run).await;
    }

    assert_eq!(run.stop(), Some(&Stop::Answer));
    assert_valid(run.history());
    let should_run = |n: &usize| expected.effects[*n] != "external" && !world.denied.contains(n);
    assert_eq!(world.checked_effects(), (0..expected.effects.len()).filter(should_run).collect());
    assert_eq!(run.usage().total(), expected.replies * REPLY_TOKENS, "a model was asked twice, or not counted");
}

proptest! {
    #![proptest_config(seeded(96))]

    #[test]
    fn every_effect_happens_exactly_once_and_none_unapproved(
        steps in steps_of(node(DEPTH)),
        (guards_all, has_store, seed) in any::<(bool, bool, u64)>(),
        scheduling in prop::sample::select(&[Scheduling::Safe, Scheduling::Parallel, Scheduling::Sequential][..]),
    ) {
        block_on(check(steps, Setup { guards_all, scheduling, has_store, seed }));
    }
}
