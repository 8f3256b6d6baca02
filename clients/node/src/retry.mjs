export const PATIENCE_MS = 30_000;
const PAUSE_MS = 50;
const LONGEST_TIMER_MS = 2 ** 31 - 1;
// The clients have no one class for a lost connection, so whatever is no reply of the server's counts as one.
const LASTING_REPLY = /^(?!(TRYAGAIN|READONLY|LOADING|CLUSTERDOWN|MASTERDOWN|UNBLOCKED|MOVED|ASK) )[A-Z]{3,} /;

/** The generator has too few IDs left. The message says when it has room again. */
export class ExhaustedError extends Error {
  name = "ExhaustedError";
}

/** The server or its ledger was away for the whole time. A later call may succeed. */
export class UnavailableError extends Error {
  name = "UnavailableError";
}

/**
 * Repeats a call through TRYAGAIN, a restart or a failover. With no patience, its one attempt has the client's own timeouts.
 * @template T
 * @param {() => Promise<T>} call @param {number} patienceMs @param {boolean} repeats
 * @returns {Promise<T>}
 */
export function retry(call, patienceMs, repeats) {
  return new Promise((resolve, reject) => {
    let [cause, isOver] = [/** @type {Error | undefined} */ (undefined), false];
    const giveUp = () => {
      isOver = true;
      reject(new UnavailableError(cause?.message ?? `no reply in ${patienceMs} ms`, { cause }));
    };
    const timer = patienceMs > 0 ? setTimeout(giveUp, Math.min(patienceMs, LONGEST_TIMER_MS)) : undefined;
    const attempts = async () => {
      while (!isOver) {
        try {
          return resolve(await call());
        } catch (error) {
          cause = /** @type {Error} */ (error);
          if (cause.message.startsWith("EXHAUSTED ")) throw new ExhaustedError(cause.message, { cause });
          if (cause instanceof TypeError || LASTING_REPLY.test(cause.message)) throw cause;
          if (!repeats || !timer) return giveUp();
          await new Promise((wake) => setTimeout(wake, PAUSE_MS));
        }
      }
    };
    attempts()
      .catch(reject)
      .finally(() => clearTimeout(timer));
  });
}
