import type { Usage } from "./objects.js";

/** The tokens of one model call. */
export interface Tokens {
  input_tokens: number;
  output_tokens: number;
  input_tokens_details?: { cached_tokens?: number };
  output_tokens_details?: { reasoning_tokens?: number };
}

/** A turn can call a model several times. */
export function addUsage(sum: Usage | undefined, more: Tokens): Usage {
  const add = (count: (usage: Tokens) => number | undefined) => ((sum && count(sum)) ?? 0) + (count(more) ?? 0);
  return {
    input_tokens: add((usage) => usage.input_tokens),
    output_tokens: add((usage) => usage.output_tokens),
    total_tokens: add((usage) => usage.input_tokens + usage.output_tokens),
    input_tokens_details: { cached_tokens: add((usage) => usage.input_tokens_details?.cached_tokens) },
    output_tokens_details: { reasoning_tokens: add((usage) => usage.output_tokens_details?.reasoning_tokens) },
  };
}
