import { once } from "node:events";
import { type AddressInfo, createServer } from "node:net";

// Until a program listens, the system would hand its port to the next sandbox too.
const reserved = new Set<number>();

export async function reservePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  const isTaken = reserved.has(port);
  reserved.add(port);
  await once(server.close(), "close");
  return isTaken ? reservePort() : port;
}

export function releasePort(port: number): void {
  reserved.delete(port);
}
