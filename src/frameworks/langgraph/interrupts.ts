// Asks the caller what a graph's interrupts ask.
import { Validator } from "@langchain/core/utils/json_schema";
import type { Interrupt } from "@langchain/langgraph";
import type { StandardJSONSchemaV1, StandardSchemaV1 } from "@standard-schema/spec";
import type { AgentContext } from "../../index.js";
import { CONSENT, type HeldTools } from "./held-tools.js";

type Action = { name: string; args: unknown };

/** Gives what `interrupt()` is to return. */
export async function answerTo(
  { value, response_schema }: Interrupt,
  { ask, approve, step }: AgentContext,
  held: HeldTools,
): Promise<unknown> {
  if (value?.type === CONSENT.type) return step("consent", () => held.pauseForConsent() ?? true);
  const decide = async ({ name, args }: Action) => ({
    type: (await approve({ name, input: args })) ? "approve" : "reject",
  });
  // The two forms of LangChain's human-in-the-loop middleware.
  if (value?.type === "tool_approval") return decide(value);
  if (Array.isArray(value?.actionRequests)) {
    const decisions = [];
    for (const action of value.actionRequests) decisions.push(await decide(action));
    return { decisions };
  }
  const question = typeof value === "string" && value.trim() ? value : JSON.stringify(value ?? null);
  return response_schema ? ask(question, { schema: schemaOf(response_schema) }) : ask(question);
}

/** An interrupt keeps only the JSON Schema of its `responseSchema`. */
function schemaOf(json: Record<string, unknown>): StandardSchemaV1 & StandardJSONSchemaV1 {
  const validate = (value: unknown) => {
    const { valid, errors } = new Validator(structuredClone(json), "2020-12").validate(value);
    return valid ? { value } : { issues: errors.map(({ error }) => ({ message: error })) };
  };
  return {
    "~standard": { version: 1, vendor: "langgraph", validate, jsonSchema: { input: () => json, output: () => json } },
  };
}
