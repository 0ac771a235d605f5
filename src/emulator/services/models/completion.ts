/** One reply of the scripted model, before it is put into either API's shape. */
export interface Completion {
  id: string;
  model: string;
  createdAt: number;
  text: string | undefined;
  calls: { id: string; name: string; arguments: string }[];
  inputTokens: number;
  outputTokens: number;
}

/** The pieces in which a text streams: a word each. */
export function deltasOf(text: string): string[] {
  return text.split(/(?<=\s)(?=\S)/);
}
