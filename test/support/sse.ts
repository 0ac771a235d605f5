/** Yields each server-sent event of a response as `{ event, data }`, with JSON data parsed. Comments are skipped. */
export async function* sseEvents(response) {
  let rest = "";
  for await (const text of response.body.pipeThrough(new TextDecoderStream())) {
    const frames = (rest + text).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const data = /^data: (.*)$/m.exec(frame)?.[1];
      if (data !== undefined) yield { event: /^event: (.*)$/m.exec(frame)?.[1], data: JSON.parse(data) };
    }
  }
}

export async function collect(iterable) {
  const items = [];
  for await (const item of iterable) items.push(item);
  return items;
}
