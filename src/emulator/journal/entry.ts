import type { CallDetail, LogView, SpanView } from "../../inspector/view.js";
import { BoundedList } from "./bounded-list.js";

/** A call's record, with what its agent has written and traced. */
export class Entry {
  readonly record: CallDetail;
  readonly spans: BoundedList<SpanView> = new BoundedList((span) => span.failed || span.step !== undefined);
  readonly logs: BoundedList<LogView> = new BoundedList(
    ({ level, fields }) => level === "error" || level === "fatal" || "audit" in fields || "err" in fields,
  );
  /** A request's body that the record does not hold whole. */
  body: Uint8Array | undefined;

  constructor(record: CallDetail) {
    this.record = record;
  }

  /**
   * The call in full. Where calls share a trace, each holds the others' spans and lines too, until their parents have
   * been exported and show whose they are.
   */
  detail(isCall: (spanId: string) => boolean): CallDetail {
    const { record } = this;
    const spans = this.spans.items();
    const parents = new Map(spans.map(({ id, parentId }) => [id, parentId]));
    function own<Item extends SpanView | LogView>(item: Item, spanId: unknown): Item[] {
      if (!item.isUncertain) return [item];
      let top = String(spanId);
      // The count ends a circle of parents.
      for (let left = parents.size; left > 0 && parents.has(top); left--) top = parents.get(top) ?? "";
      if (top === record.id) return [{ ...item, isUncertain: false }];
      return isCall(top) ? [] : [item];
    }
    const cuts = (["spans", "logs"] as const)
      .filter((kind) => this[kind].dropped > 0)
      .map((kind) => `${this[kind].dropped} ${kind} were left out. The first, the last and the errors are kept.`);
    return {
      ...record,
      notes: [...record.notes, ...cuts],
      hasBody: record.request.whole || this.body !== undefined,
      spans: [...record.spans, ...spans.flatMap((span) => own(span, span.id))],
      logs: this.logs.items().flatMap((log) => own(log, log.fields.spanId)),
    };
  }
}
