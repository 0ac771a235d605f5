// What every adapter promises, on every protocol. A framework joins with one file in fixtures/, which exports
// `makeAgent({ tools, toolbox, definition })`, and `isSupported = false` where this Node cannot run it. Its model is the
// deployment "test-model" through `foundryOpenAI()`. `tools` is as in tools.mjs, and `toolbox` is a toolbox's name.
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { a2a } from "foundry-agent-host/a2a";
import { scriptedModel } from "foundry-agent-host/emulator";
import { invocations } from "foundry-agent-host/invocations";
import { responses } from "foundry-agent-host/responses";
import { describe, expect, test, vi } from "vitest";
import { callers, post } from "../agent/callers.js";
import { built } from "../support/built.js";
import { deferred } from "../support/deferred.js";
import { startHost } from "../support/host.js";
import { startProgram } from "../support/process.js";
import { startServices } from "../support/services.js";
import { CONSENT_LINK, connectToolbox, startToolbox } from "../support/toolbox.js";
import { callerOf, PROTOCOLS } from "./callers.js";
import { toolsFor } from "./tools.mjs";

const FIXTURES = new URL("fixtures/", import.meta.url);
const PROGRAM = "test/frameworks/program.mjs";
/** AI SDK 7 is put in place by a module hook, which a bundle would not see. */
const programFor = (file) => (file === "ai-sdk-7.mjs" ? PROGRAM : built(PROGRAM));

const call = (name, order) => ({ name, input: { order } });
const calls = (...toolCall) => ({ toolCall });
const sent = (request) => JSON.stringify(request);
const times = (text, piece) => text.split(piece).length - 1;

/** One script for each protocol, chosen by the prompt, so that three runs can share a process. */
function scriptsByPrompt(scriptOf, intercept = () => undefined) {
  const scripts = Object.fromEntries(PROTOCOLS.map((protocol) => [protocol, scriptedModel(scriptOf(protocol))]));
  async function fetch(request) {
    const body = await request.clone().text();
    const script = scripts[PROTOCOLS.find((protocol) => body.includes(`on ${protocol}`))];
    return intercept(script) ?? script.fetch(request);
  }
  return { scripts, fetch };
}

for (const file of readdirSync(FIXTURES)) {
  const fixtureUrl = new URL(file, FIXTURES).href;
  const { makeAgent, isSupported = true } = await import(fixtureUrl);

  describe.runIf(isSupported)(file.replace(/\.mjs$/, ""), () => {
    async function start(protocol, script, { toolbox: name, ...definition } = {}) {
      const models = Array.isArray(script) ? scriptedModel(script) : script;
      const services = await startServices({ models });
      const toolbox = name && (await startToolbox({ services }));
      const ran = [];
      const tools = toolsFor((call) => ran.push(call));
      const agent = await makeAgent({
        tools,
        toolbox: name,
        definition: { name: "shop", description: "A test.", ...definition },
      });
      const { url, logs } = await startHost({
        protocols: [a2a, invocations, responses].map((make) => make({ agent })),
      });
      return {
        send: callerOf(protocol, url, services.as("ann")),
        requests: models.requests,
        ran,
        logs,
        toolbox,
        url,
        services,
      };
    }

    describe.each(PROTOCOLS)("on %s", (protocol) => {
      const hasHistory = protocol !== "invocations";

      test("streams text, tool events and usage", async () => {
        const { send, requests, ran } = await start(protocol, [
          calls(call("lookup", "7")),
          { text: "It is on its way." },
        ]);
        const reply = await send("Where is order 7?");
        expect(reply).toMatchObject({ state: "completed", text: "It is on its way." });
        expect(reply.pieces.length).toBeGreaterThan(1);
        expect(reply.tools).toMatchObject([{ id: "call_1_0", ...call("lookup", "7"), output: "parcel-7" }]);
        expect(ran).toEqual(["lookup 7"]);
        expect(sent(requests[1])).toContain("parcel-7");
        // The scripted model counts four characters as a token.
        expect(reply.usage.outputTokens).toBe(4 + 5);
        expect(reply.usage.inputTokens).toBeGreaterThan(sent(requests).length / 4 - 5);
      });

      test("tells the model when a tool throws", async () => {
        const { send, requests, logs } = await start(protocol, [
          calls(call("lookup", "missing")),
          { text: "Not found." },
        ]);
        const reply = await send("Where is it?");
        expect(reply).toMatchObject({ state: "completed", text: "Not found." });
        expect(reply.wire).not.toContain("no such order");
        // That SDK gives the error to the tool's `errorFunction` alone.
        if (file !== "openai-agents.mjs") expect(sent(logs)).toContain("no such order");
        expect(sent(requests[1])).toContain("call_1_0");
      });

      test("showTools: false keeps tool details from the caller", async () => {
        const { send } = await start(protocol, [calls(call("lookup", "7")), { text: "Soon." }], { showTools: false });
        const reply = await send("Where is it?");
        expect(reply).toMatchObject({ state: "completed", text: "Soon.", tools: [] });
        expect(reply.wire).not.toMatch(/lookup|parcel-7/);
      });

      test.runIf(hasHistory).each([true, false])(
        "a later turn knows tool results (showTools: %s)",
        async (showTools) => {
          const script = [calls(call("lookup", "7")), { text: "Soon." }, { text: "Today." }, { text: "Welcome." }];
          const { send, requests } = await start(protocol, script, { showTools });
          const second = await send("When?", { after: await send("Where is it?") });
          const third = await send("Thanks.", { after: second });
          expect([second.text, third.text, third.tools]).toEqual(["Today.", "Welcome.", []]);
          expect(sent(requests[3])).toMatch(/Where is it\?.*parcel-7.*Soon\..*When\?.*Today\..*Thanks\./);
          expect(times(sent(requests[3]), "parcel-7")).toBe(1);
          expect(third.wire).not.toContain("parcel-7");
        },
      );

      test.runIf(hasHistory)("historyLimit drops the oldest turn, with its tool calls", async () => {
        const script = [calls(call("lookup", "7")), { text: "Soon." }, { text: "Today." }, { text: "Welcome." }];
        const { send, requests } = await start(protocol, script, { historyLimit: 2 });
        await send("Thanks.", { after: await send("When?", { after: await send("Where is it?") }) });
        expect(sent(requests[3])).toMatch(/When\?.*Today\..*Thanks\./);
        expect(sent(requests[3])).not.toMatch(/Where is it|call_1_0/);
      });

      test.runIf(protocol === "responses")("messages that the caller sends along reach the model", async () => {
        const { send, requests, url, services } = await start(protocol, Array(4).fill({ text: "Noted." }));
        const along = (...said) => said.map((content, index) => ({ role: index % 2 ? "assistant" : "user", content }));
        const first = await send("One.");
        const options = { headers: services.as("ann") };
        await post(`${url}/responses`, { input: along("Two.", "Three.", "Four."), store: false }, options);
        const third = await post(
          `${url}/responses`,
          { input: along("Five.", "Six.", "Seven."), previous_response_id: first.taskId },
          options,
        );
        expect(sent(requests[1])).toMatch(/Two\..*Three\..*Four\./);
        expect(sent(requests[2])).toMatch(/One\..*Noted\..*Five\..*Six\..*Seven\./);
        await send("Eight.", { after: { taskId: (await third.json()).id } });
        expect(
          sent(requests[3])
            .match(/[A-Z][a-z]+\./g)
            .join(""),
        ).toBe("One.Noted.Five.Six.Seven.Noted.Eight.");
      });

      describe.runIf(protocol === "responses")("a deleted response", () => {
        test.each([false, true])("is in no later prompt (durable: %s)", async (durable) => {
          const script = [calls(call("lookup", "7")), ...["Soon.", "Hush.", "Fine.", "Bye."].map((text) => ({ text }))];
          const { requests, url, services } = await start(protocol, script, { durable, showTools: false });
          const headers = services.as("ann");
          const send = async (input) =>
            (await post(`${url}/responses`, { input, conversation: "c" }, { headers })).json();
          await send("Where is it?");
          const { id } = await send("My secret.");
          await send("And so on.");
          await fetch(`${url}/responses/${id}`, { method: "DELETE", headers });
          await send("Thanks.");
          expect(sent(requests[4])).toMatch(/Where is it.*parcel-7.*Soon.*And so on.*Fine.*Thanks/);
          expect(sent(requests[4])).not.toMatch(/secret|Hush/);
        });
      });

      test.runIf(protocol === "responses")("two turns from one previous_response_id fork", async () => {
        const texts = ["Soon.", "Left.", "Right.", "End."].map((text) => ({ text }));
        const { send, requests } = await start(protocol, [calls(call("lookup", "7")), ...texts]);
        const root = await send("Where is it?");
        const left = await send("Go west.", { after: root });
        await send("Go east.", { after: root });
        await send("Go on.", { after: left });
        expect(sent(requests[3])).toMatch(/parcel-7.*Go east/);
        expect(sent(requests[3])).not.toContain("Go west");
        expect(sent(requests[4])).toMatch(/parcel-7.*Go west.*Go on/);
        expect(sent(requests[4])).not.toContain("Go east");
      });

      test("asks about parallel calls one at a time, runs the approved ones once, and pays for no model call twice", async () => {
        const parallel = calls(call("refund", "1"), call("lookup", "2"), call("refund", "3"));
        const { send, requests, ran } = await start(protocol, [parallel, { text: "One refund." }]);
        const first = await send("Refund both.");
        expect(first.question.approval).toMatchObject(call("refund", "1"));
        const second = await send("no", { after: first });
        expect(second.question.approval).toMatchObject(call("refund", "3"));
        expect(ran).not.toContain("refund 3");
        const last = await send("yes", { after: second });
        expect(last).toMatchObject({ state: "completed", text: "One refund." });
        expect(last.tools).toContainEqual(expect.objectContaining({ ...call("refund", "3"), output: "receipt-3" }));
        expect(ran.toSorted()).toEqual(["lookup 2", "refund 3"]);
        expect(requests).toHaveLength(2);
        for (const id of [0, 1, 2]) expect(times(sent(requests[1]), `"call_1_${id}"`)).toBe(2);
        expect(sent(requests[1])).not.toContain("receipt-1");
      });

      test("the same call in a later step needs its own approval", async () => {
        const again = calls(call("refund", "1"));
        const { send, ran } = await start(protocol, [again, again, { text: "Once." }]);
        const second = await send("yes", { after: await send("Refund it.") });
        expect([second.state, ran]).toEqual(["input_required", ["refund 1"]]);
        expect([(await send("no", { after: second })).text, ran]).toEqual(["Once.", ["refund 1"]]);
      });

      test.runIf(protocol === "a2a")("a turn that ends while a question is open does not change the run", async () => {
        const script = [
          { text: "Hi." },
          calls(call("refund", "1")),
          { text: "Aside." },
          { text: "Done." },
          { text: "Bye." },
        ];
        const { send, requests } = await start(protocol, script);
        const first = await send("Hello.");
        const paused = await send("Refund it.", { after: first });
        await send("By the way.", { after: first });
        expect((await send("yes", { after: paused })).text).toBe("Done.");
        expect(sent(requests[2])).toMatch(/Hello\..*Hi\..*By the way/);
        expect(sent(requests[3])).toMatch(/Hello\..*Refund it\..*receipt-1/);
        expect(sent(requests[3])).not.toContain("By the way");
        await send("Thanks.", { after: first });
        expect(["Hello.", "receipt-1", "Aside."].map((text) => times(sent(requests[4]), text))).toEqual([1, 1, 1]);
      });

      test("a toolbox's tool that is marked require_approval runs only after a yes, and once", async () => {
        const script = [
          calls(call("shop___lookup", "1"), call("shop___refund", "2"), call("shop___refund", "3")),
          { text: "One refund." },
        ];
        const { send, requests, toolbox } = await start(protocol, script, { toolbox: "shop" });
        const ran = () => toolbox.calls.map(({ name, input }) => `${name} ${input.order}`);
        const first = await send("Refund both.");
        expect(first.question.approval).toMatchObject(call("shop___refund", "2"));
        const second = await send("no", { after: first });
        expect(second.question.approval).toMatchObject(call("shop___refund", "3"));
        expect(ran().join()).not.toContain("refund");
        expect((await send("yes", { after: second })).text).toBe("One refund.");
        expect(ran().sort()).toEqual(["shop___lookup 1", "shop___refund 3"]);
        expect(requests).toHaveLength(2);
        expect(sent(requests[1])).toContain("Order 3 is refunded.");
        expect(requests[0].tools.map((tool) => (tool.function ?? tool).description)).toContain("Refunds an order.");
      });

      test.each(["initialize", "tools/list", "tools/call"])("a toolbox's %s pauses for consent", async (method) => {
        const script = [calls(call("shop___lookup", "1")), { text: "Shipped." }];
        const { send, requests, toolbox, logs } = await start(protocol, script, { toolbox: "shop" });
        toolbox.refuse(method);
        const paused = await send("Where is it?");
        expect(paused.question.consent.link).toBe(CONSENT_LINK);
        toolbox.consent();
        const reply = await send("Done.", { after: paused });
        expect(reply).toMatchObject({ state: "completed", text: "Shipped." });
        // A task's usage is that of all its turns.
        if (method === "tools/call" && protocol !== "a2a") expect(reply.usage.outputTokens).toBe(2);
        expect([toolbox.calls.length, requests.length]).toEqual([1, 2]);
        expect(sent(requests[1])).toContain("Order 1 is shipped.");
        expect(sent(logs)).not.toContain("consent.example");
      });

      test("a model call that the client had to try twice is not paid for again after a question", async () => {
        const script = [{ status: 503 }, calls(call("refund", "1")), { text: "Refunded." }];
        const { send, requests } = await start(protocol, script);
        expect((await send("yes", { after: await send("Refund it.") })).text).toBe("Refunded.");
        expect(requests).toHaveLength(3);
      });

      test("a model's 429 fails the turn with MODEL_RATE_LIMITED", async () => {
        const { send } = await start(protocol, Array(10).fill({ status: 429 }));
        const reply = await send("Hello.");
        expect(reply.state).toBe("failed");
        expect(reply.wire).toContain("MODEL_RATE_LIMITED");
      });

      test("another error of the model fails the turn, and only the log has its words", async () => {
        const { send, logs } = await start(protocol, [{ status: 400 }]);
        const reply = await send("A private matter.");
        expect(reply.state).toBe("failed");
        expect(reply.wire).not.toContain("scripted model");
        expect(sent(logs)).not.toContain("private matter");
        expect(sent(logs)).toContain("scripted model");
      });

      test("cancel closes the model's connection", async () => {
        const [reached, closed] = [deferred(), deferred()];
        const { send } = await start(protocol, {
          fetch({ signal }) {
            signal.addEventListener("abort", closed.resolve);
            const start = (stream) => stream.enqueue(Buffer.from(": thinking\n\n"));
            const body = new ReadableStream({ start, pull: reached.resolve, cancel: closed.resolve });
            return new Response(body, { headers: { "content-type": "text/event-stream" } });
          },
        });
        const [reply] = await Promise.all([send("Hello.", { cancelWhen: reached.promise }), closed.promise]);
        expect(reply.state).not.toBe("completed");
      });

      test("a file of text reaches the model as text, since models refuse it as a file", async () => {
        const { send, requests } = await start(protocol, [{ text: "Seen." }], { fileTypes: ["*/*"] });
        await send("Look.", { files: [{ name: "c.csv", type: "text/csv", content: "city,Malmö" }] });
        expect(sent(requests[0])).toContain("city,Malmö");
      });

      test.runIf(protocol === "responses")("a conversation can go on with another scripted model", async () => {
        const scripts = ["1", "2"].map((order) => scriptedModel([calls(call("lookup", order)), { text: "Soon." }]));
        const current = () => scripts[scripts[0].requests.length < 2 ? 0 : 1];
        const { send } = await start(protocol, { fetch: (request) => current().fetch(request) });
        await send("And 2?", { after: await send("Where is 1?") });
        expect(sent(scripts[1].requests[1])).toMatch(/parcel-1.*Soon.*parcel-2/);
      });

      test("images and files reach the model", async () => {
        const files = [
          { name: "a.png", type: "image/png", content: "the image" },
          { name: "b.pdf", type: "application/pdf", content: "the document" },
        ];
        const { send, requests } = await start(protocol, [{ text: "Seen." }], { fileTypes: ["*/*"] });
        expect((await send("Look.", { files })).text).toBe("Seen.");
        for (const { type, content } of files)
          expect(sent(requests[0])).toContain(`data:${type};base64,${btoa(content)}`);
      });
    });

    test.each(["a2a", "conversation"])("on %s, a turn that others overlap is in later prompts", async (way) => {
      const [reached, gate] = [deferred(), deferred()];
      const script = scriptedModel([
        calls(call("lookup", "7")),
        ...["A.", "B.", "Slow.", "C.", "D."].map((text) => ({ text })),
      ]);
      async function fetch(request) {
        if (script.requests.length === 1 && (await request.clone().text()).includes("parcel-7")) {
          reached.resolve();
          await gate.promise;
        }
        return script.fetch(request);
      }
      const { url, services } = await start("a2a", { fetch });
      const send = (text) =>
        callers[way](url, text, { after: { conversationId: "c", outcome: {} }, headers: services.as("ann") });
      const slow = send("Where is it?");
      await reached.promise;
      for (const text of ["One.", "Two."]) await send(text);
      gate.resolve();
      await slow;
      for (const text of ["Three.", "Four."]) await send(text);
      for (const prompt of script.requests.slice(-2).map(sent))
        expect(["Where is it?", "parcel-7", "Slow.", "One.", "B."].map((text) => times(prompt, text))).toEqual([
          1, 1, 1, 1, 1,
        ]);
    });

    test.each([
      [
        "at the token limit",
        (events) =>
          events
            .replaceAll('"stop"', '"length"')
            .replace(/response\.completed/g, "response.incomplete")
            .replace(
              /("response.incomplete".*?"status":)"completed"/,
              '$1"incomplete","incomplete_details":{"reason":"max_output_tokens"}',
            )
            .replaceAll('"incomplete_details":null,', ""),
      ],
      ["by a stream that ends", (events) => events.slice(0, events.indexOf("\n\n", events.indexOf("first")) + 2)],
    ])("a reply that is cut short %s fails with REPLY_INCOMPLETE", async (_, edit) => {
      const script = scriptedModel([{ text: "The first half and the second." }]);
      async function fetch(request) {
        const reply = await script.fetch(request);
        return new Response(edit(await reply.text()), reply);
      }
      expect((await (await start("a2a", { fetch })).send("Hello.")).failure?.code).toBe("REPLY_INCOMPLETE");
    });

    test("a toolbox that has forgotten its session is connected again", async () => {
      const script = ["1", "2"].flatMap((order) => [calls(call("shop___lookup", order)), { text: "Shipped." }]);
      const { send, toolbox } = await start("a2a", script, { toolbox: "shop" });
      await send("Where is 1?");
      toolbox.forgetSessions();
      expect([(await send("Where is 2?")).text, toolbox.calls.length]).toEqual(["Shipped.", 2]);
    });

    test.each([false, true])("a tool beside one that needs consent runs once (durable: %s)", async (durable) => {
      const script = scriptedModel([calls(call("pay", "1"), call("find", "2")), { text: "Done." }]);
      const services = await startServices({ models: script });
      const toolbox = await startToolbox({ services });
      const paid = [];
      const [, refund] = toolsFor();
      async function pay({ order }) {
        await sleep(200);
        return paid.push(order);
      }
      const find = async (input) => (await connectToolbox()).callTool({ name: "shop___lookup", arguments: input });
      const tools = [
        { ...refund, name: "pay", execute: pay },
        { ...refund, name: "find", execute: find },
      ];
      const agent = await makeAgent({ tools, definition: { name: "shop", description: "A test.", durable } });
      const send = callerOf("a2a", (await startHost({ protocols: [a2a({ agent })] })).url, services.as("ann"));
      toolbox.refuse("tools/call");
      let reply = await send("yes", { after: await send("yes", { after: await send("Pay.") }) });
      expect(reply.question.consent.link).toBe(CONSENT_LINK);
      toolbox.consent();
      reply = await send("ok", { after: reply });
      expect([reply.text, paid, toolbox.calls.length, script.requests.length]).toEqual(["Done.", ["1"], 1, 2]);
      expect(sent(script.requests[1])).toContain("Order 2 is shipped.");
    });

    test("nothing goes to the vendor's tracing service, even with its key in the environment", async () => {
      for (const key of ["OPENAI_API_KEY", "LANGSMITH_API_KEY", "AI_GATEWAY_API_KEY"]) vi.stubEnv(key, "not-a-key");
      // The OpenAI Agents SDK does not trace under NODE_ENV=test, so the fixture runs in a process of its own.
      const services = await startServices({ models: scriptedModel([calls(call("lookup", "7")), { text: "Soon." }]) });
      const guard = fileURLToPath(new URL("loopback-only.mjs", import.meta.url));
      const program = await startProgram(["--import", guard, programFor(file), file], { NODE_ENV: "production" });
      expect((await callerOf("responses", program.url, services.as("ann"))("Where is it?")).text).toBe("Soon.");
      program.child.kill("SIGTERM");
      await program.exited;
      expect(program.output()).toContain("fetch 127.0.0.1");
      expect(program.output()).not.toContain("refused");
    });

    test("an approval is answered after a restart, on every protocol, and the tool runs once", async () => {
      const models = scriptsByPrompt((order) => [
        calls(call("lookup", order)),
        calls(call("refund", order)),
        { text: "Refunded." },
      ]);
      const headers = (await startServices({ models })).as("ann");
      const first = await startProgram([programFor(file), file]);
      const pauses = await Promise.all(
        PROTOCOLS.map((name) => callerOf(name, first.url, headers)(`Refund on ${name}`)),
      );
      first.child.kill("SIGKILL");
      const second = await startProgram([programFor(file), file]);
      for (const [index, name] of PROTOCOLS.entries()) {
        expect(pauses[index].question.approval).toMatchObject(call("refund", name));
        const reply = await callerOf(name, second.url, headers)("yes", { after: pauses[index] });
        expect(reply).toMatchObject({ state: "completed", text: "Refunded." });
        expect(models.scripts[name].requests).toHaveLength(3);
      }
      await expect
        .poll(() => second.stdout().match(/^ran .*/gm))
        .toEqual(PROTOCOLS.map((name) => `ran refund ${name}`));
      expect(first.stdout()).not.toContain("ran refund");
    });

    test("a durable run that is killed pays for no finished model call or tool again, on every protocol", async () => {
      const hanging = new Set();
      const models = scriptsByPrompt(
        (order) => [calls(call("lookup", `${order} 1`), call("lookup", `${order} 2`)), { text: "Both found." }],
        (script) => {
          if (script.requests.length !== 1 || hanging.has(script)) return undefined;
          hanging.add(script);
          return new Promise(() => {});
        },
      );
      const headers = (await startServices({ models })).as("ann");
      const sendAll = (url) => PROTOCOLS.map((name) => callerOf(name, url, headers)(`Find on ${name}`, { key: name }));
      const first = await startProgram([programFor(file), file, "durable", "doomed"]);
      const lost = Promise.allSettled(sendAll(first.url));
      await expect.poll(() => hanging.size).toBe(3);
      first.child.kill("SIGKILL");
      await lost;
      const second = await startProgram([programFor(file), file, "durable"]);
      for (const reply of await Promise.all(sendAll(second.url))) {
        expect(reply).toMatchObject({
          state: "completed",
          text: "Both found.",
          usage: { outputTokens: expect.any(Number) },
        });
        expect(reply.tools.map(({ output }) => output)).toEqual(Array(2).fill(expect.stringContaining("parcel-")));
      }
      for (const name of PROTOCOLS) expect(models.scripts[name].requests).toHaveLength(2);
      expect([times(first.stdout(), "ran lookup"), times(second.stdout(), "ran lookup")]).toEqual([6, 0]);
    });
  });
}
