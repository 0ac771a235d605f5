import { basename } from "node:path";
import type { Emulator } from "../../emulator/emulator.js";
import { paint, plain, print } from "../terminal.js";

/** Says where things are, and what about this set-up may surprise. */
export function printBanner({ name, url, urls, endpoint, settings }: Emulator): void {
  const { command, manifestPath, endpointProtocols, a2a } = settings;
  const row = (label: string, value: string) => print(`  ${paint("gray", label.padEnd(12))} ${value}`);
  const has = (protocol: string) => endpointProtocols.includes(protocol);

  print(`${paint("bold", name)} is in a local Foundry${manifestPath ? `, as ${basename(manifestPath)} says` : ""}.\n`);
  row("Inspector", paint("cyan", url));
  row("Endpoint", endpoint);
  if (has("a2a")) row(`A2A ${a2a}`, urls.a2a);
  if (has("a2a")) row("Card", urls.card);
  if (has("responses")) row("Responses", urls.responses);
  if (has("invocations")) row("Invocations", urls.invocations);
  row("Command", plain(command.join(" ")));
  row("Try", `npx --no agent-host call ${endpoint} Hello --token alice`);
  print();
  for (const warning of warnings(settings)) print(`${paint("yellow", "note")}: ${warning}`);
  print("Any bearer token works, and its text is the user. The first request starts a sandbox. Ctrl-C stops.\n");
}

function* warnings({ a2a, endpointProtocols, identity, env }: Emulator["settings"]): Generator<string> {
  if (a2a === "bridge" && endpointProtocols.includes("a2a")) {
    yield "Foundry is reported to refuse the A2A bridge for hosted agents. --a2a refused shows how.";
  }
  if (!identity) yield "The identity headers are withheld.";
  for (const [name, value] of Object.entries(env)) {
    if (value === "") {
      yield `${plain(name)} is empty: what it refers to is not set, or is withheld because it may lead to Azure. Give it a value with --env.`;
    }
    if (!value?.includes("${{")) continue;
    yield `${plain(name)} refers to a connection, which only Foundry can fill in. Give it a value with --env.`;
  }
}
