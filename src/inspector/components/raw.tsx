import type { JSX } from "preact";
import { indented } from "../indent.js";
import type { CallDetail, HttpMessage } from "../view.js";
import { Empty } from "./empty.js";
import { Facts } from "./facts.js";
import { Panel } from "./panel.js";

export function RawRequest({ call, bodyUrl }: { call: CallDetail; bodyUrl: string | undefined }): JSX.Element {
  const { method, url, request, forwarded, correlationId, sessionId, turnId } = call;
  return (
    <>
      <pre>{`${method} ${url}`}</pre>
      <Facts
        facts={{ "correlation id": correlationId, session: sessionId ?? "none", ...(turnId && { turn: turnId }) }}
      />
      {bodyUrl && (request.body || !request.whole) && (
        <a href={bodyUrl} download="body">
          Download the body
        </a>
      )}
      <Body message={request} />
      {forwarded && (
        <Panel title="Headers that reached the agent">
          <Facts facts={forwarded} />
        </Panel>
      )}
      <Panel title="Headers that the caller sent">
        <Facts facts={request.headers} />
      </Panel>
    </>
  );
}

export function RawReply({ call: { status, reply } }: { call: CallDetail }): JSX.Element {
  if (status === undefined) return <Empty title="No reply has been sent" />;
  return (
    <>
      <Panel title={`Headers, with status ${status}`}>
        <Facts facts={reply.headers} />
      </Panel>
      <Body message={reply} />
    </>
  );
}

function Body({ message: { body, whole } }: { message: HttpMessage }): JSX.Element | null {
  if (!body) return null;
  return (
    <Panel title="Body" extra={!whole && <small>Only its start, or not text</small>}>
      <pre>{indented(body)}</pre>
    </Panel>
  );
}
