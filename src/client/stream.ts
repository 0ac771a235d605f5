import { parseSseStream } from "@a2a-js/sdk";
import { jsonIn } from "../host/fields.js";

const EVENT_BYTES = 64 * 1024 * 1024;

/** A body or an event. Only `text` is exact: parsing rounds a long number. */
export interface Content {
  text: string;
  /** The JSON value that the text spells, else the text. */
  body: unknown;
}

export interface ServerEvent extends Content {
  type: string;
}

export function contentOf(text: string): Content {
  return { text, body: jsonIn(text) ?? text };
}

export function isStream({ ok, body, headers }: Response): boolean {
  return ok && body !== null && /^text\/event-stream\b/i.test(headers.get("content-type") ?? "");
}

/** Each server-sent event as it arrives. */
export async function* eventsOf(response: Response, parse = contentOf): AsyncGenerator<ServerEvent> {
  for await (const { type, data } of parseSseStream(response, EVENT_BYTES)) yield { type, ...parse(data) };
}
