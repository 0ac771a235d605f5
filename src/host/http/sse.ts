import { setImmediate } from "node:timers/promises";

export const SSE_HEADERS = {
  "content-type": "text/event-stream; charset=utf-8",
  "cache-control": "no-cache",
  "x-accel-buffering": "no",
};

/** One server-sent event whose data is JSON. */
export function sseFrame(data: unknown, event?: string): string {
  return `${event ? `event: ${event}\n` : ""}data: ${JSON.stringify(data)}\n\n`;
}

const BATCH_LENGTH = 64 * 1024;

/**
 * Turns frames into a body. What is ready in one turn of the event loop goes out in one write, and the source is
 * read at most one batch ahead of the socket.
 */
export function frameStream(frames: AsyncIterable<string>): ReadableStream<Uint8Array> {
  let batch = "";
  let end: { error?: unknown } | undefined;
  // The pump and the reader never both wait, so one slot serves both.
  let wake: (() => void) | undefined;
  const otherSide = () =>
    new Promise<void>((resolve) => {
      wake = resolve;
    });

  async function pump(): Promise<void> {
    for await (const frame of frames) {
      batch += frame;
      wake?.();
      if (!end && batch.length >= BATCH_LENGTH) await otherSide();
      if (end) return;
    }
  }

  function finish(error?: unknown): void {
    end ??= { error };
    wake?.();
  }

  return new ReadableStream(
    {
      start: () => void pump().then(finish, finish),
      async pull(controller) {
        while (!batch && !end) await otherSide();
        await setImmediate();
        if (batch) controller.enqueue(Buffer.from(batch));
        else if (end?.error) controller.error(end.error);
        else controller.close();
        batch = "";
        wake?.();
      },
      cancel: () => finish(),
    },
    { highWaterMark: 0 },
  );
}
