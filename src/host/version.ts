/** The version of this package. It is a literal so that bundlers can carry it; a test keeps it true. */
export const VERSION = "0.1.0";

/** The value of `x-platform-server`: one segment for the host and one for each protocol. */
export function serverIdentity(protocolNames: string[]): string {
  const runtime = `node/${process.versions.node.split(".", 2).join(".")}`;
  const names = new Set(["foundry-agent-host", ...protocolNames.map((name) => `foundry-agent-host-${name}`)]);
  return [...names].map((name) => `${name}/${VERSION} (${runtime})`).join(" ");
}
