import { EventEmitter } from "node:events";
import type { AgentExecutionEvent, EventListener, ExecutionEventBus, ExecutionEventName } from "@a2a-js/sdk/server";

/** The SDK's event bus for one receiver, which is called directly. Few executors add listeners of their own. */
export class Bus implements ExecutionEventBus {
  readonly #receiver: { published(event: AgentExecutionEvent): void; finished(): void };
  #emitter: EventEmitter | undefined;

  constructor(receiver: { published(event: AgentExecutionEvent): void; finished(): void }) {
    this.#receiver = receiver;
  }

  publish(event: AgentExecutionEvent): void {
    this.#receiver.published(event);
    this.#emitter?.emit("event", event);
  }

  finished(): void {
    this.#receiver.finished();
    this.#emitter?.emit("finished");
  }

  on(name: ExecutionEventName, listener: EventListener): this {
    this.#listeners().on(name, listener);
    return this;
  }

  once(name: ExecutionEventName, listener: EventListener): this {
    this.#listeners().once(name, listener);
    return this;
  }

  off(name: ExecutionEventName, listener: EventListener): this {
    this.#emitter?.off(name, listener);
    return this;
  }

  removeAllListeners(name?: ExecutionEventName): this {
    if (name) this.#emitter?.removeAllListeners(name);
    else this.#emitter = undefined;
    return this;
  }

  #listeners(): EventEmitter {
    this.#emitter ??= new EventEmitter().setMaxListeners(0);
    return this.#emitter;
  }
}
