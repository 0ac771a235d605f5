// Judges a round by what its clients saw and what its agents noted. It imports nothing from the package.

const ENDED = ["completed", "failed", "canceled"];
const ENDS_RUN = ["cancel", "delete"];
const MOST_CRASHES = 3;

const INVARIANTS = { lost, outcome, output, isolation, retries, once, steps, answers, ends, records };

/** Every breach of an invariant, as `{ invariant, subject, problem }`. */
export function check(record) {
  const calls = [...record.calls, ...record.finalReads];
  const own = calls.filter(({ isProbe }) => !isProbe);
  const byThread = groupBy(own, ({ thread }) => thread);
  const runs = groupBy(record.trace, ({ run }) => run);
  const facts = {
    ...record,
    calls,
    own,
    runs,
    byId: groupBy(own, ({ user, target, seen }) => (target ?? seen.id) && `${user} ${target ?? seen.id}`),
    finals: new Map(record.finalReads.map(({ user, target, seen }) => [`${user} ${target}`, seen])),
    /** The calls of the conversation in which a job was done. */
    callsAround: (job) => byThread.get(`thread-${Number.parseInt(job, 10)}`) ?? [],
  };
  return Object.entries(INVARIANTS).flatMap(([invariant, breaches]) =>
    [...breaches(facts)].map(([subject, problem]) => ({ invariant, subject, problem })),
  );
}

/** Whatever a caller was given an id for can be read from then on, unless it was deleted. */
function* lost({ byId, finals, callsAround, settings }) {
  for (const [id, calls] of byId) {
    if (callsAround(calls[0].job).some(({ action }) => action === "delete")) continue;
    const since = Math.min(...calls.filter((call) => isPromise(call, settings)).map(({ endedAt }) => endedAt));
    const missed = calls.find(({ seen, sentAt }) => seen.problem === "missing" && sentAt > since);
    if (missed) yield [id, `A ${missed.action} did not find it.`];
    else if (since < Infinity && !finals.get(id)?.state) yield [id, "It cannot be read in the end."];
  }
}

/** Whether a call has shown something that is stored. A plain invocation and a foreground response are not, at first. */
function isPromise({ protocol, action, message, seen }, { durable }) {
  if (!seen.state || seen.isHidden) return false;
  if (protocol !== "invocations" || action !== "send" || durable || seen.state === "paused") return true;
  return Boolean(message.key || message.isNamed || message.way === "background");
}

/** All who see an id's end see the same one, and nobody reads it undone, or reads what was deleted. */
function* outcome({ byId }) {
  const describe = ({ state, code, text }) => [state, code, state === "completed" && text].filter(Boolean).join(" ");
  for (const [id, calls] of byId) {
    const ended = calls.filter(({ seen }) => ENDED.includes(seen.state));
    const outcomes = new Set(ended.map(({ seen }) => describe(seen)));
    if (outcomes.size > 1) yield [id, `It had the outcomes: ${[...outcomes].join(" | ")}`];
    const readsAfter = (earlier) => {
      const since = Math.min(...earlier.map(({ endedAt }) => endedAt));
      return calls.filter(({ action, seen, sentAt }) => action === "read" && seen.state && sentAt > since);
    };
    const undone = readsAfter(ended).find(({ seen }) => !ENDED.includes(seen.state));
    if (undone) yield [id, `It was ${undone.seen.state} after it had ended.`];
    if (readsAfter(calls.filter(({ seen }) => seen.state === "deleted")).length > 0) yield [id, "It was undeleted."];
  }
}

/** A result, also as a follower has put it together, is what an unbroken run emits from its last answer on. */
function* output({ own, runs }) {
  for (const { action, seen } of own) {
    if (seen.state !== "completed") continue;
    const run = /end of (run-\w+)$/.exec(seen.text)?.[1];
    const { actions = [] } = planOf(runs.get(run) ?? []);
    const from = actions.findLastIndex(({ kind }) => kind === "ask" || kind === "approve");
    const values = new Map(runs.get(run)?.flatMap(({ label, value }) => (value ? [[label, value]] : [])));
    const pieces = actions.map(({ kind }, index) => {
      const parts = kind === "branches" ? ["x1", "x2", "y1", "y2"] : [""];
      return `a${index}=${parts.map((part) => values.get(`a${index}${part}`)).join("+")};`;
    });
    const expected = `${pieces.slice(Math.max(from, 0)).join("")}end of ${run}`;
    if (seen.text !== expected) yield [seen.id, `A ${action} gave "${seen.text}", not "${expected}".`];
  }
}

/** Each run is seen by one user, and nobody else learns that it exists. */
function* isolation({ calls }) {
  const viewers = new Map();
  for (const { user, action, runs, isProbe, target, seen } of calls) {
    for (const run of runs) viewers.set(run, (viewers.get(run) ?? new Set()).add(user));
    const isDenied = !seen.state && (seen.problem !== "refused" || seen.code === "RUN_EXPIRED");
    // Two users who send the same first message get tasks of the same id, each their own.
    const isOwnToo = () => calls.some((call) => !call.isProbe && call.user === user && call.seen.id === seen.id);
    if (isProbe && !isDenied && !isOwnToo()) yield [target, `A ${action} told ${user}: ${JSON.stringify(seen)}`];
  }
  for (const [run, users] of viewers) if (users.size > 1) yield [run, `It was shown to ${[...users].join(" and ")}.`];
}

/** However often a user sends a first message with a retry key, it makes one run, and it is never a conflict. */
function* retries({ own, runs, callsAround }) {
  for (const [job, made] of groupBy([...runs.values()], ([{ job }]) => job)) {
    const sends = callsAround(job).filter((call) => call.job === job && call.message && !call.message.question);
    const senders = new Set(sends.map(({ user }) => user)).size;
    if (sends[0].message.key && made.length > senders) yield [`Job ${job}`, `One key made ${made.length} runs.`];
  }
  for (const { job, seen } of own)
    if (seen.code === "IDEMPOTENCY_CONFLICT") yield [`Job ${job}`, "A retry was refused."];
}

/** A run that is not durable is entered once for each message. */
function* once({ runs, settings }) {
  for (const [run, notes] of settings.durable ? [] : runs) {
    const turns = notes.filter(({ event }) => event === "entered").map(({ turn }) => turn);
    if (new Set(turns).size < turns.length) yield [run, "It was entered twice for one turn."];
  }
}

/** A step whose outcome the code has been given never runs again. Its outcome and key are its own, and stay the same. */
function* steps({ runs }) {
  for (const [run, notes] of runs) {
    const [values, keys] = [new Map(), new Map()];
    for (const { event, label, value, key } of notes) {
      if (event === "began" && values.has(label)) yield [run, `Step ${label} ran again after it had finished.`];
      if (event === "began" && (keys.get(label) ?? key) !== key) yield [run, `Step ${label} got another key.`];
      if (event === "began") keys.set(label, key);
      if (event !== "finished") continue;
      const isOwn = value.startsWith(`${label}-`) && (values.get(label) ?? value) === value;
      if (!isOwn) yield [run, `Step ${label} gave another outcome: ${value}.`];
      values.set(label, value);
    }
  }
}

/** A question gets one answer, and one that a client had by then sent to that very question. */
function* answers({ runs, callsAround }) {
  for (const [run, notes] of runs) {
    const calls = callsAround(notes[0].job);
    const taken = new Map();
    for (const { label, value, at } of notes.filter(({ event }) => event === "answered")) {
      // Where two plans share a conversation, the first message of one rightly answers the other's open question.
      const isMeant = ({ message, isCrowded }) => (message.to ? message.to === `${label} of ${run}` : isCrowded);
      // Once its user has ended a run, an unnamed answer goes to the open question of a copy, however far that has come.
      const endedAt = ({ user }) =>
        Math.min(
          ...calls.filter((call) => call.user === user && ENDS_RUN.includes(call.action)).map(({ sentAt }) => sentAt),
        );
      const isPassedOn = (call) =>
        !call.message.isNamed && call.message.to && !call.message.to.endsWith(run) && endedAt(call) < call.sentAt;
      const sent = calls.filter((call) => call.message?.text.endsWith(value) && call.sentAt <= at);
      if (!sent.some(isMeant) && !sent.some(isPassedOn))
        yield [run, `Question ${label} got "${value}", which nobody had sent to it.`];
      if ((taken.get(label) ?? value) !== value) yield [run, `Question ${label} got two answers.`];
      taken.set(label, value);
    }
  }
}

/** A durable run comes to a question or its end with no request to help it. Nothing runs for ever, and no call hangs. */
function* ends({ calls, runs, finals, callsAround, restedAt, settings }) {
  for (const [id, { state }] of finals) if (state === "running") yield [id, "It is running after the round."];
  for (const { job, action, ending } of calls) if (ending === "hung") yield [`Job ${job}`, `A ${action} never ended.`];
  for (const [run, notes] of settings.durable ? runs : []) {
    const around = callsAround(notes[0].job);
    const attempts = [...groupBy(notes, ({ attempt }) => attempt).values()];
    const last = attempts.at(-1).at(-1);
    // Two users' tasks can have one id, so a cancel that is meant for the other's meets its sender's own.
    const probes = calls.filter(
      ({ isProbe, job, seen }) => isProbe && job === notes[0].job && seen.state === "canceled",
    );
    const wasStopped = [...around, ...probes].some(({ action }) => ENDS_RUN.includes(action));
    // A worker that was frozen as it began can enter last, and be fenced, though another has completed the run.
    const wasCompleted = around.some(({ seen }) => seen.state === "completed" && seen.text?.endsWith(run));
    const isAtRest = last.event === "asked" || last.event === "ended" || wasCompleted;
    if (last.at > restedAt) yield [run, "It went on only when its owner asked."];
    else if (!isAtRest && !wasStopped && attempts.length < MOST_CRASHES) yield [run, "It was left unfinished."];
  }
}

/** Hosts at rest hold no record in the task service, and none in PostgreSQL's list of durable runs. */
function* records({ taskRecords }) {
  for (const id of taskRecords) yield [id, "This task record was left behind."];
}

function planOf([entered]) {
  return entered?.job === undefined ? {} : JSON.parse(entered.input);
}

/** Leaves out what has no key. */
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (key !== undefined) (groups.get(key) ?? groups.set(key, []).get(key)).push(item);
  }
  return groups;
}
