// The checkpointer of a hosted graph. It saves through the run's steps, so a turn that neither pauses nor is durable
// stores no checkpoint, and the checkpoints are kept apart, fenced, deleted and expired as the run is.
import { AsyncResource } from "node:async_hooks";
import { setImmediate } from "node:timers/promises";
import type { RunnableConfig } from "@langchain/core/runnables";
import { INTERRUPT, type Interrupt, START } from "@langchain/langgraph";
import {
  BaseCheckpointSaver,
  type Checkpoint,
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  type PendingWrite,
  WRITES_IDX_MAP,
} from "@langchain/langgraph-checkpoint";
import type { AgentContext, AgentOutput } from "../../index.js";

/** A value as places in the run's list of texts. An array has one for each element, so a message is stored once. */
type Packed = number | number[];
type Place = { ns: string; id: string };
type SavedCheckpoint = Place & { parentId: string | undefined; head: Packed; values: [string, Packed][] };
type SavedWrites = Place & { taskId: string; isInput: boolean; writes: [string, Packed][]; outputs: AgentOutput[] };

/** The value of one step. */
interface Batch {
  texts: string[];
  checkpoints: SavedCheckpoint[];
  tasks: SavedWrites[];
  /** Set if the graph stopped here to ask. */
  interrupts?: Interrupt[];
}

const emptyBatch = (): Batch => ({ texts: [], checkpoints: [], tasks: [] });

/** Holds the one thread of a run. */
export class RunSaver extends BaseCheckpointSaver {
  /** The text and other output of tasks that have not saved yet, by task id. A finished task does not give it again. */
  readonly outputs = new Map<string, AgentOutput[]>();
  /** Whether a task has finished since the start or the last pause, as far as `restore` has found. */
  hasGoneOn = false;
  /** Whether the graph has asked for its checkpoint, as it does before any node. */
  wasRead = false;
  readonly #step: (fn: () => Batch | Promise<Batch>) => Promise<Batch>;
  readonly #signal: AbortSignal;
  readonly #texts: string[] = [];
  readonly #places = new Map<string, number>();
  readonly #checkpoints: SavedCheckpoint[] = [];
  readonly #tasks: SavedWrites[] = [];
  /** They are saved only with the pause. Else an answer that is given again after a crash could go to the next question. */
  #interrupted: SavedWrites[] = [];
  #unsaved = emptyBatch();
  #saved: Promise<unknown> = Promise.resolve();
  /** Ends the step that is waiting for its value, if there is one. */
  #finishStep: ((batch: Batch) => Promise<unknown>) | undefined;

  constructor({ step, signal }: AgentContext) {
    super();
    let count = 0;
    this.#step = AsyncResource.bind((fn) => step(`checkpoint ${count++}`, fn) as Promise<Batch>);
    this.#signal = signal;
  }

  get isEmpty(): boolean {
    return this.#checkpoints.length === 0;
  }

  /**
   * Restores what earlier entries into the run have saved, up to their next pause. If there is none, it calls `goOn`.
   * Only a step's function can tell that the step is new, so the graph starts inside the step that it will save first.
   */
  async restore<End>(
    show: (output: AgentOutput) => void,
    goOn: () => Promise<End>,
  ): Promise<End | { interrupts: Interrupt[] }> {
    // Its work is no part of that step, which would keep its output and its use of approvals a second time.
    const start = AsyncResource.bind(goOn);
    for (this.hasGoneOn = false; ; this.hasGoneOn = true) {
      const next = await new Promise<Batch | { ended: Promise<End> }>((resolve, reject) => {
        const step: Promise<Batch> = this.#step(
          () =>
            new Promise((finish) => {
              this.#finishStep = (batch) => {
                finish(batch);
                return step;
              };
              // A graph that had finished before a crash has nothing more to save, and the step must still end.
              resolve({ ended: start().then((end) => this.#save().then(() => end)) });
            }),
        );
        step.then(resolve, reject);
      });
      if ("ended" in next) return next.ended;
      for (const text of next.texts) this.#places.set(text, this.#texts.push(text) - 1);
      this.#checkpoints.push(...next.checkpoints);
      this.#tasks.push(...next.tasks);
      for (const output of next.tasks.flatMap(({ outputs }) => outputs)) show(output);
      if (next.interrupts) return { interrupts: next.interrupts };
    }
  }

  /** Saves that the graph has stopped to ask, and gives the interrupts as every later entry will get them. */
  async pause(interrupts: Interrupt[]): Promise<Interrupt[]> {
    await this.#saved;
    this.#unsaved.tasks.push(...this.#interrupted.splice(0));
    this.#unsaved.interrupts = JSON.parse(JSON.stringify(interrupts)) as Interrupt[];
    const saved = this.#unsaved.interrupts;
    await this.#save();
    return saved;
  }

  /** The newest checkpoints that outlast a turn: the graph's, and those of subgraphs with `checkpointer: true`. */
  lasting(): Promise<CheckpointTuple[]> {
    const newest = new Map(this.#checkpoints.filter(({ ns }) => !ns.includes(":")).map((saved) => [saved.ns, saved]));
    return Promise.all([...newest.values()].map((saved) => this.#tupleOf(saved)));
  }

  /** The state that the run began with. */
  first(): Promise<CheckpointTuple> {
    return this.#tupleOf(this.#checkpoints[0] as SavedCheckpoint);
  }

  /** What the graph's own nodes have written to a field in this run. */
  writesTo(field: string): Promise<unknown[]> {
    const own = this.#tasks.filter(({ ns, isInput }) => !ns && !isInput);
    const writes = own.flatMap(({ writes }) => writes.filter(([name]) => name === field));
    return Promise.all(writes.map(([, value]) => this.#unpack(value)));
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    this.wasRead = true;
    const { ns, id } = placeOf(config);
    const saved = this.#checkpoints.findLast((saved) => saved.ns === ns && (!id || saved.id === id));
    return saved && this.#tupleOf(saved);
  }

  async *list(config: RunnableConfig): AsyncGenerator<CheckpointTuple> {
    const { ns } = placeOf(config);
    for (const saved of this.#checkpoints.toReversed()) if (saved.ns === ns) yield this.#tupleOf(saved);
  }

  /** A checkpoint follows from the writes before it, so it starts no step. The graph goes on once those are saved. */
  async put(config: RunnableConfig, checkpoint: Checkpoint, metadata: CheckpointMetadata): Promise<RunnableConfig> {
    const { ns, id: parentId } = placeOf(config);
    const { channel_values, ...rest } = checkpoint;
    const head = await this.#pack({ checkpoint: rest, metadata });
    const saved = { ns, id: rest.id, parentId, head, values: await this.#packAll(Object.entries(channel_values)) };
    this.#checkpoints.push(saved);
    this.#unsaved.checkpoints.push(saved);
    return configOf(saved);
  }

  async putWrites(config: RunnableConfig, writes: PendingWrite[], taskId: string, taskPath = ""): Promise<void> {
    const outputs = this.outputs.get(taskId) ?? [];
    this.outputs.delete(taskId);
    const isInput = !taskPath || taskPath.includes(START);
    const saved = { ...placeOf(config), taskId, isInput, writes: await this.#packAll(writes), outputs };
    const isInterrupted = writes.some(([channel]) => channel === INTERRUPT);
    this.#tasks.push(saved);
    (isInterrupted ? this.#interrupted : this.#unsaved.tasks).push(saved);
    // Passing on the input or an answer is free to do again.
    if (!isInterrupted && !isInput) await this.#save();
  }

  async deleteThread(): Promise<void> {
    throw new Error("A hosted graph's checkpoints end with its run.");
  }

  /** Group commit: what comes while a step is being stored, or in the same turn of the event loop, takes one step. */
  #save(): Promise<unknown> {
    this.#saved = this.#saved.then(async () => {
      await setImmediate();
      // A tool node takes an abort for the tool's own failure, which must not be saved as its result.
      this.#signal.throwIfAborted();
      const [batch, finishStep] = [this.#unsaved, this.#finishStep];
      if (!finishStep && batch.tasks.length === 0 && !batch.interrupts) return;
      [this.#unsaved, this.#finishStep] = [emptyBatch(), undefined];
      await (finishStep ? finishStep(batch) : this.#step(() => batch));
    });
    return this.#saved;
  }

  async #tupleOf(saved: SavedCheckpoint): Promise<CheckpointTuple> {
    const { ns, id, parentId } = saved;
    const { checkpoint, metadata } = (await this.#unpack(saved.head)) as Required<CheckpointTuple>;
    const values = saved.values.map(async ([channel, value]) => [channel, await this.#unpack(value)]);
    const slots = new Map<string, CheckpointPendingWrite>();
    for (const { taskId, writes } of this.#tasks.filter((task) => task.ns === ns && task.id === id)) {
      for (const [position, [channel, value]] of writes.entries()) {
        const index = WRITES_IDX_MAP[channel] ?? position;
        const slot = `${taskId}/${index}`;
        // A task's first result stands. Errors, interrupts and answers have a negative index, and replace the last one.
        if (index < 0 || !slots.has(slot)) slots.set(slot, [taskId, channel, await this.#unpack(value)]);
      }
    }
    return {
      config: configOf(saved),
      parentConfig: parentId ? configOf({ ns, id: parentId }) : undefined,
      checkpoint: { ...checkpoint, channel_values: Object.fromEntries(await Promise.all(values)) },
      metadata,
      pendingWrites: [...slots.values()],
    };
  }

  #packAll(values: PendingWrite[]): Promise<[string, Packed][]> {
    return Promise.all(values.map(async ([channel, value]) => [channel, await this.#pack(value)]));
  }

  #pack(value: unknown): Promise<Packed> {
    const placeOf = async (element: unknown) => {
      // In an array, bytes are JSON too.
      const text = new TextDecoder().decode((await this.serde.dumpsTyped([element]))[1]);
      if (!this.#places.has(text)) {
        this.#places.set(text, this.#texts.push(text) - 1);
        this.#unsaved.texts.push(text);
      }
      return this.#places.get(text) as number;
    };
    return Array.isArray(value) ? Promise.all(value.map(placeOf)) : placeOf(value);
  }

  async #unpack(packed: Packed): Promise<unknown> {
    if (Array.isArray(packed)) return Promise.all(packed.map((place) => this.#unpack(place)));
    return (await this.serde.loadsTyped("json", this.#texts[packed] as string))[0];
  }
}

function placeOf({ configurable }: RunnableConfig): Place {
  return { ns: configurable?.checkpoint_ns ?? "", id: configurable?.checkpoint_id ?? "" };
}

function configOf({ ns, id }: Place): RunnableConfig {
  return { configurable: { checkpoint_ns: ns, checkpoint_id: id } };
}
