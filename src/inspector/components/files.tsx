import type { JSX } from "preact";
import { useMemo } from "preact/hooks";
import type { FilePart } from "../../client/reply.js";
import { size } from "../format.js";
import { Link } from "./markdown.js";

const IMAGE = /^image\/[\w.+-]+$/;
const TEXT = /^text\/|[/+](json|xml|yaml)\b/;
const PREVIEW_BYTES = 16 * 1024;

/** The files of a message. */
export function Attachments({ files, onRemove }: { files: File[]; onRemove?(file: File): void }): JSX.Element | null {
  if (files.length === 0) return null;
  return (
    <ul class="attachments" aria-label="Attached files">
      {files.map((file, index) => (
        <li key={index} class="tag">
          {file.name} <small>{size(file.size)}</small>
          {onRemove && (
            <button type="button" class="link" aria-label={`Remove ${file.name}`} onClick={() => onRemove(file)}>
              ✕
            </button>
          )}
        </li>
      ))}
    </ul>
  );
}

/** A file that the agent has returned. One at a URL is linked to, and never fetched. */
export function ReturnedFile({
  file: { name = "file", mediaType = "", base64, url },
}: {
  file: FilePart;
}): JSX.Element {
  const bytes = useMemo(() => bytesOf(base64), [base64]);
  return (
    <figure class="file">
      <figcaption class="row">
        <span class="label">{name}</span>
        <small class="spacer label">{[mediaType, bytes && size(bytes.length)].filter(Boolean).join(" · ")}</small>
        {url && <Link href={url}>{url}</Link>}
        {bytes && (
          <button type="button" class="link" aria-label={`Save ${name}`} onClick={() => save(name, bytes)}>
            Save
          </button>
        )}
      </figcaption>
      {bytes && IMAGE.test(mediaType) && <img src={`data:${mediaType};base64,${base64}`} alt={name} />}
      {bytes && TEXT.test(mediaType) && (
        <details>
          <summary>Preview{bytes.length > PREVIEW_BYTES && " of its start"}</summary>
          <pre>{new TextDecoder().decode(bytes.subarray(0, PREVIEW_BYTES))}</pre>
        </details>
      )}
    </figure>
  );
}

function bytesOf(base64: string | undefined): Uint8Array<ArrayBuffer> | undefined {
  try {
    return base64 === undefined ? undefined : Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  } catch {
    return undefined;
  }
}

/** Its own type is left off, because a blob of HTML would run with this page's origin. */
function save(name: string, bytes: Uint8Array<ArrayBuffer>): void {
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  URL.revokeObjectURL(href);
}
