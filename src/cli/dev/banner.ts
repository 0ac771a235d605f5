import { basename } from "node:path";
import type { EmulatedAgent, Emulator } from "../../emulator/emulator.js";
import { paint, plain, print } from "../terminal.js";

/** Says where things are, and what about this set-up may surprise. */
export function printBanner({ url, agents, settings: { manifestPath } }: Emulator): void {
  const all = Object.values(agents);
  const names = all.map(({ name }) => paint("bold", name)).join(", ");
  const source = manifestPath ? `, as ${basename(manifestPath)} says` : "";
  print(`${names} ${all.length > 1 ? "are" : "is"} in a local Foundry${source}.\n`);
  printRow("Inspector", paint("cyan", url));
  for (const agent of all) {
    if (all.length > 1) print(`\n${paint("bold", agent.name)}`);
    printAgent(agent);
  }
  print("Any bearer token works, and its text is the user. The first request starts a sandbox. Ctrl-C stops.\n");
}

function printAgent({ urls, endpoint, settings }: EmulatedAgent): void {
  const { command, endpointProtocols, a2a } = settings;
  const has = (protocol: string) => endpointProtocols.includes(protocol);
  printRow("Endpoint", endpoint);
  if (has("a2a")) printRow(`A2A ${a2a}`, urls.a2a);
  if (has("a2a")) printRow("Card", urls.card);
  if (has("responses")) printRow("Responses", urls.responses);
  if (has("invocations")) printRow("Invocations", urls.invocations);
  printRow("Command", plain(command.join(" ")));
  printRow("Try", `npx --no agent-host call ${endpoint} Hello --token alice`);
  print();
  for (const warning of warnings(settings)) print(`${paint("yellow", "note")}: ${warning}`);
}

function printRow(label: string, value: string): void {
  print(`  ${paint("gray", label.padEnd(12))} ${value}`);
}

function* warnings({ a2a, endpointProtocols, identity, env, withheld }: Emulator["settings"]): Generator<string> {
  if (a2a === "bridge" && endpointProtocols.includes("a2a")) {
    yield "Foundry is reported to refuse the A2A bridge for hosted agents. --a2a refused shows how.";
  }
  if (!identity) yield "The identity headers are withheld.";
  if (withheld.length > 0) {
    yield `Not taken from .env, so that nothing goes to Azure or a telemetry service: ${plain(withheld.join(", "))}.`;
  }
  for (const [name, value] of Object.entries(env)) {
    if (value === "") {
      yield `${plain(name)} is empty: what it refers to is not set, or is withheld because it may lead to Azure. Give it a value with --env.`;
    }
    if (!value?.includes("${{")) continue;
    yield `${plain(name)} refers to a connection, which only Foundry can fill in. Give it a value in .env or with --env.`;
  }
}
