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
  description: "The agent has a question. The next call in this session is the answer, as text.",
  properties: { status: { const: "input_required" }, question: TEXT, text: TEXT },
  required: ["status", "question"],
};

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
  const post = {
    operationId: "invoke",
    summary: description,
    parameters: [SESSION],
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
      400: failure("The input is not valid."),
      default: failure("The agent failed."),
    },
  };
  const schemas = {
    Input: input ? movedTo("Input", jsonSchemaOf(input, "input")) : TEXT,
    Output: movedTo("Output", output && jsonSchemaOf(output, "output")),
    InputRequired: PAUSE,
    Error: ENVELOPE,
  };
  return {
    openapi: "3.1.0",
    info: { title: name, description, version: versionOf(agent, config.agentVersion) },
    paths: { "/invocations": { post } },
    components: { schemas },
  };
}

/** A schema's references to its own parts start at the root, which is now the document. */
function movedTo(name: string, { $schema: _dialect, ...schema }: Record<string, unknown> = {}): unknown {
  return JSON.parse(JSON.stringify(schema), (key, value) =>
    key === "$ref" && typeof value === "string" ? value.replace(/^#(?=\/|$)/, pointer(name)) : value,
  );
}
