// Values on their way into and out of a script, and conversions between them. None of these rounds an integer.
(function () {
  "use strict";
  const { parse: parsePlainly, stringify, rawJSON } = JSON;
  const { construct } = Reflect;
  // From here on a number is written with an exponent, and so is plainly no exact integer.
  const EXPONENT_FROM = 1e21;

  const isUnsafeInteger = number => Number.isInteger(number) && !Number.isSafeInteger(number);
  const mayBeRounded = number => isUnsafeInteger(number) && Math.abs(number) < EXPONENT_FROM;

  function roundingError(number, place) {
    const advice = "compute it with BigInts from the start, as in 2n ** 60n";
    return new RangeError(`the integer ${number}${place} may have been rounded; ${advice}`);
  }

  function parse(text, reviver) {
    text = String(text);
    if (!/\d{16}/.test(text)) return parsePlainly(text, reviver);
    return parsePlainly(text, function (key, value, context) {
      const isTooLarge = typeof value === "number" && !Number.isSafeInteger(value) && /^-?\d+$/.test(context.source);
      const exact = isTooLarge ? BigInt(context.source) : value;
      return typeof reviver === "function" ? reviver.call(this, key, exact, context) : exact;
    });
  }

  // JSON would write these as `{}`.
  function withContents(value) {
    if (value instanceof Map) {
      const hasObjectAsKey = [...value.keys()].some(key => typeof key === "object");
      return hasObjectAsKey ? [...value] : Object.fromEntries(value);
    }
    if (value instanceof Set || value instanceof Iterator) return [...value];
    if (value instanceof AggregateError) return `${value}: ${value.errors.join("; ")}`;
    if (value instanceof Error) return String(value);
    return value;
  }

  function writeWith(value, notFinite) {
    return stringify(value, (key, inner) => {
      const place = key === "" ? "" : ` at "${key}"`;
      if (inner instanceof Promise) throw new TypeError(`the promise${place} is no JSON; await it first`);
      if (inner instanceof Number) inner = inner.valueOf();
      if (typeof inner !== "number") return withContents(inner);
      if (mayBeRounded(inner)) throw roundingError(inner, place);
      return Number.isFinite(inner) ? inner : notFinite(inner, place);
    });
  }

  // JSON would write NaN as null, which means something else to a tool.
  function writeArguments(value) {
    return writeWith(value, (number, place) => {
      throw new RangeError(`${number}${place} cannot be written as JSON`);
    });
  }

  const writeReturned = value => writeWith(value, String);

  // For printing, which should not fail.
  function show(value) {
    const readable = inner => {
      if (typeof inner !== "number") return withContents(inner);
      if (mayBeRounded(inner)) return `about ${inner}`;
      return Number.isFinite(inner) ? inner : String(inner);
    };
    const top = readable(value);
    if (typeof top !== "object" || top instanceof Promise) return String(top);
    try {
      return stringify(top, (key, inner) => readable(inner));
    } catch (error) {
      return `[${error.message}]`;
    }
  }

  // Such as "6.02e23", which no one takes for an exact integer.
  const isFloat = source => typeof source === "number" || /^\s*[+-]?[\d.]+e[+-]?\d/i.test(source);

  // A conversion to a number that fails where it would round an integer.
  function exactly(convert, mayRound) {
    return (source, ...rest) => {
      const number = convert(source, ...rest);
      if (isUnsafeInteger(number) && !mayRound(source)) {
        throw new RangeError(`${source} is too large for a number; keep it as a BigInt or a string`);
      }
      return number;
    };
  }
  globalThis.parseInt = Number.parseInt = exactly(parseInt, () => false);
  globalThis.parseFloat = Number.parseFloat = exactly(parseFloat, isFloat);

  const exactNumber = exactly(Number, isFloat);
  const toNumber = args => (args.length === 0 ? 0 : exactNumber(args[0]));
  globalThis.Number = Number.prototype.constructor = new Proxy(Number, {
    __proto__: null,
    apply: (_, self, args) => toNumber(args),
    construct: (target, args, newTarget) => construct(target, [toNumber(args)], newTarget),
  });

  // It would pass a number that has been rounded off as exact.
  globalThis.BigInt = BigInt.prototype.constructor = new Proxy(BigInt, {
    __proto__: null,
    apply(toBigInt, self, [source]) {
      if (isUnsafeInteger(source)) throw roundingError(source, "");
      return toBigInt(source);
    },
  });

  JSON.parse = parse;
  BigInt.prototype.toJSON = function () {
    return rawJSON(this.toString());
  };
  return { parse, writeArguments, writeReturned, show };
})
