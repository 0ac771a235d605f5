// One service behind all three protocols, each with a native handler. defineAgent() writes this glue for you.
import { randomUUID } from "node:crypto";
import { AgentCard, Message } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor } from "@a2a-js/sdk/server";
import { createHost } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { responses } from "foundry-agent-host/responses";

function countWords(text: string): { words: number } {
  return { words: text.match(/\S+/g)?.length ?? 0 };
}

const card = AgentCard.fromJSON({
  name: "word-counter",
  description: "Takes any text and returns its number of words as JSON.",
  version: "1.0.0",
  supportedInterfaces: [{ url: "/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: {},
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [{ id: "count", name: "Count words", description: "Text in, JSON out.", tags: ["text"] }],
});

const executor: AgentExecutor = {
  async execute({ userMessage, contextId }, bus) {
    const texts = userMessage.parts.flatMap(({ content }) => (content?.$case === "text" ? content.value : []));
    const parts = [{ text: JSON.stringify(countWords(texts.join("\n"))) }];
    bus.publish(
      AgentEvent.message(Message.fromJSON({ messageId: randomUUID(), contextId, role: "ROLE_AGENT", parts })),
    );
  },
  async cancelTask() {},
};

const host = createHost({
  protocols: [
    a2a({ card, executor }),
    invocations({ invoke: async (request) => Response.json(countWords(await request.text())) }),
    responses({ respond: (request) => JSON.stringify(countWords(request.inputText)) }),
  ],
});
await host.run();
