// BullMQ, which knows nothing of idgen. Each loop prints a label, and a job's ID or "error".
import { setTimeout } from "node:timers/promises";
import { Queue } from "bullmq";

async function take() {
  const queue = new Queue("mail", { connection: { host: "127.0.0.1", port: Number(process.argv[2]) } });
  queue.on("error", () => {});
  for (;;) {
    await setTimeout(20);
    const added = queue.add("job", {});
    console.log("BullMQ", await added.then((job) => job.id).catch(() => "error"));
  }
}

await Promise.all([take(), take(), take()]);
