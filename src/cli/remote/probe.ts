import { listAt } from "../../host/fields.js";
import { RemoteError } from "./client.js";
import type { Outcome } from "./turn.js";

/** What to send an agent of which only the card is known: its first example, if it has one. */
export function sampleMessage(card: unknown): string {
  const examples = listAt(card, "skills").flatMap((skill) => listAt(skill, "examples"));
  return examples.find((example) => typeof example === "string") ?? "Hello";
}

/** An agent that refuses a test message as bad input has still answered. */
export function refusedInput({ state, code }: Outcome): boolean {
  return state === "rejected" || code === "VALIDATION_ERROR";
}

export function answered(outcome: Outcome): boolean {
  return (outcome.state !== "failed" && outcome.state !== "canceled") || refusedInput(outcome);
}

/** The same refusal, from a handler that has no envelope. */
export function isBadInput({ attempt }: RemoteError): boolean {
  return [400, 415, 422].includes(attempt.status ?? 0);
}

/** Makes a request's failure a value. Any other exception is a fault of this program, and goes on. */
export function caught<T>(request: Promise<T>): Promise<T | RemoteError> {
  return request.catch((error) => (error instanceof RemoteError ? error : Promise.reject(error)));
}
