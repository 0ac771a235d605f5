// Streams as many chunks as it is asked for, on each protocol.
import { createHost, defineAgent } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { responses } from "foundry-agent-host/responses";
import * as v from "valibot";
import { CHUNK, card, executor } from "./executor.js";

const agent = defineAgent({
  name: card.name,
  description: card.description,
  input: v.number(),
  async *run(count) {
    for (let sent = 0; sent < count; sent++) yield CHUNK;
  },
});
await createHost({ protocols: [a2a({ card, executor }), invocations({ agent }), responses({ agent })] }).run();
