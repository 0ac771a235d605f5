/** A request to another service. */
export interface OutboundRequest {
  method?: string;
  headers: Record<string, string>;
  body?: string | undefined;
  /** Ends the call at any point up to the last byte of the reply. */
  signal: AbortSignal;
}

/** A whole reply, whatever its status. */
export interface JsonReply {
  status: number;
  headers: Pick<Headers, "get">;
  /** `undefined` unless the reply is JSON. */
  body: unknown;
}

const decoder = new TextDecoder();

/**
 * Calls a JSON service through Node's global agent, and follows no redirect. `fetch` would compile its HTTP parser
 * before a sandbox's first answer, and takes several times the CPU for each call.
 */
export function requestJson(url: URL, { method, headers, body, signal }: OutboundRequest): Promise<JsonReply> {
  // Not imported, so that TLS is loaded only where it is used.
  const { request } = process.getBuiltinModule(url.protocol === "https:" ? "node:https" : "node:http");
  return new Promise((resolve, reject) => {
    const length = body !== undefined && { "content-length": Buffer.byteLength(body) };
    const outgoing = request(url, { method, headers: { ...headers, ...length }, signal }, (incoming) => {
      const chunks: Buffer[] = [];
      incoming.on("error", reject);
      incoming.on("data", (chunk) => chunks.push(chunk));
      incoming.on("end", () =>
        resolve({
          status: incoming.statusCode as number,
          headers: { get: (name) => incoming.headers[name.toLowerCase()]?.toString() ?? null },
          body: parseReply(chunks),
        }),
      );
    });
    outgoing.on("error", reject).end(body);
  });
}

/** A proxy's error page is not JSON. */
function parseReply(chunks: Buffer[]): unknown {
  try {
    return JSON.parse(decoder.decode(Buffer.concat(chunks)));
  } catch {
    return undefined;
  }
}
