import { expand } from "../../manifest/substitution.js";

/** Text that is a secret wherever it stands. */
const SHAPES = [
  /-----BEGIN [A-Z ]{0,30}PRIVATE KEY-----/,
  /\beyJ[\w-]{8,2000}\.[\w-]{8}/,
  /\b(sk-|gh[pousr]_|github_pat_|glpat-|xox[abprs]-|AIza|hf_|npm_|[sr]k_live_)(?=[\w-]{0,40}[A-Z\d])[\w-]{20}/,
  /\bAKIA[A-Z\d]{16}\b/,
  /\dQ~[\w~.-]{30}/,
  /\bBearer [\w.~+/-]{20}/,
  /(^|;)\s?(AccountKey|SharedAccessKey|AccessKey|Password|Pwd|Secret)=[^;\s]/i,
  /:\/\/[^\s/:@]{0,200}:[^\s/@]{1,200}@/,
  /[?&](sig|code|key|api[-_]?key|token|access_token)=[\w%+/=.-]{16}/i,
];

const PASSWORD_NAME = /(password|passwd|passphrase|_pwd|_pass)_?\d*$/i;
const SECRET_NAME =
  /(secret|token|_pat|(api|access|account|private|secret|signing|subscription|master|encryption)[_-]?key)_?\d*$/i;
const KEY_NAME = /key_?\d*$/i;
const PUBLIC_NAME = /(id|sha\d*|hash|digest|commit|thumbprint|public_?key)$/i;
/** Where a secret is, a switch, or a marker such as a model's `<|end|>`. */
const POINTER =
  /^([a-z]+:\/\/|@Microsoft\.KeyVault\(|(\.{0,2}|~)\/[a-z._-]+\/|(true|false|none|auto|enabled|disabled|<\|\w+\|>)$)/i;

/** What is written in the file itself: no `${NAME}` but for its default, and no `${{connections...}}`. */
function literalPart(value: string): string {
  return expand(value.replace(/\$?\$\{\{[^{}]*\}\}/g, ""), {}).trim();
}

/** Whether a value looks like a secret. A `name` is that of the variable which holds it. */
export function looksSecret(value: string, name?: string): boolean {
  const text = literalPart(value);
  if (SHAPES.some((shape) => shape.test(text))) return true;
  if (name === undefined || POINTER.test(text)) return false;
  if (PASSWORD_NAME.test(name)) return text.length >= 4;
  // As in MAX_TOKEN, this is a count.
  if (/token$/i.test(name) && /^\d{1,12}$/.test(text)) return false;
  // A vault's secret is named, not given.
  if (SECRET_NAME.test(name) && !/vault/i.test(name)) return text.length >= 8;
  if (KEY_NAME.test(name) && /^[\da-f]{32,}$/i.test(text)) return !PUBLIC_NAME.test(name);
  return isRandom(text) && !PUBLIC_NAME.test(name);
}

/** Words have runs of lower-case letters. Random base64 switches case or to a digit at most characters. */
function isRandom(text: string): boolean {
  const runs = text.match(/[a-z]+|[A-Z]+|\d+/g) ?? [];
  return (
    /^[A-Za-z\d+/]{32,}={0,2}$/.test(text) &&
    /[a-z]/.test(text) &&
    /[A-Z]/.test(text) &&
    runs.length > text.length * 0.45
  );
}

export function hideSecrets(text: string, secrets: string[]): string {
  const pieces = secrets.flatMap((secret) => [secret, literalPart(secret)].flatMap((form) => form.split(/\r?\n/)));
  return pieces.filter((piece) => piece.length >= 4).reduce((rest, piece) => rest.replaceAll(piece, "[hidden]"), text);
}
