import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { A2AReader, tasksIn } from "./a2a.ts";
import { errorCodes } from "./failure.ts";
import { InvocationsReader } from "./invocations.ts";
import { textsOf } from "./reply.ts";
import { ResponsesReader } from "./responses.ts";

const schema = { type: "boolean" };
const approval = { name: "buy", input: { budget: 5 } };
const usage = { inputTokens: 3, outputTokens: 4 };
const envelope = { errorCode: "NO_TICKET", detail: "There is none.", correlationId: "c" };
const call = { type: "tool_call", id: "t1", name: "search", input: { q: "x" } };
const result = { type: "tool_result", id: "t1", output: { hits: 1 } };
const file = { name: "a.csv", mediaType: "text/csv", base64: "YSxi" };

const content = (body) => ({ text: JSON.stringify(body), body });
const status = (state, parts, metadata) => ({ state: `TASK_STATE_${state}`, message: { parts, metadata } });
const update = (...fields) => ({ statusUpdate: { taskId: "id", status: status(...fields) } });
const chunk = (text, append) => ({ artifactUpdate: { artifact: { artifactId: "result", parts: [{ text }] }, append } });
const message = (text, more) => ({ type: "message", content: [{ type: "output_text", text }], ...more });
const delta = (output_index, delta) => ({ type: "response.output_text.delta", output_index, delta });
const snapshot = (status, output, more) => ({ type: `response.${status}`, response: { status, output, ...more } });
const items = [
  { type: "reasoning", summary: [{ type: "summary_text", text: "Hm, so." }] },
  { type: "function_call", call_id: "t1", name: "search", arguments: '{"q":"x"}' },
  { type: "function_call_output", call_id: "t1", output: '{"hits":1}' },
  { type: "function_call", call_id: "f1", name: "attach_file", arguments: "{}" },
  {
    type: "function_call_output",
    call_id: "f1",
    output: [{ type: "input_file", filename: "a.csv", file_data: "data:text/csv;base64,YSxi" }],
  },
];

/** The same three turns as each protocol streams them. */
const protocols = {
  a2a: {
    Reader: A2AReader,
    feed: (reader, event) => reader.read(event),
    asks: [
      update("WORKING", [{ text: "Hm, " }], { type: "reasoning" }),
      update("WORKING", [{ text: "so." }], { type: "reasoning" }),
      update("WORKING", [{ data: call }]),
      update("WORKING", [{ data: result }]),
      {
        artifactUpdate: {
          artifact: { artifactId: "f", parts: [{ raw: "YSxi", filename: "a.csv", mediaType: "text/csv" }] },
        },
      },
      chunk("Fou", false),
      chunk("nd.", true),
      {
        statusUpdate: {
          status: status("INPUT_REQUIRED", [{ text: "Buy?" }], { questionId: "q", schema, approval }),
          metadata: { usage },
        },
      },
    ],
    restarts: [chunk("Lost", false), chunk("Whole", false), update("COMPLETED")],
    fails: [chunk("Half", false), update("FAILED", [{ text: JSON.stringify(envelope) }])],
  },
  responses: {
    Reader: ResponsesReader,
    feed: (reader, body) => reader.readEvent({ type: body.type, ...content(body) }),
    asks: [
      snapshot("in_progress", []),
      { type: "response.reasoning_summary_text.delta", output_index: 0, delta: "Hm, " },
      ...items.map((item, output_index) => ({ type: "response.output_item.done", output_index, item })),
      delta(5, "Fou"),
      delta(5, "nd."),
      delta(7, "Buy?"),
      snapshot(
        "completed",
        [
          ...items,
          message("Found."),
          { type: "mcp_approval_request", name: "buy", arguments: '{"budget":5}' },
          message("Buy?", { schema }),
        ],
        { metadata: { status: "input_required", questionId: "q" }, usage: { input_tokens: 3, output_tokens: 4 } },
      ),
    ],
    restarts: [
      delta(0, "Lost"),
      snapshot("in_progress", []),
      delta(0, "Whole"),
      snapshot("completed", [message("Whole")]),
    ],
    fails: [
      delta(0, "Half"),
      delta(1, JSON.stringify(envelope)),
      snapshot("failed", [message("Half"), message(JSON.stringify(envelope))], {
        error: { code: "NO_TICKET", message: "There is none." },
        metadata: { correlationId: "c" },
      }),
    ],
  },
  invocations: {
    Reader: InvocationsReader,
    feed: (reader, [type, body]) => reader.readEvent({ type, ...content(body) }),
    asks: [
      ["reasoning", { text: "Hm, " }],
      ["reasoning", "so."],
      ["tool_call", call],
      ["tool_result", result],
      ["file", file],
      ["usage", { inputTokens: 1, outputTokens: 1 }],
      ["usage", { inputTokens: 2, outputTokens: 3 }],
      ["delta", "Fou"],
      ["delta", "nd."],
      [
        "input_required",
        { status: "input_required", question: "Buy?", questionId: "q", schema, approval, text: "Found." },
      ],
    ],
    restarts: [
      ["delta", "Lost"],
      ["reset", {}],
      ["delta", "Whole"],
      ["result", "Whole"],
    ],
    fails: [
      ["delta", "Half"],
      ["error", { ...envelope, error: { code: "NO_TICKET", message: "There is none." } }],
    ],
  },
};

describe.each(Object.entries(protocols))("%s", (_, { Reader, feed, asks, restarts, fails }) => {
  function read(stream) {
    const events = [];
    const reader = new Reader(({ type }) => events.push(type));
    for (const event of stream) feed(reader, event);
    return { reply: reader.reply, events };
  }

  test("every kind of output is read once, and the question apart from it", () => {
    const { reply, events } = read(asks);
    expect(reply).toMatchObject({
      state: "input_required",
      question: { text: "Buy?", id: "q", schema, approval },
      usage,
      parts: [
        { type: "reasoning", text: "Hm, so." },
        { type: "tool", name: "search", input: call.input, output: result.output },
        { type: "file", ...file },
        { type: "text", text: "Found." },
      ],
    });
    expect(events.filter((type) => type !== "text" && type !== "reasoning")).toEqual([
      "tool_call",
      "tool_result",
      "file",
    ]);
  });

  test("the output of an attempt that was cut off is withdrawn", () => {
    const { reply, events } = read(restarts);
    expect([reply.state, textsOf(reply), events]).toEqual(["completed", ["Whole"], ["text", "withdrawn", "text"]]);
  });

  test("an envelope is the failure, and no part of the output", () => {
    const { reply } = read(fails);
    expect([reply.state, textsOf(reply)]).toEqual(["failed", ["Half"]]);
    expect(reply.failure).toMatchObject({ code: "NO_TICKET", message: "There is none.", correlationId: "c" });
  });

  test("no field of another type makes it throw", () => {
    const damaged = (value, place, other) => {
      let count = 0;
      return JSON.parse(JSON.stringify(value, (key, field) => (count++ === place && key ? other : field)));
    };
    const property = fc.property(fc.nat(60), fc.jsonValue({ maxDepth: 1 }), (place, other) => {
      expect(read(asks.map((event) => damaged(event, place, other))).reply.parts).toBeInstanceOf(Array);
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
  });
});

test("a task that is polled reports only what is new", () => {
  const events = [];
  const reader = new A2AReader((event) => events.push(event.text ?? event.type));
  const history = [
    { role: "ROLE_AGENT", parts: [{ data: { ...call, id: "earlier" } }] },
    { role: "ROLE_USER", parts: [{ text: "Go" }] },
    { messageId: "m", role: "ROLE_AGENT", parts: [{ text: "Hm" }], metadata: { type: "reasoning" } },
    { role: "ROLE_AGENT", parts: [{ data: call }] },
  ];
  for (const text of ["one", "one two"]) {
    const artifacts = [{ artifactId: "a", parts: [{ text }, { url: "https://example.com/a" }] }];
    reader.read({ task: { id: "t", history, artifacts, status: status("WORKING", [{ text: "Busy" }]) } });
  }
  expect(events).toEqual(["Hm", "tool_call", "one", "file", "Busy", " two"]);
});

test.each([
  [{ status: "in_progress" }, { state: "working" }],
  [{ status: "cancelled" }, { state: "canceled" }],
  [
    { status: "failed", error: envelope },
    { state: "failed", failure: { code: "NO_TICKET" } },
  ],
  [{ status: "input_required", question: "Sure?", questionId: "q" }, { question: { text: "Sure?", id: "q" } }],
  [
    { status: "completed", result: "Done", files: [file], usage },
    { state: "completed", usage, parts: [file, { text: "Done" }] },
  ],
  [
    { status: "completed", result: 1, more: 2 },
    { parts: [{ text: '{"id":"7","status":"completed","result":1,"more":2}' }] },
  ],
])("an invocation in the background has the status %j", (body, expected) => {
  const reader = new InvocationsReader();
  reader.readBody(content({ id: "7", status: "in_progress" }), 202, new Headers());
  expect(reader.reply).toMatchObject({ state: "accepted", taskId: "7" });
  reader.readStatus(content({ id: "7", ...body }));
  expect(reader.reply).toMatchObject(expected);
});

test("a request for consent is a pause with its link", () => {
  const consent = { link: "https://example.com/consent", serverLabel: "mail" };
  const [responses, invocations] = [new ResponsesReader(), new InvocationsReader()];
  const item = { type: "oauth_consent_request", consent_link: consent.link, server_label: "mail" };
  responses.read({ status: "incomplete", output: [item] });
  invocations.readBody(
    content({ status: "input_required", question: "Sign in.", consent: [consent] }),
    200,
    new Headers(),
  );
  for (const { reply } of [responses, invocations]) {
    expect(reply).toMatchObject({ state: "auth_required", question: { consent } });
  }
});

test("tasks and error codes are found in both A2A versions", () => {
  const tasks = [{ id: "t", state: "input_required" }];
  expect(tasksIn({ kind: "task", id: "t", status: { state: "input-required" } })).toEqual(tasks);
  expect(tasksIn({ tasks: [{ id: "t", status: status("INPUT_REQUIRED") }] })).toEqual(tasks);
  const data = [{ reason: "INTERNAL", metadata: { code: "storage_unavailable" } }];
  expect(errorCodes({ error: { code: -32603, data } })).toEqual(["storage_unavailable", "INTERNAL"]);
  expect(errorCodes({ error: { code: -32099, data: { code: "Other" } } })).toEqual(["Other"]);
});
