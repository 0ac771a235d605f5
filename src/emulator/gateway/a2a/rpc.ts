import { textAt } from "../../../host/fields.js";
import { shorten } from "../../recent.js";
import { Refusal } from "../../refusal.js";
import { newSessionId, sessionIdFor } from "../../sessions/sessions.js";
import type { Call } from "../call.js";
import { forward } from "../forward.js";
import { jsonReply, type Reply } from "../reply.js";
import { namedSession } from "../session-id.js";
import type { Bridge } from "./bridge.js";
import { errorReply, type RpcError, type RpcRequest, readRequest } from "./json-rpc.js";

const TURN_METHOD = /^(Send(Streaming)?Message|message\/(send|stream))$/;

/** `POST protocols/a2a`, in whichever mode the platform is. */
export async function serveRpc(call: Call, bridge: Bridge): Promise<Reply> {
  const bytes = await call.body();
  const request = readRequest(await call.text().catch(() => undefined));
  if (!("method" in request)) return jsonReply(request);
  call.record.label = shorten(request.method, 100);
  const taskId = textAt(request.params, "message", "taskId") ?? textAt(request.params, "id");
  call.record.turnId = taskId && shorten(taskId, 256);
  if (TURN_METHOD.test(request.method)) call.beginTurn();
  return answer(call, request, bytes, bridge);
}

async function answer(call: Call, request: RpcRequest, bytes: Buffer, bridge: Bridge): Promise<Reply> {
  const mode = call.platform.settings.a2a;
  const version = selectVersion(call);
  const refuse = (error: RpcError) => jsonReply(errorReply(request.id, error));
  if (version !== "1.0" && version !== "0.3") {
    return refuse({ code: -32009, message: "The A2A version is not supported. Use 1.0 or 0.3." });
  }
  if (mode === "bridge") return jsonReply(await bridge.answer(call, request, version));
  if (mode === "native" && version === "1.0") return passThrough(call, request, bytes);
  if (mode === "native") call.record.notes.push("Native A2A needs A2A-Version: 1.0. A call without it is 0.3.");
  return refuse(notSupported(version));
}

function selectVersion({ headers, url }: Call): string {
  const inQuery = [...url.searchParams].filter(([name]) => name.toLowerCase() === "a2a-version");
  const values = [...(headers["a2a-version"]?.split(",") ?? []), ...inQuery.map(([, value]) => value)];
  const [version = "0.3", another] = new Set(values.map((value) => value.trim()).filter(Boolean));
  if (another) throw new Refusal("version-ambiguous", "The header and the query name different A2A versions.");
  return version.replace(/^(\d+\.\d+)\.\d+$/, "$1");
}

/** The caller and the message's context select the session. Get and Cancel name no context, so they get a new one. */
function passThrough(call: Call, { method, params }: RpcRequest, body: Buffer): Promise<Reply> {
  const contextId = textAt(params, "message", "contextId");
  const named = namedSession(call.url.searchParams.get("agent_session_id"));
  const session = {
    id: named || (contextId ? sessionIdFor(call.user, `context ${contextId}`) : newSessionId()),
    user: call.user,
    purpose: contextId ? "A2A context" : `A2A ${call.record.label}`,
    disposable: !named && !TURN_METHOD.test(method),
  };
  return forward(call, session, { protocol: "a2a", path: "/a2a", body, headers: { "a2a-version": "1.0" } });
}

function notSupported(version: string): RpcError {
  const detail = "A2A is not supported for hosted agents in this project.";
  const data =
    version === "1.0"
      ? [{ reason: "HOSTED_AGENT_NOT_SUPPORTED", detail }]
      : { code: "HostedAgentNotSupported", detail };
  return { code: -32099, message: detail, data };
}
