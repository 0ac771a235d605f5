/** The container protocol version that Foundry wants for each protocol. */
export const PROTOCOL_VERSIONS: ReadonlyMap<string, string> = new Map([
  ["responses", "2.0.0"],
  ["invocations", "2.0.0"],
  ["invocations_ws", "2.0.0"],
  ["a2a", "1.0.0"],
]);

export interface PlaneProblem {
  severity: "error" | "warning";
  rule: "protocol-version" | "planes" | "a2a-route" | "a2a-card";
  protocol: string;
  /** The list on which the protocol was found. */
  plane: "version" | "endpoint";
  cause: string;
  /** What to change in azure.yaml. */
  fix: string;
}

const NATIVE_FIX = "Serve /a2a, and add { protocol: a2a, version: 1.0.0 } to protocols.";

/** Compares what a version serves with what its endpoint enables, in a manifest or in a deployed agent's record. */
export function* comparePlanes(
  served: { protocol: string; version: string }[],
  enabled: string[] | undefined,
  hasCard: boolean,
): Iterable<PlaneProblem> {
  for (const { protocol, version } of served.filter(({ protocol }) => protocol)) {
    const about = { severity: "error", protocol, plane: "version" } as const;
    const wanted = PROTOCOL_VERSIONS.get(protocol);
    if (wanted && version && version !== wanted) {
      const isOld = /^v?[01]\b/.test(version);
      const why = isOld ? "is old: it gets no identity headers, and Foundry is retiring it" : "is not known";
      const cause = `Version ${version} of ${protocol} ${protocol === "a2a" ? "is not a container protocol version" : why}.`;
      // Only Responses and Invocations have a date of retirement, and Microsoft's voice samples still use 1.0.0.
      const severity = protocol === "invocations_ws" && isOld ? "warning" : "error";
      yield { ...about, severity, rule: "protocol-version", cause, fix: `Write version: ${wanted}.` };
    }
    if (enabled?.includes(protocol) === false) {
      const cause = `The container serves ${protocol}, but the endpoint does not enable it, so callers get 404.`;
      yield { ...about, rule: "planes", cause, fix: `Add ${protocol} to agentEndpoint.protocols.` };
    }
  }
  const isServed = (name: string) => served.some(({ protocol }) => protocol === name);
  for (const protocol of enabled ?? []) {
    // Microsoft's native A2A samples enable Responses without serving it: some gateways give no card otherwise.
    const isForTheCard = protocol === "responses" && isServed("a2a") && enabled?.includes("a2a");
    if (protocol === "a2a" || isServed(protocol) || isForTheCard) continue;
    const cause = `The endpoint enables ${protocol}, but the version does not declare it, so no call is served.`;
    const fix = `Add ${protocol} to protocols, or take it out of agentEndpoint.protocols.`;
    yield { severity: "error", rule: "planes", protocol, plane: "endpoint", cause, fix };
  }
  if (enabled?.includes("a2a"))
    yield* a2aProblems(isServed("a2a"), isServed("responses") && enabled.includes("responses"), hasCard);
}

function* a2aProblems(isNative: boolean, hasResponses: boolean, hasCard: boolean): Iterable<PlaneProblem> {
  const about = { protocol: "a2a", plane: "endpoint" } as const;
  if (!isNative && hasResponses) {
    const cause = "A2A relies on Foundry's bridge to Responses, which is reported to refuse hosted agents with -32099.";
    yield { ...about, severity: "warning", rule: "a2a-route", cause, fix: NATIVE_FIX };
  } else if (!isNative) {
    const cause = "The endpoint enables a2a, but there is neither the native route nor Responses to carry it.";
    yield {
      ...about,
      severity: "error",
      rule: "a2a-route",
      cause,
      fix: `${NATIVE_FIX} Or put responses in both lists.`,
    };
  }
  if (!hasCard) {
    const cause = `The endpoint enables a2a without a card, which ${isNative ? "some gateways need" : "the bridge needs"}.`;
    const fix = "Add agentCard, with a description, a version and a skill.";
    yield { ...about, severity: isNative ? "warning" : "error", rule: "a2a-card", cause, fix };
  }
}
