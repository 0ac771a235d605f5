// The SDK's own handler on FoundryTaskStore. It runs in our host, from which the store gets the call id.
import { DefaultRequestHandler } from "@a2a-js/sdk/server";
import { createHost } from "foundry-agent-host";
import { a2a, FoundryTaskStore } from "foundry-agent-host/a2a";
import { card, executor } from "./executor.js";

const requestHandler = new DefaultRequestHandler(card, new FoundryTaskStore("stock"), executor);
await createHost({ protocols: [a2a({ card, requestHandler })] }).run();
