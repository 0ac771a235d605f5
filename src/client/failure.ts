import { jsonIn, listAt, textAt, valueAt } from "../host/fields.js";

/** Why a turn or a request failed. */
export interface Failure {
  /** The most specific name that the server gave it. */
  code: string | undefined;
  message: string;
  correlationId: string | undefined;
  /** All of it as one text: the error envelope, if there is one. */
  text: string;
}

/** Reads an agent's error envelope, an `error` object, a problem document or plain words. */
export function failureIn(text: string): Failure {
  const body = jsonIn(text);
  const message = textAt(body, "error", "message") ?? textAt(body, "detail") ?? textAt(body, "message");
  return { code: errorCodes(body)[0], message: message ?? text, correlationId: textAt(body, "correlationId"), text };
}

/** Whether a body is the error envelope of a `defineAgent` agent. */
export function isEnvelope(body: unknown): boolean {
  return textAt(body, "errorCode") !== undefined;
}

/** The names in an error's body, the most specific first. A2A 1.0 has them in a list of details, and 0.3 in an object. */
export function errorCodes(body: unknown): string[] {
  const error = valueAt(body, ["error"]);
  const details = listAt(error, "data").flatMap((info) => [
    textAt(info, "metadata", "errorCode"),
    textAt(info, "metadata", "code"),
    textAt(info, "reason"),
  ]);
  const codes = [textAt(body, "errorCode"), ...details, textAt(error, "data", "code"), textAt(error ?? body, "code")];
  return codes.filter((code) => code !== undefined);
}
