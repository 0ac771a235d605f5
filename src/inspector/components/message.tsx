import type { JSX } from "preact";
import { jsonLines } from "../indent.js";

/** What one side said. JSON is indented, and a line that wraps keeps its indent. */
export function Message({ look, text }: { look: string; text: string }): JSX.Element {
  const lines = jsonLines(text);
  if (!lines) return <p class={look}>{text}</p>;
  return (
    <div class={`${look} json`}>
      {lines.map((line, index) => (
        <div key={index} style={{ marginLeft: `${line.depth * 2}ch` }}>
          {line.text}
        </div>
      ))}
    </div>
  );
}
