import type { CallView, LogView, SandboxView } from "../../inspector/view.js";

/** Something that happened in the emulator. */
export type EmulatorEvent =
  /** A request has ended. */
  | { type: "request"; request: CallView }
  /** A sandbox's status has changed. `output` has its latest lines. */
  | { type: "sandbox"; sandbox: SandboxView; output: readonly string[] }
  /** A program has written a line. */
  | { type: "output"; sandbox: SandboxView; line: string; log: LogView }
  | { type: "notice"; message: string };
