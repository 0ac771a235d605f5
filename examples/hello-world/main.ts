// A native A2A agent: the SDK's own card and executor, under Foundry's container contract.
import { randomUUID } from "node:crypto";
import { AgentCard, Message } from "@a2a-js/sdk";
import { AgentEvent, type AgentExecutor } from "@a2a-js/sdk/server";
import { createHost, getRequestContext } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";

const card = AgentCard.fromJSON({
  name: "hello-world",
  description: "Takes any text and returns a greeting that repeats it.",
  version: "1.0.0",
  // The host puts its own address in front of a path.
  supportedInterfaces: [{ url: "/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0" }],
  capabilities: { streaming: true },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [{ id: "greet", name: "Greet", description: "Text in, greeting out.", tags: ["example"] }],
});

const executor: AgentExecutor = {
  async execute({ userMessage, contextId }, bus) {
    const said = userMessage.parts.map(({ content }) => (content?.$case === "text" ? content.value : "")).join("");
    const text = `Hello, ${getRequestContext().userId ?? "world"}! You said: ${said}`;
    const reply = Message.fromJSON({ messageId: randomUUID(), contextId, role: "ROLE_AGENT", parts: [{ text }] });
    bus.publish(AgentEvent.message(reply));
  },
  async cancelTask() {},
};

await createHost({ protocols: [a2a({ card, executor })] }).run();
