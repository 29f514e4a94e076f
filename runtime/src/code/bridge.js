// `tools` and `console` for the script, and the functions with which the host drives it.
(function (host, values) {
  "use strict";
  const { parse, writeArguments, writeReturned, show } = values;
  // Made now, since there may be no memory for it when it is needed.
  const OUT_OF_MEMORY = { cause: "memory" };
  // The calls without an answer, oldest first.
  const waiting = [];
  const unhandled = new Map();
  // Room for our own frames above the script's line.
  Error.stackTraceLimit = 32;

  class ToolError extends Error {
    name = "ToolError";
  }
  globalThis.ToolError = ToolError;

  function call(name, args = {}) {
    // Made now, while the stack still shows the script's line.
    const error = new ToolError();
    host.queue(name, writeArguments(args) ?? "null");
    host.stopIfDue();
    return new Promise((resolve, reject) => waiting.push({ name, resolve, reject, error }));
  }

  const tools = new Proxy({}, {
    get(_, name) {
      // With these, awaiting or printing `tools` itself would make a call.
      if (typeof name !== "string" || name === "then" || name === "toJSON") return undefined;
      return args => call(name, args);
    },
  });

  const print = (...values) => host.print(values.map(show).join(" ").toWellFormed());
  const PRINTERS = ["log", "info", "debug", "warn", "error", "table", "dir"];
  globalThis.console = Object.fromEntries(PRINTERS.map(name => [name, print]));

  function failureOf(error) {
    if (error === null) return { cause: "null" };
    if (error instanceof InternalError && error.message === "out of memory") return OUT_OF_MEMORY;
    const line = /\bscript:(\d{1,9})/.exec(error?.stack ?? "")?.[1];
    return { cause: "error", error: show(error).toWellFormed(), line: line && Number(line) };
  }

  function endingOf(value) {
    return typeof value === "string" ? { text: value.toWellFormed() } : { json: writeReturned(value) };
  }

  const bridge = {
    ending: undefined,
    failureOf,

    async start(script) {
      try {
        bridge.ending = endingOf(await script(tools)());
      } catch (error) {
        // This stands if describing the error fails too.
        bridge.ending = OUT_OF_MEMORY;
        bridge.ending = failureOf(error);
      }
    },

    resolveText(text) {
      waiting.shift().resolve(text);
    },

    resolveJson(json) {
      const { resolve, reject } = waiting.shift();
      try {
        resolve(parse(json));
      } catch (error) {
        reject(error);
      }
    },

    reject(message, details, data) {
      const { name, reject, error } = waiting.shift();
      Object.assign(error, { message: `${name}: ${message}` }, parse(details));
      if (data) error.data = parse(data);
      reject(error);
    },

    trackRejection(promise, reason, isHandled) {
      if (isHandled) unhandled.delete(promise);
      else unhandled.set(promise, reason);
    },

    // In a script that returns nothing, such as `main();`, an error that nothing caught is its failure.
    reportUnhandled() {
      for (const failure of [...unhandled.values()].map(failureOf)) {
        const { cause, text, json } = bridge.ending ?? {};
        if ((cause ?? text ?? json) === undefined) bridge.ending = failure;
        else host.print(`[Nothing caught an error${failure.line ? ` at line ${failure.line}` : ""}: ${failure.error}]`);
      }
    },
  };
  return bridge;
})
