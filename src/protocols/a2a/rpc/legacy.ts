// A2A 0.3 through the SDK's compatibility layer. This file is imported only when `legacyCompat` is on.
import { AgentCard } from "@a2a-js/sdk";
import { duplicateInterfacesForLegacy } from "@a2a-js/sdk/compat/v0_3";
import { type A2ARequestHandler, ServerCallContext } from "@a2a-js/sdk/server";
import * as v from "valibot";
import type { Dialect } from "./dialect.js";
import type { RpcReply } from "./envelope.js";
import { encodeLegacyError, legacyDispatcher } from "./legacy-replies.js";
import {
  base64,
  count,
  flag,
  id,
  fields as nullableFields,
  type ParamsSchema,
  parts,
  referenceTaskIds,
  struct,
  text,
  texts,
} from "./schema.js";

/** Some clients send `null` for a field that is absent, and the SDK's translation would take that for a value. */
function fields(required: v.ObjectEntries, optional?: v.ObjectEntries): ParamsSchema {
  return v.pipe(
    nullableFields(required, optional),
    v.transform((value) => Object.fromEntries(Object.entries(value).filter(([, field]) => field !== null))),
  );
}

const file = v.pipe(
  fields({}, { bytes: base64, uri: id, name: text, mimeType: text }),
  v.check((value) => "bytes" in value !== "uri" in value, "must have exactly one of bytes and uri"),
);

const KINDS = ["text", "file", "data"];
const kind = v.picklist(KINDS, 'must be "text", "file" or "data"');
const part = v.pipe(
  fields({ kind }, { text, file, data: struct, metadata: struct }),
  v.check(
    (value) => KINDS.every((name) => name in value === (name === value.kind)),
    "must have the field that its kind names, and no other of text, file and data",
  ),
  // With this flag, the SDK takes `data.value` for the data and drops the rest.
  v.check(
    ({ data, metadata }) =>
      Object(metadata).data_part_compat !== true ||
      !("value" in Object(data)) ||
      Object.keys(Object(data)).length === 1,
    "must have only data.value when metadata.data_part_compat is set",
  ),
);

const message = fields(
  { messageId: id, role: v.picklist(["user", "agent"], 'must be "user" or "agent"'), parts: parts(part) },
  { kind: text, contextId: text, taskId: text, metadata: struct, extensions: texts, referenceTaskIds },
);

const authentication = fields({}, { schemes: texts, credentials: text });
const pushNotificationConfig = fields({}, { id: text, url: text, token: text, authentication });

const historyLength = count(0);
const configuration = v.pipe(
  fields({}, { acceptedOutputModes: texts, pushNotificationConfig, historyLength, blocking: flag }),
  // A 0.3 server waits unless it is told not to. The SDK's translation does the opposite.
  v.transform((value) => ({ blocking: true, ...value })),
);
const send = fields({ message }, { configuration, metadata: struct });
const task = fields({ id }, { historyLength, metadata: struct, pushNotificationConfigId: text });

export const legacy: Dialect = {
  methods: new Map([
    ["message/send", send],
    ["message/stream", send],
    ["tasks/get", task],
    ["tasks/cancel", task],
    ["tasks/resubscribe", task],
    ["tasks/pushNotificationConfig/set", fields({ taskId: id, pushNotificationConfig })],
    ["tasks/pushNotificationConfig/get", task],
    ["tasks/pushNotificationConfig/list", task],
    ["tasks/pushNotificationConfig/delete", task],
    ["agent/getAuthenticatedExtendedCard", fields({})],
  ]),
  extensionsHeader: "x-a2a-extensions",
  alwaysStreamed: ["message/stream", "tasks/resubscribe"],
  dispatcher: legacyDispatcher,
  encodeError: encodeLegacyError,
};

/** The card with a 0.3 interface, in wire form. In its 0.3 shape it still lists every interface for 1.0 clients. */
export async function legacyCard(card: AgentCard, shape: "1.0" | "0.3"): Promise<unknown> {
  const both = { ...card, supportedInterfaces: duplicateInterfacesForLegacy(card.supportedInterfaces, ["JSONRPC"]) };
  const wire = AgentCard.toJSON(both) as { supportedInterfaces: unknown };
  if (shape === "1.0") return wire;
  // The SDK exports its card translation only behind this method and an Express router.
  const source = { getAuthenticatedExtendedAgentCard: async () => both } as unknown as A2ARequestHandler;
  const request = { jsonrpc: "2.0", method: "agent/getAuthenticatedExtendedCard" };
  const { result, error } = (await legacy.dispatcher(source).handle(request, new ServerCallContext())) as RpcReply;
  if (error) throw new Error(`The card has no 0.3 form: ${error.message}`);
  return { ...(result as object), supportedInterfaces: wire.supportedInterfaces };
}
