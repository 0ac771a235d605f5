import type { Delivery } from "./delivery.js";

const KEEP_ALIVE = ": keep-alive\n\n";
const EVENT_END = /(\n\r?\n|\r\r)$/;

/**
 * Passes a response body on. It is read in the request's scope, the delivery closes when it ends, and an idle event
 * stream gets a comment every `keepAliveSeconds` (0 for none).
 */
export function relay(body: ReadableStream, delivery: Delivery, keepAliveSeconds: number): ReadableStream<Uint8Array> {
  const reader = body.getReader();
  let tail = "\n\n";
  let keepAlive: NodeJS.Timeout | undefined;

  return new ReadableStream(
    {
      start(controller) {
        delivery.cut = (reason) => controller.error(reason);
        delivery.stalledSince = performance.now();
        if (keepAliveSeconds > 0) {
          keepAlive = setInterval(() => {
            // A comment ends with a blank line, which would cut an unfinished event short.
            const isWanted = delivery.stalledSince === undefined && controller.desiredSize === 0;
            if (isWanted && EVENT_END.test(tail)) controller.enqueue(Buffer.from(KEEP_ALIVE));
          }, keepAliveSeconds * 1000).unref();
        }
        delivery.onClose(() => {
          clearInterval(keepAlive);
          delivery.scope.run(() => reader.cancel().catch(() => {}));
        });
      },
      async pull(controller) {
        delivery.resume();
        try {
          const { done, value } = await delivery.scope.run(() => reader.read());
          if (delivery.closed) return;
          if (done) {
            delivery.complete();
            if (delivery.hold) await delivery.hold;
            return controller.close();
          }
          const chunk: Uint8Array = typeof value === "string" ? Buffer.from(value) : value;
          tail = (tail + String.fromCharCode(...chunk.subarray(-3))).slice(-3);
          keepAlive?.refresh();
          delivery.stalledSince = performance.now();
          controller.enqueue(chunk);
        } catch (error) {
          delivery.fail(error);
        }
      },
      cancel: () => delivery.callerLeft(),
    },
    { highWaterMark: 0 },
  );
}
