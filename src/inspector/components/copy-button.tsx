import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { sleep } from "../emulator.js";

export function CopyButton({ label, text, look }: { label: string; text: () => string; look?: "link" }): JSX.Element {
  const [outcome, setOutcome] = useState<string>();
  async function copy(): Promise<void> {
    const writing = navigator.clipboard.writeText(text());
    setOutcome(
      await writing.then(
        () => "Copied",
        () => "The browser refused",
      ),
    );
    await sleep(1500);
    setOutcome(undefined);
  }
  return (
    <button type="button" class={look} aria-live="polite" onClick={copy}>
      {outcome ?? label}
    </button>
  );
}
