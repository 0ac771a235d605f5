import { hash } from "node:crypto";
import { randomHex } from "../../../host/random.js";
import type { AgentReference } from "./objects.js";

// An id is `<prefix>_<partition key: 18><entropy: 32>`. Older ones have 32 of entropy and then 16 of key.
const ID = /^[^_\W]{1,32}_([\x21-\x7e]{50}|[\x21-\x7e]{48})$/;
const KEY_LENGTH = 18;
const TAG_LENGTH = 22;

const ITEM_PREFIXES = new Map(
  Object.entries({
    message: "msg",
    output_message: "om",
    reasoning: "rs",
    function_call: "fc",
    function_call_output: "fco",
    structured_outputs: "fco",
    custom_tool_call: "ctc",
    custom_tool_call_output: "ctco",
    computer_call: "cu",
    computer_call_output: "cuo",
    file_search_call: "fs",
    web_search_call: "ws",
    code_interpreter_call: "ci",
    image_generation_call: "ig",
    shell_call: "lsh",
    shell_call_output: "lsho",
    local_shell_call: "lsh",
    local_shell_call_output: "lsho",
    apply_patch_call: "ap",
    apply_patch_call_output: "apo",
    mcp_call: "mcp",
    mcp_list_tools: "mcpl",
    mcp_approval_request: "mcpr",
    mcp_approval_response: "mcpa",
    compaction: "cmp",
    workflow_action: "wfa",
    oauth_consent_request: "oauth",
  }),
);

/** What ties a response to earlier ones. */
export interface Link {
  previousResponseId: string | undefined;
  conversationId: string | undefined;
  /** The host has made the response's id, so nobody else knows it or can have used it. */
  isIdNew?: boolean;
}

export function isId(id: string): boolean {
  return ID.test(id);
}

export function isResponseId(id: string): boolean {
  return id.startsWith("caresp_") && isId(id);
}

export function isItemType(type: string): boolean {
  return ITEM_PREFIXES.has(type);
}

function partitionKey(id: string | undefined): string | undefined {
  const body = ID.exec(id ?? "")?.[1];
  return body && (body.length === 50 ? body.slice(0, KEY_LENGTH) : `${body.slice(-16)}00`);
}

/** Related responses share a partition key, so that storage keeps them together. */
export function newResponseId({ previousResponseId, conversationId }: Link): string {
  const key = partitionKey(previousResponseId ?? conversationId) ?? `${randomHex().slice(-16)}00`;
  return `caresp_${key}${randomHex()}`;
}

export function sha256(text: string): string {
  return hash("sha256", text);
}

/** A digest of a response's id. The ids of its items hold it, so that an item can be found without an index. */
export function responseTag(responseId: string): string {
  return sha256(responseId).slice(0, TAG_LENGTH);
}

export function tagInItemId(itemId: string): string | undefined {
  return ID.exec(itemId)?.[1]?.slice(KEY_LENGTH, KEY_LENGTH + TAG_LENGTH);
}

/** The id of a turn's first item on Foundry. It differs from its response's only in the prefix, so it names that. */
export function firstItemId(type: string, responseId: string): string | undefined {
  const body = responseId.slice("caresp_".length);
  return isResponseId(responseId) && body.length === 50 ? `${ITEM_PREFIXES.get(type)}_${body}` : undefined;
}

/** The response that an item's id names, if `firstItemId` made it. */
export function responseIdIn(itemId: string): string {
  return `caresp${itemId.slice(itemId.indexOf("_"))}`;
}

/** Makes the ids of one response's items: its key, its tag, and a counter that starts at random by default. */
export function itemIds(
  responseId: string,
  from: number = Math.floor(Math.random() * 36 ** 9),
): (type: string) => string {
  const stem = `${partitionKey(responseId)}${responseTag(responseId)}`;
  let counter = from;
  return (type) => `${ITEM_PREFIXES.get(type)}_${stem}${(counter++).toString(36).padStart(10, "0")}`;
}

/** The session of a request that names none. Turns that belong together get the same one. */
export function deriveSessionId({ name, version = "" }: AgentReference, link: Link): string {
  const hint = link.conversationId ?? link.previousResponseId;
  return (hint ? sha256(`${name}:${version}:${partitionKey(hint) ?? hint}`) : randomHex() + randomHex()).slice(0, 63);
}
