//! QuickJS, on the thread of one script.

use std::cell::{Cell, RefCell};
use std::rc::Rc;
use std::sync::mpsc::{Receiver, Sender};
use std::time::Instant;

use rquickjs::context::{EvalOptions, intrinsic};
use rquickjs::{Context, Ctx, Exception, FromJs, Function, Object, Runtime};

use super::limits::ScriptLimits;
use super::literals;
use super::messages::{Failure, Go, Report, ScriptState, Value};
use super::printed::Printed;
use crate::call::{CancelToken, ToolCall, ToolError};

/// All of the language but the clock, and weak references, which would show when memory is collected.
type Intrinsics = (
    intrinsic::Date,
    intrinsic::Eval,
    intrinsic::RegExpCompiler,
    intrinsic::RegExp,
    intrinsic::Json,
    intrinsic::Proxy,
    intrinsic::MapSet,
    intrinsic::TypedArrays,
    intrinsic::Promise,
);

/// All that a script's thread starts with.
pub(super) struct Setup {
    pub(super) code: String,
    pub(super) seed: u32,
    pub(super) limits: ScriptLimits,
    pub(super) printed: Printed,
    pub(super) stop: CancelToken,
    pub(super) go: Receiver<Go>,
    pub(super) reports: Sender<Report>,
}

/// What the script's functions and its interrupt share.
struct Shared {
    limits: ScriptLimits,
    stop: CancelToken,
    deadline: Cell<Option<Instant>>,
    /// The limit that it has broken, which no `catch` can undo.
    broken: RefCell<Option<Failure>>,
    /// The calls that have not been reported yet.
    calls: RefCell<Vec<ToolCall>>,
    calls_made: Cell<usize>,
    call_bytes: Cell<usize>,
}

impl Shared {
    fn must_stop(&self) -> bool {
        if self.stop.is_cancelled() || self.deadline.get().is_some_and(|deadline| Instant::now() >= deadline) {
            self.broken.borrow_mut().get_or_insert(Failure::Time);
        }
        self.broken.borrow().is_some()
    }

    fn queue(&self, name: String, arguments: String) {
        self.calls_made.set(self.calls_made.get() + 1);
        self.call_bytes.set(self.call_bytes.get() + name.len() + arguments.len());
        if self.calls_made.get() > self.limits.calls {
            self.broken.replace(Some(Failure::Calls));
        } else if self.call_bytes.get() > self.limits.memory_bytes {
            self.broken.replace(Some(Failure::Memory));
        } else {
            self.calls.borrow_mut().push(ToolCall::new(name, arguments).parsed());
        }
    }

    fn take_calls(&self) -> Vec<ToolCall> {
        self.call_bytes.set(0);
        self.calls.take()
    }
}

pub(super) fn run(setup: &Setup) {
    let shared = Rc::new(Shared {
        limits: setup.limits,
        stop: setup.stop.clone(),
        deadline: Cell::default(),
        broken: RefCell::default(),
        calls: RefCell::default(),
        calls_made: Cell::default(),
        call_bytes: Cell::default(),
    });
    let Ok(context) = new_context(&shared) else { return };
    context.with(|ctx| {
        let outcome = Engine::new(ctx.clone(), setup, &shared).and_then(|engine| engine.run());
        let state = match (shared.broken.take(), outcome) {
            (Some(failure), _) => ScriptState::Failed(failure),
            (None, Ok(state)) => state,
            (None, Err(error)) => ScriptState::Failed(engine_failure(&ctx, &error)),
        };
        _ = setup.reports.send(Report::now(state));
        ctx.catch();
        _ = ctx.remove_userdata::<Function<'_>>();
    });
}

/// For an error in our own JavaScript: the script has left it no memory, or has redefined what it uses.
fn engine_failure(ctx: &Ctx<'_>, error: &rquickjs::Error) -> Failure {
    let thrown = ctx.catch();
    let message = thrown.as_exception().and_then(Exception::message).unwrap_or_else(|| error.to_string());
    if thrown.is_null() || message == "out of memory" {
        Failure::Memory
    } else {
        Failure::Threw { error: message, line: None }
    }
}

/// Reads what `failureOf` in `bridge.js` gives.
fn read_failure(failure: &Object<'_>) -> rquickjs::Result<Failure> {
    Ok(match failure.get::<_, String>("cause")?.as_str() {
        "memory" => Failure::Memory,
        "null" => Failure::ThrewNull,
        _ => Failure::Threw { error: failure.get("error")?, line: failure.get("line")? },
    })
}

fn new_context(shared: &Rc<Shared>) -> rquickjs::Result<Context> {
    let runtime = Runtime::new()?;
    let context = Context::custom::<Intrinsics>(&runtime)?;
    runtime.set_memory_limit(shared.limits.memory_bytes);
    runtime.set_max_stack_size(shared.limits.stack_bytes);
    let shared = shared.clone();
    runtime.set_interrupt_handler(Some(Box::new(move || shared.must_stop())));
    runtime.set_host_promise_rejection_tracker(Some(Box::new(|ctx, promise, reason, is_handled| {
        let track = ctx.userdata::<Function<'_>>().map(|track| track.clone());
        if let Some(track) = track
            && track.call::<_, ()>((promise, reason, is_handled)).is_err()
        {
            ctx.catch();
        }
    })));
    Ok(context)
}

struct Engine<'e, 'js> {
    ctx: Ctx<'js>,
    setup: &'e Setup,
    shared: &'e Shared,
    /// What `bridge.js` returns.
    bridge: Object<'js>,
}

impl<'e, 'js> Engine<'e, 'js> {
    fn new(ctx: Ctx<'js>, setup: &'e Setup, shared: &'e Rc<Shared>) -> rquickjs::Result<Self> {
        let host = Object::new(ctx.clone())?;
        let (for_stop, for_queue, printed) = (shared.clone(), shared.clone(), setup.printed.clone());
        // Only the engine's interrupt cannot be caught, so a script that must stop spins until that comes.
        let spin_while = install(&ctx, "(mustStop => () => { while (mustStop()); })")?;
        let must_stop = Function::new(ctx.clone(), move || for_stop.must_stop())?;
        host.set("stopIfDue", spin_while.call::<_, Function<'js>>((must_stop,))?)?;
        host.set("queue", Function::new(ctx.clone(), move |name, arguments| for_queue.queue(name, arguments))?)?;
        host.set("print", Function::new(ctx.clone(), move |line: String| printed.add_line(&line))?)?;
        host.set("seed", setup.seed)?;
        host.set("memoryBytes", setup.limits.memory_bytes as f64)?;

        let values: Object<'js> = install(&ctx, include_str!("values.js"))?.call(())?;
        let bridge: Object<'js> = install(&ctx, include_str!("bridge.js"))?.call((host.clone(), values))?;
        install(&ctx, include_str!("sandbox.js"))?.call::<_, ()>((host,))?;
        _ = ctx.store_userdata(bridge.get::<_, Function<'js>>("trackRejection")?);
        Ok(Self { ctx, setup, shared, bridge })
    }

    fn run(&self) -> rquickjs::Result<ScriptState> {
        if self.wait_for(Vec::new()).is_none() {
            return Ok(ScriptState::Failed(Failure::Time));
        }
        let script = match self.compile() {
            Ok(script) => script,
            Err(failure) => return Ok(ScriptState::Failed(failure)),
        };
        self.function("start")?.call::<_, ()>((script,))?;
        loop {
            self.ctx.drain_jobs().map_err(|error| match error.into_value(&self.ctx) {
                Ok(thrown) => self.ctx.throw(thrown),
                Err(error) => error,
            })?;
            let ending = self.ending()?;
            let calls = self.shared.take_calls();
            // Calls that were not awaited still run, unless the script has failed.
            if calls.is_empty() || self.shared.must_stop() || matches!(ending, Some(ScriptState::Failed(_))) {
                self.function("reportUnhandled")?.call::<_, ()>(())?;
                return Ok(self.ending()?.unwrap_or(ScriptState::Failed(Failure::Stalled)));
            }
            let Some(answers) = self.wait_for(calls) else { return Ok(ScriptState::Failed(Failure::Time)) };
            for answer in answers {
                self.settle(answer)?;
            }
        }
    }

    /// Reports these calls, and blocks until their answers come. None if the call of `run_code` has been dropped.
    fn wait_for(&self, calls: Vec<ToolCall>) -> Option<Vec<Result<Value, ToolError>>> {
        self.setup.reports.send(Report::now(ScriptState::Waits(calls))).ok()?;
        let Go { answers, deadline } = self.setup.go.recv().ok()?;
        self.shared.deadline.set(deadline);
        Some(answers)
    }

    fn compile(&self) -> Result<Function<'js>, Failure> {
        let script = self.parse(&self.setup.code).map_err(|error| self.syntax_failure(&error))?;
        if let Some(marked) = literals::marked(&self.setup.code)
            && let Err(error) = self.parse(&marked)
            && let Failure::Threw { line, .. } = self.syntax_failure(&error)
        {
            let error = "RangeError: JavaScript would round this integer; write it as a BigInt, with an n at its end";
            return Err(Failure::Threw { error: error.to_owned(), line });
        }
        Ok(script)
    }

    /// The code begins on the first line, so that the lines in errors are its own.
    fn parse(&self, code: &str) -> rquickjs::Result<Function<'js>> {
        evaluate(&self.ctx, "script", &format!("(tools => async function () {{ {code}\n}})"))
    }

    fn syntax_failure(&self, error: &rquickjs::Error) -> Failure {
        if !error.is_exception() {
            return Failure::Threw { error: error.to_string(), line: None };
        }
        let thrown = self.ctx.catch();
        let read = || read_failure(&self.function("failureOf")?.call((thrown,))?);
        let last_line = self.setup.code.split('\n').count() as u32;
        match read() {
            // The engine blames our own closing brackets.
            Ok(Failure::Threw { line: Some(line), .. }) if line > last_line => Failure::Threw {
                error: "SyntaxError: it ends too early, or its brackets do not match".to_owned(),
                line: Some(last_line),
            },
            Ok(failure) => failure,
            Err(error) => engine_failure(&self.ctx, &error),
        }
    }

    /// Answers the oldest call that waits.
    fn settle(&self, answer: Result<Value, ToolError>) -> rquickjs::Result<()> {
        match answer {
            Ok(Value::Text(text)) => self.function("resolveText")?.call((text,)),
            Ok(Value::Json(json)) => self.function("resolveJson")?.call((json,)),
            Err(error) => {
                let details = serde_json::json!({"kind": error.kind(), "outcomeUnknown": error.is_outcome_unknown()});
                self.function("reject")?.call((error.message(), details.to_string(), error.data()))
            }
        }
    }

    /// None while the script has neither returned nor thrown.
    fn ending(&self) -> rquickjs::Result<Option<ScriptState>> {
        let Some(ending): Option<Object<'js>> = self.bridge.get("ending")? else { return Ok(None) };
        if ending.contains_key("cause")? {
            return Ok(Some(ScriptState::Failed(read_failure(&ending)?)));
        }
        let text: Option<String> = ending.get("text")?;
        let json: Option<String> = ending.get("json")?;
        let returned = match text {
            Some(text) => Some(Value::Text(text)),
            None => json.map(Value::Json),
        };
        Ok(Some(ScriptState::Returned(returned)))
    }

    fn function(&self, name: &str) -> rquickjs::Result<Function<'js>> {
        self.bridge.get(name)
    }
}

/// Each of our own files is one function.
fn install<'js>(ctx: &Ctx<'js>, source: &str) -> rquickjs::Result<Function<'js>> {
    evaluate(ctx, "host", source)
}

fn evaluate<'js, T: FromJs<'js>>(ctx: &Ctx<'js>, file: &str, source: &str) -> rquickjs::Result<T> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(file.to_owned());
    ctx.eval_with_options(source, options)
}
