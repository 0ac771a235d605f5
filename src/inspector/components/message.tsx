import type { JSX } from "preact";
import { jsonIn, textAt } from "../../host/fields.js";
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

/** Why a turn failed. Of an agent's error envelope it shows the code and the detail; the Reply tab has the rest. */
export function Failure({ text }: { text: string }): JSX.Element {
  const envelope = jsonIn(text);
  const [code, detail] = [textAt(envelope, "errorCode"), textAt(envelope, "detail")];
  return <Message look="problem" text={code && detail ? `${code}\n${detail}` : text} />;
}
