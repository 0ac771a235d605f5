import { CommandError, EXIT } from "../exit.js";
import { Client } from "../remote/client.js";
import { sampleMessage } from "../remote/probe.js";
import { parseTarget } from "../remote/target.js";
import { findToken, GET_A_TOKEN } from "../remote/token.js";
import { print, printJson } from "../terminal.js";
import { tally, verdictLines } from "../verdicts.js";
import { ROUTE_NAMES, type RouteName } from "./a2a.js";
import { readCard } from "./card.js";
import { readRecords } from "./records.js";
import { reserveReport, writeReport } from "./report.js";
import { sendRequests } from "./requests.js";
import { type Result, Visit } from "./visit.js";

interface DoctorOptions {
  message?: string;
  token?: string;
  timeout: number;
  report?: string;
  json?: boolean;
}

export async function doctor(endpoint: string, options: DoctorOptions): Promise<void> {
  const { foundry } = parseTarget(endpoint);
  if (!foundry) {
    const shape = "https://ACCOUNT.services.ai.azure.com/api/projects/PROJECT/agents/NAME";
    throw new CommandError(
      `An agent's endpoint looks like ${shape}. For a local agent, use agent-host check.`,
      EXIT.usage,
    );
  }
  if (options.report !== undefined) reserveReport(options.report);
  // A pasted URL's query can name a session of the user's, which the clean-up would delete.
  const target = parseTarget(foundry.endpoint);
  const token = await findToken(target.url, options.token).catch((error: CommandError) =>
    error.exitCode === EXIT.denied ? error : Promise.reject(error),
  );
  const client = new Client({ origin: target.url.origin, token: token instanceof Error ? undefined : token });
  const visit = new Visit({ ...target, foundry }, client, options.timeout, options.json ? () => {} : show);
  visit.isReporting = options.report !== undefined;
  if (token instanceof Error) {
    visit.report({ step: "token", status: "error", code: "unauthenticated", detail: token.message, next: GET_A_TOKEN });
  }
  const route = token instanceof Error ? undefined : await examine(visit, options.message);
  if (options.report !== undefined) writeReport(options.report, visit, route);

  const statuses = visit.results.map(({ status }) => status);
  const ok = !statuses.includes("error");
  process.exitCode = ok ? EXIT.ok : EXIT.failed;
  if (options.json) return printJson({ ok, a2aRoute: route ?? null, results: visit.results });
  print(`\n${route ? `A2A works ${ROUTE_NAMES[route]}.` : "No A2A route was seen to work."}\n${tally(statuses)}`);
}

async function examine(visit: Visit, message: string | undefined): Promise<RouteName | undefined> {
  const records = await readRecords(visit);
  if (!records) return undefined;
  const card = await readCard(visit, records);
  // Every further request would wait as long, for the same answer.
  if (visit.results.some(({ code }) => code === "not-ready")) return undefined;
  return sendRequests(visit, records, card, message ?? sampleMessage(card?.card ?? records.card));
}

function show({ step, status, detail, next }: Result): void {
  print(verdictLines(status, `${step}: ${detail}`, ...(next ? [`Next: ${next}`] : [])));
}
