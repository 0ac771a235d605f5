import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { sleep } from "../emulator.js";

export function CopyButton({ label, text }: { label: string; text: () => string }): JSX.Element {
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
    <button type="button" aria-live="polite" onClick={copy}>
      {outcome ?? label}
    </button>
  );
}
