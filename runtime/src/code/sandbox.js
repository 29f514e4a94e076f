// Makes a script repeatable, and keeps the engine's built-in functions from outlasting its deadline.
(function (host) {
  "use strict";
  const { stopIfDue } = host;
  const { apply, construct, getPrototypeOf, getOwnPropertyDescriptor, ownKeys } = Reflect;
  const { isArray } = Array;
  // No array with more could be filled, so it is all holes, and walking it takes no memory and much time.
  const MAX_LENGTH = host.memoryBytes / 8;
  // Searching a text takes, at worst, its length times that of what is looked for.
  const MAX_SEARCH_STEPS = 2 ** 29;

  let state = host.seed;
  Math.random = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    const mixed = Math.imul(state ^ (state >>> 16), 0x45d9f3b);
    return ((mixed ^ (mixed >>> 16)) >>> 0) / 2 ** 32;
  };

  function replaceConstructor(name, handler) {
    const original = globalThis[name];
    globalThis[name] = original.prototype.constructor = new Proxy(original, { __proto__: null, ...handler });
  }

  function noClock() {
    throw new Error("a script has no clock; give Date a time, or get it from a tool");
  }
  Date.now = noClock;
  replaceConstructor("Date", {
    apply: noClock,
    construct: (target, args, newTarget) => (args.length === 0 ? noClock() : construct(target, args, newTarget)),
  });

  // Its call sites would hand out the functions that are replaced here.
  delete Error.prepareStackTrace;
  delete globalThis.Atomics;
  delete globalThis.SharedArrayBuffer;

  // The engine's compiler and its own `bind` crash the process when memory runs out inside them.
  delete globalThis.eval;
  for (const example of [function () {}, async function () {}, function* () {}, async function* () {}]) {
    const prototype = getPrototypeOf(example);
    const noCompiler = function Function() {
      throw new EvalError("a script cannot compile further code");
    };
    noCompiler.prototype = prototype;
    Object.defineProperty(prototype, "constructor", { value: noCompiler });
  }
  globalThis.Function = (() => {}).constructor;
  Function.prototype.bind = function (self, ...first) {
    const target = this;
    return function (...rest) {
      return new.target ? construct(target, [...first, ...rest]) : apply(target, self, [...first, ...rest]);
    };
  };

  // Freeing a long chain of weak keys overflows the stack. No script lives long enough to need them weak.
  globalThis.WeakMap = Map;
  globalThis.WeakSet = Set;

  // The engine looks at the deadline only every so many steps, and a call of a built-in counts as one, however long.
  function guard(owner, names, check) {
    for (const name of names) {
      const original = getOwnPropertyDescriptor(owner, name).value;
      if (typeof original !== "function") continue;
      owner[name] = {
        [name](...args) {
          stopIfDue();
          check?.(this, args);
          return apply(original, this, args);
        },
      }[name];
    }
  }

  const QUICK = ["constructor", "at", "charAt", "charCodeAt", "codePointAt", "pop", "push", "valueOf"];
  const slowMethodsOf = owner => ownKeys(owner).filter(name => typeof name === "string" && !QUICK.includes(name));

  function checkLength(list) {
    if (list?.length > MAX_LENGTH && typeof list !== "string") throw new RangeError("the array is too long");
  }

  function checkConcat(list, args) {
    checkLength(list);
    for (let index = 0; index < args.length; index++) if (isArray(args[index])) checkLength(args[index]);
  }

  function checkSearch(text, args) {
    const sought = args[0] instanceof String || typeof args[0] === "string" ? args[0].length : 0;
    if ((text.length - sought) * sought > MAX_SEARCH_STEPS) {
      throw new RangeError("the texts are too long to search one for the other");
    }
  }

  const SEARCHES = ["indexOf", "lastIndexOf", "includes", "split", "replace", "replaceAll"];
  const ENCODINGS = ["encodeURI", "encodeURIComponent", "decodeURI", "decodeURIComponent", "escape", "unescape"];
  const allBut = (owner, names) => slowMethodsOf(owner).filter(name => !names.includes(name));
  const others = [getPrototypeOf(Uint8Array.prototype), ArrayBuffer.prototype, BigInt.prototype, Array, Object];
  // These call each other without a look at the stack, so a long chain of them would end the process.
  const chainedIterators = [[].values().drop(0), Iterator.from({ next() {} }), Iterator.concat()].map(getPrototypeOf);
  const lists = [
    [String.prototype, SEARCHES, checkSearch],
    [String.prototype, allBut(String.prototype, SEARCHES)],
    [String, ["raw"], (_, args) => checkLength(args[0]?.raw)],
    [Array.prototype, ["concat"], checkConcat],
    [Array.prototype, allBut(Array.prototype, ["concat"]), checkLength],
    [Set.prototype, allBut(Set.prototype, ["add", "has", "delete"])],
    [JSON, ["parse", "stringify"], (_, args) => isArray(args[1]) && checkLength(args[1])],
    [globalThis, [...ENCODINGS, "parseInt", "parseFloat"]],
    ...[...others, ...chainedIterators].map(owner => [owner, slowMethodsOf(owner)]),
  ];
  for (const [owner, names, check] of lists) guard(owner, names, check);
})
