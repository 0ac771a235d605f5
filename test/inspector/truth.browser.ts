// The page must never show something false.
import { execFile } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { emulate } from "../emulator/support/emulator.ts";
import { userMessage } from "../support/a2a.ts";
import { folderWith } from "../support/folder.ts";
import { inspect, PROTOCOLS, workshop } from "./page.ts";

const TEXT = { "content-type": "text/plain" };

test("a turn that fails inside a 200 is a failed row with its code, and the transcript gives its cause", async () => {
  const { emulator, rows, lastTurn, textIn, choose, say } = await inspect(workshop());
  for (const name of PROTOCOLS) {
    await choose(name);
    await say("midway");
    await textIn(lastTurn).toMatch(/INTERNAL_ERROR.*fetch failed\s+Caused by Error: connect ECONNREFUSED.*failed/s);
    await textIn(rows.first()).toMatch(/^200.*Failed. INTERNAL_ERROR/s);
    expect(await rows.first().locator(".good").count()).toBe(0);
  }
  await emulator.as("bob").respond({ input: "throw" });
  await textIn(rows.first()).toMatch(/^200.*bob.*Failed. INTERNAL_ERROR/s);
});

test.each([
  ["overlap in one session", {}],
  ["share a traceparent too", { traceparent: `00-${"ab".repeat(16)}-${"cd".repeat(8)}-01` }],
])("two calls that %s each have their own logs, spans and audit record", async (_, headers) => {
  const { emulator, page, rows, region, textIn } = await inspect({ ...workshop(), endpointProtocols: ["invocations"] });
  const meet = (name) =>
    emulator.invoke("agent_session_id=session-1", { body: `meet ${name}`, headers: { ...TEXT, ...headers } });
  const first = meet("ann");
  await expect.poll(() => rows.count()).toBe(1);
  const [ann, ben] = await Promise.all([first, meet("ben")]);
  for (const [index, own, other, reply] of [
    [1, "ann", "ben", ann],
    [0, "ben", "ann", ben],
  ]) {
    await rows.nth(index).click();
    await textIn(region("Audit record")).toContain(reply.headers.get("x-agent-invocation-id"));
    await textIn(region("Waterfall")).toMatch(new RegExp(`span of ${own}\\n`));
    await textIn(region("Logs")).toMatch(new RegExp(`Logged by ${own}\\n`));
    await textIn(region("Logs")).toContain(`Printed by ${other} (origin unknown)`);
    await textIn(page.getByRole("main")).not.toMatch(new RegExp(`(span of|Logged by) ${other}`));
  }
});

test("what has dropped out is no longer kept, the list says so, and a failure outlasts it", async () => {
  const { emulator, page, rows, region, textIn } = await inspect(workshop());
  await emulator.say("Hi");
  await emulator.as("carol").ask("nowhere");
  await rows.filter({ hasText: "carol" }).click();
  for (let count = 0; count < 205; count++) await emulator.as("bob").ask("sessions?api-version=v1");
  await textIn(region("Requests")).toMatch(/The list is cut: 8 older requests/);
  // The selected row has stayed, and is in view.
  const [row, list] = await Promise.all(
    [rows.filter({ hasText: "carol" }), page.locator(".calls")].map((each) => each.boundingBox()),
  );
  expect(row.y + row.height).toBeLessThanOrEqual(list.y + list.height);
  await textIn(page.locator(".detail")).toContain("no such route");

  await region("Tasks").locator(".id").click();
  await textIn(region("Requests")).toContain("No longer kept");
  expect(await page.getByRole("button", { name: "Copy as curl" }).count()).toBe(0);
});

test("a task shows its real state and its sandbox with no caller looking, and a blocking send is listed", async () => {
  const { emulator, region, textIn } = await inspect({ ...workshop(), env: { LOG_LEVEL: "error" } });
  const message = userMessage("hold", { contextId: "one" });
  const { session } = await emulator.rpc("SendMessage", { message, configuration: { returnImmediately: true } });
  const blocking = emulator.say("hold", { contextId: "one" });
  const states = () => region("Tasks").locator(".state").allInnerTexts();
  await expect.poll(states).toEqual(["working", "working"]);
  await textIn(region("Tasks")).toContain(`sandbox ${session.slice(0, 8)}`);
  await Promise.all([blocking, emulator.say("release", { contextId: "one" })]);
  await expect.poll(states).toEqual(["completed", "completed", "completed"]);
});

test("after a stop old state is marked as old, and a restart is announced", async () => {
  const { emulator, page, rows, region, lastTurn, textIn, say, click } = await inspect({
    ...workshop(),
    stopSeconds: 0.1,
  });
  await say("tools");
  await textIn(lastTurn).toContain("input required");
  await emulator.rpc("SendMessage", { message: userMessage("hold"), configuration: { returnImmediately: true } });
  await textIn(region("Tasks")).toContain("working");
  await emulator.close();
  await textIn(page.getByRole("alert")).toContain("not answering");
  await textIn(lastTurn).toContain("last seen: input required");
  expect(await page.locator(".busy").count()).toBe(0);
  await rows.last().click();
  await textIn(region("Requests")).toContain("No longer kept");
  expect(await page.getByRole("button", { name: /Copy as curl|Approve|Kill/ }).count()).toBe(0);

  await emulate({ ...workshop(), port: emulator.port });
  await textIn(page.getByRole("status")).toContain("restarted");
  await textIn(lastTurn).toMatch(/last seen: input required\s+old/);
  expect(await page.getByRole("button", { name: /Inspect|Approve|Answer/ }).count()).toBe(0);
  await say("yes");
  await textIn(lastTurn).toMatch(/Echo for alice: yes\s+completed/);
  await click("Dismiss");
  expect(await page.getByRole("status").count()).toBe(0);
});

test("the card follows the source, from a crash at start to a new description", async () => {
  const cwd = folderWith({});
  const write = (source) => writeFileSync(join(cwd, "main.mjs"), source);
  const source = readFileSync("test/emulator/support/bare-agent.mjs", "utf8");
  write("throw new Error('No key.')");
  const { region, textIn } = await inspect({ cwd, command: [process.execPath, "main.mjs"], watch: true });
  await textIn(region("Card")).toContain("424");
  write(source);
  await textIn(region("Card")).toContain("Reports what it was sent.");
  await textIn(region("Card")).not.toMatch(/424|Reading/);
  write(source.replace("Reports what it was sent.", "Has been edited."));
  await textIn(region("Card")).toContain("Has been edited.");
});

test("Copy as curl sends the same request, whatever its size or its user", async () => {
  const { emulator, page, rows, textIn, choose, click, clipboard } = await inspect({
    endpointProtocols: ["invocations"],
  });
  const utf8 = (text) => Buffer.from(text).toString("latin1");
  const cases = [
    ["José", "José", "é".repeat(200_000)],
    ["Zoë", utf8("Zoë"), "x".repeat(128 * 1024)],
    ["张伟", utf8("张伟"), Uint8Array.from([0, 255, 10])],
  ];
  for (const [shown, user, body] of cases) {
    const sent = await emulator
      .as(user)
      .invoke(`agent_session_id=${crypto.randomUUID()}`, { body, headers: { "x-client-name": user } });
    await textIn(rows.first()).toContain(shown);
    await choose("Request");
    await textIn(page.locator(".detail")).toContain(sent.session);
    await click("Copy as curl");
    await expect.poll(clipboard).toContain(sent.session);
    const options = { env: { PATH: process.env.PATH, TMPDIR: sent.body.env.HOME }, maxBuffer: 1e7 };
    const again = JSON.parse((await promisify(execFile)("sh", ["-c", await clipboard()], options)).stdout);
    const essence = ({ body, headers }) => [
      body,
      headers["x-agent-user-id"],
      headers["x-client-name"],
      headers["content-type"],
    ];
    expect(essence(again)).toEqual(essence(sent.body));
  }
  const [download] = await Promise.all([
    page.waitForEvent("download"),
    page.getByRole("link", { name: "Download the body" }).click(),
  ]);
  expect([...readFileSync(await download.path())]).toEqual([0, 255, 10]);
});

test("a failure is found by search and filter, with its cause, its span's error and its audit record", async () => {
  const { emulator, page, rows, region, textIn, click } = await inspect({
    ...workshop(),
    endpointProtocols: ["invocations"],
  });
  const send = (user, body, headers) =>
    emulator.as(user).invoke(`agent_session_id=session-${user}`, { body, headers: { ...TEXT, ...headers } });
  await send("ann", "flood", { "x-client-correlation-id": "ticket-77" });
  const { headers } = await send("ben", "A Needle here");
  const search = page.getByRole("searchbox");
  const users = async () => (await rows.allInnerTexts()).map((text) => /ann|ben/.exec(text)[0]);
  for (const [text, found] of [
    ["TICKET-77", ["ann"]],
    ["a needle", ["ben"]],
    ["ann", ["ann"]],
    [headers.get("x-request-id"), ["ben"]],
    ["", ["ben", "ann"]],
  ]) {
    await search.fill(text);
    await expect.poll(users).toEqual(found);
  }
  await page.getByRole("checkbox", { name: "Failed only" }).check();
  await expect.poll(users).toEqual(["ann"]);
  await textIn(region("Logs")).toMatch(/Line 0\n.*Line 899.*fetch failed\s+Caused by Error: connect ECONNREFUSED/s);
  await textIn(region("Audit record")).toMatch(/errorCode\s+INTERNAL_ERROR/);
  await textIn(region("Waterfall")).toMatch(/call the model.*No route./s);
  await textIn(region("Requests")).toMatch(/\d+ logs were left out/);

  const height = async () => (await page.locator(".calls").boundingBox()).height;
  const before = await height();
  await click("Taller");
  await expect.poll(height).toBeGreaterThan(before * 2);
});

test("a step's failure gives each cause once, down to the address that refused", async () => {
  const { lastTurn, textIn, say } = await inspect(workshop());
  await say("connect");
  await textIn(lastTurn.locator(".causes")).toBe(
    "TypeError: fetch failed\nCaused by AggregateError\nCaused by Error: connect ECONNREFUSED ::1:9",
  );
});

test("a durable response that a reload has hung up on is shown as working, and its row not as failed", async () => {
  const { page, emulator, rows, lastTurn, textIn, choose, say } = await inspect(workshop({ DURABLE: "on" }));
  await choose("Responses");
  await say("hold");
  await textIn(lastTurn).toContain("working");
  await page.reload();
  await textIn(rows.filter({ hasText: "GET responses/" }).first()).toMatch(/^200/);
  await textIn(lastTurn).toContain("working");
  const { sessionId } = emulator.sandboxes().find(({ user }) => user === "alice");
  await emulator.respond({ input: "release", agent_session_id: sessionId });
  await textIn(lastTurn).toMatch(/Released.\s+completed/);
  await textIn(rows.filter({ hasText: "The caller left." })).not.toContain("Failed");
});
