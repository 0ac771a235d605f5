import { setTimeout as sleep } from "node:timers/promises";
import { getRequestContext } from "foundry-agent-host";

/** The services that cost money, such as a model and a print shop. */
export interface Publisher {
  outline(topic: string, signal: AbortSignal): Promise<string[]>;
  write(title: string, signal: AbortSignal): Promise<string>;
  /** Gives the order's number, which is the same for the same key. */
  print(order: { book: string; copies: number; idempotencyKey: string }, signal: AbortSignal): Promise<string>;
}

/** Calls no service. Each call takes this long, and logs what it would have paid for. */
export function pretendPublisher(milliseconds: number): Publisher {
  async function pay(what: string, signal: AbortSignal): Promise<void> {
    getRequestContext().log.info(`Paying for ${what}.`);
    await sleep(milliseconds, undefined, { signal });
  }
  return {
    async outline(topic, signal) {
      await pay("the outline", signal);
      return Array.from({ length: 8 }, (_, index) => `${topic}, part ${index + 1}`);
    },
    async write(title, signal) {
      await pay("a chapter", signal);
      return `# ${title}\n\nMuch could be said.`;
    },
    async print({ idempotencyKey }, signal) {
      await pay("the printing", signal);
      return idempotencyKey.slice(0, 8);
    },
  };
}
