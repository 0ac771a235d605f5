import type { JSX } from "preact";
import { duration } from "../format.js";
import type { CallDetail, SpanView } from "../view.js";
import { Facts } from "./facts.js";
import { UnknownOrigin } from "./logs.js";
import { Panel } from "./panel.js";

const DEEPEST_INDENT = 8;
const MISSING = "(a span that has not ended)";

export function Waterfall({ call }: { call: CallDetail }): JSX.Element {
  const rows = treeOrder([...call.spans, ...missingParents(call.spans)]);
  const now = Date.now();
  const start = call.startedAt;
  const total = Math.max(1, ...call.spans.map(({ end = now }) => end - start));
  const percent = (milliseconds: number) => `${(Math.max(0, milliseconds) / total) * 100}%`;
  const indent = (depth: number) => ({ paddingLeft: `${Math.min(depth, DEEPEST_INDENT) * 12}px` });
  return (
    <Panel title="Waterfall" extra={<small class="id">{call.traceId}</small>}>
      <div class="waterfall">
        {rows.map(({ span, depth }) => (
          <details key={span.id}>
            <summary>
              <span class="label" title={span.name} style={indent(depth)}>
                {span.name}
                {span.step?.isReplayed && <small> replayed</small>}
                {span.isUncertain && <UnknownOrigin />}
              </span>
              <span class="track">
                <span
                  class={`span ${span.failed ? "failed" : span.source}`}
                  style={{ left: percent(span.start - start), width: percent((span.end ?? now) - span.start) }}
                />
              </span>
              <small class="number">{lengthOf(span)}</small>
              {span.failed && span.error && (
                <small class="bad failure" style={indent(depth)}>
                  {span.error.split("\n")[0]}
                </small>
              )}
            </summary>
            {span.error && <pre>{span.error}</pre>}
            <Facts
              facts={{ "made by": `the ${span.source}`, ...(span.failed && { outcome: "failed" }), ...span.attributes }}
            />
          </details>
        ))}
      </div>
    </Panel>
  );
}

function lengthOf({ name, start, end }: SpanView): string {
  if (name === MISSING) return "";
  return end === undefined ? "open" : duration(end - start);
}

/**
 * A span is exported when it ends, so one that is open, or whose process was killed, is known only by its children. It
 * is put under the innermost span that was open when they began.
 */
function missingParents(spans: SpanView[]): SpanView[] {
  const ids = new Set(spans.map(({ id }) => id));
  const byStart = spans.toSorted((a, b) => a.start - b.start);
  const missing = new Map<string, SpanView>();
  for (const { parentId: id, start, end = start } of byStart) {
    if (!id || ids.has(id)) continue;
    const around = byStart.findLast((span) => span.start < start && start <= (span.end ?? start));
    const blank = { id, parentId: around?.id, name: MISSING, source: "agent" as const, failed: false, attributes: {} };
    const known = missing.get(id) ?? { ...blank, start, end };
    missing.set(id, { ...known, end: Math.max(known.end ?? end, end) });
  }
  return [...missing.values()];
}

/** Each span after its parent. One that has none hangs under the root, which is the first. */
function treeOrder([root, ...others]: SpanView[]): { span: SpanView; depth: number }[] {
  const waiting = new Set(others.toSorted((a, b) => a.start - b.start));
  const ids = new Set(others.map(({ id }) => id));
  const rows: { span: SpanView; depth: number }[] = [];
  function add(span: SpanView, depth: number): void {
    waiting.delete(span);
    rows.push({ span, depth });
    for (const child of waiting) {
      if (span === root ? !ids.has(child.parentId ?? "") : child.parentId === span.id) add(child, depth + 1);
    }
  }
  if (root) add(root, 0);
  return rows;
}
