//! What a script cannot reach, and its limits.

use std::time::Duration;

use toolwright::code::CodeMode;
use toolwright::{CancelToken, ErrorKind, Executor, Registry, Tool, ToolResult};

use crate::shop::*;
use crate::support::*;

/// One thread, so that a script which is still running makes the next one fail.
fn limited() -> CodeMode {
    CodeMode::new(registry_of([multiply_tool()])).max_time(Duration::from_millis(300)).max_threads(1)
}

async fn run_in(code_mode: CodeMode, code: &str) -> ToolResult {
    Executor::new(registry_of([code_mode])).call(&script_call(code)).await
}

async fn text_of(code: &str) -> String {
    run_script(Registry::default(), code).await.text().to_owned()
}

#[tokio::test]
async fn a_script_has_nothing_that_reaches_outside() {
    let names = "require process fetch std os setTimeout performance WeakRef FinalizationRegistry Atomics host";
    for name in names.split(' ') {
        assert_eq!(text_of(&format!("return typeof {name};")).await, "undefined", "{name}");
    }
}

#[tokio::test]
async fn an_import_fails() {
    assert_has(&text_of("await import('os');").await, &["Error: the script failed"]);
}

#[tokio::test]
async fn there_is_no_clock() {
    for clock in ["Date.now()", "new Date()", "Date()", "new (new Date(0).constructor)()"] {
        assert_has(&text_of(&format!("return {clock};")).await, &["no clock"]);
    }
}

#[tokio::test]
async fn a_stack_trace_does_not_hand_out_the_real_date() {
    let code = "let found = false;
        Error.prepareStackTrace = () => { found = true; };
        new Date({ valueOf() { new Error().stack; return 0; } });
        return found;";
    assert_eq!(text_of(code).await, "false");
}

#[tokio::test]
async fn an_object_with_a_large_length_is_no_long_array() {
    assert_eq!(text_of("const film = {length: 5e7}; return [].concat(film).includes(film);").await, "true");
}

#[tokio::test]
async fn dates_that_are_given_still_work() {
    assert_eq!(text_of("return new Date(Date.UTC(2020, 0, 32)).toISOString();").await, "2020-02-01T00:00:00.000Z");
}

#[tokio::test]
async fn nothing_lasts_from_one_script_to_the_next() {
    let executor = Executor::new(registry_of([CodeMode::new(Registry::default())]));
    executor.call(&script_call("globalThis.kept = 1;")).await;
    assert_eq!(executor.call(&script_call("return typeof kept;")).await.text(), "undefined");
}

#[tokio::test]
async fn guarded_built_ins_work_as_usual() {
    let code =
        "return [[3, 1, 2].sort(), 'a-b'.split('-'), Array.from('ab'), Object.entries({a: 1}).flat()].join(' ');";
    assert_eq!(text_of(code).await, "1,2,3 a,b a,b a,1");
}

/// The script gets an error with these words, and then gives its thread back.
async fn assert_is_stopped(code: &str, words: &str) {
    let executor = Executor::new(registry_of([limited()]));
    let result = executor.call(&script_call(code)).await;
    assert!(result.is_error() && result.text().contains(words), "{code}: {}", result.text());
    // On a busy machine it can be late, and is then counted as a runaway until it does end.
    for _ in 0..1_000 {
        if !executor.call(&script_call("return 1;")).await.is_error() {
            return;
        }
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
    panic!("{code} still holds its thread");
}

#[test]
fn an_endless_script_is_stopped_at_its_time() {
    contained(|| {
        for code in [
            "for (;;);",
            "for (;;) try { for (;;); } catch {}",
            "for (;;) await 1;",
            "for (;;) new Promise(() => { for (;;); });",
            "for (;;) (async () => { for (;;); })();",
            "for (;;) Promise.try(() => { for (;;); });",
            "for (;;) Promise.resolve({ get then() { for (;;); } });",
            "const again = () => Promise.resolve().then(() => { for (;;); }).catch(again); await again();",
            "/(a+)+$/.test('a'.repeat(99) + 'b');",
            "const text = 'x'.repeat(1e6); for (;;) text.toUpperCase();",
            "const set = new Set(Array(5e4).keys()); for (;;) set.union(set);",
            "const digits = '1'.repeat(1e6); for (;;) parseFloat(digits);",
            "return { toJSON() { for (;;); } };",
            "throw { get stack() { for (;;); } };",
        ] {
            block_on(assert_is_stopped(code, "limit of 300ms of running time"));
        }
    });
}

#[test]
fn a_built_in_that_would_outlast_the_deadline_is_refused() {
    contained(|| {
        for code in [
            "new Array(2 ** 32 - 1).join('');",
            "Array.prototype.indexOf.call({length: 2 ** 53 - 1}, 1);",
            "String.raw({raw: {length: 2 ** 50}});",
            "JSON.stringify({}, new Array(2 ** 32 - 1));",
            "[].concat(new Array(2 ** 32 - 2));",
            "'a'.repeat(2e6).indexOf('a'.repeat(1e6) + 'b');",
        ] {
            block_on(assert_is_stopped(code, "too long"));
        }
    });
}

/// No guard sees the holes of an array inside another, and the engine is not interrupted while it walks them.
const RUNAWAY: &str = "[new Array(2 ** 32 - 1)].flat();";

#[test]
fn the_caller_of_a_script_that_cannot_be_stopped_gets_its_error_all_the_same() {
    contained(|| assert_eq!(kind(&block_on(run_in(limited(), RUNAWAY))), Some(ErrorKind::Timeout)));
}

#[test]
fn scripts_are_refused_while_runaways_hold_the_threads() {
    contained(|| {
        let executor = Executor::new(registry_of([limited().max_threads(2)]));
        let results = block_on(executor.run([RUNAWAY; 3].map(script_call)).into_future());
        assert_eq!(kinds(&results), [ErrorKind::Timeout, ErrorKind::Timeout, ErrorKind::Unavailable].map(Some));
    });
}

#[test]
fn a_script_is_stopped_at_its_memory() {
    contained(|| {
        for code in [
            "const all = []; for (;;) all.push(new Uint8Array(1e5));",
            "let text = 'x'; for (;;) text = (text + text).toUpperCase();",
            "let list = null; for (;;) list = {list};",
            "const f = function () {}, large = Array(6e4).fill(0), all = []; for (;;) all.push(f.bind(...large));",
            "const text = 'x'.repeat(1e6); for (;;) tools.multiply({text});",
        ] {
            let code_mode = CodeMode::new(Registry::default()).max_memory_bytes(8 << 20).max_time(Duration::MAX);
            assert_has(block_on(run_in(code_mode, code)).text(), &["limit of 8388608 bytes of memory"]);
        }
    });
}

#[tokio::test]
async fn a_script_cannot_compile_further_code() {
    for code in
        ["eval('1')", "Function('1')", "(async () => {}).constructor('1')", "(function* () {}).constructor('1')"]
    {
        assert_has(&text_of(code).await, &["Error: the script failed"]);
    }
}

#[tokio::test]
async fn a_script_whose_text_is_too_long_is_refused() {
    assert_has(&text_of(&"1;".repeat(200_000)).await, &["longer than 262144 bytes"]);
}

#[tokio::test]
async fn bind_works_as_usual() {
    let code = "function f(a, b) { return [this.c, a, b]; } return [f.bind({c: 1}, 2)(3), f instanceof Function];";
    assert_eq!(text_of(code).await, "[[1,2,3],true]");
}

#[test]
fn a_long_chain_of_weak_keys_is_freed() {
    let code = "const map = new WeakMap(); let key = Symbol(), first = key;
        for (let i = 0; i < 3e4; i++) map.set(key, key = Symbol());
        first = null; return 1;";
    contained(|| assert_eq!(block_on(text_of(code)), "1"));
}

#[test]
fn deep_recursion_is_an_error() {
    contained(|| {
        for code in [
            "const f = () => f() + 1; f();",
            "JSON.parse('['.repeat(1e6));",
            "let list = []; for (let i = 0; i < 1e5; i++) list = [list]; return list;",
            &"(".repeat(100_000),
            "let it = [1].values(); for (let i = 0; i < 3e4; i++) it = it.filter(x => x); it.next();",
            "let it = [1].values(); for (let i = 0; i < 3e4; i++) it = it.drop(0); it.return();",
            "let it = [1].values(); for (let i = 0; i < 3e4; i++) it = Iterator.concat(it); it.next();",
            "let it = [1].values(); const wrap = inner => Iterator.from(Object.setPrototypeOf(inner, null));
             for (let i = 0; i < 3e4; i++) it = wrap(Object.assign(it, {next: it.next})); it.next();",
        ] {
            assert_has(&block_on(text_of(code)), &["Error: the script failed", "stack"]);
        }
    });
}

#[tokio::test]
async fn a_larger_stack_lets_a_script_recurse_deeper() {
    let depth_with = async |bytes: usize| -> u32 {
        let code = "let depth = 0; const f = () => { depth++; f(); }; try { f(); } catch {} return depth;";
        run_in(CodeMode::new(Registry::default()).max_stack_bytes(bytes), code).await.text().parse().unwrap()
    };
    assert!(depth_with(4 << 20).await > 2 * depth_with(1 << 20).await);
}

#[tokio::test]
async fn a_script_with_too_many_calls_is_stopped_before_any_of_that_batch_runs() {
    let shop = Shop::default();
    let code = "for (let i = 0; i < 4; i++) try { tools.ship({}); } catch {}";
    assert_has(run_in(CodeMode::new(shop.tools()).max_calls(3), code).await.text(), &["limit of 3 calls"]);
    assert_eq!(shop.effects(), NOTHING);
}

#[tokio::test]
async fn output_is_cut_at_its_limit() {
    let code = "for (let i = 0; i < 100; i++) console.log('abcd'); return 'x'.repeat(100);";
    let result = run_in(CodeMode::new(Registry::default()).max_output_bytes(10), code).await;
    let expected = "abcd\nabcd\n[cut: 490 more bytes were printed]\nxxxxxxxxxx\n[cut: 90 of 100 bytes are missing]";
    assert_eq!(result.text(), expected);
}

#[tokio::test]
async fn a_value_that_is_cut_is_not_kept_as_data() {
    let result = run_in(CodeMode::new(Registry::default()).max_output_bytes(10), "return ['x'.repeat(100)];").await;
    assert_eq!(result.data(), None);
}

#[tokio::test]
async fn waiting_for_a_call_is_not_running_time() {
    let slow = Tool::from_fn("slow", async |(), _| {
        tokio::time::sleep(Duration::from_millis(2_200)).await;
        Ok("done")
    });
    let code_mode = CodeMode::new(registry_of([slow])).max_time(Duration::from_secs(2));
    assert_eq!(run_in(code_mode, "const text = await tools.slow(); return text.trim();").await.text(), "done");
}

#[tokio::test]
async fn cancelling_its_call_ends_a_script_and_frees_its_thread() {
    let token = CancelToken::new();
    let cancelling = token.clone();
    let started = Tool::from_fn("started", move |(), _| {
        let token = cancelling.clone();
        tokio::spawn(async move {
            tokio::time::sleep(Duration::from_millis(50)).await;
            token.cancel();
        });
        std::future::ready(Ok(()))
    });
    let code_mode = CodeMode::new(registry_of([started])).max_time(Duration::MAX).max_threads(1);
    let executor = Executor::new(registry_of([code_mode]));
    let results = executor.run([script_call("await tools.started(); for (;;);")]).cancel_on(token).await;
    assert_eq!(kinds(&results), [Some(ErrorKind::Cancelled)]);
    assert_eq!(executor.call(&script_call("return 1;")).await.text(), "1");
}
