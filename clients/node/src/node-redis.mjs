/**
 * Adapts a client, pool, cluster or Sentinel of node-redis for `Idgen`. Each of these takes a raw command in its own
 * way.
 * @param {{ sendCommand: (...args: any[]) => Promise<any>, _keyPrefix?: string | Buffer }} client
 * @param {{ keyPrefix?: "apply" | "ignore" }} options whether the client's `keyPrefix` goes before a name
 * @returns {import("./index.mjs").Send}
 */
export function fromNodeRedis(client, { keyPrefix } = {}) {
  // Only a client from createMultiDbClient has this member.
  if ("_mgr" in client) {
    throw new TypeError(
      "this Redis client switches to another database when one fails, and the IDs could start again there. " +
        "Give idgen a client for one server, for Sentinel or for a cluster",
    );
  }
  // No public property gives the key prefix on all four kinds of client.
  const own = String(client._keyPrefix ?? "");
  if (own && keyPrefix !== "apply" && keyPrefix !== "ignore") {
    throw new TypeError(
      `this client has the keyPrefix "${own}". Pass { keyPrefix: "ignore" } to keep using the generators without the ` +
        `prefix. Or pass { keyPrefix: "apply" } to put the prefix before each name, which makes new generators`,
    );
  }
  const prefix = keyPrefix === "apply" ? own : "";
  return (command, name, ...args) => {
    const words = [command, prefix + name, ...args];
    if ("masters" in client) return client.sendCommand(words[1], false, words);
    return "getMasterNode" in client ? client.sendCommand(false, words) : client.sendCommand(words);
  };
}
