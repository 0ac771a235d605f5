/** What telemetry needs to know of a request. */
export interface InboundRequest {
  headers?: Readonly<Record<string, string | undefined>>;
  correlationId?: string;
  /** This and the client headers are known only so that they can be kept out. */
  callId?: string | undefined;
  clientHeaders?: Record<string, string>;
}
