import { Command } from "ioredis";

/**
 * ioredis does not know which argument of a module's command is the key, so its own `call` ignores
 * `keyPrefix`, and in a cluster goes to any node.
 * @param {import("ioredis").Redis | import("ioredis").Cluster} client
 * @returns {import("./index.mjs").Send}
 */
export function fromIoredis(client) {
  return async (name, key, ...args) => {
    const prefixed = (client.options.keyPrefix ?? "") + key;
    const command = new Command(name, [prefixed, ...args], { replyEncoding: "utf8" });
    command.getKeys = () => [prefixed];
    const fail = command.reject;
    const reply = client.sendCommand(command);
    // A cluster would take TRYAGAIN to other nodes, and end with their MOVED in place of the server's words.
    const redirect = command.reject;
    command.reject = (error) => (error.message.startsWith("TRYAGAIN") ? fail : redirect).call(command, error);
    return reply;
  };
}
