import { invalidInput } from "./errors.js";

/** A tool call that needs the caller's yes. */
export interface Approval {
  name: string;
  /** A JSON value. */
  input: unknown;
}

/** The JSON-RPC error code with which a toolbox asks for consent. */
export const CONSENT_REQUIRED = -32006;

/** A link at which the user lets the agent use one of their connections. */
export interface Consent {
  link: string;
  serverLabel: string;
}

/** A question as a run's log holds it. */
export interface StoredQuestion {
  /** `returned` is `needsInput()`, whose answer the code gets as `resumed`. */
  kind: "returned" | "ask" | "approve" | "consent";
  text: string;
  /** The JSON Schema of the answer. */
  schema?: Record<string, unknown> | undefined;
  approval?: Approval;
  consent?: Consent[];
  /** The id of the step that it cut off. */
  step?: string | undefined;
  /** Why the last answer was not taken. */
  cause?: string;
}

const COPY =
  'This message is the same as the one before the question, so it was not taken as the answer. To give it as the answer, put "again:" in front of it.';

/** The question as its caller reads it. */
export function questionText({ text, cause }: StoredQuestion, isCopy = false): string {
  return [text, cause, isCopy && COPY].filter(Boolean).join("\n\n");
}

export function approvalQuestion(approval: Approval): StoredQuestion {
  const text = `May the agent call ${approval.name} with ${JSON.stringify(approval.input)}? Answer yes or no.`;
  return { kind: "approve", text, approval };
}

export function consentQuestion(consent: Consent[]): StoredQuestion {
  const links = consent.map(({ link, serverLabel }) => `${serverLabel}: ${link}`).join("\n");
  return {
    kind: "consent",
    text: `The agent needs your consent. Give it here, and then send any message.\n${links}`,
    consent,
  };
}

// Case, quotes, emphasis and a closing full stop change nothing. A question mark or another word does.
const YES_OR_NO = /^[\s"'“”‘’*_`]*(?:(yes|y|approve)|no|n|deny)[\s"'“”‘’*_`.!。]*$/;

export function readApproval(answer: string): boolean {
  const match = YES_OR_NO.exec(answer.normalize("NFKC").toLowerCase());
  if (match) return match[1] !== undefined;
  throw invalidInput("The answer must be yes or no.");
}
