// Each of these reaches only the agent's own port, on a loopback address.
import { once } from "node:events";
import { connect, createServer, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";

const CONNECT_MILLISECONDS = 2000;
const SECOND_LOOPBACK = "127.0.0.2";

/** `undefined` when neither a connection nor a refusal came. */
async function reaches(socket: Socket, event: string): Promise<boolean | undefined> {
  try {
    await once(socket, event, { signal: AbortSignal.timeout(CONNECT_MILLISECONDS) });
    return true;
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "ECONNREFUSED" ? false : undefined;
  } finally {
    socket.on("error", () => {}).destroy();
  }
}

export function accepts(
  host: "127.0.0.1" | "::1" | typeof SECOND_LOOPBACK,
  port: number,
): Promise<boolean | undefined> {
  return reaches(connect(port, host), "connect");
}

/** Nothing is sent after the handshake, so the certificate does not matter. */
export function speaksTls(port: number): Promise<boolean | undefined> {
  return reaches(connectTls({ host: "127.0.0.1", port, rejectUnauthorized: false }), "secureConnect");
}

/**
 * Whether a port that is open on 127.0.0.1 is bound to every address, as only then does a second loopback address
 * reach it. macOS has no such address unless one is added, and would route the attempt outwards. So that is found out
 * first, by listening on it, and without it the answer is `undefined`.
 */
export async function isBoundToAll(port: number): Promise<boolean | undefined> {
  const control = createServer().listen(0, SECOND_LOOPBACK);
  try {
    await once(control, "listening");
  } catch {
    return undefined;
  }
  control.close();
  return accepts(SECOND_LOOPBACK, port);
}
