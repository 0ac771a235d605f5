import { defineAgent } from "foundry-agent-host";
import { z } from "zod";

const Ticket = z.string().trim().min(1);
const Routing = z.object({ queue: z.enum(["billing", "technical", "general"]), urgent: z.boolean() });

// Other agents choose this one by its card. azure.yaml holds a copy, which `npm run check -- --fix` writes.
export const agent = defineAgent({
  name: "my-agent",
  description: "Takes a support ticket as text and returns its queue and urgency as JSON.",
  version: "1.0",
  skills: [
    {
      id: "route-ticket",
      name: "Route ticket",
      description: "Accepts the text of one ticket and returns the billing, technical or general queue.",
      tags: ["support"],
      examples: ["I was charged twice for one invoice."],
    },
  ],
  input: Ticket,
  output: Routing,
  async run(ticket) {
    const urgent = /\b(urgent|outage)\b/i.test(ticket);
    if (/\b(invoice|charge|refund)/i.test(ticket)) return { queue: "billing", urgent };
    if (/\b(error|crash|outage)/i.test(ticket)) return { queue: "technical", urgent };
    return { queue: "general", urgent };
  },
});
