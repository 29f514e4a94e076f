//! Times contenders in interleaved rounds, and holds the work that they all do.

mod memory;
pub mod shapes;
pub mod work;

use std::hint::black_box;
use std::time::{Duration, Instant};

pub use memory::{allocations, live_bytes, peak_bytes_during};

const ROUNDS: usize = 41;

pub struct Sample {
    time: Duration,
    allocations: usize,
    output: String,
}

/// A name, and a function that does the work so many times.
pub type Contender<'a> = (&'static str, Box<dyn FnMut(usize) -> Sample + 'a>);

pub fn runtime() -> &'static tokio::runtime::Runtime {
    static RUNTIME: std::sync::OnceLock<tokio::runtime::Runtime> = std::sync::OnceLock::new();
    RUNTIME.get_or_init(|| tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap())
}

/// `prepare` is not timed. `text` gives what the model would read of an output, and is not timed either.
pub fn contender<'a, I, O>(
    name: &'static str,
    prepare: impl Fn() -> I + 'a,
    work: impl AsyncFn(I) -> O + 'a,
    text: impl Fn(O) -> String + 'a,
) -> Contender<'a> {
    let run = move |times: usize| {
        let inputs: Vec<_> = (0..times).map(|_| prepare()).collect();
        let all = async {
            for input in inputs {
                black_box(&work(black_box(input)).await);
            }
        };
        let (before, started) = (allocations(), Instant::now());
        timed_section(all);
        let (time, allocations) = (started.elapsed(), allocations() - before);
        Sample { time, allocations, output: text(runtime().block_on(work(prepare()))) }
    };
    (name, Box::new(run))
}

/// callgrind counts only inside this function.
#[inline(never)]
fn timed_section(work: impl Future<Output = ()>) {
    runtime().block_on(work);
    black_box(());
}

/// Prints a row for each contender, with its median time as a ratio to the first's.
///
/// With one argument, the program runs only the cases that have that word. With three, it runs one contender for callgrind.
pub fn compare(case: &str, times: usize, mut contenders: Vec<Contender<'_>>) {
    match &std::env::args().collect::<Vec<_>>()[..] {
        [_, word] if !case.contains(word) => return,
        [_, wanted_case, wanted, times] => {
            for (name, run) in &mut contenders {
                if case == wanted_case && name == wanted {
                    run(times.parse().unwrap());
                }
            }
            return;
        }
        _ => {}
    }
    let rounds: Vec<Vec<Sample>> =
        (0..ROUNDS).map(|_| contenders.iter_mut().map(|(_, run)| run(times)).collect()).collect();
    for (index, (name, _)) in contenders.iter().enumerate() {
        let value = |sample: &Sample| {
            serde_json::from_str(&sample.output).unwrap_or_else(|_| serde_json::Value::from(&*sample.output))
        };
        assert!(
            rounds.iter().all(|round| value(&round[index]) == value(&round[0])),
            "{case}: {name} gave {}",
            rounds[0][index].output
        );
        let median = |of: &dyn Fn(&Vec<Sample>) -> f64| {
            let mut values: Vec<_> = rounds.iter().map(of).collect();
            values.sort_by(f64::total_cmp);
            values[ROUNDS / 2]
        };
        let ratio = median(&|round| round[index].time.div_duration_f64(round[0].time));
        let nanos = median(&|round| round[index].time.as_nanos() as f64 / times as f64);
        let allocations = rounds[ROUNDS - 1][index].allocations / times;
        println!(
            "| {case} | {name} | {ratio:.3} | {nanos:.0} | {allocations} | {} |",
            instructions(case, name, times.min(100))
        );
    }
}

/// The difference between two counts leaves out what only a first call pays.
fn instructions(case: &str, name: &str, times: usize) -> String {
    let count = |times: usize| {
        let mut valgrind = std::process::Command::new("valgrind");
        valgrind.args(["--tool=callgrind", "--callgrind-out-file=/dev/null", "--toggle-collect=*timed_section*"]);
        let output =
            valgrind.arg(std::env::current_exe().ok()?).args([case, name, &times.to_string()]).output().ok()?;
        String::from_utf8_lossy(&output.stderr)
            .split("Collected :")
            .nth(1)?
            .split_whitespace()
            .next()?
            .parse::<usize>()
            .ok()
    };
    let counts = std::env::var_os("CALLGRIND").and_then(|_| count(times).zip(count(2 * times)));
    counts.map_or_else(|| "-".into(), |(once, twice)| (twice.saturating_sub(once) / times).to_string())
}
