export interface CodeBlock {
  /** In lower case; empty if the fence names none. */
  language: string;
  code: string;
}

/**
 * The Markdown code blocks of a text, found in one pass. Unlike CommonMark it allows backtick fences in mid-line,
 * as chat clients and joined text parts produce them.
 */
export function* codeBlocks(text: string): Generator<CodeBlock> {
  const opening = /(`{3,}|^~{3,})[ \t]*([a-z][\w+#-]*)?/gim;
  for (let match = opening.exec(text); match; match = opening.exec(text)) {
    const [, fence = "", language = ""] = match;
    const start = opening.lastIndex;
    const end = closingFence(text, start, fence);
    yield { language: language.toLowerCase(), code: text.slice(start, end).trim() };
    opening.lastIndex = endOfRun(text, end);
  }
}

/** Where the block ends. A fence inside a JSON string does not count, and such a string ends with its line. */
function closingFence(text: string, start: number, fence: string): number {
  let inString = false;
  for (let index = start; index < text.length; index++) {
    const character = text[index];
    if (character === "\n") inString = false;
    else if (character === '"') inString = !inString;
    else if (inString) index += Number(character === "\\" && text[index + 1] !== "\n");
    else if (character === fence[0]) {
      const end = endOfRun(text, index);
      if (end - index >= fence.length) return index;
      index = end - 1;
    }
  }
  return text.length;
}

function endOfRun(text: string, start: number): number {
  let end = start;
  while (end < text.length && text[end] === text[start]) end++;
  return end;
}
