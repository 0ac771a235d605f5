import { z } from "zod";

const name = z.string().trim().min(1).max(200);
const prose = z.string().trim().max(10_000);

// Strict, so that a misspelled field is refused and not read as a missing one.
export const ChangeRequest = z.strictObject({
  service: name,
  version: name,
  environment: z.enum(["development", "staging", "production"]),
  description: prose.min(1),
  requestedBy: name,
  approvedBy: z.array(name).max(20).default([]),
  testsPassed: z.boolean(),
  rollbackPlan: prose.default(""),
  migratesData: z.boolean().default(false),
  downtimeMinutes: z.number().nonnegative().default(0),
});
export type ChangeRequest = z.infer<typeof ChangeRequest>;

export const Finding = z.object({
  rule: z.string(),
  /** A blocker rejects, a concern needs a person, and a warning only lowers the confidence. */
  severity: z.enum(["blocker", "concern", "warning"]),
  message: z.string(),
});
export type Finding = z.infer<typeof Finding>;

export const Verdict = z.object({
  decision: z.enum(["approve", "reject", "needs_human_review"]),
  findings: z.array(Finding),
  confidence: z.number().min(0).max(1),
  correlationId: z.string(),
  signature: z.string().optional(),
});
export type Verdict = z.infer<typeof Verdict>;

/** What the rules, or a model, make of a request. The confidence says how far that can be relied on. */
export type Review = Pick<Verdict, "findings" | "confidence">;
