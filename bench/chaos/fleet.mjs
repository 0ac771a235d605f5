import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

const SIZE = 3;

/**
 * Starts the host processes, and replaces each one that is ended by another in the same `place`. A host's `condition`
 * is "starting", "up", "frozen" or "leaving". `onCrash` hears of any exit that was not asked for.
 */
export async function startFleet({ program, settings, envFor, record, onCrash }) {
  const hosts = new Set();
  let started = 0;

  async function add(place) {
    const child = fork(program, [JSON.stringify(settings)], { env: envFor(place), execArgv: [] });
    const host = { name: `host-${++started}`, place, child, condition: "starting" };
    hosts.add(host);
    host.exited = once(child, "exit").then(([code, signal]) => {
      hosts.delete(host);
      record.deaths[host.name] = Date.now();
      const wasAsked = host.condition === "leaving" && (code === 0 || signal === "SIGKILL");
      if (!wasAsked) onCrash(new Error(`${host.name} ended with ${signal ?? `code ${code}`}.`));
    });
    const [{ url }] = await once(child, "message");
    Object.assign(host, { url, condition: "up" });
  }

  function end(host, signal) {
    host.condition = "leaving";
    host.child.kill(signal);
    return host.exited;
  }

  // SIGKILL also ends a frozen process.
  const killAll = () => Promise.all([...hosts].map((host) => end(host, "SIGKILL")));
  process.on("exit", killAll);
  await Promise.all(Array.from({ length: SIZE }, (_, place) => add(place)));

  return {
    inCondition: (condition) => [...hosts].filter((host) => host.condition === condition),

    async replace(host, signal) {
      await end(host, signal);
      await add(host.place);
    },

    async freeze(host, milliseconds) {
      host.condition = "frozen";
      host.child.kill("SIGSTOP");
      await sleep(milliseconds);
      host.child.kill("SIGCONT");
      host.condition = "up";
    },

    /** The timers that are pending in all hosts together. */
    async timers() {
      let total = 0;
      for (const { child } of hosts) {
        child.send("timers");
        total += (await once(child, "message"))[0].timers;
      }
      return total;
    },

    async close() {
      await killAll();
      process.off("exit", killAll);
    },
  };
}
