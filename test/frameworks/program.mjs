// Serves the fixture whose file name is the argument, for the tests that kill a process.
import { serve } from "foundry-agent-host";
import { toolsFor } from "./tools.mjs";

const { makeAgent } = await import(`./fixtures/${process.argv[2]}`);
const tools = toolsFor((call) => console.log(`ran ${call}`));
const definition = { name: "shop", description: "A test.", durable: process.argv[3] === "durable" };
// Only the process that is taken over needs a short lease, which a busy machine can miss.
await serve(await makeAgent({ tools, definition }), process.argv[4] === "doomed" ? { leaseSeconds: 3 } : {});
