import { statSync } from "node:fs";
import { join, relative, resolve } from "node:path";
import { localVariables } from "../../emulator/settings.js";
import { type Manifest, ManifestError, readManifest } from "../../manifest/index.js";
import { EXIT } from "../exit.js";
import { print, printJson } from "../terminal.js";
import { tally, verdictLines } from "../verdicts.js";
import { type Finding, Place, type Report } from "./finding.js";
import { definedElsewhere, manifestRules } from "./rules/index.js";
import { secretsOf } from "./rules/secrets.js";
import type { RunOptions } from "./run/trial.js";
import { hideSecrets } from "./secrets.js";

interface CheckOptions extends RunOptions {
  run: boolean;
  service?: string;
  json?: boolean;
}

export async function check(path: string, options: CheckOptions): Promise<void> {
  const report: Report = { findings: [], passed: [], skipped: [] };
  let file: string;
  try {
    const manifest = load(resolve(path), options.service);
    file = manifest.file.path;
    await inspect(new Place(manifest), report, options);
  } catch (error) {
    if (!(error instanceof ManifestError)) throw error;
    file = error.file;
    report.findings.push({
      severity: "error",
      rule: "manifest",
      line: error.line,
      cause: error.problem,
      fix: error.fix,
    });
  }
  const ok = report.findings.every(({ severity }) => severity !== "error");
  process.exitCode = ok ? EXIT.ok : EXIT.failed;
  if (options.json) printJson({ ok, file: relative(".", file), ...report });
  else show(relative(".", file), report);
}

function load(path: string, service: string | undefined): Manifest {
  const folder = statSync(path, { throwIfNoEntry: false })?.isFile() ? join(path, "..") : path;
  const manifest = readManifest(path, { service, variables: localVariables(folder, undefined) });
  if (manifest) return manifest;
  const fix = "Run this in the project's folder, or create a project with `agent-host init`.";
  throw new ManifestError(join(path, "azure.yaml"), 1, "There is no such file.", fix);
}

async function inspect(agent: Place, report: Report, options: CheckOptions): Promise<void> {
  report.findings.push(...[...manifestRules(agent)].sort((one, other) => one.line - other.line));
  if (report.findings.length === 0) report.passed.push({ rule: "manifest", detail: "No rule is broken." });
  if (options.run && definedElsewhere(agent)) {
    report.skipped.push({ rule: "start", detail: "The manifest does not say what the agent serves." });
  } else if (options.run) await (await import("./run/run.js")).checkRunning(agent, report, options);

  const secrets = secretsOf(agent, options.env);
  for (const finding of report.findings) {
    finding.cause = hideSecrets(finding.cause, secrets);
    finding.output &&= hideSecrets(finding.output, secrets);
  }
}

function show(file: string, { findings, passed, skipped }: Report): void {
  for (const { rule, detail } of passed) print(verdictLines("pass", `${rule}: ${detail}`));
  for (const { rule, detail } of skipped) print(verdictLines("skipped", `${rule}: ${detail}`));
  for (const finding of findings) print(`\n${findingLines(file, finding)}`);
  print(`\n${tally(findings.map(({ severity }) => severity))}`);
}

function findingLines(file: string, { severity, rule, line, cause, fix, output }: Finding): string {
  const quoted = output ? output.split("\n").map((text) => `| ${text}`) : [];
  return verdictLines(severity, `${file}:${line} (${rule})`, cause, ...quoted, `Fix: ${fix}`);
}
