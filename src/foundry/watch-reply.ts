import { mediaType } from "../host/http/headers.js";

/**
 * Gives the same reply, and shows `see` its JSON body, or the data of each server-sent event, before its reader gets
 * that. `ended` is called when the body has ended, broken or been dropped.
 */
export async function watchReply(
  response: Response,
  see: (json: string) => void,
  ended: (error?: unknown) => void = () => {},
): Promise<Response> {
  const type = mediaType(response.headers.get("content-type") ?? "");
  if (type !== "text/event-stream" || !response.body) {
    if (type === "application/json") see(await response.clone().text());
    ended();
    return response;
  }
  const { createParser } = await import("eventsource-parser");
  const [parser, decoder] = [createParser({ onEvent: ({ data }) => see(data) }), new TextDecoder()];
  const { readable, writable } = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, controller) {
      parser.feed(decoder.decode(chunk, { stream: true }));
      controller.enqueue(chunk);
    },
  });
  response.body.pipeTo(writable).then(() => ended(), ended);
  return new Response(readable, response);
}
