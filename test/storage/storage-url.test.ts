import { StateStore } from "foundry-agent-host/storage";
import { expect, test, vi } from "vitest";
import { inline, spawnNode } from "../support/process.ts";

test("a storage URL of another kind is refused without being shown", () => {
  vi.stubEnv("AGENTSERVER_STORAGE_URL", "mysql://ada:hunter2@127.0.0.1/db");
  expect(() => new StateStore("notes")).toThrow(
    /^AGENTSERVER_STORAGE_URL must be a URL that starts with postgresql:\/\/\.$/,
  );
});

test("pg is needed only with a storage URL, and its absence is explained", async () => {
  const hideDriver = `export const resolve = (name, context, next) => next(name === "pg" ? "not-installed" : name, context)`;
  const { exited, stdout } = spawnNode(
    inline(`
      (await import("node:module")).register(${JSON.stringify(`data:text/javascript,${encodeURIComponent(hideDriver)}`)});
      const { StateStore } = await import("foundry-agent-host/storage");
      await new StateStore("notes").put("k", {});
      process.env.AGENTSERVER_STORAGE_URL = "postgresql://127.0.0.1:1/db";
      await new StateStore("notes").get("k").catch(({ code, message }) => console.log(code, message));`),
  );
  expect(await exited).toBe(0);
  expect(stdout()).toMatch(/^unavailable .*npm install pg/);
});
