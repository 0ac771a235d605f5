import { a2a } from "foundry-agent-host/a2a";
import { invocations } from "foundry-agent-host/invocations";
import { responses } from "foundry-agent-host/responses";
import { expect, test } from "vitest";
import { echo, scripted, testCard, textOf, wireClient } from "../support/a2a.js";
import { startHost } from "../support/host.js";
import { inline, spawnNode } from "../support/process.js";

const says = (text) => () => new Response(text);
const PROTOCOLS = {
  a: () => a2a({ card: testCard(), executor: scripted(echo) }),
  i: () => invocations({ invoke: says("invoke"), get: says("get"), cancel: says("cancel") }),
  r: () => responses({ respond: () => "respond" }),
};

test.each(["air", "ari", "iar", "ira", "rai", "ria"])("the A2A aliases work in the order %s", async (order) => {
  const { url } = await startHost({ protocols: [...order].map((letter) => PROTOCOLS[letter]()) });
  const ask = async (method, path) => (await fetch(`${url}/invocations${path}`, { method })).text();
  expect(textOf(await wireClient(`${url}/invocations`).send("Hi"))).toBe("Hi");
  expect(JSON.parse(await ask("GET", "/a2a/.well-known/agent-card.json")).name).toBe("test-agent");
  expect([await ask("POST", ""), await ask("GET", "/i1"), await ask("POST", "/i1/cancel")]).toEqual([
    "invoke",
    "get",
    "cancel",
  ]);
});

const NO_SDK = `export function resolve(name, context, next) {
  if (name.startsWith("@a2a-js/")) throw new Error("The A2A SDK was loaded.");
  return next(name, context);
}`;

test("an application with only Invocations and Responses does not load the A2A SDK", async () => {
  const program = spawnNode(
    inline(`
      import { register } from "node:module";
      register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(NO_SDK)}`)});
      const { createHost, defineAgent } = await import("foundry-agent-host");
      const { invocations } = await import("foundry-agent-host/invocations");
      const { responses } = await import("foundry-agent-host/responses");
      const agent = defineAgent({ name: "a", description: "b", run: () => "done" });
      const host = createHost({ port: 0, protocols: [invocations({ agent }), responses({ agent })] });
      const { url } = await host.listen();
      for (const path of ["/invocations", "/responses"]) {
        const response = await fetch(url + path, { method: "POST", body: '{"input":"Hi"}' });
        console.log(path, (await response.text()).includes("done"));
      }
      await host.close();
      await import("foundry-agent-host/a2a").catch((error) => console.log("Only now:", error.message));`),
    { env: { LOG_LEVEL: "silent" } },
  );
  expect(await program.exited).toBe(0);
  expect(program.stdout()).toBe("/invocations true\n/responses true\nOnly now: The A2A SDK was loaded.\n");
});
