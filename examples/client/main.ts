// Calls an agent with the A2A SDK's own client, and prints the answer as it arrives. Ctrl-C cancels the task.
// Usage: node --import tsx examples/client/main.ts [MESSAGE] [ORIGIN]
import { randomUUID } from "node:crypto";
import { type Part, SendMessageRequest, TaskState, type TaskStatus } from "@a2a-js/sdk";
import { ClientFactory } from "@a2a-js/sdk/client";

const [text = "Hello", origin = "http://127.0.0.1:8088"] = process.argv.slice(2);
const client = await new ClientFactory().createFromUrl(origin);

function print(parts: Part[] = []): void {
  for (const { content } of parts) if (content?.$case === "text") process.stdout.write(content.value);
}

let status: TaskStatus | undefined;
const message = { messageId: randomUUID(), role: "ROLE_USER", parts: [{ text }] };
for await (const { payload } of client.sendMessageStream(SendMessageRequest.fromJSON({ message }))) {
  if (payload?.$case === "task") {
    const { id, artifacts } = payload.value;
    process.once("SIGINT", () => client.cancelTask({ id, tenant: "", metadata: undefined }));
    print(artifacts.flatMap(({ parts }) => parts));
  }
  if (payload?.$case === "task" || payload?.$case === "statusUpdate") status = payload.value.status;
  if (payload?.$case === "artifactUpdate") print(payload.value.artifact?.parts);
  if (payload?.$case === "message") print(payload.value.parts);
}
print(status?.message?.parts);
console.log(status ? `\n${TaskState[status.state]}` : "");
