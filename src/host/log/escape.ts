// These move a terminal's cursor, start a line, or reorder the text around them. The ends of lines stay.
const UNSAFE = /[\p{Cc}\p{Bidi_Control}\u2028\u2029](?<!\n)/gu;

/** Writes control and direction characters as JSON's escapes, so a JSON line keeps its meaning. */
export function escapeControls(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
}
