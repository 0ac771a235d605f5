import type { EmulatorEvent } from "../../emulator/journal/events.js";
import { logText } from "../../emulator/journal/logs.js";
import type { CallView, SandboxView } from "../../inspector/view.js";
import { paint, plain, print } from "../terminal.js";

const FAILURE_LINES = 30;
const LOUD_LEVELS = ["output", "error", "fatal"];

/** Prints a line for each request and each change of a sandbox, and what the agent has to say. */
export function eventPrinter(display: { verbose: boolean; namesAgents: boolean }): (event: EmulatorEvent) => void {
  // Sessions whose latest line is on the screen, so that a crash does not repeat its own stack.
  const upToDate = new Set<string>();
  return (event) => {
    const named = ({ agent }: CallView | SandboxView) => (display.namesAgents && agent ? `${agent}: ` : "");
    if (event.type === "notice") printLine(paint("cyan", oneLine(event.message)));
    if (event.type === "request") printRequest(event.request, named(event.request));
    if (event.type === "output") {
      const { sandbox, log } = event;
      const isShown = display.verbose || (sandbox.status === "running" && LOUD_LEVELS.includes(log.level));
      upToDate[isShown ? "add" : "delete"](sandbox.sessionId);
      if (isShown) printOutput(sandbox, logText(log, "stack"));
    }
    if (event.type === "sandbox") {
      const { sandbox, output } = event;
      printSandbox(sandbox, named(sandbox));
      const isShown = upToDate.delete(sandbox.sessionId);
      if (sandbox.status === "failed" && !isShown) printOutput(sandbox, output.slice(-FAILURE_LINES).join("\n"));
    }
  };
}

function printRequest({ status, label, user, sessionId, durationMs, problem, notes }: CallView, agent: string): void {
  const facts = [user, sessionId && `session ${shortId(sessionId)}`, `${durationMs} ms`].filter(Boolean).join(", ");
  const remarks = [problem && paint("red", oneLine(problem)), ...notes.map((note) => paint("yellow", oneLine(note)))];
  const code = paint(problem ? "red" : "green", String(status ?? "---"));
  printLine(
    [`${code} ${agent}${oneLine(label)}`, paint("gray", oneLine(facts)), ...remarks].filter(Boolean).join("  "),
  );
}

function printSandbox({ sessionId, status, reason, pid }: SandboxView, agent: string): void {
  if (status === "stopping") return;
  const line = `${agent}sandbox ${shortId(sessionId)} ${status}${reason ? `. ${oneLine(reason)}` : ` (process ${pid})`}`;
  printLine(paint(status === "failed" ? "red" : "gray", line));
}

function printOutput({ sessionId }: SandboxView, text: string): void {
  const margin = paint("gray", `${shortId(sessionId).padStart(8)} |`);
  for (const line of plain(text || "(no output)").split("\n")) print(`${margin} ${line}`);
}

function printLine(text: string): void {
  print(`${paint("gray", new Date().toTimeString().slice(0, 8))} ${text}`);
}

function oneLine(text: string): string {
  return plain(text).replaceAll("\n", " ");
}

function shortId(id: string): string {
  return id.length > 12 ? id.slice(0, 8) : id;
}
