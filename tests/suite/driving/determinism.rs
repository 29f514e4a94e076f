//! The same inputs give the same run.

use super::*;

#[test]
fn a_save_and_load_before_asking_for_a_typed_answer_changes_nothing() {
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    let mut loaded = reloaded(&run);
    run.expect_answer::<u8>(false).unwrap();
    loaded.expect_answer::<u8>(false).unwrap();
    assert_eq!(loaded.to_json(), run.to_json());
}

const NAMES: [&str; 8] = ["multiply", "write", "pay", "ask", "finish", "export", "withheld", "unknown"];
const ARGUMENTS: [&str; 4] = ["{}", TWO_AND_THREE, "{A: '2', b: 3,}", "not JSON"];

/// Everything that comes to a run from outside, drawn from one seed.
struct World {
    random: fastrand::Rng,
    executor: Executor,
    has_redeployed: bool,
}

impl World {
    fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(seed), executor: Self::deploy("1"), has_redeployed: false }
    }

    fn deploy(version: &str) -> Executor {
        let trace = Trace::default();
        let tools = [
            multiply_tool(),
            trace.tool("write", 0).with_version(version),
            multiply_tool().with_name("pay").needs_approval(),
            Tool::declared("ask", json!({"type": "object"})).external(),
            trace.tool("finish", 0).ends_run(),
            export_tool(),
            multiply_tool().with_name("withheld"),
            multiply_tool().with_name(format!("only_in_{version}")),
        ];
        Executor::builder(registry_of(tools)).after_call(|result| result).build()
    }

    fn settings(&mut self) -> Settings {
        Settings::new().max_steps(self.random.usize(1..5)).instructions(format!("Rule {}.", self.random.u8(..2)))
    }

    fn reply(&mut self) -> Reply {
        let mut reply = Reply::new("Hm.").with_usage(Usage::new(5, 1)).with_native("other", "{}");
        for _ in 0..self.random.usize(..4) {
            let name = self.random.choice(NAMES).unwrap();
            // Few ids, so that they repeat.
            let id = format!("id{}", self.random.u8(..3));
            reply = reply.with_call(call(name, &id, self.random.choice(ARGUMENTS).unwrap()));
        }
        reply
    }

    fn decide(&mut self, run: &mut Run) {
        let pending = self.random.choice(run.pending()).unwrap();
        let id = pending.call.id();
        match (self.random.u8(..6), pending.need) {
            (0, _) => run.abandon(),
            (1, _) => run.deny(id, "no").unwrap(),
            (2, _) | (_, Need::Answer) => run.answer_call(id, Ok("Blue.".into())).unwrap(),
            (3, _) => run.approve_edited(id, "{a: 4, b: 5}").unwrap(),
            _ => run.approve(id).unwrap(),
        }
    }

    /// Does one thing that the run needs. `between` is called between any two of its parts.
    async fn step(&mut self, run: &mut Run, between: &mut impl AsyncFnMut(&mut Run)) {
        match run.next() {
            Next::Ask => {
                run.post(self.executor.jobs().drain().await);
                between(run).await;
                run.plan_request(&self.executor, &run.scope().narrowed(|name| name != "withheld")).unwrap();
                between(run).await;
                run.receive(self.reply()).unwrap();
            }
            Next::Call(calls) => {
                let batch = self.executor.run(calls).until_paused(WithoutHandler::Pause).await;
                for result in batch.results {
                    run.settle(result).unwrap();
                    between(run).await;
                }
                for pending in batch.pending {
                    run.pause(pending, &self.executor).unwrap();
                    between(run).await;
                }
            }
            Next::Wait => self.decide(run),
            _ => {
                run.hold(self.executor.jobs().drain().await);
                between(run).await;
                if !self.has_redeployed && self.random.bool() {
                    self.executor = Self::deploy("2");
                    self.has_redeployed = true;
                }
                run.begin("Again.", self.settings()).unwrap();
                match self.random.u8(..4) {
                    0 => run.refresh_tools(),
                    1 => run.expect_answer::<u8>(false).unwrap(),
                    _ => {}
                }
            }
        }
        between(run).await;
    }
}

/// The run's JSON after each of thirty steps. The paused clock makes latencies the same each time.
fn play(seed: u64, mut between: impl AsyncFnMut(&mut Run)) -> Vec<String> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build().unwrap();
    runtime.block_on(async {
        let mut world = World::new(seed);
        let mut run = Run::new("Go.", world.settings()).unwrap();
        run.set_ids("conversation", "run");
        let mut saved = Vec::new();
        for _ in 0..30 {
            world.step(&mut run, &mut between).await;
            assert_valid(run.history());
            saved.push(run.to_json());
        }
        saved
    })
}

proptest! {
    #![proptest_config(seeded(24))]

    #[test]
    fn the_same_inputs_give_the_same_bytes_with_a_save_and_load_between_any_two_steps(seed: u64) {
        let unbroken = play(seed, async |_| {});
        let always_reloaded = play(seed, async |run| *run = reloaded(run));
        let mut coin = fastrand::Rng::with_seed(seed);
        let sometimes_reloaded = play(seed, async |run| if coin.bool() { *run = reloaded(run) });
        prop_assert_eq!(&always_reloaded, &unbroken);
        prop_assert_eq!(&sometimes_reloaded, &unbroken);
    }

    #[test]
    fn a_run_loads_from_a_store_exactly_as_it_would_be_saved(seed: u64) {
        let store = MemoryStore::new();
        let mut recorder = Recorder::new(store.clone());
        let mut coin = fastrand::Rng::with_seed(seed);
        play(seed, async |run| {
            // Some changes are written together, and some by a process that has only the run itself.
            match coin.u8(..4) {
                0 | 1 => return,
                2 => recorder = Recorder::new(store.clone()),
                _ => {}
            }
            recorder.record(run).await.unwrap();
            let loaded = Recorder::new(store.clone()).load("conversation").await.unwrap().unwrap();
            assert_eq!(loaded.to_json(), run.to_json());
        });
    }
}
