import {
  type FilePart,
  type Question,
  type Reply,
  type ReplyEvent,
  type State,
  textsOf,
  type Usage,
} from "../../client/reply.js";

/** One message to an agent, on any protocol. */
export interface Turn {
  text: string;
  contextId?: string | undefined;
  taskId?: string | undefined;
  /** The Invocations question that it answers. */
  questionId?: string | undefined;
  /** The Foundry session that should serve it. */
  sessionId?: string | undefined;
  stream?: boolean;
  /** Is given the output as it arrives, streamed or not. */
  onEvent?: (event: ReplyEvent) => void;
}

/** How a turn ended. */
export interface Outcome {
  /** `accepted` is an invocation that goes on, with no status to be had. */
  state: State;
  /** The answer, and then the question of a pause. */
  text: string;
  /** Why the turn did not complete. */
  detail?: string | undefined;
  /** The error's code, if it has one. */
  code?: string | undefined;
  contextId?: string | undefined;
  taskId?: string | undefined;
  question?: Question | undefined;
  files?: Omit<FilePart, "type" | "id">[] | undefined;
  usage?: Usage | undefined;
}

export const POLL_MILLISECONDS = 500;

export function outcomeOf(reply: Reply): Outcome {
  const { state, failure, contextId, taskId, question, usage } = reply;
  const files = reply.parts.filter((part) => part.type === "file").map(({ type, id, ...file }) => file);
  return {
    state: state === "incomplete" ? "failed" : state,
    text: [...textsOf(reply), question?.text].filter(Boolean).join("\n"),
    detail: failure?.text,
    code: failure?.code,
    contextId,
    taskId,
    question,
    files: files.length > 0 ? files : undefined,
    usage,
  };
}
