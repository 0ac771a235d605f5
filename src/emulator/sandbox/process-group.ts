import { type ChildProcess, spawn } from "node:child_process";
import type { Variables } from "../../manifest/variables.js";

const IS_WINDOWS = process.platform === "win32";

// Leaves a watcher in the group and becomes the program. Descriptor 3 is a pipe from the parent: however the parent
// ends, SIGKILL included, the pipe closes and the watcher kills the group.
const WATCHED = `( (trap '' TERM INT; read -r _ <&3; kill -KILL 0) >/dev/null 2>&1 & ); exec "$@" 3<&-`;

/** Starts a program as the leader of a process group that cannot outlive this process. No shell reads `command`. */
export function spawnGroup(command: readonly string[], cwd: string, env: Variables): ChildProcess {
  if (!IS_WINDOWS) {
    const args = ["-c", WATCHED, "sandbox", ...command];
    return spawn("/bin/sh", args, { cwd, env, detached: true, stdio: ["ignore", "pipe", "pipe", "pipe"] });
  }
  // Windows has no process groups, and there npm is a batch file, which only a shell can run.
  const [program = "", ...args] = command;
  const shell = isPackageManager(program);
  return spawn(program, args, { cwd, env, shell, windowsHide: true, stdio: ["ignore", "pipe", "pipe"] });
}

export function isPackageManager(program: string): boolean {
  return /^(npm|npx|pnpm|yarn)$/.test(program);
}

export function signalGroup({ pid }: ChildProcess, signal: "SIGTERM" | "SIGKILL"): void {
  if (pid === undefined) return;
  try {
    if (IS_WINDOWS) spawn("taskkill", ["/pid", String(pid), "/t", "/f"], { stdio: "ignore" }).on("error", () => {});
    else process.kill(-pid, signal);
  } catch {
    // The group has already ended.
  }
}
