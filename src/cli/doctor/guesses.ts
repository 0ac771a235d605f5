// The guesses about Foundry that a caller can test, and what one run of `doctor` saw of each.
// A report is made to be shared, so a value here is a number, a boolean or a name from a fixed list, and never text
// that the caller or the agent chose.
import { TRIAL_SESSION_PREFIX } from "../../foundry/task-service.js";
import { keysAt, valueAt } from "../../host/fields.js";
import { CORRELATION_ID_HEADER, mediaType, SESSION_ID_HEADER } from "../../host/http/headers.js";
import { type Attempt, RemoteError } from "../remote/client.js";
import type { RouteName } from "./a2a.js";
import type { Visit } from "./visit.js";

export interface Observation {
  id: string;
  guess: string;
  /** `unseen` when this run gave no evidence either way. */
  verdict: "held" | "contradicted" | "unseen";
  saw?: object;
}

/** Whether a guess held, and the evidence. */
type Evidence = { held: boolean; saw?: object } | undefined;
type Guess = [id: string, guess: string, test: (visit: Visit, route: RouteName | undefined) => Evidence];

const KEPT_CARD_FIELDS = ["name", "description", "version", "defaultInputModes", "defaultOutputModes", "skills"];
const OTHER_CARD_FIELDS = ["capabilities", "provider", "securitySchemes", "securityRequirements", "signatures"];

const GUESSES: Guess[] = [
  [
    "native-a2a",
    "A version that declares a2a has its calls passed to the container.",
    (visit, route) => {
      const code = resultOf(visit, "a2a")?.code;
      if (route === "native") return { held: true };
      return code === "a2a-refused" && visit.seen.served?.includes("a2a") ? { held: false, saw: { code } } : undefined;
    },
  ],
  [
    "bridge-refused",
    "The bridge from A2A to Responses refuses a hosted agent.",
    (visit, route) => {
      if (route === "bridge") return { held: false };
      const isRefused = resultOf(visit, "a2a")?.code === "a2a-refused";
      return isRefused && visit.seen.served?.includes("a2a") === false ? { held: true } : undefined;
    },
  ],
  [
    "a2a-identity",
    "The gateway sends both identity headers on native A2A. Only a host that requires them can show this.",
    (visit, route) => (route === "bridge" ? undefined : stepHeld(visit, "a2a", "identity-missing")),
  ],
  [
    "a2a-streams",
    "Native A2A relays a stream.",
    ({ seen }, route) => {
      if (route !== "native") return undefined;
      const saw = { cardOffers: valueAt(seen.card, ["capabilities", "streaming"]) === true, ...outcomeOf(seen.stream) };
      const type = mediaType(seen.stream?.attempt.headers?.get("content-type"));
      return { held: type === "text/event-stream" && !(seen.stream instanceof RemoteError), saw };
    },
  ],
  [
    "a2a-client-headers",
    "Native A2A drops x-client-* headers.",
    (visit, route) => {
      const sent = route === "native" ? answeredPost(visit, "a2a") : undefined;
      return sent && { held: sent.headers?.get(CORRELATION_ID_HEADER) !== visit.correlationId };
    },
  ],
  [
    "get-task-sandbox",
    "GetTask names no context, so it reaches another sandbox than the message did.",
    (visit, route) => {
      const posts = route === "native" && resultOf(visit, "GetTask") ? postsTo(visit, "a2a") : [];
      const unnamed = posts.find(({ url }) => !new URL(url).searchParams.has("agent_session_id"));
      const [first, second] = [posts[0], unnamed].map((attempt) => attempt?.headers?.get(SESSION_ID_HEADER));
      return first && second && unnamed !== posts[0] ? { held: first !== second } : undefined;
    },
  ],
  [
    "task-storage",
    "A task can be read back without naming its session.",
    (visit) => stepHeld(visit, "GetTask", "task-lost"),
  ],
  [
    "response-storage",
    "A response is stored and can be read back, also in a project with network isolation.",
    ({ seen }) => seen.response && { held: !(seen.response instanceof RemoteError), saw: outcomeOf(seen.response) },
  ],
  [
    "card-token",
    "The card is refused without a token.",
    ({ attempts }) => {
      const { status } = attempts.find(({ url, hadToken }) => !hadToken && url.includes("/agentCard/")) ?? {};
      return status === undefined || status === 404 ? undefined : { held: status === 401, saw: { status } };
    },
  ],
  [
    "card-fields",
    "The native card keeps the container's name, description, version, modes and skills.",
    ({ seen }, route) => {
      const fields = [...KEPT_CARD_FIELDS, ...OTHER_CARD_FIELDS].filter((key) => keysAt(seen.card, []).includes(key));
      return route === "native"
        ? { held: KEPT_CARD_FIELDS.every((key) => fields.includes(key)), saw: { fields } }
        : undefined;
    },
  ],
  [
    "record-protocols",
    "The agent's record lists the endpoint's protocols, in one of two known shapes.",
    ({ seen }) => {
      const shapes = ["protocol_configuration", "protocols"].filter((key) =>
        valueAt(seen.record, ["agent_endpoint", key]),
      );
      return seen.record ? { held: shapes.length > 0, saw: { shapes } } : undefined;
    },
  ],
  [
    "session-named",
    "A request that names a session is served by it, on every protocol.",
    (visit) => {
      const { sessionId } = visit.seen;
      const saw = eachProtocol(
        visit,
        ["responses", "invocations", "a2a"],
        ({ headers }) => headers?.get(SESSION_ID_HEADER) === sessionId,
      );
      return sessionId ? saw : undefined;
    },
  ],
  [
    "session-chosen",
    "A caller can choose the id of a new session.",
    ({ seen: { sessionId } }) => (sessionId ? { held: sessionId.startsWith(TRIAL_SESSION_PREFIX) } : undefined),
  ],
  [
    "task-service",
    "The task service accepts this host's record, and a developer's token can list it.",
    (visit) => {
      const result = resultOf(visit, "task service");
      return result && { held: result.status === "pass", ...(result.code && { saw: { code: result.code } }) };
    },
  ],
  [
    "client-headers",
    "An x-client-* header reaches the container, and its echo the caller. Only a host that echoes can show this.",
    (visit) =>
      eachProtocol(
        visit,
        ["responses", "invocations"],
        ({ headers }) => headers?.get(CORRELATION_ID_HEADER) === visit.correlationId,
      ),
  ],
  [
    "platform-headers",
    "The container's x-platform-server header reaches the caller.",
    (visit) =>
      eachProtocol(visit, ["responses", "invocations"], ({ headers }) => headers?.has("x-platform-server") === true),
  ],
];

export function observations(visit: Visit, route: RouteName | undefined): Observation[] {
  return GUESSES.map(([id, guess, test]) => {
    const evidence = test(visit, route);
    if (!evidence) return { id, guess, verdict: "unseen" };
    return { id, guess, verdict: evidence.held ? "held" : "contradicted", ...(evidence.saw && { saw: evidence.saw }) };
  });
}

function resultOf({ results }: Visit, step: string) {
  return results.find((result) => result.step === step && result.status !== "skipped");
}

/** A step that passed upholds a guess, and one that failed with this code contradicts it. */
function stepHeld(visit: Visit, step: string, code: string): Evidence {
  const result = resultOf(visit, step);
  return result?.status === "pass" || result?.code === code ? { held: result.status === "pass" } : undefined;
}

function postsTo({ attempts }: Visit, protocol: string): Attempt[] {
  return attempts.filter(({ method, url }) => method === "POST" && new URL(url).pathname.endsWith(`/${protocol}`));
}

/** A protocol's first request, if it was answered without an HTTP error. */
function answeredPost(visit: Visit, protocol: string): Attempt | undefined {
  const [first] = postsTo(visit, protocol);
  return first?.status === 200 && resultOf(visit, protocol)?.status === "pass" ? first : undefined;
}

function eachProtocol(visit: Visit, protocols: string[], holds: (attempt: Attempt) => boolean): Evidence {
  const entries = protocols.flatMap((protocol) => {
    const attempt = answeredPost(visit, protocol);
    return attempt ? [[protocol, holds(attempt)] as const] : [];
  });
  return entries.length > 0 ? { held: entries.every(([, held]) => held), saw: Object.fromEntries(entries) } : undefined;
}

function outcomeOf(reply: { attempt: Attempt } | undefined): object {
  const code = reply instanceof RemoteError ? reply.code : undefined;
  return { status: reply?.attempt.status, ...(typeof code === "number" && { rpcCode: code }) };
}
