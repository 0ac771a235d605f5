import { Refused, requireOk } from "../../client/read.js";
import { valueAt } from "../../host/fields.js";
import { read, sleep } from "../emulator.js";
import type { AgentView } from "../view.js";
import { callGateway } from "./gateway.js";

/** A sandbox that has been retired stops only once its last request has closed. */
const SETTLE_MILLISECONDS = 100;

/** What an agent says of itself, read again whenever its source has changed. */
export class Card {
  /** As it was served, so any field may be missing or of another type. */
  card: unknown;
  /** The OpenAPI document, which holds the schema of the input. */
  openApi: unknown;
  problem: string | undefined;
  /** When the latest reading ended. Absent during one. */
  readAt: number | undefined;
  #revision: string | undefined;
  #reading: Promise<void> | undefined;
  readonly #changed: () => void;

  constructor(changed: () => void) {
    this.#changed = changed;
  }

  /** @param runningSince When the agent's newest running sandbox was started. One that is newer shows a crash as mended. */
  follow(agent: AgentView, runningSince: number): void {
    const isMended = this.problem !== undefined && runningSince > (this.readAt ?? Infinity);
    if (agent.revision !== this.#revision || isMended) this.reload(agent);
  }

  reload(agent: AgentView): void {
    const before = this.#reading?.then(() => sleep(SETTLE_MILLISECONDS));
    const reading = Promise.resolve(before).then(async () => {
      if (this.#reading !== reading) return;
      const [card, openApi] = await Promise.all([readCard(agent), read(`agents/${agent.name}/openapi`, "POST")]);
      if (this.#reading !== reading) return;
      Object.assign(this, { card: undefined, problem: undefined, ...card, openApi, readAt: Date.now() });
      this.#changed();
    });
    [this.#revision, this.#reading, this.readAt] = [agent.revision, reading, undefined];
    this.#changed();
  }

  async streams(): Promise<boolean> {
    while (this.readAt === undefined) await (this.#reading ?? sleep(SETTLE_MILLISECONDS));
    return valueAt(this.card, ["capabilities", "streaming"]) === true;
  }
}

async function readCard(agent: AgentView): Promise<{ card?: unknown; problem?: string }> {
  if (!agent.protocols.includes("a2a")) return {};
  try {
    const response = await requireOk(await callGateway({ agent, user: "inspector" }, "a2a/agentCard/v1.0"));
    return { card: await response.json() };
  } catch (error) {
    return { problem: error instanceof Refused ? `${error.status}: ${error.message}` : "The card could not be read." };
  }
}
