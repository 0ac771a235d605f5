import { Fragment, type JSX } from "preact";
import { show } from "../format.js";

/** Names and values: headers, attributes or a record's fields. */
export function Facts({ facts }: { facts: object }): JSX.Element {
  return (
    <dl class="facts">
      {Object.entries(facts).map(([name, value]) => (
        <Fragment key={name}>
          <dt>{name}</dt>
          <dd>{show(value)}</dd>
        </Fragment>
      ))}
    </dl>
  );
}
