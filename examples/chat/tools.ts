import { tool } from "ai";
import { z } from "zod";

export const tools = {
  currentTime: tool({
    description: "Gives the date and time in a time zone.",
    inputSchema: z.object({ timeZone: z.string().describe("An IANA name, such as Europe/Paris") }),
    // An unknown zone throws. The model is told so, and can try another.
    execute: ({ timeZone }) => new Date().toLocaleString("en-GB", { timeZone, dateStyle: "full", timeStyle: "long" }),
  }),
};
