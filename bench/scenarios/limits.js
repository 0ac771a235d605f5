import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { Readable } from "node:stream";
import { text } from "node:stream/consumers";
import { RPC_HEADERS } from "../connection.js";
import { mebibytes, report, show, target } from "../figures.js";
import { sendTasks } from "../load.js";
import { withServer } from "../processes.js";

const MEBIBYTE = Buffer.alloc(2 ** 20, "[");
const BODIES = [
  { label: "1 GiB, declared", size: 1024, headers: { "content-length": 2 ** 30 }, limit: "limits.bodyBytes" },
  // Three such bodies at once can be more than all requests may hold.
  { label: "1 GiB, chunked", size: 1024, limit: "limits.(bodyBytes|bufferedBytes)" },
  { label: "9 MiB of nesting", size: 9, limit: "limits.(jsonDepth|bufferedBytes)" },
];

/** Uploads until there is an answer, and checks that it names the limit. */
async function refusalTime(port, path, { size, headers, limit }) {
  const startedAt = performance.now();
  const upload = request({
    host: "127.0.0.1",
    port,
    path,
    method: "POST",
    headers: { ...RPC_HEADERS, ...headers },
    agent: false,
  });
  Readable.from(Array(size).fill(MEBIBYTE)).pipe(upload);
  const [response] = await once(upload, "response");
  upload.on("error", () => {});
  assert.match(await text(response), new RegExp(limit));
  upload.destroy();
  return performance.now() - startedAt;
}

export async function limits() {
  await withServer("three-protocols", { flags: ["--max-old-space-size=256"] }, async ({ port, usage }) => {
    let slowest = 0;
    for (const body of BODIES) {
      const times = await Promise.all(
        ["/a2a", "/invocations", "/responses"].map((path) => refusalTime(port, path, body)),
      );
      report(`${body.label}, on three protocols at once: refused within ${show(Math.max(...times))} ms`);
      slowest = Math.max(slowest, ...times);
    }
    await sendTasks(port, { calls: 100 });
    target(
      slowest < 1000,
      `each within a second, and the host serves on; ${mebibytes((await usage()).peakBytes)} resident at most`,
    );
  });
}
