import type { JSX } from "preact";
import type { Part, Question } from "../../client/reply.js";
import { duration, show } from "../format.js";
import type { Turn } from "../talk/conversation.js";
import { ReturnedFile } from "./files.js";
import { Link } from "./markdown.js";
import { Message } from "./message.js";
import { Schema } from "./schema.js";

/** One piece of what an agent has put out. */
export function Output({ part }: { part: Part }): JSX.Element | null {
  if (part.type === "file") return <ReturnedFile file={part} />;
  if (part.type === "tool") {
    const hasResult = part.output !== undefined;
    return (
      <details class="activity">
        <summary class="label">
          Tool{" "}
          <code>
            {part.name} {part.input !== null && JSON.stringify(part.input)}
            {hasResult && ` → ${JSON.stringify(part.output)}`}
          </code>
        </summary>
        <pre>{show(part.input)}</pre>
        {hasResult && <pre>{show(part.output)}</pre>}
      </details>
    );
  }
  if (!part.text.trim()) return null;
  if (part.type === "text") return <Message look="answer" text={part.text.trim()} />;
  return (
    <details class="activity">
      <summary>Reasoning</summary>
      <p class="aside">{part.text}</p>
    </details>
  );
}

/** A turn's steps in their order, with each loss of its sandbox among them. */
export function Steps({ turn: { trace, interruptions } }: { turn: Turn }): JSX.Element | null {
  const events = [...(trace?.steps ?? []), ...interruptions].toSorted((a, b) => a.at - b.at);
  if (events.length === 0) return null;
  return (
    <ol class="steps" aria-label="Steps">
      {events.map((event, index) =>
        "reason" in event ? (
          <li key={index} class="warn interruption">{`The sandbox stopped. ${event.reason}`}</li>
        ) : (
          <li key={index} class={event.isReplayed ? "replayed" : "ran"}>
            <code class="label">{event.name}</code>
            <small class={event.failed ? "bad" : ""}>
              {event.isReplayed
                ? "replayed"
                : `${event.isStopped ? "stopped after" : "ran in"} ${duration(event.durationMs)}`}
              {event.failed && ", failed"}
            </small>
          </li>
        ),
      )}
    </ol>
  );
}

interface QuestionProps {
  question: Question;
  isOpen: boolean;
  onAnswer(text: string): void;
  onFill(text: string): void;
}

export function QuestionView({ question, isOpen, onAnswer, onFill }: QuestionProps): JSX.Element {
  const { text, approval, schema, consent } = question;
  return (
    <>
      {/* A tool's input must be shown as it is, and Markdown would change it. */}
      <Message look={approval ? "question" : "answer"} text={text} />
      {isOpen && consent && <Link href={consent.link}>Give consent to {consent.serverLabel ?? "the agent"}</Link>}
      {isOpen && schema !== undefined && <Schema schema={schema} onExample={onFill} />}
      {isOpen && approval && (
        <div class="row">
          {/* The second click of a double click must not land on the next question. */}
          <button type="button" class="primary" onClick={({ detail }) => detail < 2 && onAnswer("yes")}>
            Approve
          </button>
          <button type="button" onClick={({ detail }) => detail < 2 && onAnswer("no")}>
            Deny
          </button>
        </div>
      )}
    </>
  );
}
