import { type Path, valueAt } from "../../host/fields.js";
import { keysAt, type Manifest } from "../../manifest/index.js";

export interface Finding {
  severity: "error" | "warning";
  /** A stable name, for scripts and searches. */
  rule: string;
  line: number;
  cause: string;
  fix: string;
  /** The end of what the agent printed, where that explains the finding. */
  output?: string;
}

/** A place in the manifest, which need not exist: its value, and findings that point at its line. */
export class Place {
  readonly manifest: Manifest;
  readonly #path: Path;

  constructor(manifest: Manifest, path: Path = ["services", manifest.service]) {
    this.manifest = manifest;
    this.#path = path;
  }

  get root(): Place {
    return new Place(this.manifest, []);
  }

  get key(): string {
    return String(this.#path.at(-1));
  }

  /** Such as `agentCard.skills[0].id`. */
  get label(): string {
    const steps = this.#path.slice(this.#path[1] === this.manifest.service ? 2 : 0);
    return steps.map((step, index) => (typeof step === "number" ? `[${step}]` : index ? `.${step}` : step)).join("");
  }

  get value(): unknown {
    return valueAt(this.manifest.file.data, this.#path);
  }

  get exists(): boolean {
    return this.value !== undefined;
  }

  get text(): string | undefined {
    return this.manifest.file.textOf(this.#path);
  }

  get children(): Place[] {
    return keysAt(this.manifest.file.data, this.#path).map((key) => this.at(key));
  }

  at(...path: Path): Place {
    return new Place(this.manifest, [...this.#path, ...path]);
  }

  error(rule: string, cause: string, fix: string): Finding {
    return { severity: "error", rule, line: this.manifest.file.lineOf(this.#path), cause, fix };
  }

  warning(rule: string, cause: string, fix: string): Finding {
    return { ...this.error(rule, cause, fix), severity: "warning" };
  }
}

export type Findings = Iterable<Finding>;

export interface Report {
  findings: Finding[];
  passed: { rule: string; detail: string }[];
  /** What could not be established. */
  skipped: { rule: string; detail: string }[];
}
