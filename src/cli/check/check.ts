import { statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { localVariables } from "../../emulator/settings.js";
import { firstFile, ManifestError, readManifests } from "../../manifest/index.js";
import { EXIT } from "../exit.js";
import { print, printJson } from "../terminal.js";
import { tally, verdictLines } from "../verdicts.js";
import { type Finding, findingOf, type Note, Place, type Report } from "./finding.js";
import { manifestRules, olderDefinition } from "./rules/index.js";
import { secretsOf } from "./rules/secrets.js";
import type { RunOptions } from "./run/trial.js";
import { hideSecrets } from "./secrets.js";

interface CheckOptions extends RunOptions {
  run: boolean;
  service?: string;
  fix?: boolean;
  strict?: boolean;
  json?: boolean;
}

const OLDER_MANIFESTS = ["agent.yaml", "agent.yml", "agent.manifest.yaml", "agent.manifest.yml"];

export async function check(path: string, options: CheckOptions): Promise<void> {
  const report: Report = { findings: [], passed: [], skipped: [] };
  const read = () => load(resolve(path), options.service);
  let file: string | undefined;
  try {
    const agents = read();
    file = agents[0].manifest.file.path;
    if (options.fix) {
      const { fixCard } = await import("./run/run.js");
      await forEachRunnable(agents, report, (agent, own) => fixCard(agent, own, options));
    }
    await inspect(options.fix ? read() : agents, report, options);
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    file ??= error.file;
    report.findings.push(findingOf(error, "manifest"));
  }
  for (const finding of report.findings) finding.file = relative(".", finding.file);
  const ok = report.findings.every(({ severity }) => severity === "warning" && !options.strict);
  process.exitCode = ok ? EXIT.ok : EXIT.failed;
  if (options.json) printJson({ ok, file: relative(".", file), ...report });
  else show(report);
}

function load(path: string, service: string | undefined): [Place, ...Place[]] {
  const folder = statSync(path, { throwIfNoEntry: false })?.isFile() ? join(path, "..") : path;
  const options = { service, variables: localVariables(folder, undefined) };
  const manifests = readManifests(path, options);
  // Reading a file of an older format throws an error that names the format.
  const older = manifests.length === 0 && firstFile(path, OLDER_MANIFESTS);
  const [first, ...others] = (older ? readManifests(older, options) : manifests).map((manifest) => new Place(manifest));
  if (first) return [first, ...others];
  const fix = "Run this in the project's folder, or create a project with `agent-host init`.";
  throw new ManifestError(join(path, "azure.yaml"), 1, "There is no such file.", fix);
}

async function inspect(agents: [Place, ...Place[]], report: Report, options: CheckOptions): Promise<void> {
  const findings = [...manifestRules(agents)];
  report.findings.push(...findings.sort((one, other) => one.file.localeCompare(other.file) || one.line - other.line));
  if (findings.length === 0) report.passed.push({ rule: "manifest", detail: "No rule is broken." });
  if (options.run) {
    const { checkRunning } = await import("./run/run.js");
    await forEachRunnable(agents, report, (agent, own) => checkRunning(agent, own, options));
  }
  const secrets = agents.flatMap((agent) => secretsOf(agent, options.env));
  for (const finding of report.findings) {
    finding.cause = hideSecrets(finding.cause, secrets);
    finding.output &&= hideSecrets(finding.output, secrets);
  }
}

/** Runs the agents one at a time. Where there are several, what passed or was skipped names its service. */
async function forEachRunnable(
  agents: Place[],
  report: Report,
  run: (agent: Place, report: Report) => Promise<void>,
): Promise<void> {
  for (const agent of agents) {
    const own: Report = { findings: report.findings, passed: [], skipped: [] };
    const detail = whyNotRunnable(agent);
    if (detail) own.skipped.push({ rule: "start", detail });
    else await run(agent, own);
    const named = (note: Note) => (agents.length > 1 ? { service: agent.key, ...note } : note);
    report.passed.push(...own.passed.map(named));
    report.skipped.push(...own.skipped.map(named));
  }
}

function whyNotRunnable(agent: Place): string | undefined {
  if (agent.isBrokenInclude || olderDefinition(agent)) return "The manifest does not say what the agent serves.";
  const hasFolder = statSync(agent.manifest.folder, { throwIfNoEntry: false })?.isDirectory();
  return hasFolder ? undefined : "The project's folder is missing.";
}

function show({ findings, passed, skipped }: Report): void {
  const line = ({ service, rule, detail }: Note) => `${service ? `${service} ` : ""}${rule}: ${detail}`;
  for (const note of passed) print(verdictLines("pass", line(note)));
  for (const note of skipped) print(verdictLines("skipped", line(note)));
  for (const finding of findings) print(`\n${findingLines(finding)}`);
  print(`\n${tally(findings.map(({ severity }) => severity))}`);
}

function findingLines({ severity, rule, file, line, cause, fix, output }: Finding): string {
  const quoted = output ? output.split("\n").map((text) => `| ${text}`) : [];
  return verdictLines(severity, `${file}:${line} (${rule})`, cause, ...quoted, `Fix: ${fix}`);
}
