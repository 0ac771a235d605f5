import type { JSX } from "preact";
import { jsonLines } from "../indent.js";
import { Markdown } from "./markdown.js";

/** What one side said. JSON is indented, and a line that wraps keeps its indent. An answer's other text is Markdown. */
export function Message({ look, text }: { look: string; text: string }): JSX.Element {
  const lines = jsonLines(text);
  if (!lines) return look === "answer" ? <Markdown text={text} /> : <p class={look}>{text}</p>;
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
