import { expect, test } from "vitest";
import { releasePort, reservePort } from "./ports.js";

test("each sandbox gets a port of its own, which the system hands to nobody else", async () => {
  const ports = await Promise.all(Array.from({ length: 400 }, reservePort));
  for (const port of ports) releasePort(port);
  expect([new Set(ports).size, ports.filter((port) => port >= 32_768)]).toEqual([400, []]);
});
