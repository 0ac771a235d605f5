import type { ChangeRequest, Finding, Review } from "./schemas.js";

interface Rule extends Finding {
  isBroken(request: ChangeRequest): boolean;
}

const RULES: Rule[] = [
  {
    rule: "tests",
    severity: "blocker",
    message: "A change must pass its tests before it leaves development.",
    isBroken: ({ environment, testsPassed }) => environment !== "development" && !testsPassed,
  },
  {
    rule: "rollback",
    severity: "blocker",
    message: "A change to production needs a rollback plan.",
    isBroken: ({ environment, rollbackPlan }) => environment === "production" && !rollbackPlan,
  },
  {
    rule: "second-person",
    severity: "blocker",
    message: "A change to production needs the approval of somebody other than its requester.",
    isBroken: ({ environment, approvedBy, requestedBy }) =>
      environment === "production" && approvedBy.every((name) => name.toLowerCase() === requestedBy.toLowerCase()),
  },
  {
    rule: "migration",
    severity: "concern",
    message: "A rollback may not undo a migration of production data.",
    isBroken: ({ environment, migratesData }) => environment === "production" && migratesData,
  },
  {
    rule: "downtime",
    severity: "warning",
    message: "The service is down for more than five minutes.",
    isBroken: ({ downtimeMinutes }) => downtimeMinutes > 5,
  },
  {
    rule: "description",
    severity: "warning",
    message: "The description has under 30 characters, which is little to go by.",
    isBroken: ({ description }) => description.length < 30,
  },
];

const COST_OF_A_WARNING = 0.25;

export function applyRules(request: ChangeRequest): Review {
  const findings = RULES.filter((rule) => rule.isBroken(request)).map(({ isBroken, ...finding }) => finding);
  const warnings = findings.filter(({ severity }) => severity === "warning");
  return { findings, confidence: Math.max(0, 1 - warnings.length * COST_OF_A_WARNING) };
}
