import { buffer } from "node:stream/consumers";
import { isPaused, type ReplyEvent } from "../../client/reply.js";
import type { ProtocolName } from "../../inspector/view.js";
import { savedText } from "../../manifest/saved-text.js";
import { CommandError, EXIT } from "../exit.js";
import { type Attempt, Client, RemoteError } from "../remote/client.js";
import { diagnose, exitCodeOf } from "../remote/diagnosis.js";
import { parseTarget, type Target } from "../remote/target.js";
import { findToken } from "../remote/token.js";
import { note, printError, printJson, shellWord, showProgress } from "../terminal.js";
import { TurnPrinter } from "./printer.js";
import { type Sent, send } from "./send.js";
import { forgetQuestion, namingShownQuestion, rememberQuestion } from "./shown-question.js";

const QUESTION_IS_GONE: unknown[] = [404, 409, 410];

interface CallOptions {
  protocol?: ProtocolName;
  context?: string;
  task?: string;
  question?: string;
  token?: string;
  timeout: number;
  json?: boolean;
}

export async function call(url: string, message: string | undefined, options: CallOptions): Promise<void> {
  const target = parseTarget(url);
  const text = message === undefined || message === "-" ? await readInput(message) : message;
  if (!text.trim()) throw new CommandError("The message is empty.", EXIT.usage);
  const token = await findToken(target.url, options.token);
  const client = new Client({ origin: target.url.origin, token }).within(options.timeout);

  // The rest of a long answer would go to nobody.
  process.stdout.once("error", () => process.exit());
  const stopProgress = showProgress(`Calling ${target.foundry?.agent ?? target.url.host}`);
  const printer = new TurnPrinter(!options.json, stopProgress);
  const ids = { contextId: options.context, taskId: options.task, questionId: options.question };
  const named = await namingShownQuestion(target, { text, ...ids, protocol: options.protocol });
  const turn = { ...named, stream: true, onEvent: (event: ReplyEvent) => printer.show(event) };

  try {
    const sent = await send(client, target, named.protocol, turn).finally(() => printer.endLine());
    if (sent.question) printer.ask(sent.question);
    await rememberQuestion(target, named, sent);
    report(sent, options);
  } catch (error) {
    if (!(error instanceof RemoteError)) throw error;
    if (options.context && QUESTION_IS_GONE.includes(error.attempt.status))
      await forgetQuestion(target, options.context);
    reportFailure(error, target, client.attempts, options);
  }
}

async function readInput(argument: string | undefined): Promise<string> {
  if (process.stdin.isTTY && !argument) throw new CommandError("Give a message, or pipe one in.", EXIT.usage);
  try {
    return savedText(await buffer(process.stdin)).replace(/\r?\n$/, "");
  } catch {
    throw new CommandError("Standard input is not Unicode text. Send it as UTF-8.", EXIT.usage);
  }
}

function report(sent: Sent, { json }: CallOptions): void {
  const { state, detail } = sent;
  process.exitCode = ["completed", "accepted"].includes(state) ? EXIT.ok : isPaused(state) ? EXIT.paused : EXIT.failed;
  if (json) printJson(sent);
  else if (process.exitCode === EXIT.failed) printError(`The turn ended as ${state}. ${detail ?? ""}`);
  else note(state + howToGoOn(sent));
}

/** The flags for an answer name its question, so that a repeated command cannot answer the next one. */
function howToGoOn({ protocol, state, contextId, taskId, question }: Sent): string {
  const goesOnFromTask = isPaused(state) || (protocol === "responses" && !contextId);
  const flags = [
    contextId && `--context ${shellWord(contextId)}`,
    goesOnFromTask && taskId && `--task ${shellWord(taskId)}`,
    protocol !== "responses" && question?.id && `--question ${shellWord(question.id)}`,
  ];
  const next = flags.filter(Boolean).join(" ");
  return next && `. To ${isPaused(state) ? "answer" : "go on"}, add: --protocol ${protocol} ${next}`;
}

function reportFailure(error: RemoteError, target: Target, attempts: Attempt[], { json }: CallOptions): void {
  const diagnosis = diagnose(error, target);
  process.exitCode = exitCodeOf(diagnosis);
  const tried = attempts.map(({ method, url, status }) => ({ method, url, status }));
  // A set, because polling repeats one line.
  const lines = new Set(tried.map(({ method, url, status }) => `  ${method} ${url} -> ${status ?? "no reply"}`));
  if (json) printJson({ state: "error", error: { ...diagnosis, tried } });
  else printError([diagnosis.cause, "Tried:", ...lines, `Next: ${diagnosis.next}`].join("\n"));
}
