import type { Sandbox } from "../../../emulator/sandbox/sandbox.js";
import type { Finding, Place, Report } from "../finding.js";
import type { Output } from "./output.js";

export interface RunOptions {
  message?: string;
  env?: Record<string, string>;
  timeout: number;
}

/** One run of the agent, and what is found in it. */
export class Trial {
  readonly agent: Place;
  readonly sandbox: Sandbox;
  readonly options: RunOptions;
  readonly #output: Output;
  readonly #report: Report;
  /** How often the agent has asked the project for a model or a tool, of which `check` has none. */
  modelCalls = 0;
  hasExited = false;

  constructor(agent: Place, sandbox: Sandbox, output: Output, report: Report, options: RunOptions) {
    this.agent = agent;
    this.sandbox = sandbox;
    this.options = options;
    this.#output = output;
    this.#report = report;
    void sandbox.exited.then(() => {
      this.hasExited = true;
    });
  }

  /** Where a finding about the program itself points. */
  get program(): Place {
    return this.agent.at("startupCommand");
  }

  pass(rule: string, detail: string): void {
    this.#report.passed.push({ rule, detail });
  }

  skip(rule: string, detail: string): void {
    this.#report.skipped.push({ rule, detail });
  }

  find(finding: Finding): void {
    this.#report.findings.push(finding);
  }

  findWithOutput(finding: Finding): void {
    this.find({ ...finding, output: this.#output.text });
  }
}
