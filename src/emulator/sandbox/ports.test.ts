import { expect, test, vi } from "vitest";
import { releasePort, reservePort } from "./ports.js";

test("each sandbox gets a port of its own, which the system hands to nobody else", async () => {
  const ports = await Promise.all(Array.from({ length: 400 }, reservePort));
  for (const port of ports) releasePort(port);
  expect([new Set(ports).size, ports.filter((port) => port >= 32_768)]).toEqual([400, []]);
});

test("two emulators that share no memory get no port twice", async () => {
  vi.resetModules();
  const other = await import("./ports.js");
  const reserve = (one) => Promise.all(Array.from({ length: 400 }, one));
  const ports = [...(await reserve(reservePort)), ...(await reserve(other.reservePort))];
  for (const port of ports) for (const release of [releasePort, other.releasePort]) release(port);
  expect(new Set(ports).size).toBe(800);
});
