export { type Approvals, guardToolboxes } from "./agent/approvals.js";
export type { Audit, AuditRecord } from "./agent/audit.js";
export type {
  AgentContext,
  AgentFile,
  EarlierRun,
  EarlierRunsOptions,
  HistoryEntry,
  HistoryMessage,
  HistoryOptions,
  StepContext,
  StepOptions,
} from "./agent/context.js";
export { type Agent, type AgentDefinition, type AgentSkill, defineAgent } from "./agent/define.js";
export { AgentError, type ErrorEnvelope } from "./agent/errors.js";
export { type NeedsInput, needsInput } from "./agent/needs-input.js";
export type { AgentOutput, FileOutput, Reasoning, ToolCall, ToolResult, Usage } from "./agent/output.js";
export type { Approval } from "./agent/questions.js";
export { type RunAgentOptions, runAgent } from "./agent/run-agent.js";
export { type FoundryToolbox, foundryToolbox } from "./agent/toolbox.js";
export { deferConsent } from "./agent/toolbox-consent.js";
export { toolboxRequiresApproval } from "./agent/toolbox-marks.js";
export { type FoundryOpenAIOptions, foundryFetch, foundryOpenAI } from "./foundry/fetch.js";
export { getRequestContext, type RequestContext } from "./host/context.js";
export type { AccessToken, TokenCredential } from "./host/credential.js";
export { createHost } from "./host/host.js";
export type { Exchange } from "./host/http/exchange.js";
export type { HealthCheck } from "./host/http/health.js";
export type { Address } from "./host/http/server.js";
export type { Host } from "./host/interface.js";
export { foundrySpanProcessor } from "./host/lifecycle/telemetry.js";
export type { Limits } from "./host/limits.js";
export type { Logger } from "./host/log/logger.js";
export type { HostOptions } from "./host/options.js";
export type { Failure, HostServices, MountedProtocol, Protocol, Route } from "./host/protocol.js";
export { type ServeOptions, serve } from "./serve.js";
