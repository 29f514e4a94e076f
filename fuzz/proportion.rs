//! Inputs that repeat their parts, and the time and memory that an input of that length may take.

use std::time::{Duration, Instant};

#[path = "../benches/harness/memory.rs"]
#[expect(dead_code, reason = "the benchmarks use the rest")]
mod memory;

/// What the budgets that every input has can come to, and what each byte may add. Tracing coverage takes ten times as long.
const BASE_TIME: Duration = Duration::from_secs(8);
const TIME_PER_BYTE: Duration = Duration::from_micros(20);
const BASE_MEMORY: usize = 64 << 20;
const MEMORY_PER_BYTE: usize = 1_000;

const MAX_EXPANDED_BYTES: usize = 300_000;

/// Runs `work` on an input of so many bytes, and fails if it takes too much of either.
pub fn in_proportion<T>(bytes: usize, work: impl FnOnce() -> T) -> T {
    let started = Instant::now();
    let mut output = None;
    let peak = memory::peak_bytes_during(|| output = Some(work())).unsigned_abs();
    let time = started.elapsed();
    assert!(time <= BASE_TIME + TIME_PER_BYTE * bytes as u32, "{bytes} bytes took {time:?}");
    assert!(peak <= BASE_MEMORY + MEMORY_PER_BYTE * bytes, "{bytes} bytes took {peak} bytes of memory");
    output.unwrap()
}

/// Writes out each part such as `` `3 "k~":;,` `` so many times, with `~` as its index and `;` as the next one.
///
/// Mutating bytes alone would never make the deep, wide and long inputs that cost the most.
pub fn expanded(text: &str) -> String {
    let mut out = String::new();
    for (position, part) in text.split('`').enumerate() {
        let is_between_backticks = position % 2 == 1;
        if is_between_backticks
            && let Some((count, body)) = part.split_once(' ')
            && let Ok(count) = count.parse::<u16>()
        {
            for index in 0..u32::from(count) {
                if out.len() < MAX_EXPANDED_BYTES {
                    out += &body.replace('~', &index.to_string()).replace(';', &(index + 1).to_string());
                }
            }
        } else if is_between_backticks {
            out += &format!("`{part}`");
        } else {
            out += part;
        }
    }
    out
}
