import { setTimeout } from "node:timers/promises";

export const PATIENCE_MS = 30_000;
const PAUSE_MS = 50;
// The clients have no one class for a lost connection, so this lists the replies that will not pass.
const LASTING = /^(ERR|WRONGTYPE|EXHAUSTED|OOM|NOPERM|NOAUTH|WRONGPASS) /;

/** The generator has too few IDs left. The message says when it has room again. */
export class ExhaustedError extends Error {
  name = "ExhaustedError";
}

/** The server or its ledger was away for the whole time. A later call may succeed. */
export class UnavailableError extends Error {
  name = "UnavailableError";
}

/** @param {unknown} error */
function isLasting(error) {
  return error instanceof TypeError || (error instanceof Error && LASTING.test(error.message));
}

/**
 * Repeats a call through TRYAGAIN, a restart or a failover, for `patienceMs` at most.
 * @template T
 * @param {() => Promise<T>} call
 * @returns {Promise<T>}
 */
export async function retry(call, patienceMs = PATIENCE_MS) {
  const deadline = performance.now() + patienceMs;
  for (;;) {
    try {
      return await call();
    } catch (error) {
      if (isLasting(error) || performance.now() > deadline) throw error;
      await setTimeout(PAUSE_MS);
    }
  }
}

/**
 * @param {Error} cause
 * @returns {never}
 */
export function throwOwnError(cause) {
  if (cause.message.startsWith("EXHAUSTED ")) throw new ExhaustedError(cause.message, { cause });
  throw isLasting(cause) ? cause : new UnavailableError(cause.message, { cause });
}
