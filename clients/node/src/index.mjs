import { Allocator } from "./allocator.mjs";
import { PATIENCE_MS, retry } from "./retry.mjs";

export { Allocator };
export { fromNodeRedis } from "./node-redis.mjs";
export { ExhaustedError, UnavailableError } from "./retry.mjs";

/** @typedef {string | number | bigint} Word */
/** @typedef {(command: string, key: string, ...args: string[]) => Promise<any>} Send */
/** @typedef {{ time?: Date, node?: number, seq: bigint }} Decoded */

/**
 * Text for a FORMAT, in which braces would otherwise begin a field.
 * @param {string} text
 */
export function literal(text) {
  return text.replace(/[{}]/g, "$&$&");
}

/** A `definition` is the words of IDGEN.CREATE, one in each argument. With it, any call creates the name. */
export class Idgen {
  #send;
  #patienceMs;

  /**
   * @param {Send} send from `fromNodeRedis` or `fromIoredis`
   * @param {number} patienceMs how long a call may take, with its repeats through TRYAGAIN, a restart or a failover
   */
  constructor(send, patienceMs = PATIENCE_MS) {
    this.#send = send;
    this.#patienceMs = patienceMs;
  }

  /** @param {string} name @param {Word[]} definition */
  async create(name, ...definition) {
    await this.#call("IDGEN.CREATE", name, definition);
  }

  /**
   * A BigInt, because a Number rounds most IDs.
   * @param {string} name @param {Word[]} definition
   */
  async next(name, ...definition) {
    return toInteger(await this.nextText(name, ...definition));
  }

  /**
   * For a generator with a FORMAT.
   * @param {string} name @param {Word[]} definition
   */
  async nextText(name, ...definition) {
    return String(await this.#call("IDGEN.NEXT", name, withAs(definition)));
  }

  /**
   * The first and the last of `step` IDs.
   * @param {string} name @param {number} step @param {Word[]} definition
   * @returns {Promise<[bigint, bigint]>}
   */
  async segment(name, step, ...definition) {
    return (await this.#call("IDGEN.SEGMENT", name, [step, ...withAs(definition)])).map(toInteger);
  }

  /**
   * The likely next ID. Only show it, since another client may take it.
   * @param {string} name @param {Word[]} definition
   */
  async peek(name, ...definition) {
    return String(await this.#call("IDGEN.PEEK", name, withAs(definition)));
  }

  /**
   * @param {string} name @param {string | bigint} id
   * @returns {Promise<Decoded>}
   */
  async decode(name, id) {
    const reply = await this.#call("IDGEN.DECODE", name, [id]);
    // A map's shape depends on the client, its protocol and its settings.
    const words = Array.isArray(reply) ? reply : [...(reply instanceof Map ? reply : Object.entries(reply))].flat();
    /** @param {string} field */
    const value = (field) => words.find((_, index) => index % 2 && String(words[index - 1]) === field);
    const [unixMs, node] = [value("unix-ms"), value("node")];
    return {
      time: unixMs === undefined ? undefined : new Date(Number(unixMs)),
      node: node === undefined ? undefined : Number(node),
      seq: toInteger(value("seq")),
    };
  }

  /**
   * Every later ID is higher than this one.
   * @param {string} name @param {Word} id
   */
  async advance(name, id) {
    if (typeof id === "number" && !Number.isSafeInteger(id)) throw new RangeError(`${id} may be rounded: give a BigInt`);
    await this.#call("IDGEN.ADVANCE", name, [id]);
  }

  /**
   * The IDs issued on a day such as "2026-12-25", by default today.
   * @param {string} name @param {string} [day]
   */
  async count(name, day) {
    return Number(await this.#call("IDGEN.COUNT", name, day === undefined ? [] : [day]));
  }

  /**
   * Its IDs can then come again. It is not repeated, since that could drop a successor.
   * @param {string} name
   */
  async drop(name) {
    return Number(await this.#call("IDGEN.DROP", name, [], false)) === 1;
  }

  /**
   * Takes a plain SEQUENCE's numbers, `step` at a time.
   * @param {string} name @param {number} step @param {Word[]} definition
   */
  segmentAllocator(name, step, ...definition) {
    return new Allocator(async () => {
      const [first, last] = await this.segment(name, step, ...definition);
      if (last - first + 1n !== BigInt(step)) throw new RangeError(`${name} must have INCREMENT 1`);
      return { size: step, at: (index) => first + BigInt(index) };
    }, Infinity);
  }

  /**
   * Takes timestamps or snowflakes, `count` at a time, and drops them after `maxAgeMs`.
   * @param {string} name @param {number} count @param {number} maxAgeMs @param {Word[]} definition
   */
  batchAllocator(name, count, maxAgeMs, ...definition) {
    return new Allocator(async () => {
      const ids = (await this.#call("IDGEN.NEXT", name, ["COUNT", count, ...withAs(definition)])).map(toInteger);
      return { size: ids.length, at: (index) => ids[index] };
    }, maxAgeMs);
  }

  /** @param {string} command @param {string} name @param {Word[]} args */
  async #call(command, name, args, repeats = true) {
    // Or every caller with a missing value would share the name, or the template, "undefined".
    if (typeof name !== "string" || args.some((word) => !["string", "number", "bigint"].includes(typeof word))) {
      throw new TypeError("a name must be a string, and each word a string or a number");
    }
    return retry(() => this.#send(command, name, ...args.map(String)), this.#patienceMs, repeats);
  }
}

/** @param {Word[]} definition */
function withAs(definition) {
  return definition.length ? ["AS", ...definition] : [];
}

/**
 * BigInt alone would make one number of "07" and "7".
 * @param {unknown} reply
 */
function toInteger(reply) {
  const id = String(reply);
  if (!/^(0|[1-9]\d*)$/.test(id)) throw new RangeError(`the ID "${id}" is not an integer: take it as text`);
  return BigInt(id);
}
