import { serve } from "foundry-agent-host";
import { agent } from "./agent.js";

await serve(agent);
