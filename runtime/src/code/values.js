// Values on their way into and out of a script, and conversions between them. None of these rounds an integer.
(function () {
  "use strict";
  const { parse: parsePlainly, stringify, rawJSON } = JSON;
  // From here on a number is written with an exponent, and so is plainly no exact integer.
  const EXPONENT_FROM = 1e21;

  const mayBeRounded = number =>
    Number.isInteger(number) && !Number.isSafeInteger(number) && Math.abs(number) < EXPONENT_FROM;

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
    if (value instanceof Map) return Object.fromEntries(value);
    if (value instanceof Set || value instanceof Iterator) return [...value];
    if (value instanceof Error) return String(value);
    return value;
  }

  function writeWith(value, notFinite) {
    return stringify(value, (key, inner) => {
      const place = key === "" ? "" : ` at "${key}"`;
      if (inner instanceof Promise) throw new TypeError(`the promise${place} is no JSON; await it first`);
      if (typeof inner !== "number") return withContents(inner);
      if (mayBeRounded(inner)) {
        throw new RangeError(`the integer ${inner}${place} may have been rounded; use a BigInt`);
      }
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

  // A conversion to a number that fails where it would round an integer.
  function exactly(convert) {
    return (source, ...rest) => {
      const number = convert(source, ...rest);
      const isInteger = typeof source === "bigint" || typeof source === "string";
      if (isInteger && mayBeRounded(number) && !/[.e]/i.test(source)) {
        throw new RangeError(`${source} is too large for a number; keep it as a BigInt or a string`);
      }
      return number;
    };
  }
  const toNumber = exactly(Number);
  const numberTraps = { __proto__: null, apply: (_, self, args) => (args.length === 0 ? 0 : toNumber(args[0])) };
  globalThis.parseInt = Number.parseInt = exactly(parseInt);
  globalThis.parseFloat = Number.parseFloat = exactly(parseFloat);
  globalThis.Number = Number.prototype.constructor = new Proxy(Number, numberTraps);

  JSON.parse = parse;
  BigInt.prototype.toJSON = function () {
    return rawJSON(this.toString());
  };
  return { parse, writeArguments, writeReturned, show };
})
