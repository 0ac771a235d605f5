// A durable agent whose steps do nothing, so that only their storage is measured.
import { defineAgent, serve } from "foundry-agent-host";

const agent = defineAgent({
  name: "steps",
  description: "Takes a number of steps.",
  durable: true,
  async run(order, { step }) {
    const [, count, how] = order.split(" ");
    const numbers = Array.from({ length: Number(count) }, (_, index) => index + 1);
    const take = (number) => step(`step ${number}`, () => number);
    const values = how === "parallel" ? await Promise.all(numbers.map(take)) : [];
    if (how !== "parallel") for (const number of numbers) values.push(await take(number));
    if (process.env.CRASH) process.kill(process.pid, "SIGKILL");
    return `sum ${values.reduce((sum, value) => sum + value, 0)}`;
  },
});
await serve(agent, { leaseSeconds: Number(process.env.LEASE_SECONDS ?? 20) });
