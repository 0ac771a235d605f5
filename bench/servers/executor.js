// The one card and executor that every measured server runs. It imports nothing, so it adds no start-up time.
export const CHUNK = "0123456789abcdef";

export const card = {
  name: "bench",
  description: "Repeats its input, or streams as many chunks as it is asked for.",
  version: "1.0.0",
  supportedInterfaces: [
    { url: "http://127.0.0.1/a2a", protocolBinding: "JSONRPC", protocolVersion: "1.0", tenant: "" },
  ],
  capabilities: { streaming: true, extensions: [] },
  defaultInputModes: ["text/plain"],
  defaultOutputModes: ["text/plain"],
  skills: [],
};

const [SUBMITTED, WORKING, COMPLETED] = [1, 2, 3];
const status = (state) => ({ state, message: undefined, timestamp: new Date().toISOString() });

function artifact(value) {
  const parts = [{ content: { $case: "text", value }, metadata: undefined, filename: "", mediaType: "" }];
  return { artifactId: "out", name: "", description: "", parts, metadata: undefined, extensions: [] };
}

let release;
function released() {
  release ??= new Promise((resolve) => process.once("SIGUSR2", resolve));
  return release;
}

/**
 * Task, WORKING, one artifact, COMPLETED. A number streams that many chunks instead: in one burst, or with "paced" after
 * it one in each turn of the event loop. "hold" waits for SIGUSR2.
 */
export const executor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const text = userMessage.parts[0].content.value;
    const update = (kind, data) => bus.publish({ kind, data: { taskId, contextId, metadata: undefined, ...data } });
    const task = { id: taskId, contextId, status: status(SUBMITTED), artifacts: [], history: [userMessage] };
    bus.publish({ kind: "task", data: task });
    update("statusUpdate", { status: status(WORKING) });
    if (text === "hold") await released();
    const count = Number.parseInt(text, 10) || 0;
    if (count === 0) update("artifactUpdate", { artifact: artifact(text), append: false, lastChunk: true });
    for (let sent = 1; sent <= count; sent++) {
      if (text.endsWith("paced")) await new Promise(setImmediate);
      update("artifactUpdate", { artifact: artifact(CHUNK), append: sent > 1, lastChunk: sent === count });
    }
    update("statusUpdate", { status: status(COMPLETED) });
  },
  async cancelTask() {},
};
