// Judges a run by what its clients saw. It imports nothing from the package.
import { isRunning, isSend, isStream, isTerminal, ownerOf, receiversOf, sightingsOf, targetOf } from "./sightings.mjs";

const TASK_NOT_FOUND = -32001;
const INTERNAL_ERROR = -32603;

const INVARIANTS = { lost, terminal, running, isolation, chunks, answers };

/** Every breach of an invariant, as `{ invariant, subject, problem }`. */
export function check(record) {
  const finals = new Map(record.finalReads.flatMap(sightingsOf).map((final) => [final.id, final]));
  const calls = [...record.calls, ...record.finalReads].map((call) => ({ ...call, seen: sightingsOf(call) }));
  const sightings = calls.flatMap(({ seen }) => seen);
  const owners = new Map(sightings.map(({ id, contextId }) => [id, ownerOf(contextId)]));
  const run = { ...record, calls, sightings, finals, owners };
  return Object.entries(INVARIANTS).flatMap(([invariant, breaches]) =>
    [...breaches(run)].map(([subject, problem]) => ({ invariant, subject, problem })),
  );
}

/** No acknowledged task, message or result is lost. */
function* lost({ calls, sightings, finals, owners }) {
  for (const id of owners.keys()) if (!finals.has(id)) yield [id, "It was seen, and is not in the store."];
  for (const { id, state, text, isChunk } of sightings) {
    const isResult = !isChunk && (state === "COMPLETED" || state === "INPUT_REQUIRED");
    if (isResult && finals.get(id)?.text.startsWith(text) === false) yield [id, `Its output at ${state} is gone.`];
  }
  for (const call of calls) {
    const { method, params, user, error, ending, seen } = call;
    const target = targetOf(call);
    if (error?.code === TASK_NOT_FOUND && owners.get(target) === user) yield [target, `${method} did not find it.`];
    const last = seen.at(-1);
    if (!last) continue;
    if (isSend(call) && finals.has(last.id) && turnOf(call, finals.get(last.id)) < 0) {
      yield [last.id, "An accepted message is not in its history."];
    }
    const waits = isStream(call) || (isSend(call) && !params.configuration.returnImmediately);
    if (waits && ending === "closed" && !error && isRunning(last.state)) yield [last.id, `${method} gave no result.`];
  }
}

/** Whoever has seen a terminal state has seen the one that is stored in the end, and nobody sees it undone. */
function* terminal({ sightings, finals }) {
  const endedAt = new Map();
  for (const { id, state, status, text, call } of sightings) {
    const final = finals.get(id);
    if (!isTerminal(state) || !final) continue;
    endedAt.set(id, Math.min(call.endedAt, endedAt.get(id) ?? Infinity));
    const isSame = state === final.state && status.message?.messageId === final.status.message?.messageId;
    if (!isSame) yield [id, `It was ${state}, and has been given the status ${final.state} since.`];
    else if (!isStream(call) && text !== final.text) yield [id, `Its output changed after it was ${state}.`];
  }
  for (const { id, state, call } of sightings) {
    if (!isTerminal(state) && call.sentAt > endedAt.get(id)) yield [id, `It was ${state} after it had ended.`];
  }
}

/** No task runs on once its host is dead and its lease is over, and no call waits for ever. */
function* running({ calls, sightings, finals, deaths, settings }) {
  for (const { id, state } of finals.values()) if (isRunning(state)) yield [id, `It is ${state} after the run.`];
  const receivers = receiversOf(calls);
  for (const { id, state, messages, call } of sightings) {
    const late = call.sentAt - deaths[receivers.get(messages.at(-1)?.messageId)];
    const isStuck = call.method === "GetTask" && isRunning(state) && late > settings.lapseMilliseconds;
    if (isStuck) yield [id, `It was ${state} ${late} ms after its host had died.`];
  }
  for (const call of calls) if (call.ending === "hung") yield [targetOf(call), `${call.method} never ended.`];
}

/** Nobody sees another user's task, or learns that it exists. */
function* isolation({ calls, sightings, owners }) {
  for (const { id, contextId, references, call } of sightings) {
    const isForeign = [contextId, ...references].some((context) => ownerOf(context) !== call.user);
    if (isForeign) yield [id, `${call.method} showed ${call.user} another user's task.`];
  }
  for (const call of calls) {
    const [target, code] = [targetOf(call), call.error?.code];
    const isProbe = owners.has(target) && owners.get(target) !== call.user;
    if (isProbe && code && code !== TASK_NOT_FOUND && code !== INTERNAL_ERROR) {
      yield [target, `${call.method} told ${call.user} that it exists, with ${code}.`];
    }
  }
}

/** Each turn's chunks come once and in order, in the store and in streams, and a completed task has them all. */
function* chunks({ calls, finals }) {
  for (const { method, seen } of calls) {
    for (const [index, { id, state, text }] of seen.entries()) {
      if (!finals.has(id)) continue;
      const whole = finals.get(id).messages.map(outputFor).join("");
      const before = seen[index - 1]?.id === id ? seen[index - 1].text : "";
      if (!whole.startsWith(text)) yield [id, `${method} had chunks doubled, skipped or out of order.`];
      else if (!text.startsWith(before)) yield [id, `${method} took chunks back.`];
      else if (state === "COMPLETED" && text !== whole)
        yield [id, `${method} showed it completed, with chunks missing.`];
    }
  }
}

/** Of the answers to one pause, at most one is accepted. */
function* answers({ calls }) {
  const answered = new Set();
  for (const call of calls) {
    const [first] = call.seen;
    if (!isSend(call) || !first) continue;
    const turn = `${first.id} ${turnOf(call, first)}`;
    if (answered.has(turn)) yield [first.id, "Two answers to one pause were accepted."];
    answered.add(turn);
  }
}

function turnOf({ params }, { messages }) {
  return messages.findIndex(({ messageId }) => messageId === params.message.messageId);
}

function outputFor({ messageId, parts }) {
  return Array.from({ length: JSON.parse(parts[0].text).chunks }, (_, index) => `${messageId}#${index} `).join("");
}
