// A minimal HTTP client. `fetch` would use more processor time than the servers that it is to measure.
import { connect } from "node:net";

export const get = (path) => `GET ${path} HTTP/1.1\r\nhost: localhost\r\n\r\n`;

export function rpcBody(method, params) {
  return JSON.stringify({ jsonrpc: "2.0", id: 1, method, params });
}

export const message = (text) => ({ message: { messageId: "m", role: "ROLE_USER", parts: [{ text }] } });

export const RPC_HEADERS = { "content-type": "application/json", "a2a-version": "1.0" };

export function post(path, body, headers) {
  const all = { "content-type": "application/json", ...headers };
  const lines = Object.entries(all).map(([name, value]) => `${name}: ${value}\r\n`);
  return `POST ${path} HTTP/1.1\r\nhost: bench\r\n${lines.join("")}content-length: ${body.length}\r\n\r\n${body}`;
}

export const rpc = (method, params, headers) => post("/a2a", rpcBody(method, params), { ...RPC_HEADERS, ...headers });

/** One kept-alive connection, for replies in ASCII that have a Content-Length. */
export class Connection {
  #socket;
  #received = "";
  #waiting;

  constructor(port) {
    this.#socket = connect({ port, host: "127.0.0.1", noDelay: true }).setEncoding("latin1");
    this.#socket.on("data", (text) => this.#receive(text));
    this.#socket.on("error", (error) => this.#waiting?.reject(error));
    this.#socket.on("close", () => this.#waiting?.reject(new Error("The server closed the connection.")));
  }

  exchange(request) {
    this.#socket.write(request, "latin1");
    return new Promise((resolve, reject) => {
      this.#waiting = { resolve, reject };
    });
  }

  close() {
    this.#socket.destroy();
  }

  #receive(text) {
    this.#received += text;
    const start = this.#received.indexOf("\r\n\r\n") + 4;
    const length = Number(/content-length: (\d+)/i.exec(this.#received)?.[1]);
    if (start < 4 || !(this.#received.length >= start + length)) return;
    this.#waiting.resolve({ status: Number(this.#received.slice(9, 12)), body: this.#received.slice(start) });
    this.#received = "";
  }
}
