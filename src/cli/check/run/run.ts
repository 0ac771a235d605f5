import { dirname, relative } from "node:path";
import { CARD_PATH } from "../../../emulator/paths.js";
import { refuseOverridden } from "../../../emulator/sandbox/environment.js";
import { isPackageManager } from "../../../emulator/sandbox/process-group.js";
import { startSandbox } from "../../../emulator/sandbox/sandbox.js";
import { type FoundryServices, startProjectServices } from "../../../emulator/services/server.js";
import { localVariables } from "../../../emulator/settings.js";
import { finishesWithin } from "../../../host/time.js";
import { readManifests } from "../../../manifest/index.js";
import { writeCard } from "../../../manifest/write-card.js";
import { onInterrupt } from "../../interrupts.js";
import { RemoteError } from "../../remote/client.js";
import { withProgress } from "../../terminal.js";
import type { Place, Report } from "../finding.js";
import { fetchServedCard, manifestCard } from "./card.js";
import { observableCommand } from "./command.js";
import { Output } from "./output.js";
import { checkProtocols } from "./protocols.js";
import { accepts } from "./sockets.js";
import { checkStart } from "./start.js";
import { type RunOptions, Trial } from "./trial.js";

/** Starts the agent as a sandbox would, and holds it to the container contract. */
export function checkRunning(agent: Place, report: Report, options: RunOptions): Promise<void> {
  return withAgent(agent, report, options, async (trial, services, command) => {
    if (!(await start(trial))) {
      return trial.skip(
        "protocols",
        "The agent never got ready, so its protocols, card and shutdown were not checked.",
      );
    }
    await checkProtocols(trial, services);
    await withProgress("Sending SIGTERM", () => checkShutdown(trial, command));
  });
}

/** Starts the agent only to copy its card into the manifest. The check that follows reports a start that fails. */
export function fixCard(agent: Place, report: Report, options: RunOptions): Promise<void> {
  return withAgent(agent, { findings: [], passed: [], skipped: [] }, options, async (trial) => {
    const card = (await start(trial)) ? await fetchServedCard(trial) : undefined;
    if (!card || card instanceof RemoteError) {
      const cause = `The card was not written, as the agent ${card ? `serves none at ${CARD_PATH}` : "never got ready"}.`;
      return void report.skipped.push({ rule: "fix", detail: cause });
    }
    const served = manifestCard(card.card);
    if (served.skills.length === 0) {
      const detail = "The card was not written, as it has no skill and Foundry needs one. Add it in the agent's code.";
      return void report.skipped.push({ rule: "fix", detail });
    }
    const file = writeCard(agent.manifest, served);
    const detail = file
      ? `The served card was written to ${relative(".", file)}.`
      : "The manifest has the served card.";
    report.passed.push({ rule: "fix", detail });
  });
}

/** Runs the agent for as long as `use` takes, with storage and tokens on loopback. */
async function withAgent(
  agent: Place,
  report: Report,
  options: RunOptions,
  use: (trial: Trial, services: FoundryServices, command: string[]) => Promise<void>,
): Promise<void> {
  const { name, folder: cwd, file, service } = agent.manifest;
  let trial: Trial | undefined;
  const services = await startProjectServices({}, () => trial && trial.modelCalls++);
  try {
    // Only now is there a project endpoint for the manifest's variables to refer to.
    const variables = localVariables(dirname(file.path), services.projectEndpoint);
    const env = { ...readManifests(file.path, { service, variables })[0]?.env, ...options.env };
    // The emulator keeps its sandboxes on loopback. Here the agent must choose its address as it would on Foundry.
    const hosted = { ...services.env, AGENTSERVER_HOST: env.AGENTSERVER_HOST };
    refuseOverridden(options.env ?? {}, hosted);
    const command = observableCommand(agent.manifest);
    const output = new Output();
    const sandbox = await startSandbox({ command, cwd, name, env, hosted, onLine: (line) => output.add(line) });
    // The sandbox would end with this process anyway, but its home folder would stay.
    const stopListening = onInterrupt(() => void sandbox.kill().then(() => process.exit(130)));
    trial = new Trial(agent, sandbox, output, report, options);
    await use(trial, services, command).finally(() => sandbox.kill());
    stopListening();
  } finally {
    await services.close();
  }
}

function start(trial: Trial): Promise<boolean> {
  return withProgress(`Starting ${trial.agent.manifest.name}`, () => checkStart(trial));
}

async function checkShutdown(trial: Trial, [launcher = ""]: string[]): Promise<void> {
  const { sandbox, program, options } = trial;
  // The port closes before the exit is reported.
  const isListening = await accepts("127.0.0.1", sandbox.port);
  if (!isListening && (await finishesWithin(sandbox.exited, options.timeout * 1000))) {
    const cause = `The agent ended while it was being called. ${(await sandbox.exited).reason}`;
    return trial.findWithOutput(program.error("crash", cause, "Mend what its output shows."));
  }
  if (process.platform === "win32") return trial.skip("sigterm", "Windows has no SIGTERM.");
  const { code, signal, forced } = await sandbox.stop(options.timeout);
  if (code === 0 && !forced) return trial.pass("sigterm", "It exits cleanly.");

  const fix =
    "On SIGTERM, stop listening, finish the requests in flight and exit with code 0. host.run() and serve() do.";
  if (forced)
    return trial.find(program.error("sigterm", `It was still running ${options.timeout} s after SIGTERM.`, fix));
  // A shell reports death by a signal as 128 and its number.
  if (signal === "SIGTERM" || code === 143) {
    if (isPackageManager(launcher)) {
      return trial.skip(
        "sigterm",
        `${launcher} hides how the agent ends. Use a plain script, such as npm start, to check it.`,
      );
    }
    const cause =
      "The agent, or a launcher in front of it, dies of SIGTERM rather than exiting, so work in flight can be lost.";
    return trial.find(program.error("sigterm", cause, fix));
  }
  trial.findWithOutput(program.error("sigterm", `After SIGTERM it ended with ${signal ?? `code ${code}`}.`, fix));
}
