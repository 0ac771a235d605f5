import { TaskState } from "@a2a-js/sdk";
import { toJsonRpcError } from "@a2a-js/sdk/errors";
import { JsonRpcTransportHandler } from "@a2a-js/sdk/server";
import * as v from "valibot";
import { nanosecondsOf } from "../stores/timestamp.js";
import type { Dialect } from "./dialect.js";
import { base64, count, fields, flag, id, parts, referenceTaskIds, struct, text, texts } from "./schema.js";

const CONTENTS = ["text", "raw", "url", "data"];

const part = v.pipe(
  fields({}, { text, raw: base64, url: id, data: v.unknown(), metadata: struct, filename: text, mediaType: text }),
  // Data that is `null` is content only where there is no other, as some clients send every field that they know.
  v.check(
    (value) => (CONTENTS.filter((name) => (value[name] ?? null) !== null).length || Number(value.data === null)) === 1,
    "must have exactly one of text, raw, url and data",
  ),
);

const role = v.picklist(["ROLE_USER", "ROLE_AGENT", 1, 2], 'must be "ROLE_USER" or "ROLE_AGENT"');
const message = fields(
  { messageId: id, role, parts: parts(part) },
  { contextId: text, taskId: text, metadata: struct, extensions: texts, referenceTaskIds },
);

const authentication = fields({}, { scheme: text, credentials: text });
const pushConfig = { id: text, url: text, token: text, authentication };

const historyLength = count(0);
const configuration = fields(
  {},
  {
    acceptedOutputModes: texts,
    taskPushNotificationConfig: fields({}, { tenant: text, taskId: text, ...pushConfig }),
    historyLength,
    returnImmediately: flag,
  },
);

const STATES = Object.values(TaskState).filter((state) => state !== -1 && state !== "UNRECOGNIZED");
const filters = {
  contextId: text,
  status: v.picklist(STATES, 'must be a task state, such as "TASK_STATE_WORKING"'),
  statusTimestampAfter: v.pipe(
    text,
    v.check((value) => nanosecondsOf(value) !== undefined, "must be an ISO 8601 time, such as 2026-01-31T09:00:00Z"),
  ),
};

const tenant = text;
const send = fields({ message }, { tenant, configuration, metadata: struct });
const paging = { pageSize: count(1, 100), pageToken: text };
const push = fields({}, { tenant, taskId: text, ...pushConfig, ...paging });

export const v1: Dialect = {
  methods: new Map([
    ["SendMessage", send],
    ["SendStreamingMessage", send],
    ["GetTask", fields({ id }, { tenant, historyLength })],
    ["ListTasks", fields({}, { tenant, historyLength, includeArtifacts: flag, ...filters, ...paging })],
    ["CancelTask", fields({ id }, { tenant, metadata: struct })],
    ["SubscribeToTask", fields({ id }, { tenant })],
    ["CreateTaskPushNotificationConfig", push],
    ["GetTaskPushNotificationConfig", push],
    ["ListTaskPushNotificationConfigs", push],
    ["DeleteTaskPushNotificationConfig", push],
    ["GetExtendedAgentCard", fields({}, { tenant })],
  ]),
  extensionsHeader: "a2a-extensions",
  alwaysStreamed: [],
  dispatcher: (handler) => new JsonRpcTransportHandler(handler),
  encodeError: toJsonRpcError,
};
