import { setTimeout as sleep } from "node:timers/promises";
import { inParallel } from "../parallel.mjs";
import { randomFrom } from "../random.mjs";
import { call } from "./client.mjs";
import { Conversation } from "./conversation.mjs";
import { isRunning, isSend, stateOf, targetOf } from "./sightings.mjs";

const SETTLE_MILLISECONDS = 20_000;

/** How many new tasks' ids their callers have been told. */
export function acknowledged({ calls }) {
  return calls.filter((entry) => isSend(entry) && !targetOf(entry) && entry.events.length > 0).length;
}

/** Starts conversations until `isOver()`, and waits for all their calls. */
export async function applyLoad(world, isOver) {
  const conversations = [];
  await inParallel(world.settings.atOnce, async () => {
    while (!isOver()) {
      const number = conversations.length;
      const conversation = new Conversation(world, randomFrom(`${world.seed} task ${number}`), number);
      conversations.push(conversation);
      await conversation.run();
    }
  });
  await Promise.all(conversations.map((conversation) => conversation.settled()));
}

/** Reads every task in the store, also those whose caller never learnt an id. A running one gets time to end. */
export async function readEveryTask({ fleet, users, record }) {
  const hosts = fleet.inCondition("up");
  const giveUpAt = Date.now() + SETTLE_MILLISECONDS;
  let requests = 0;
  async function ask(user, method, params) {
    const answer = await call({ user, host: hosts[requests++ % hosts.length], method, params }, []);
    if (answer.error || answer.ending !== "closed") throw new Error(`A final read failed: ${JSON.stringify(answer)}`);
    return answer;
  }
  async function readAtRest(user, id) {
    const read = await ask(user, "GetTask", { id });
    if (!isRunning(stateOf(read.events[0].task)) || Date.now() > giveUpAt) return read;
    await sleep(500);
    return readAtRest(user, id);
  }
  await inParallel(users.length, async (_, index) => {
    const ids = [];
    let pageToken;
    do {
      const page = await ask(users[index], "ListTasks", { pageSize: 100, historyLength: 0, pageToken });
      ids.push(...page.events.map(({ task }) => task.id));
      pageToken = page.nextPageToken;
    } while (pageToken);
    for (const id of ids) record.finalReads.push(await readAtRest(users[index], id));
  });
}
