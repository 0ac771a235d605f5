// A framework's agent on its adapter, or streamed behind `node:http`. Its model is in the process and takes no time.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { serve } from "foundry-agent-host";
import { scriptedModel } from "foundry-agent-host/emulator";
import { z } from "zod";

let script;
let left = 0;

/** For the prompt "calls N" it calls the tool N times in a row, and then answers. */
function fetch(url, init) {
  if (left === 0) {
    const calls = Number(/calls (\d+)/.exec(init.body)[1]);
    const replies = Array.from({ length: calls }, (_, number) => ({ toolCall: { name: "look", input: { number } } }));
    [script, left] = [scriptedModel([...replies, { text: `counted ${calls}.` }]), calls + 1];
  }
  left--;
  return script.fetch(new Request(url, init));
}

const client = { apiKey: "none", baseURL: "http://127.0.0.1", fetch };
const definition = { name: "framework", description: "Calls a tool." };
const [name, description, schema] = ["look", "Looks a number up.", z.object({ number: z.number() })];
const execute = async ({ number }) => `found ${number}`;

/** Each gives the adapted agent, and a function that answers without the host. */
const FRAMEWORKS = {
  async "AI SDK"() {
    const { stepCountIs, ToolLoopAgent } = await import("ai");
    const { createOpenAI } = await import("@ai-sdk/openai");
    const { fromAiSdk } = await import("foundry-agent-host/ai-sdk");
    const tools = { look: { description, inputSchema: schema, execute } };
    const settings = { model: createOpenAI(client)("model"), tools, stopWhen: stepCountIs(100) };
    const agent = new ToolLoopAgent(settings);
    return [fromAiSdk(settings, definition), async (prompt) => (await agent.stream({ prompt })).text];
  },
  async "OpenAI Agents"() {
    const { Agent, OpenAIProvider, Runner, tool } = await import("@openai/agents");
    const { fromOpenAIAgents } = await import("foundry-agent-host/openai-agents");
    const { OpenAI } = await import("openai");
    const agent = new Agent({
      name,
      model: "model",
      tools: [tool({ name, description, parameters: schema, execute })],
    });
    const runConfig = {
      modelProvider: new OpenAIProvider({ openAIClient: new OpenAI(client) }),
      tracingDisabled: true,
    };
    async function answer(prompt) {
      const result = await new Runner(runConfig).run(agent, prompt, { stream: true, maxTurns: 100 });
      return text(result.toTextStream());
    }
    return [fromOpenAIAgents(agent, { ...definition, runConfig, maxTurns: 100 }), answer];
  },
  async LangGraph() {
    const { ChatOpenAI } = await import("@langchain/openai");
    const { createAgent, tool } = await import("langchain");
    const { fromLangGraph } = await import("foundry-agent-host/langgraph");
    const model = new ChatOpenAI({ model: "model", apiKey: client.apiKey, configuration: client });
    const tools = [tool(execute, { name, description, schema })];
    const graph = createAgent({ model, tools }).withConfig({ recursionLimit: 200 });
    async function answer(content) {
      const chunks = await graph.stream({ messages: [{ role: "user", content }] }, { streamMode: "messages" });
      let said = "";
      for await (const [chunk] of chunks) if (chunk.type === "ai") said += chunk.text;
      return said;
    }
    return [fromLangGraph(graph, definition), answer];
  },
};

const [agent, answer] = await FRAMEWORKS[process.env.FRAMEWORK]();
if (!process.env.BARE) await serve(agent);
else {
  createServer(async (request, response) => {
    response.end(request.method === "POST" ? JSON.stringify(await answer(await text(request))) : "");
  }).listen(Number(process.env.PORT), "127.0.0.1");
}
