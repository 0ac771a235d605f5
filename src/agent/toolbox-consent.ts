// A toolbox's consent error pauses the run, and gives its link to the caller.
import { AsyncLocalStorage } from "node:async_hooks";
import { jsonIn, listAt, textAt, valueAt } from "../host/fields.js";
import { CONSENT_REQUIRED, type Consent, consentQuestion } from "./questions.js";
import { currentReplay } from "./replay.js";

const deferrals = new AsyncLocalStorage<(pause: () => void) => void>();

/**
 * Runs code in which a consent error does not pause the run at once, so that work outside steps can finish first.
 *
 * @param onConsent Is called where the error came. Call `pause` in a step, which then runs again after the consent.
 */
export function deferConsent<Result>(onConsent: (pause: () => void) => void, work: () => Result): Result {
  return deferrals.run(onConsent, work);
}

/** Takes any reply of a toolbox. Outside an agent's turn it does nothing. */
export function pauseForConsent(json: string, toolbox: string): void {
  const consent = consentIn(json, toolbox);
  const replay = currentReplay();
  if (consent.length === 0 || !replay) return;
  const pause = () => void replay.interrupt(consentQuestion(consent));
  (deferrals.getStore() ?? pause)(pause);
}

/** Only the toolbox can set an error's code. A link anywhere else, such as in a tool's result, could be anyone's. */
function consentIn(json: string, toolbox: string): Consent[] {
  // Spares large results a second parse.
  if (!json.includes(String(CONSENT_REQUIRED))) return [];
  const reply = jsonIn(json);
  if (valueAt(reply, ["error", "code"]) !== CONSENT_REQUIRED) return [];
  // The message is either the link, or prose and then JSON that lists the sources which failed.
  const message = textAt(reply, "error", "message") ?? "";
  const sources = listAt(jsonIn(message.slice(message.indexOf("{"))), "errors")
    .filter((source) => textAt(source, "error", "code") === "CONSENT_REQUIRED")
    .map((source) => ({ link: textAt(source, "error", "message"), serverLabel: textAt(source, "name") }));
  return (sources.length > 0 ? sources : [{ link: message, serverLabel: toolbox }])
    .map(({ link = "", serverLabel = toolbox }) => ({ link: link.trim(), serverLabel }))
    .filter(({ link }) => /^https:\/\/\S+$/i.test(link) && URL.canParse(link));
}
