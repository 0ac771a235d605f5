import * as v from "valibot";
import type { RunOutcome } from "../../../host/lifecycle/workload.js";
import { HOST_FIELDS_KEY } from "../stores/host-fields.js";
import type { ResponseObject } from "../wire/objects.js";
import type { Directive } from "./types.js";

/** How a response ends: its last status, and what the host counts it as. */
export interface Ending extends Pick<ResponseObject, "status" | "error" | "incomplete_details"> {
  outcome: RunOutcome;
}

const count = v.pipe(v.number(), v.finite());
const failure = { code: v.string(), message: v.string() };

const FIELDS: Record<Directive["type"], v.ObjectEntries> = {
  usage: {
    input_tokens: count,
    output_tokens: count,
    input_tokens_details: v.nullish(v.object({ cached_tokens: v.nullish(count) })),
    output_tokens_details: v.nullish(v.object({ reasoning_tokens: v.nullish(count) })),
  },
  metadata: { metadata: v.record(v.pipe(v.string(), v.notValue(HOST_FIELDS_KEY)), v.string()) },
  state: {},
  paused: {},
  incomplete: { reason: v.nullish(v.string()) },
  failed: failure,
  rejected: failure,
};

export function isDirective(type: string): boolean {
  return Object.hasOwn(FIELDS, type);
}

/** Handlers in plain JavaScript get no help from the types. */
export function checkDirective(directive: Directive): Directive {
  const { issues } = v.safeParse(v.object(FIELDS[directive.type]), directive);
  if (issues)
    throw new TypeError(`respond gave "${directive.type}" with a missing or wrong ${v.getDotPath(issues[0])}.`);
  return directive;
}

export function endingOf(directive: Exclude<Directive, { type: "usage" | "metadata" | "state" }>): Ending {
  if (directive.type === "paused") return { status: "completed", outcome: "paused" };
  if (directive.type === "incomplete") {
    const { reason } = directive;
    return { status: "incomplete", outcome: "completed", ...(reason && { incomplete_details: { reason } }) };
  }
  return { status: "failed", outcome: directive.type, error: { code: directive.code, message: directive.message } };
}
