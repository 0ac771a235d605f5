import { type Agent, versionOf } from "../../agent/define.js";
import { jsonSchemaOf } from "../../agent/input/schema.js";
import type { Config } from "../../host/config.js";

const TEXT = { type: "string" };

const ENVELOPE = {
  type: "object",
  properties: { detail: TEXT, correlationId: TEXT, errorCode: TEXT },
  required: ["detail", "correlationId", "errorCode"],
};

const PAUSE = {
  type: "object",
  description: "The agent has a question. The next call in this session is the answer, or one that names questionId.",
  properties: {
    status: { const: "input_required" },
    question: TEXT,
    questionId: TEXT,
    schema: {},
    approval: {},
    text: TEXT,
  },
  required: ["status", "question", "questionId"],
};

const STATUS = {
  type: "object",
  properties: {
    id: TEXT,
    status: { enum: ["in_progress", "input_required", "completed", "failed", "cancelled"] },
    result: { $ref: "#/components/schemas/Output" },
    question: TEXT,
    questionId: TEXT,
    error: ENVELOPE,
    files: { type: "array" },
    usage: { type: "object" },
  },
  required: ["id", "status"],
};

const HEADERS = Object.entries({
  "x-client-idempotency-key": "A request with the same key and content joins the first.",
  "x-client-question-id": "The question that the body answers.",
  "x-client-background": "With true, the answer is 202 as soon as the run is stored.",
}).map(([name, description]) => ({ name, in: "header", description, schema: TEXT }));

const SESSION = {
  name: "agent_session_id",
  in: "query",
  description: "The x-agent-session-id header of an earlier response, to continue that session.",
  schema: TEXT,
};

const pointer = (name: string) => `#/components/schemas/${name}`;
const ref = (name: string) => ({ $ref: pointer(name) });

/** The OpenAPI document of an agent. A schema that its library cannot express as JSON Schema allows any value. */
export function openApiOf(agent: Agent, config: Config): object {
  const { name, description, input, output, fileTypes = [] } = agent;
  const failure = (when: string) => ({ description: when, content: { "application/json": { schema: ref("Error") } } });
  const status = { description: "The run.", content: { "application/json": { schema: ref("Status") } } };
  const byId = (operationId: string) => ({
    operationId,
    parameters: [{ name: "id", in: "path", required: true, schema: TEXT }],
    responses: { 200: status, 404: { description: "The call left no record." } },
  });
  const post = {
    operationId: "invoke",
    summary: description,
    parameters: [SESSION, ...HEADERS],
    requestBody: {
      required: true,
      content: {
        ...Object.fromEntries(fileTypes.map((type) => [type, {}])),
        "application/json": { schema: ref("Input") },
        "text/plain": { schema: TEXT },
      },
    },
    responses: {
      200: {
        description: "The result, or a question.",
        content: {
          "application/json": { schema: { anyOf: [ref("Output"), ref("InputRequired")] } },
          "text/event-stream": { schema: TEXT },
        },
      },
      202: status,
      400: failure("The input is not valid."),
      default: failure("The agent failed."),
    },
  };
  const schemas = {
    Input: input ? movedTo("Input", jsonSchemaOf(input, "input")) : TEXT,
    Output: movedTo("Output", output && jsonSchemaOf(output, "output")),
    InputRequired: PAUSE,
    Status: STATUS,
    Error: ENVELOPE,
  };
  return {
    openapi: "3.1.0",
    info: { title: name, description, version: versionOf(agent, config.agentVersion) },
    paths: {
      "/invocations": { post },
      "/invocations/{id}": { get: byId("get") },
      "/invocations/{id}/cancel": { post: byId("cancel") },
    },
    components: { schemas },
  };
}

/** A schema's references to its own parts start at the root, which is now the document. */
function movedTo(name: string, { $schema: _dialect, ...schema }: Record<string, unknown> = {}): unknown {
  return JSON.parse(JSON.stringify(schema), (key, value) =>
    key === "$ref" && typeof value === "string" ? value.replace(/^#(?=\/|$)/, pointer(name)) : value,
  );
}
