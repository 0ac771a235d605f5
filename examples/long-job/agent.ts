// Ten costly steps and two questions. Each step is paid for once, however often `run` is entered.
import { defineAgent } from "foundry-agent-host";
import { z } from "zod";
import type { Publisher } from "./publisher.js";

const Edition = z.object({ copies: z.int().min(1).max(1000) });

export function bookAgent(publisher: Publisher) {
  return defineAgent({
    name: "book",
    description: "Takes a topic as text, writes a book about it, and has it printed if the caller agrees.",
    durable: true,
    async run(topic, { step, ask, approve, progress, emit }) {
      const titles = await step("outline", ({ signal }) => publisher.outline(topic, signal));
      const { copies } = await ask(`The book has ${titles.length} chapters. How many copies?`, { schema: Edition });

      const chapters: string[] = [];
      for (const title of titles) {
        progress(`Writing ${title}`);
        chapters.push(await step("chapter", ({ signal }) => publisher.write(title, signal), { retries: 2 }));
      }
      const book = chapters.join("\n\n");
      emit({ type: "file", name: "book.md", mediaType: "text/markdown", bytes: Buffer.from(book) });

      if (!(await approve({ name: "print", input: { copies } }))) return "The book is written. Nothing was printed.";
      // A crash can cut this step off after the order has gone out. The key keeps a second try from ordering again.
      const order = await step("print", ({ key, signal }) =>
        publisher.print({ book, copies, idempotencyKey: key }, signal),
      );
      return `Order ${order} is placed for ${copies} copies.`;
    },
  });
}
