import { createHost } from "foundry-agent-host";
import { a2a } from "foundry-agent-host/a2a";
import { card, executor } from "./executor.js";

await createHost({ protocols: [a2a({ card, executor })] }).run();
