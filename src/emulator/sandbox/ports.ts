import { randomInt } from "node:crypto";
import { createSocket, type Socket } from "node:dgram";
import { once } from "node:events";
import { createServer } from "node:net";

// A program listens some time after its port was chosen. Meanwhile the system could hand one of its own ports, which
// start at 32768 or later, to another server or to a connection.
const FIRST_PORT = 20_000;
const SYSTEM_PORTS = 32_768;
/** The same number in UDP stands for the reservation, so that emulators in other processes see it too. */
const reserved = new Map<number, Socket>();

/** A free port that no other sandbox gets until it is released. */
export async function reservePort(): Promise<number> {
  const port = randomInt(FIRST_PORT, SYSTEM_PORTS);
  const claim = createSocket("udp4").unref();
  try {
    await once(claim.bind(port, "127.0.0.1"), "listening");
    const server = createServer().listen(port, "127.0.0.1");
    await once(server, "listening");
    await once(server.close(), "close");
  } catch (error) {
    claim.close();
    const { code } = error as NodeJS.ErrnoException;
    // Windows sets whole ranges aside. Elsewhere a refusal holds for every port.
    if (code === "EADDRINUSE" || (code === "EACCES" && process.platform === "win32")) return reservePort();
    throw error;
  }
  reserved.set(port, claim);
  return port;
}

export function releasePort(port: number): void {
  reserved.get(port)?.close();
  reserved.delete(port);
}
