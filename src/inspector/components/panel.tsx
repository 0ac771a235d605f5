import type { ComponentChildren, JSX } from "preact";

interface Props {
  title: string;
  /** Goes at the other end of the title's line. */
  extra?: ComponentChildren;
  children: ComponentChildren;
}

export function Panel({ title, extra, children }: Props): JSX.Element {
  return (
    <section class="panel" aria-label={title}>
      <div class="row">
        <h2>{title}</h2>
        <span class="spacer" />
        {extra}
      </div>
      {children}
    </section>
  );
}
