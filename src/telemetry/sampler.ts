import {
  AlwaysOffSampler,
  AlwaysOnSampler,
  ParentBasedSampler,
  type Sampler,
  TraceIdRatioBasedSampler,
} from "@opentelemetry/sdk-trace-base";
import type { TelemetrySettings } from "./settings.js";

const NAME = /^(parentbased_)?(always_on|always_off|traceidratio)$/;

/** The SDK would read the variables itself, but silently ignores a name in another case or with a space. */
export function samplerOf(
  { name, argument = "1" }: TelemetrySettings["sampler"],
  warn: (message: string) => void,
): Sampler {
  function keepAll(fault: string): Sampler {
    warn(`${fault} Traces are not thinned out.`);
    return new AlwaysOnSampler();
  }

  function rootSampler(kind: string): Sampler {
    if (kind === "always_on") return new AlwaysOnSampler();
    if (kind === "always_off") return new AlwaysOffSampler();
    const ratio = Number(argument);
    if (ratio >= 0 && ratio <= 1) return new TraceIdRatioBasedSampler(ratio);
    return keepAll(`OTEL_TRACES_SAMPLER_ARG must be a number from 0 to 1, but it is ${JSON.stringify(argument)}.`);
  }

  const [, followsParent, kind] = NAME.exec(name.toLowerCase()) ?? [];
  if (kind) return followsParent ? new ParentBasedSampler({ root: rootSampler(kind) }) : rootSampler(kind);
  const names = "always_on, always_off or traceidratio, with or without parentbased_ in front";
  return keepAll(`OTEL_TRACES_SAMPLER must be ${names}, but it is ${JSON.stringify(name)}.`);
}
