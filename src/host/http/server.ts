import { executionAsyncResource } from "node:async_hooks";
import { createServer, type RequestListener, type Server } from "node:http";
import { type AddressInfo, Socket } from "node:net";
import { setImmediate } from "node:timers/promises";
import { getRequestListener, type HttpBindings } from "@hono/node-server";
import { ConfigError } from "../errors.js";
import { finishesWithin, turnEnded } from "../time.js";

/** Where a host listens. */
export interface Address {
  hostname: string;
  port: number;
  /** An origin at which this machine reaches the host. */
  url: string;
}

export interface OpenServer {
  address: Address;
  server: Server;
  /** Closes each connection once what was written to it has left, or when the time is up. */
  hangUp(milliseconds: number): Promise<void>;
}

// An idle connection is its client's to close, so the gateway never reuses one that we are closing, and no call pays for
// a timer. TCP's own probes find a client that has vanished.
const CONNECTIONS = { keepAliveTimeout: 0, keepAlive: true, keepAliveInitialDelay: 10 * 60_000 };

/**
 * A full collection that finds none of Node's tick objects alive makes V8 forget their shape. `process.nextTick` is then
 * five times slower for good, which costs a quick call a tenth of its time. So one is kept.
 */
const keptTicks: object[] = [];

export async function openServer(
  receive: (request: Request, node: HttpBindings) => Promise<Response>,
  hostname: string,
  port: number,
): Promise<OpenServer> {
  if (keptTicks.length === 0) process.nextTick(() => keptTicks.push(executionAsyncResource()));
  const listener = getRequestListener((request, node) => receive(request, node as HttpBindings));
  const server = createServer(CONNECTIONS, inBatches(listener));
  const sockets = new Set<Socket>();
  server.on("connection", (socket) => {
    sockets.add(socket);
    socket._writev = writeReply;
    socket.once("close", () => sockets.delete(socket));
  });
  const closed = new Promise((resolve) => server.once("close", resolve));
  await new Promise<void>((resolve, reject) => {
    server.once("error", (error: NodeJS.ErrnoException) => {
      const advice =
        error.code === "EADDRINUSE" || error.code === "EACCES"
          ? "Stop what uses the port, or set PORT to another."
          : "Check AGENTSERVER_HOST and the hostname option.";
      reject(new ConfigError(`Cannot listen on ${hostname}:${port} (${error.code}). ${advice}`));
    });
    server.listen({ port, host: hostname, backlog: 4096 }, resolve);
  });
  const bound = server.address() as AddressInfo;
  const url = `http://${reachableHost(bound.address)}:${bound.port}`;
  return {
    address: { hostname: bound.address, port: bound.port, url },
    server,
    async hangUp(milliseconds) {
      // A response is written just after its delivery has closed.
      await setImmediate();
      for (const socket of sockets) socket.destroySoon();
      await finishesWithin(closed, milliseconds);
      for (const socket of sockets) socket.destroy();
    },
  };
}

/** Requests that arrive together take each step together, which saves a busy host a fifth of its time. */
function inBatches(listener: RequestListener): RequestListener {
  return (incoming, outgoing) => {
    const { socket } = incoming;
    // A connection's first does not wait: its client may have closed its side, which Node would notice meanwhile.
    if (!socket.bytesWritten) listener(incoming, outgoing);
    else void turnEnded().then(() => socket.destroyed || listener(incoming, outgoing));
  };
}

/** Node ends each reply with an empty chunk. Without that, a short one is a single write, which needs no buffer. */
const writeReply: Socket["_writev"] = function (this: Socket, chunks, done) {
  const [first, second] = chunks;
  if (first && chunks.length === 2 && second?.chunk === "") this._write(first.chunk, first.encoding, done);
  else Socket.prototype._writev?.call(this, chunks, done);
};

/** Node 20 never closes a response that waits behind another when their connection ends. */
export function whenClosed({ incoming: { socket }, outgoing }: HttpBindings, listener: () => void): void {
  if (outgoing.socket) return void outgoing.on("close", listener);
  let isClosed = false;
  function closed(): void {
    if (isClosed) return;
    isClosed = true;
    socket.off("close", closed);
    listener();
  }
  socket.setMaxListeners(0).on("close", closed);
  outgoing.on("close", closed);
}

/**
 * Node closes at once if the caller has asked for that. With a body still on its way that resets the connection, and the
 * caller loses its refusal. So only our side is closed, and Hono's server drains the rest for a moment.
 */
export function closeGently({ incoming, outgoing }: HttpBindings): void {
  if (incoming.complete || outgoing.shouldKeepAlive) return;
  outgoing.shouldKeepAlive = true;
  outgoing.once("finish", () => incoming.socket.end());
}

/** An address as it goes in a URL. "Every interface" is not a place that one can connect to. */
export function reachableHost(address: string): string {
  if (address === "0.0.0.0" || address === "::" || address === "[::]") return "127.0.0.1";
  return address.includes(":") && !address.startsWith("[") ? `[${address}]` : address;
}
