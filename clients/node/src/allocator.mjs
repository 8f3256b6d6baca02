/** @typedef {{ size: number, at: (index: number) => bigint }} Ids */
/** @typedef {Ids & { taken: number, expires: number }} Batch */

/**
 * Hands out IDs from memory, and fetches more in the background when half of them are used. It is safe for any number
 * of concurrent callers.
 */
export class Allocator {
  #fetch;
  #maxAgeMs;
  /** @type {Batch | undefined} */
  #batch;
  /** @type {Promise<Batch> | undefined} */
  #ahead;
  /** @type {Batch | undefined} */
  #arrived;
  #hasFailed = false;

  /** @param {() => Promise<Ids>} fetch @param {number} maxAgeMs */
  constructor(fetch, maxAgeMs) {
    if (typeof maxAgeMs !== "number" || !(maxAgeMs >= 0)) {
      throw new RangeError(`the age must be 0 or more milliseconds, not ${maxAgeMs}`);
    }
    this.#fetch = fetch;
    this.#maxAgeMs = maxAgeMs;
  }

  /** @returns {Promise<bigint>} */
  async next() {
    // Reading the clock would take much of a call's time, and a segment never expires.
    for (const began = this.#maxAgeMs === Infinity ? 0 : performance.now(); ; ) {
      const batch = this.#batch;
      if (batch && batch.taken < batch.size && began <= batch.expires) {
        if (2 * ++batch.taken >= batch.size) this.#ahead ??= this.#start();
        return batch.at(batch.taken - 1);
      }
      if (this.#arrived) {
        [this.#batch, this.#arrived, this.#ahead] = [this.#arrived, undefined, undefined];
      } else {
        if (this.#hasFailed) this.#ahead = undefined;
        await (this.#ahead ??= this.#start());
      }
    }
  }

  #start() {
    this.#hasFailed = false;
    // The age counts from the request, because the reply may lie unread for a long time.
    const expires = performance.now() + this.#maxAgeMs;
    const ahead = this.#fetch().then((ids) => (this.#arrived = { ...ids, taken: 0, expires }));
    // A failed fetch that nobody waits for must not become an unhandled rejection. A later call starts a new fetch.
    ahead.catch(() => (this.#hasFailed = true));
    return ahead;
  }
}
