import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

// A program listens some time after its port was chosen. Meanwhile the system could hand one of its own ports, which
// start at 32768 or later, to another server or to a connection.
const FIRST_PORT = 20_000;
const SYSTEM_PORTS = 32_768;
const reserved = new Set<number>();

/** A free port that no other sandbox of this process gets until it is released. */
export async function reservePort(): Promise<number> {
  const port = randomInt(FIRST_PORT, SYSTEM_PORTS);
  if (reserved.has(port)) return reservePort();
  reserved.add(port);
  const server = createServer().listen(port, "127.0.0.1");
  try {
    await once(server, "listening");
  } catch (error) {
    releasePort(port);
    const { code } = error as NodeJS.ErrnoException;
    // Windows sets whole ranges aside. Elsewhere a refusal holds for every port.
    if (code === "EADDRINUSE" || (code === "EACCES" && process.platform === "win32")) return reservePort();
    throw error;
  }
  await once(server.close(), "close");
  return port;
}

export function releasePort(port: number): void {
  reserved.delete(port);
}
