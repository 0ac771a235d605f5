import { get } from "node:http";

const PROBE_MILLISECONDS = 2000;

/** Asks `/readiness` once. Gives what is wrong, or `undefined` for a 200. */
export function probeReadiness(port: number): Promise<string | undefined> {
  return new Promise((resolve) => {
    const signal = AbortSignal.timeout(PROBE_MILLISECONDS);
    get({ host: "127.0.0.1", port, path: "/readiness", agent: false, signal }, (response) => {
      response.resume();
      resolve(response.statusCode === 200 ? undefined : `GET /readiness answers ${response.statusCode}, not 200.`);
    }).on("error", ({ code }: NodeJS.ErrnoException) => {
      if (code === "ECONNREFUSED") resolve(`Nothing listens on port ${port}. Listen on the port that PORT names.`);
      else if (signal.aborted) resolve("GET /readiness gets no answer.");
      else resolve(`GET /readiness fails with ${code}. Serve plain HTTP/1.1.`);
    });
  });
}
