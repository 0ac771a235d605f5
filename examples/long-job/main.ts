import { serve } from "foundry-agent-host";
import { bookAgent } from "./agent.js";
import { pretendPublisher } from "./publisher.js";

await serve(bookAgent(pretendPublisher(2000)));
