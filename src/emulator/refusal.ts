import { GUESSED_REFUSALS } from "./guesses.js";

const CATALOGUE = {
  bad_request: { status: 400 },
  invalid_session_id: { status: 400 },
  "version-ambiguous": { status: 400 },
  model_not_emulated: { status: 400 },
  unauthorized: { status: 401 },
  forbidden: { status: 403 },
  session_not_accessible: { status: 403 },
  not_found: { status: 404 },
  agent_not_found: { status: 404 },
  conflict: { status: 409 },
  session_not_ready: { status: 424 },
  session_quota_exceeded: { status: 429, details: "QuotaExceeded" },
  emulator_error: { status: 500 },
  ...GUESSED_REFUSALS,
} as const;

/** An answer that the platform gives in the agent's place. */
export class Refusal extends Error {
  override name = "Refusal";
  readonly code: keyof typeof CATALOGUE;
  readonly status: number;
  /** The value of `x-adc-response-details`. */
  readonly details: string | undefined;

  constructor(code: Refusal["code"], message: string) {
    super(message);
    const entry: { status: number; details?: string } = CATALOGUE[code];
    this.code = code;
    this.status = entry.status;
    this.details = entry.details;
  }
}
