import type { JSX } from "preact";
import { duration } from "../format.js";
import type { CallDetail, SpanView } from "../view.js";
import { Facts } from "./facts.js";
import { Panel } from "./panel.js";

const DEEPEST_INDENT = 8;

export function Waterfall({ call }: { call: CallDetail }): JSX.Element {
  const rows = treeOrder(call.spans);
  const now = Date.now();
  const start = call.startedAt;
  const total = Math.max(1, ...call.spans.map(({ end = now }) => end - start));
  const percent = (milliseconds: number) => `${(Math.max(0, milliseconds) / total) * 100}%`;
  return (
    <Panel title="Waterfall" extra={<small class="id">{call.traceId}</small>}>
      <div class="waterfall">
        {rows.map(({ span, depth }) => (
          <details key={span.id}>
            <summary>
              <span
                class="label"
                title={span.name}
                style={{ paddingLeft: `${Math.min(depth, DEEPEST_INDENT) * 12}px` }}
              >
                {span.name}
              </span>
              <span class="track">
                <span
                  class={`span ${span.failed ? "failed" : span.source}`}
                  style={{ left: percent(span.start - start), width: percent((span.end ?? now) - span.start) }}
                />
              </span>
              <small class="number">{span.end === undefined ? "open" : duration(span.end - span.start)}</small>
            </summary>
            <Facts
              facts={{ "made by": `the ${span.source}`, ...(span.failed && { outcome: "failed" }), ...span.attributes }}
            />
          </details>
        ))}
      </div>
    </Panel>
  );
}

/** Each span after its parent. One whose parent has not been exported yet hangs under the root, which is the first. */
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
