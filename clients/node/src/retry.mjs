export const PATIENCE_MS = 30_000;
const PAUSE_MS = 50;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
// Matches an error reply that a repeat would not cure. The Redis clients have no common error class for a lost
// connection, so any error that does not look like a reply counts as a lost connection.
const LASTING_REPLY = /^(?!(TRYAGAIN|READONLY|LOADING|CLUSTERDOWN|MASTERDOWN|UNBLOCKED|MOVED|ASK) )[A-Z]{3,} /;

/** The generator has too few IDs left. If its count starts again each period, the message says when. */
export class ExhaustedError extends Error {
  name = "ExhaustedError";
}

/**
 * The call did not succeed in time, because the server was out of reach or kept answering with an error such as
 * TRYAGAIN. A later call may succeed.
 */
export class UnavailableError extends Error {
  name = "UnavailableError";
}

/**
 * Repeats a call after TRYAGAIN, a restart or a failover. If `patienceMs` is 0, there is one attempt, to which only the
 * Redis client's own timeouts apply.
 * @template T
 * @param {() => Promise<T>} call @param {number} patienceMs @param {boolean} repeats
 * @returns {Promise<T>}
 */
export function retry(call, patienceMs, repeats) {
  return new Promise((resolve, reject) => {
    let [cause, isOver] = [/** @type {Error | undefined} */ (undefined), false];
    /** @param {unknown} error */
    const fail = (error) => {
      isOver = true;
      clearTimeout(timer);
      reject(error);
    };
    const giveUp = () => fail(new UnavailableError(cause?.message ?? `no reply in ${patienceMs} ms`, { cause }));
    const timer = patienceMs > 0 ? setTimeout(giveUp, Math.min(patienceMs, LONGEST_TIMER_MS)) : undefined;
    const attempts = async () => {
      while (!isOver) {
        try {
          resolve(await call());
          return clearTimeout(timer);
        } catch (error) {
          cause = /** @type {Error} */ (error);
          if (cause.message.startsWith("EXHAUSTED ")) throw new ExhaustedError(cause.message, { cause });
          if (cause instanceof TypeError || LASTING_REPLY.test(cause.message)) throw cause;
          if (!repeats || !timer) return giveUp();
          await new Promise((wake) => setTimeout(wake, PAUSE_MS));
        }
      }
    };
    attempts().catch(fail);
  });
}
