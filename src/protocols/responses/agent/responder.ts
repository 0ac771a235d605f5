// An agent's runs on Responses. A response is a turn, and an answer names its question by the response that asked.
import { AgentRuns, isRefusal, leaseSecondsOf, NO_MESSAGE } from "../../../agent/agent-runs.js";
import type { Agent } from "../../../agent/define.js";
import { invalidInput } from "../../../agent/errors.js";
import { checkFiles } from "../../../agent/input/files.js";
import { storedMessage } from "../../../agent/message.js";
import type { AgentOptions } from "../../../agent/options.js";
import type { Past } from "../../../agent/turn-context.js";
import { currentScope } from "../../../host/context.js";
import type { HostServices } from "../../../host/protocol.js";
import { canStore } from "../../../runs/conversations.js";
import { RunError } from "../../../runs/errors.js";
import type { PageStore } from "../../../runs/log.js";
import type { Run, Turn } from "../../../runs/run.js";
import type { Submission, Submitted } from "../../../runs/runs.js";
import type { Prepared, Responder } from "../responder.js";
import { type Found, StoredResponses } from "../stored-responses.js";
import { splitHostFields } from "../stores/host-fields.js";
import type { ResponseStorage, Thread } from "../stores/storage.js";
import { withoutFileData } from "../stores/turns.js";
import { asRefusal, notFound } from "../wire/errors.js";
import { isResponseId, responseTag, tagInItemId } from "../wire/ids.js";
import { earlierRuns, sentAlongRuns } from "./earlier-runs.js";
import { history, isAnswered } from "./history.js";
import { readInput } from "./input.js";
import { AgentView, INPUT_REQUIRED, type Shapes } from "./view.js";

/** The state of a response that release 0.1 paused. */
const RELEASED_PAUSE = "paused";
const MOST_OWN = 10_000;

type Named = Pick<Submission<Shapes>, "answers" | "run" | "isNewConversation">;

export class AgentResponder implements Responder<Shapes> {
  readonly runs: AgentRuns<Shapes>;
  readonly stored: StoredResponses<Shapes>;
  readonly deletesRunning = true;
  readonly #host: HostServices;
  readonly #agent: Agent;
  /** Responses of this process. A conversation that ends with one holds no pause of release 0.1, and needs no look. */
  readonly #own = new Set<string>();

  constructor(host: HostServices, options: AgentOptions, storage: ResponseStorage, pages: PageStore | undefined) {
    const { agent, audit, leaseSeconds } = options;
    this.#host = host;
    this.#agent = agent;
    this.stored = new StoredResponses(
      storage,
      (turn, viewOptions) => new AgentView(turn, viewOptions),
      leaseSecondsOf(options),
    );
    this.runs = new AgentRuns<Shapes>({
      host,
      agent,
      audit,
      leaseSeconds,
      protocol: "responses",
      pages,
      projection: this.stored,
      pastOf: (turn) => this.#pastOf(turn),
      // Such a turn is never shown, since its response is stored whole.
      releasedRequest: (message) => ({ message, conversationId: "", data: undefined as never }),
    });
  }

  async submit(prepared: Prepared<Shapes>): Promise<Submitted<Shapes>> {
    const { exchange, request: sent, local, terms, key } = prepared;
    const { responseId: id, previousResponseId } = sent;
    const conversationId = sent.conversationId ?? prepared.data.first ?? id;
    // A caller may pass on the metadata of the response that it answers.
    const { status, questionId: _questionId, ...unmarked } = sent.metadata;
    const given = status === INPUT_REQUIRED ? unmarked : sent.metadata;
    const metadata = { ...given, correlationId: exchange.scope.ids.correlationId ?? "", conversationId };
    const data = { ...prepared.data, response: { ...prepared.data.response, metadata }, earlier: [] };
    const request: Shapes["request"] = { message: NO_MESSAGE, conversationId, data };
    try {
      const { message, earlier, instructions, approvalId } = readInput(local.input);
      checkFiles(this.#agent, message.files);
      const named = await this.#named(prepared, approvalId);
      request.message = storedMessage(message);
      request.instructions = [sent.sent.instructions, instructions].filter(Boolean).join("\n\n") || undefined;
      request.takesAgain = named.answers === undefined;
      request.data.earlier = earlier.map(withoutFileData);
      const names = [previousResponseId, sent.conversationId, approvalId, request.instructions, earlier];
      const conversation = sent.conversationId && placeOf(sent.conversationId);
      const submission = { id, request, local, terms, conversation, ...named };
      return await this.runs.submit({ ...submission, key: key === undefined ? undefined : { value: key, names } });
    } catch (error) {
      if (!isRefusal(error)) throw error;
      const refusal = asRefusal(error);
      if (refusal) throw refusal;
      if (!(error instanceof RunError)) request.data.openQuestion = prepared.previous?.hostFields.question;
      // An answer that lost a race has left a record that names another run, so its id is given only after its end.
      const log = local.begunFor ? "record only" : terms.log;
      const turn = await this.runs.refuse({ id, request, local, terms: { ...terms, log } }, error);
      if (terms.isBackground) await this.runs.ending(turn, exchange.delivery);
      return { turn, as: "new" };
    }
  }

  async releasedPause({ response, hostFields }: Found<Shapes>, adopts: boolean): Promise<Run<Shapes> | undefined> {
    if (hostFields.state !== RELEASED_PAUSE || !canStore(this.#host.config)) return undefined;
    return this.runs.lastToAsk(response.id, adopts);
  }

  /** The question that a request names. */
  async #named({ request, previous, local }: Prepared<Shapes>, approvalId: string | undefined): Promise<Named> {
    const asking = approvalId === undefined ? previous : await this.#askingForApproval(approvalId, previous);
    if (asking?.hostFields.question) return { answers: asking.hostFields.question, run: asking.turn?.run };
    if (asking?.hostFields.state === RELEASED_PAUSE) {
      const run = await this.releasedPause(asking, true);
      if (!run) throw new RunError("ALREADY_ANSWERED");
      return { answers: `${run.address}.0`, run };
    }
    const { conversationId } = request;
    if (conversationId === undefined || !canStore(this.#host.config)) return { isNewConversation: true };
    // Callers can choose their responses' ids.
    const { userId } = currentScope().ids;
    const nameOf = (id: string | undefined) => JSON.stringify([userId, id]);
    const named = this.#own.delete(nameOf(local.thread.newestId))
      ? {}
      : await this.#lookForPause(conversationId, local.thread, request.store);
    if (this.#own.size >= MOST_OWN) this.#own.clear();
    // Those who are known only by call id look alike here.
    if (userId !== undefined || !this.#host.config.hosted) this.#own.add(nameOf(request.responseId));
    return named;
  }

  /** Release 0.1 kept a conversation's pause under its latest response. */
  async #lookForPause(conversationId: string, thread: Thread, adopts: boolean): Promise<Named> {
    const latest = await thread.latest();
    const found = latest && splitHostFields(latest);
    if (!adopts && found?.hostFields.state === RELEASED_PAUSE) throw new RunError("NOT_STORED");
    const run = found && (await this.releasedPause(found, true));
    if (run?.question) await this.runs.claim(placeOf(conversationId), run);
    return { isNewConversation: !latest };
  }

  async #askingForApproval(itemId: string, previous: Found<Shapes> | undefined): Promise<Found<Shapes>> {
    let asking = previous;
    if (!previous || tagInItemId(itemId) !== responseTag(previous.response.id)) {
      const [item] = await this.stored.storage.items([itemId]);
      asking = item?.response_id ? await this.stored.find(this.runs.engine, item.response_id) : undefined;
    }
    if (asking?.response.output.some(({ id, type }) => id === itemId && type === "mcp_approval_request")) return asking;
    throw invalidInput("The approval_request_id of the mcp_approval_response names no approval request.");
  }

  #pastOf(turn: Turn<Shapes>): Past {
    const { run, start, local } = turn;
    const { response, earlier } = start.request.data;
    const threadOf = async ({ local, start }: Turn<Shapes>) => {
      const { previous_response_id, conversation } = start.request.data.response;
      const link = { previousResponseId: previous_response_id ?? undefined, conversationId: conversation?.id };
      return local?.thread ?? this.stored.storage.thread(link);
    };
    async function thread(): Promise<Thread> {
      const found = await threadOf(turn);
      if (found) return found;
      throw notFound(response.id);
    }
    const find = async (id: string) =>
      local?.previous?.response.id === id ? local.previous : this.stored.find(this.runs.engine, id);
    const outputOf = async (id: string) => (await find(id))?.response.output ?? [];
    return {
      turnIds: run.turns.map(({ start }) => start.id),
      runs: async (limit, known, running) => {
        // An approval can be answered with no link to the thread. A run that was adopted has no first request.
        const first = run.turns.find(({ start }) => start.request.data) as Turn<Shapes>;
        const before = (await threadOf(first)) ?? (await thread());
        return [
          ...sentAlongRuns(first.start.request.data.earlier),
          ...(await earlierRuns(before, run.runId, { limit, known, running }, find)),
        ];
      },
      history: async (options) => history(await thread(), earlier, options, outputOf),
      // The first turn of a run that was adopted has no id.
      deleted: async (ids) => (await thread()).deleted(ids.filter(isResponseId)),
      recall: async () => {
        // The latest turn is then one that the caller sent along, and it remembered nothing.
        if (earlier.some(({ role }) => role === "assistant")) return undefined;
        for await (const { responseId } of (await thread()).newestTurns(isAnswered)) {
          if (responseId === undefined) return undefined;
          const found = await find(responseId);
          // A turn of this very run has nothing to say about the runs before it.
          if (found?.hostFields.run === run.runId) continue;
          return Object(found?.hostFields.state).memory;
        }
        return undefined;
      },
    };
  }
}

/** Release 0.1 named its pauses by response id, so a conversation's name must not look like one. */
function placeOf(conversationId: string): string {
  return `conversation ${conversationId}`;
}
