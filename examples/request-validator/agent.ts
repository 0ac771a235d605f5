import { defineAgent } from "foundry-agent-host";
import type { ModelReviewer } from "./model.js";
import { applyRules } from "./rules.js";
import { ChangeRequest, Verdict } from "./schemas.js";
import type { Signer } from "./signing.js";

interface Options {
  /** The least confidence with which a request is approved. */
  threshold: number;
  model?: ModelReviewer | undefined;
  signer?: Signer | undefined;
}

const EXAMPLE = {
  service: "search",
  version: "1.8.0",
  environment: "staging",
  description: "Rank exact matches above partial ones.",
  requestedBy: "search-team",
  testsPassed: true,
};

export function requestValidator({ threshold, model, signer }: Options) {
  async function judge(request: ChangeRequest): Promise<Omit<Verdict, "correlationId">> {
    const rules = applyRules(request);
    if (rules.findings.some(({ severity }) => severity === "blocker")) {
      return { decision: "reject", findings: rules.findings, confidence: 1 };
    }
    // The model can add findings and lower the confidence, and nothing else.
    const reviews = model ? [rules, await model.review(request)] : [rules];
    const findings = reviews.flatMap((review) => review.findings);
    const confidence = Math.min(...reviews.map((review) => review.confidence));
    const isClear = confidence >= threshold && findings.every(({ severity }) => severity === "warning");
    return { decision: isClear ? "approve" : "needs_human_review", findings, confidence };
  }

  return defineAgent({
    name: "request-validator",
    version: "1.0",
    description:
      "Takes a software change request as JSON and returns a JSON verdict of approve, reject or needs_human_review, " +
      "with findings and a confidence. Choose it before a deployment.",
    skills: [
      {
        id: "validate-request",
        name: "Validate request",
        description:
          "Accepts JSON with service, version, environment (development, staging or production), description, " +
          "requestedBy and testsPassed, and optionally approvedBy, rollbackPlan, migratesData and downtimeMinutes. " +
          "Returns the verdict.",
        tags: ["validation", "change-management"],
        examples: [JSON.stringify(EXAMPLE)],
      },
    ],
    input: ChangeRequest,
    output: Verdict,
    async run(request, { correlationId, log }) {
      const verdict = { ...(await judge(request)), correlationId };
      log.info({ decision: verdict.decision, confidence: verdict.confidence }, "A request was judged.");
      return { ...verdict, signature: signer?.sign(request, verdict) };
    },
  });
}
