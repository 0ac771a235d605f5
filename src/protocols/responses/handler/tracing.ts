// What a `respond` handler's turn shows in its trace.
import type { TurnSpans } from "../../../runs/driver.js";
import { textMessages } from "../../../telemetry/messages.js";
import { partTexts } from "../wire/objects.js";
import { addUsage } from "../wire/usage.js";
import type { Change, Shapes } from "./view.js";

export const handlerSpans: TurnSpans<Shapes> = {
  describe: ({ start }) => ({ conversationId: start.request.data.response.conversation?.id }),
  errorCode: ({ result }) => result?.error?.code,
  usage({ outputs }) {
    const calls = outputs.filter((change) => typeof change !== "string" && change.type === "usage");
    const sum = calls.reduce(addUsage, undefined);
    return sum && { inputTokens: sum.input_tokens, outputTokens: sum.output_tokens };
  },
  messages: ({ local, outputs }) => ({
    input: textMessages("user", local?.input.flatMap((item) => partTexts(item, ["input_text"])).join("\n")),
    output: textMessages("assistant", messageText(outputs)),
  }),
};

/** Deltas of reasoning and of a call's arguments are left out. */
function messageText(changes: Change[]): string {
  let [text, isMessage] = ["", true];
  for (const change of changes) {
    if (typeof change === "string") text += isMessage ? change : "";
    else if (change.type === "open") isMessage = change.item.type === "message";
    else if (change.type === "close") isMessage = true;
  }
  return text;
}
