import type { JSX } from "preact";

interface Props<T> {
  label: string;
  look: "segments" | "tabs";
  options: { value: T; label: string }[];
  value: T;
  onChange(value: T): void;
}

/** One of a few. It is made of radio buttons, so the arrow keys work. */
export function Choice<T>({ label, look, options, value, onChange }: Props<T>): JSX.Element {
  return (
    <fieldset class={look} aria-label={label}>
      {options.map((option) => (
        <label key={option.label}>
          <input type="radio" name={label} checked={option.value === value} onChange={() => onChange(option.value)} />
          {option.label}
        </label>
      ))}
    </fieldset>
  );
}
