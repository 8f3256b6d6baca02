import { Allocator } from "./allocator.mjs";
import { PATIENCE_MS, retry } from "./retry.mjs";

export { Allocator };
export { fromNodeRedis } from "./node-redis.mjs";
export { ExhaustedError, UnavailableError } from "./retry.mjs";

/** @typedef {string | number | bigint} Word */
/** @typedef {(command: string, key: string, ...args: string[]) => Promise<any>} Send */
/** @typedef {{ time?: Date, node?: number, seq: bigint }} Decoded */

/**
 * Escapes text for use in a FORMAT, where a brace would otherwise begin a field.
 * @param {string} text
 */
export function literal(text) {
  return text.replace(/[{}]/g, "$&$&");
}

/**
 * Takes IDs through a Redis client.
 *
 * A `definition` is the arguments of IDGEN.CREATE after the key, one word in each argument. A call with a definition
 * creates the generator if it does not exist.
 */
export class Idgen {
  #send;
  #patienceMs;
  /** @type {Word[]} either empty, or NODE and its number */
  #node = [];

  /**
   * @param {Send} send from `fromNodeRedis` or `fromIoredis`
   * @param {number} patienceMs how long a call may take, including repeats after TRYAGAIN, a restart or a failover
   */
  constructor(send, patienceMs = PATIENCE_MS) {
    this.#send = send;
    this.#patienceMs = patienceMs;
  }

  /**
   * Returns a copy that sends `NODE node`. Its IDs have that node number, in place of the server's setting `node-id`.
   * @param {number} node
   */
  withNode(node) {
    const other = new Idgen(this.#send, this.#patienceMs);
    other.#node = ["NODE", node];
    return other;
  }

  /** @param {string} name @param {Word[]} definition */
  async create(name, ...definition) {
    await this.#call("IDGEN.CREATE", name, definition);
  }

  /**
   * Returns one ID as a BigInt, because a Number would round most IDs.
   * @param {string} name @param {Word[]} definition
   */
  async next(name, ...definition) {
    return toInteger(await this.#call("IDGEN.NEXT", name, this.#options(definition)));
  }

  /**
   * Returns one ID as text. Use this for a generator with a FORMAT.
   * @param {string} name @param {Word[]} definition
   */
  async nextText(name, ...definition) {
    return String(await this.#call("IDGEN.NEXT", name, this.#options(definition)));
  }

  /**
   * Takes `step` IDs, and returns the first and the last of them.
   * @param {string} name @param {number} step @param {Word[]} definition
   * @returns {Promise<[bigint, bigint]>}
   */
  async segment(name, step, ...definition) {
    return (await this.#call("IDGEN.SEGMENT", name, [step, ...this.#options(definition)])).map(toInteger);
  }

  /**
   * Returns the likely next ID, without taking it. Use it only for display, because another client may take it.
   * @param {string} name @param {Word[]} definition
   */
  async peek(name, ...definition) {
    return String(await this.#call("IDGEN.PEEK", name, this.#options(definition)));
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
   * Raises the generator, so that every later ID is higher than `id`.
   * @param {string} name @param {Word} id
   */
  async advance(name, id) {
    if (typeof id === "number" && !Number.isSafeInteger(id)) throw new RangeError(`${id} may be rounded. Pass a BigInt`);
    await this.#call("IDGEN.ADVANCE", name, [id]);
  }

  /**
   * Returns the number of IDs issued on a day such as "2026-12-25", by default today.
   * @param {string} name @param {string} [day]
   */
  async count(name, day) {
    return Number(await this.#call("IDGEN.COUNT", name, day === undefined ? [] : [day]));
  }

  /**
   * Erases the generator. Its IDs can then be issued again.
   *
   * This package does not repeat the call after an error, because a second DROP could erase a generator that another
   * client has just created on the same key. But ioredis may send the command again by itself after a lost connection.
   * node-redis does that only with Sentinel.
   * @param {string} name
   */
  async drop(name) {
    return Number(await this.#call("IDGEN.DROP", name, [], false)) === 1;
  }

  /**
   * Returns an allocator that fetches `step` numbers at a time from a SEQUENCE with INCREMENT 1 and no FORMAT.
   * @param {string} name @param {number} step @param {Word[]} definition
   */
  segmentAllocator(name, step, ...definition) {
    return new Allocator(async () => {
      const [first, last] = await this.segment(name, step, ...definition);
      if (last - first + 1n !== BigInt(step)) throw new RangeError(`the generator ${name} must have INCREMENT 1`);
      return { size: step, at: (index) => first + BigInt(index) };
    }, Infinity);
  }

  /**
   * Returns an allocator that fetches `count` timestamp or snowflake IDs at a time. It discards IDs that are older than
   * `maxAgeMs`, so that the time in an ID stays close to the time of its use.
   * @param {string} name @param {number} count @param {number} maxAgeMs @param {Word[]} definition
   */
  batchAllocator(name, count, maxAgeMs, ...definition) {
    return new Allocator(async () => {
      const ids = (await this.#call("IDGEN.NEXT", name, ["COUNT", count, ...this.#options(definition)])).map(toInteger);
      return { size: ids.length, at: (index) => ids[index] };
    }, maxAgeMs);
  }

  /**
   * The last arguments of NEXT, SEGMENT and PEEK.
   * @param {Word[]} definition
   */
  #options(definition) {
    return definition.length ? [...this.#node, "AS", ...definition] : this.#node;
  }

  /** @param {string} command @param {string} name @param {Word[]} args */
  #call(command, name, args, repeats = true) {
    // Without this check, a missing value would become the text "undefined". All callers with that mistake would then
    // share one generator, or one template.
    if (typeof name !== "string" || args.some((word) => !["string", "number", "bigint"].includes(typeof word))) {
      throw new TypeError("the generator's name must be a string, and each other argument a string or a number");
    }
    return retry(() => this.#send(command, name, ...args.map(String)), this.#patienceMs, repeats);
  }
}

/**
 * BigInt alone would read the IDs "07" and "7" as the same number.
 * @param {unknown} reply
 */
function toInteger(reply) {
  const id = String(reply);
  if (!/^(0|[1-9]\d*)$/.test(id)) throw new RangeError(`the ID "${id}" is not an integer. Use nextText()`);
  return BigInt(id);
}
