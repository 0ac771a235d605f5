import { keysAt, type Path, valueAt } from "../../host/fields.js";
import type { Manifest, ManifestError } from "../../manifest/index.js";
import type { Source } from "../../manifest/project-yaml.js";

export interface Finding {
  severity: "error" | "warning";
  /** A stable name, for scripts and searches. */
  rule: string;
  /** The manifest, or a file that it includes. */
  file: string;
  line: number;
  cause: string;
  fix: string;
  /** The end of what the agent printed, where that explains the finding. */
  output?: string;
}

export function findingOf({ file, line, problem, fix }: ManifestError, rule: string): Finding {
  return { severity: "error", rule, file, line, cause: problem, fix };
}

/** A place in the manifest, which need not exist: its value, and findings that point at its line. */
export class Place {
  readonly manifest: Manifest;
  readonly path: Path;

  constructor(manifest: Manifest, path: Path = ["services", manifest.service]) {
    this.manifest = manifest;
    this.path = path;
  }

  get root(): Place {
    return new Place(this.manifest, []);
  }

  get parent(): Place {
    return new Place(this.manifest, this.path.slice(0, -1));
  }

  get source(): Source {
    return this.manifest.file.sourceOf(this.path);
  }

  /** Whether this is a `$ref` that could not be followed, so that nothing is known of its keys. */
  get isBrokenInclude(): boolean {
    return this.at("$ref").exists;
  }

  get key(): string {
    return String(this.path.at(-1));
  }

  /** Such as `agentCard.skills[0].id`. */
  get label(): string {
    const steps = this.path.slice(this.path[1] === this.manifest.service ? 2 : 0);
    return steps.map((step, index) => (typeof step === "number" ? `[${step}]` : index ? `.${step}` : step)).join("");
  }

  get value(): unknown {
    return valueAt(this.manifest.file.data, this.path);
  }

  get exists(): boolean {
    return this.value !== undefined;
  }

  get text(): string | undefined {
    return this.manifest.file.textOf(this.path);
  }

  get children(): Place[] {
    return keysAt(this.manifest.file.data, this.path).map((key) => this.at(key));
  }

  /** The scalars at or under this place. */
  get leaves(): Place[] {
    return typeof this.value === "object" ? this.children.flatMap(({ leaves }) => leaves) : this.exists ? [this] : [];
  }

  at(...path: Path): Place {
    return new Place(this.manifest, [...this.path, ...path]);
  }

  error(rule: string, cause: string, fix: string): Finding {
    const { file, path } = this.source;
    return { severity: "error", rule, file: file.path, line: file.lineOf(path), cause, fix };
  }

  warning(rule: string, cause: string, fix: string): Finding {
    return { ...this.error(rule, cause, fix), severity: "warning" };
  }
}

export type Findings = Iterable<Finding>;

export interface Note {
  /** Given when several agents are checked. */
  service?: string;
  rule: string;
  detail: string;
}

export interface Report {
  findings: Finding[];
  passed: Note[];
  /** What could not be established. */
  skipped: Note[];
}
