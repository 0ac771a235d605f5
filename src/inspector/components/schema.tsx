import { sample } from "openapi-sampler";
import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import { textAt, valueAt } from "../../host/fields.js";
import { show } from "../format.js";
import { Panel } from "./panel.js";

interface Props {
  schema: unknown;
  /** The document that the schema's references start from. Default: the schema. */
  root?: unknown;
  onExample(text: string): void;
}

/** A JSON Schema, with an example that fills the message box. */
export function Schema({ schema, root = schema, onExample }: Props): JSX.Element {
  const example = useMemo(() => exampleOf(schema, root), [schema, root]);
  return (
    <div class="schema">
      {example !== undefined && <pre>{example}</pre>}
      <details>
        <summary>Schema</summary>
        <pre>{show(schema)}</pre>
      </details>
      {example !== undefined && (
        <button type="button" class="link" onClick={() => onExample(example)}>
          Use the example
        </button>
      )}
    </div>
  );
}

/** The agent's input, unless that is any text. */
export function InputSchema({
  openApi,
  onExample,
}: { openApi: unknown } & Pick<Props, "onExample">): JSX.Element | null {
  const body = valueAt(openApi, [
    "paths",
    "/invocations",
    "post",
    "requestBody",
    "content",
    "application/json",
    "schema",
  ]);
  const reference = textAt(body, "$ref");
  const schema = reference ? valueAt(openApi, reference.split("/").slice(1)) : body;
  if (!schema || ["{}", '{"type":"string"}'].includes(JSON.stringify(schema))) return null;
  return (
    <Panel title="Input">
      <Schema schema={schema} root={openApi} onExample={onExample} />
    </Panel>
  );
}

function exampleOf(schema: unknown, root: unknown): string | undefined {
  try {
    return show(sample(schema as object, { quiet: true }, root as object));
  } catch {
    return undefined;
  }
}
