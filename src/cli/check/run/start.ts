import { setTimeout as sleep } from "node:timers/promises";
import { Client, RemoteError } from "../../remote/client.js";
import { caught } from "../../remote/probe.js";
import { accepts, isBoundToAll, speaksTls } from "./sockets.js";
import type { Trial } from "./trial.js";

const PAUSE_MILLISECONDS = 50;
const SLOW_START_SECONDS = 10;
const SLOW_READINESS_MILLISECONDS = 1000;
const BIND_FIX = "Listen on 0.0.0.0. With this library, remove the hostname option and AGENTSERVER_HOST.";

/** The port, the bind, plain HTTP and readiness. Gives whether the agent can be called. */
export async function checkStart(trial: Trial): Promise<boolean> {
  const started = performance.now();
  const mayWait = () => !trial.hasExited && performance.now() - started < trial.options.timeout * 1000;
  if (!(await checkPort(trial, mayWait))) return false;
  await checkBind(trial);
  if (!(await checkReady(trial, mayWait))) return false;

  const seconds = (performance.now() - started) / 1000;
  const took = `It was ready ${seconds.toFixed(1)} s after its start`;
  if (seconds < SLOW_START_SECONDS) trial.pass("start", `${took}.`);
  else {
    const fix = "Listen first, and move slow work into onStart.";
    trial.find(trial.program.warning("start", `${took}, and each new conversation waits for that.`, fix));
  }
  await checkQuick(trial);
  return true;
}

async function checkPort(trial: Trial, mayWait: () => boolean): Promise<boolean> {
  const { sandbox, program, options } = trial;
  while (!(await accepts("127.0.0.1", sandbox.port))) {
    // One that opened both in the meantime is bound to more than ::1.
    if ((await accepts("::1", sandbox.port)) && !(await accepts("127.0.0.1", sandbox.port))) {
      trial.find(program.error("bind", "The agent listens on IPv6 only, where Foundry does not look.", BIND_FIX));
      return false;
    }
    if (trial.hasExited) return reportExit(trial);
    if (!mayWait()) {
      const cause = `After ${options.timeout} s nothing listens on port ${sandbox.port}, which the variable PORT names.`;
      const fix = "Listen on PORT, else on 8088, and on 0.0.0.0. If the agent is only slow, raise --timeout.";
      trial.findWithOutput(program.error("port", cause, fix));
      return false;
    }
    await sleep(PAUSE_MILLISECONDS);
  }
  trial.pass("port", "It listens on PORT.");
  return true;
}

async function reportExit(trial: Trial): Promise<false> {
  const cause = `The agent ended before it was ready. ${(await trial.sandbox.exited).reason}`;
  const fix = "Mend what its output shows. If a package is missing, install the project's dependencies first.";
  trial.findWithOutput(trial.program.error("start", cause, fix));
  return false;
}

async function checkBind(trial: Trial): Promise<void> {
  const isOpen = await isBoundToAll(trial.sandbox.port);
  if (isOpen) trial.pass("bind", "It listens on every address.");
  // An agent that has just ended refuses every address.
  else if (isOpen === false && (await accepts("127.0.0.1", trial.sandbox.port))) {
    trial.find(
      trial.program.error("bind", "The agent listens on loopback only, so Foundry cannot reach it.", BIND_FIX),
    );
  } else
    trial.skip("bind", "It could not be reached on 127.0.0.2 to tell. On macOS: sudo ifconfig lo0 alias 127.0.0.2");
}

function askReadiness({ sandbox, options }: Trial) {
  return caught(new Client({ origin: sandbox.url }).within(options.timeout).request("GET", `${sandbox.url}/readiness`));
}

async function checkReady(trial: Trial, mayWait: () => boolean): Promise<boolean> {
  for (; ; await sleep(PAUSE_MILLISECONDS)) {
    const reply = await askReadiness(trial);
    const { status = 0 } = reply.attempt;
    if (status === 200) break;
    if (trial.hasExited) return reportExit(trial);
    if (!status && (await speaksTls(trial.sandbox.port))) {
      trial.find(
        trial.program.error("plain-http", "The agent speaks HTTPS.", "Serve plain HTTP/1.1: TLS ends at Foundry."),
      );
      return false;
    }
    // Other statuses may mean "not yet".
    if (status === 404 || !mayWait()) {
      const what = status
        ? `answers ${status}`
        : `gets no HTTP/1.1 reply (${reply instanceof RemoteError && reply.message})`;
      const fix = "Answer GET /readiness with 200 at once, over plain HTTP/1.1.";
      trial.findWithOutput(trial.program.error("readiness", `GET /readiness ${what}, so callers would get 424.`, fix));
      return false;
    }
  }
  trial.pass("plain-http", "It speaks plain HTTP.");
  return true;
}

/** The best of three, so that a busy machine is not taken for a slow agent. */
async function checkQuick(trial: Trial): Promise<void> {
  let best = Number.POSITIVE_INFINITY;
  for (let tries = 0; tries < 3 && best > SLOW_READINESS_MILLISECONDS; tries++) {
    const asked = performance.now();
    if ((await askReadiness(trial)).attempt.status === 200)
      best = Math.min(best, Math.round(performance.now() - asked));
  }
  if (best <= SLOW_READINESS_MILLISECONDS) return trial.pass("readiness", `It answers in ${best} ms.`);
  const what = Number.isFinite(best) ? `takes ${best} ms` : "has stopped answering 200";
  const fix = "Keep it shallow and quick. Probe models and databases in GET /health.";
  trial.find(
    trial.program.error("readiness", `GET /readiness ${what}, and Foundry restarts an agent that fails it.`, fix),
  );
}
