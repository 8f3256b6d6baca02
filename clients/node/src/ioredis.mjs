import { Command } from "ioredis";

/** @typedef {import("ioredis").Redis | import("ioredis").Cluster} Client */

/**
 * ioredis does not know which argument of a module's command is the key, so its own `call` ignores
 * `keyPrefix`, and in a cluster goes to any node.
 * @param {Client} client
 * @param {string} name
 * @param {string} key
 * @param {string[]} args
 * @returns {Promise<any>}
 */
export async function send(client, name, key, ...args) {
  const prefixed = (client.options.keyPrefix ?? "") + key;
  const command = new Command(name, [prefixed, ...args], { replyEncoding: "utf8" });
  command.getKeys = () => [prefixed];
  return client.sendCommand(command);
}

/**
 * @param {Client} client
 * @returns {import("./index.mjs").Send}
 */
export function fromIoredis(client) {
  return (...command) => send(client, ...command);
}
